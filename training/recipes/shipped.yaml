# The shipped model's last stage, on the average of ZoeDepth's and our own teacher's labels.
# `make weights` runs the stages before it.
network: compact
start_from: ["{runs}/first_student"]
minutes: 80
ema: 0.998
optimiser: {rate: 0.002, encoder_factor: 0.7, weight_decay: 0.03, decay_from: 0.2, warm_up: 0.01}
loss: {normals: 0.4, open_water: 0.4}
data:
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 6.2, turned: 0.25}
  - {kind: photos, folder: "{runs}/labelled", labels: best, stretch: 1.25, water: jitter, count: 5, turned: 0.25, held_out: 0.1}
  - {kind: clear, folder: "{runs}/labelled", labels: best, stretch: 1.25, water: wide, count: 1.2, held_out: 0.1, depth_weight: 0.5}
  - {kind: clear, folder: "{runs}/labelled", labels: best, stretch: 1.25, water: none, count: 0.3, held_out: 0.1, depth_weight: 0.5}
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 2, held_out: 0.1, depth_weight: 0.4, snow: false, turned: 0}
  - {kind: rgbd, folder: "{data}/rgbd", water: wide, count: 0.4, held_out: 0.1, depth_weight: 0.3}
  - {kind: rgbd, folder: "{data}/rgbd", water: none, count: 0.5, held_out: 0.1, depth_weight: 0.1, turned: 0}
  - {kind: simulated, folder: "{runs}/simulated/train", water: blank, count: 0.4, depth_weight: 0.05}
