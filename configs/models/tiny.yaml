# 0.3 M parameters, 9 tokens an image: learns a simple task from nothing in a minute on one core.
model:
  vision: {image_size: 48, patch: 16, width: 64, depth: 1, heads: 4, mlp: 128}
  language: {width: 64, depth: 2, heads: 4, kv_heads: 1, head_dim: 16, mlp: 128}
  expert: {width: 64, mlp: 128}
  horizon: 10
