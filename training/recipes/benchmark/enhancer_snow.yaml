# Our enhancer in PHISWID's benchmark, first part: the snow finder.
network: snow
minutes: 0.67
size: [96, 96]
ema: 0.98
optimiser: {learning_rate: 0.006, weight_decay: 0.01}
data:
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 16, turned: 0, held_out: 0.1}
