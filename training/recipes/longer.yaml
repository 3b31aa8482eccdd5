# More training for the shipped weights, on the data of `make pack`. Half of each label is the
# shipped model's own, which needs less stretch.
network: compact
start_from: [shipped]
minutes: 150
seed: 2
ema: 0.998
optimiser: {learning_rate: 0.0018, encoder_factor: 0.8, weight_decay: 0.03, decay_from: 0.4, warm_up: 0.01}
loss: {normals: 0.5, open_water: 0.45}
data:
  # Colour is learnt quickly and its losses are dear, so most simulated frames teach only geometry.
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 4.5, turned: 0.22, colour_weight: 0, snow: false}
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 2.7, turned: 0.22, colour_weight: 1.7}
  - {kind: photos, folder: "{data}/labelled", labels: best, stretch: 1.15, water: jitter, count: 4.5, turned: 0.24, held_out: 0.1, colour_weight: 1.3}
  - {kind: clear, folder: "{data}/labelled", labels: best, stretch: 1.15, water: wide, count: 1, held_out: 0.1, depth_weight: 0.5, colour_weight: 1.3}
  - {kind: clear, folder: "{data}/labelled", labels: best, stretch: 1.15, water: none, count: 0.25, held_out: 0.1, depth_weight: 0.5}
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 2, held_out: 0.1, depth_weight: 0.3, colour_weight: 3.5, snow: false, turned: 0}
  - {kind: rgbd, folder: "{data}/rgbd", water: wide, count: 0.35, held_out: 0.1, depth_weight: 0.3}
  - {kind: rgbd, folder: "{data}/rgbd", water: none, count: 0.4, held_out: 0.1, depth_weight: 0.1, colour_weight: 2, turned: 0}
  - {kind: simulated, folder: "{runs}/simulated/train", water: blank, count: 0.3, depth_weight: 0.05}
