# PHISWID's benchmark: DWN(P).
network: wavenet
minutes: 2
size: [512, 384]
patch: 128
ema: 0.9
optimiser: {name: adamw, learning_rate: 0.001, warm_up: 0.1}
data:
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 2, turned: 0, held_out: 0.1, snow: true}
