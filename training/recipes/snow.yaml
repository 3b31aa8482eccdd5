# The snow finder, on close-ups with real and drawn particles added.
network: snow
start_from: ["{runs}/released.safetensors"]
size: [96, 96]
steps: 3000
ema: 0.995
optimiser: {learning_rate: 0.005, weight_decay: 0.01}
data:
  - {kind: photos, folder: "{runs}/labelled/whole", water: jitter, count: 11}
  - {kind: photos, folder: "{runs}/labelled/whole", water: none, count: 8}
  - {kind: photos, folder: "{runs}/labelled/whole", water: none, count: 3, snow: false}
  - {kind: photos, folder: "{runs}/labelled/down", water: jitter, count: 1}
  # Sand grains, ropes, nets and small fish that are known not to be snow.
  - {kind: simulated, folder: "{runs}/simulated", water: wide, count: 4}
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 2, held_out: 0.1}
  - {kind: rgbd, folder: "{data}/rgbd", water: none, count: 2, held_out: 0.1, snow: false}
  - {kind: rgbd, folder: "{data}/rgbd", water: blank, count: 1, held_out: 0.1}
