# The compact network on simulated frames alone. Its score on real frames measures the simulator.
network: compact
pretrained: true
minutes: 6
optimiser: {learning_rate: 0.002, encoder_factor: 0.5}
data:
  - {kind: simulated, folder: "{runs}/simulated/train", water: wide, count: 16, turned: 0.15}
