format_version: 1
origin: random weights
model:
  vision:
    image_size: 12
    patch: 4
    width: 8
    depth: 1
    heads: 2
    mlp: 8
  language:
    width: 8
    depth: 2
    heads: 2
    kv_heads: 1
    head_dim: 4
    mlp: 8
    vocabulary: 128
    bf16_rotary: false
  expert:
    width: 8
    mlp: 8
  action_width: 8
  horizon: 5
  steps: 2
history:
  kind: temporal_flow
  decoder_width: 8
  offsets: [8, 15]
  queries: true
  camera: view0
  flow_weight: 1.0
  huber_delta: 0.01
fps: 30.0
replan: 5
cameras:
  - name: view0
    flip: none
    optional: false
images:
  resize: antialiased
  padding: -1.0
prompt:
  state: false
  pad_state_to: 0
  max_tokens: 30
adapter: none
state:
  dimensions: []
  normalization:
    method: identity
actions:
  dimensions:
    - name: joint0
      kind: joint_position
      unit: rad
    - name: joint1
      kind: joint_position
      unit: rad
    - name: joint2
      kind: joint_position
      unit: rad
    - name: joint3
      kind: joint_position
      unit: rad
    - name: joint4
      kind: joint_position
      unit: rad
    - name: joint5
      kind: joint_position
      unit: rad
    - name: joint6
      kind: joint_position
      unit: rad
  normalization:
    method: identity
