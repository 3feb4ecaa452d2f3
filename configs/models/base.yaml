# The released model's images and proportions at a quarter of its widths and a third of its depths.
model:
  vision: {image_size: 224, patch: 14, width: 288, depth: 9, heads: 4, mlp: 1076}
  language: {width: 512, depth: 6, heads: 8, kv_heads: 1, head_dim: 64, mlp: 4096}
  expert: {width: 256, mlp: 1024}
