# openpi's DROID policy. Its actions are joint velocities on DROID's scale of -1 to 1, which the client clips to.
extends: presets/pi05_base
assets: droid
model: {horizon: 15}
fps: 15
replan: 8
cameras: [{name: observation/exterior_image_1_left}, {name: observation/wrist_image_left}]
state:
  dimensions:
    - {name: joint_1, kind: joint_position, unit: rad}
    - {name: joint_2, kind: joint_position, unit: rad}
    - {name: joint_3, kind: joint_position, unit: rad}
    - {name: joint_4, kind: joint_position, unit: rad}
    - {name: joint_5, kind: joint_position, unit: rad}
    - {name: joint_6, kind: joint_position, unit: rad}
    - {name: joint_7, kind: joint_position, unit: rad}
    - {name: gripper, kind: gripper}
actions:
  dimensions:
    - {name: joint_1, kind: joint_velocity}
    - {name: joint_2, kind: joint_velocity}
    - {name: joint_3, kind: joint_velocity}
    - {name: joint_4, kind: joint_velocity}
    - {name: joint_5, kind: joint_velocity}
    - {name: joint_6, kind: joint_velocity}
    - {name: joint_7, kind: joint_velocity}
    - {name: gripper, kind: gripper}
