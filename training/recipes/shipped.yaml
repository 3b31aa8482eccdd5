# The shipped model, from the last release's weights. `make weights` prepares its data, and runs it
# in two processes, so that a batch is 32.
network: compact
start_from: ["{runs}/released.safetensors"]
steps: 6400
seed: 3
ema: 0.998
optimiser: {learning_rate: 0.0012, encoder_factor: 0.8, weight_decay: 0.05, decay_from: 0.3, warm_up: 0.01}
loss: {normals: 0.6, open_water: 0.8, ignore_worst: 0.02}
data:
  # Exact geometry.
  - {kind: simulated, folder: "{runs}/simulated", water: wide, count: 3.4, turned: 0.1, overlays: 0.08, colour_weight: 0.9}
  - {kind: simulated, folder: "{runs}/simulated", water: lamps, count: 0.4, turned: 0.1, overlays: 0.2, colour_weight: 0.9}
  - {kind: simulated, folder: "{runs}/simulated", water: clear, count: 0.6, turned: 0.1, snow: false, colour_weight: 0.5}
  - {kind: simulated, folder: "{runs}/down", water: wide, count: 0.4, colour_weight: 0.9}
  - {kind: simulated, folder: "{runs}/down", water: jitter, count: 0.35, colour_weight: 0}
  - {kind: simulated, folder: "{runs}/tanks", water: clear, count: 0.35, turned: 0.03, snow: false, colour_weight: 0}
  - {kind: simulated, folder: "{runs}/tanks", water: lamps, count: 0.6, turned: 0.03, snow: false, colour_weight: 0}
  - {kind: simulated, folder: "{runs}/tanks", water: jitter, count: 0.9, turned: 0.03, colour_weight: 0}
  - {kind: simulated, folder: "{runs}/simulated", water: blank, count: 0.15, depth_weight: 0.05}
  # Real looks, with depth from motion.
  - {kind: photos, folder: "{runs}/measured", labels: map, water: jitter, count: 0.25, turned: 0.75, colour_weight: 1.15}
  # Real looks, model-labelled. The last tenth of each source was held out before labelling.
  - {kind: photos, folder: "{runs}/labelled/whole", labels: best, water: jitter, count: 2.9, by_variety: true, turned: 0.08, zoom: 0.35, overlays: 0.06, colour_weight: 1.15}
  - {kind: photos, folder: "{runs}/labelled/whole", labels: best, water: none, count: 0.7, turned: 0.05, zoom: 0.2, colour_weight: 1.5}
  - {kind: photos, folder: "{runs}/labelled/crops", labels: best, water: jitter, count: 1.6, turned: 0.08, zoom: 0.15, overlays: 0.06, colour_weight: 1.15}
  - {kind: photos, folder: "{runs}/labelled/down", labels: best, water: jitter, count: 0.4, turned: 0.75, zoom: 0.25, colour_weight: 1.15}
  # True colours.
  - {kind: clear, folder: "{runs}/labelled/whole", labels: best, water: wide, count: 0.65, depth_weight: 0.5, colour_weight: 1.9}
  - {kind: clear, folder: "{runs}/labelled/whole", labels: best, water: none, count: 0.15, depth_weight: 0.5, colour_weight: 1.6}
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 1.0, held_out: 0.1, depth_weight: 0.4, colour_weight: 5, snow: false, turned: 0}
  - {kind: rgbd, folder: "{data}/rgbd", water: wide, count: 0.35, held_out: 0.1, depth_weight: 0.4}
  - {kind: rgbd, folder: "{data}/rgbd", water: jitter, count: 0.6, held_out: 0.1, depth_weight: 0.4, turned: 0.05, colour_weight: 0}
  - {kind: rgbd, folder: "{data}/rgbd", water: none, count: 0.25, held_out: 0.1, depth_weight: 0.3, colour_weight: 3, turned: 0}
