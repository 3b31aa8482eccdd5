# Our network, for the same time and on the same labels as depth_aquamds.yaml.
network: compact
pretrained: true
minutes: 2
ema: 0.9
optimiser: {encoder_factor: 0.5, warm_up: 0.1}
data:
  - {kind: photos, folder: "{data}/underwater", water: jitter, count: 8, turned: 0, held_out: 0.1}
