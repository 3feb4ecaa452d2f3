# openpi's pi05_libero recipe, which both history papers start from. For eight 80 GB GPUs.
# Set `train.init` to the imported pi05_base, and `dataset.path`.
model: {horizon: 10}
policy:
  replan: 5
  prompt: {state: false}
train:
  init: pi05_base
  steps: 30000
  batch: 256
  micro_batch: 8
  recompute: true
  rate: {peak: 5e-5, warmup: 10000, decay: constant}
  ema: 0.999
  held_out: 0
  loss: {past_end: true}
