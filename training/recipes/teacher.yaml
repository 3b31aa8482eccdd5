# Our own teacher. It labels the real photos a second time, for the shipped model to learn from.
network: dino
pretrained: true
minutes: 25
ema: 0.99
optimiser: {learning_rate: 0.002, encoder_factor: 0.05, warm_up: 0.03}
data:
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 5, turned: 0.1}
  - {kind: photos, folder: "{data}/underwater", water: jitter, count: 3, turned: 0.05, depth_weight: 0.5, held_out: 0.1}
