# The paper's student for a short, equal time. Its own rate and batch would barely move in that.
network: aquamds
minutes: 2
ema: 0.9
optimiser: {name: adam, learning_rate: 0.0003, weight_decay: 0, warm_up: 0.1}
loss: {normals: 1}
data:
  - {kind: photos, folder: "{data}/underwater", water: jitter, count: 4, turned: 0, held_out: 0.1}
