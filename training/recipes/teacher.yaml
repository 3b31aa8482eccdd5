# Our own teacher. It labels the real photos a second time, for the shipped model to learn from.
# It learns mostly from exact depth, so that its errors are not ZoeDepth's.
network: dino
options: {frozen_layers: 10}
pretrained: true
minutes: 15
ema: 0.99
optimiser: {learning_rate: 0.003, encoder_factor: 0.05, warm_up: 0.03}
loss: {normals: 0.5, free_relief: true}
data:
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 4.6, turned: 0.08}
  - {kind: simulated, folder: "{runs}/down", water: wide, count: 0.6}
  - {kind: simulated, folder: "{runs}/tanks", water: jitter, count: 0.5, turned: 0.05}
  - {kind: photos, folder: "{runs}/measured", labels: map, water: jitter, count: 0.3, turned: 0.75}
  - {kind: photos, folder: "{data}/underwater", water: jitter, count: 2, turned: 0.05, depth_weight: 0.5, held_out: 0.1}
