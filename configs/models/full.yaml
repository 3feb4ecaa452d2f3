# The released pi0.5: 3.35 B parameters with PaliGemma's vocabulary.
model:
  vision: {image_size: 224, patch: 14, width: 1152, depth: 27, heads: 16, mlp: 4304}
  language: {width: 2048, depth: 18, heads: 8, kv_heads: 1, head_dim: 256, mlp: 16384}
  expert: {width: 1024, mlp: 4096}
  action_width: 32
