# Our enhancer in PHISWID's benchmark, second part: colour.
network: compact
pretrained: true
start_from: ["{runs}/enhancer_snow"]
minutes: 1.33
ema: 0.9
optimiser: {encoder_factor: 0.5, warm_up: 0.1}
data:
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 8, turned: 0, held_out: 0.1, snow: false, depth_weight: 0.3}
