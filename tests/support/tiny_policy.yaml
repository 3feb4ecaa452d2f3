format_version: 1
model:
  vision: {image_size: 12, patch: 4, width: 18, depth: 2, heads: 3, mlp: 22}
  language: {width: 20, depth: 3, heads: 4, kv_heads: 1, head_dim: 6, mlp: 26, vocabulary: 400}
  expert: {width: 14, mlp: 17}
  action_width: 4
  horizon: 6
  steps: 3
fps: 30
replan: 5
cameras: [{name: front}, {name: wrist}]
images: {resize: antialiased}
prompt: {state: true, max_tokens: 60}
state:
  dimensions: [{name: shoulder}, {name: elbow}, {name: grip}]
  normalization: {method: identity}
actions:
  dimensions: [{name: shoulder}, {name: elbow}, {name: grip}]
  normalization: {method: identity}
