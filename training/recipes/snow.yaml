# The snow finder, on close-ups with and without added snow.
network: snow
size: [96, 96]
steps: 15000
ema: 0.998
optimiser: {learning_rate: 0.006, weight_decay: 0.01}
data:
  - {kind: photos, folder: "{data}/underwater", water: jitter, count: 11, held_out: 0.1}
  - {kind: photos, folder: "{data}/underwater", water: none, count: 6, held_out: 0.1}
  # Sand grains, ropes and small fish that are known not to be snow.
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 6}
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 6, held_out: 0.1}
  - {kind: rgbd, folder: "{data}/rgbd", water: none, count: 2, held_out: 0.1, snow: false}
  - {kind: rgbd, folder: "{data}/rgbd", water: blank, count: 1, held_out: 0.1}
