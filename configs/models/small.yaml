# 1 M parameters, 36 tokens an image: enough to try a real dataset on a laptop.
model:
  vision: {image_size: 96, patch: 16, width: 96, depth: 2, heads: 3, mlp: 256}
  language: {width: 96, depth: 3, heads: 3, kv_heads: 1, head_dim: 32, mlp: 256}
  expert: {width: 96, mlp: 192}
  horizon: 16
