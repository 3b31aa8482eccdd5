# PHISWID's Trans(P), with table VIII's settings: a learning rate of 0.0001 for 60 epochs of the
# paper's 4,125 pairs. It gives no batch size, patch size or schedule.
network: uformer
steps: 61875
size: [512, 384]
patch: 128
optimiser: {name: adamw, learning_rate: 0.0001, final_learning_rate: 0.0001, warm_up: 0}
data:
  - {kind: rgbd, folder: "{data}/rgbd", water: paper, count: 4, turned: 0, held_out: 0.1, snow: true}
