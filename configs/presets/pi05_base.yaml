# openpi's pi0.5 on no robot: a start for `tvla train`, which will not run as it is. The other presets extend it.
format_version: 1
model: {horizon: 50, steps: 10}
history: {kind: none}
fps: 50
replan: 25
cameras:
  - {name: base_0_rgb}
  - {name: left_wrist_0_rgb, optional: true}
  - {name: right_wrist_0_rgb, optional: true}
images: {resize: antialiased}
prompt: {state: true, max_tokens: 200}
state:
  dimensions: [{name: unknown}]
  normalization: {method: missing}  # until a preset names its `assets`
actions:
  dimensions: [{name: unknown}]
  normalization: {method: missing}
