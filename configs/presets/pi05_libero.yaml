# openpi's LIBERO policy. The client turns both images by 180 degrees, and the model never sees the state.
extends: presets/pi05_base
assets: physical-intelligence/libero
model: {horizon: 10}
fps: 20
replan: 5
cameras: [{name: observation/image}, {name: observation/wrist_image}]
prompt: {state: false}
state:
  dimensions:
    - {name: x, unit: m}
    - {name: y, unit: m}
    - {name: z, unit: m}
    - {name: rotation_x, unit: rad}
    - {name: rotation_y, unit: rad}
    - {name: rotation_z, unit: rad}
    - {name: finger_1, kind: gripper, unit: m}
    - {name: finger_2, kind: gripper, unit: m}
actions:
  dimensions:
    - {name: x, kind: end_effector_delta}
    - {name: y, kind: end_effector_delta}
    - {name: z, kind: end_effector_delta}
    - {name: rotation_x, kind: end_effector_delta}
    - {name: rotation_y, kind: end_effector_delta}
    - {name: rotation_z, kind: end_effector_delta}
    - {name: gripper, kind: gripper}
