# TemporalFlow-VLA on RoboTwin 2.0 (arXiv 2608.26821), which trains twelve tasks together: give `dataset` an entry for
# each, with these cameras. Set `robot.urdf` and run `tvla label`. For another embodiment, write your own `robot`.
extends: [recipes/libero, robots/aloha_agilex]
dataset:
  cameras:
    head_camera: observation/head_camera/rgb
    cam_left_wrist: observation/left_camera/rgb
    cam_right_wrist: observation/right_camera/rgb
model: {horizon: 16}
history: {kind: temporal_flow, camera: head_camera, offsets: [8, 15], flow_weight: 1}
policy:
  replan: 16
  prompt: {state: true}
  actions: {relative: [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12]}  # the arms, not the grippers
train: {steps: 60000}
