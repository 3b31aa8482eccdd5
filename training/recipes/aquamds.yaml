# The AquaMDS student as published: its optimiser, batch and schedule, on DNESA's choice of labels.
# Make them with `aquamds label` and `aquamds select --rule dnesa`. The paper ran 400 epochs of
# some 16,000 images, with the rate falling over the last 100.
network: aquamds
options:  # tables 6 and 7
  conv_blocks: true
  transformer_blocks: true
  feature_fusion: true
  dilated_convolutions: true
  pooled_concatenations: true
  cross_stage_connections: true
steps: 290000
ema: 0
optimiser: {name: adam, learning_rate: 0.0001, final_learning_rate: 0.000001, weight_decay: 0, warm_up: 0, decay_from: 0.75}
loss: {ignore_worst: 0.1, gradient: 0.5, normals: 1}
data:
  - {kind: photos, folder: "{runs}/labelled", labels: best, water: none, count: 22, turned: 0, held_out: 0.1}
