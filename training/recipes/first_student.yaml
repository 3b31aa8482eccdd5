# The shipped model's first stage, on ZoeDepth's labels.
network: compact
start_from: ["{runs}/simulated_only"]
minutes: 28
optimiser: {learning_rate: 0.002, encoder_factor: 0.5, decay_from: 0.7, final_learning_rate: 0.0005}
data:
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 5.8}
  - {kind: photos, folder: "{data}/underwater", water: jitter, count: 5.7, held_out: 0.1}
  - {kind: clear, folder: "{data}/underwater", water: wide, count: 1.7, held_out: 0.1, depth_weight: 0.5}
  - {kind: clear, folder: "{data}/underwater", water: none, count: 0.3, held_out: 0.1, depth_weight: 0.5}
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 1.3, held_out: 0.1, depth_weight: 0.3, snow: false, turned: 0}
  - {kind: rgbd, folder: "{data}/rgbd", water: wide, count: 0.5, held_out: 0.1, depth_weight: 0.3}
  - {kind: rgbd, folder: "{data}/rgbd", water: none, count: 0.4, held_out: 0.1, depth_weight: 0.1}
  - {kind: simulated, folder: "{runs}/simulated/train", water: blank, count: 0.3, depth_weight: 0.05}
