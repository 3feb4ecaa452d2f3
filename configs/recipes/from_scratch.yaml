# For models/tiny and models/small with no `train.init`: short runs, where Muon learns more per second than AdamW.
train:
  steps: 2000
  batch: 32
  optimizer: {kind: muon, weight_decay: 0}
  rate: {peak: 0.005, warmup: 40, decay: linear}
  ema: 0
  augment: false
