# Fine-tunes the full model on one 24 GB GPU: adapters in both Gemmas, with the vision encoder and the action heads
# trained whole, as in openpi. `tvla train --dry-run` gives the memory for your cameras and history.
train:
  init: pi05_base
  steps: 20000
  batch: 32
  micro_batch: 4
  precision: bf16
  recompute: true
  lora: {rank: 16, parts: [language, expert]}
  ema: 0
