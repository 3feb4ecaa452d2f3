# openpi's ALOHA policy, which runs on the weights of pi05_base. Joint targets are learned relative to the state.
extends: presets/pi05_base
assets: trossen
cameras:
  - {name: cam_high}
  - {name: cam_left_wrist, optional: true}
  - {name: cam_right_wrist, optional: true}
adapter: aloha
reset_pose: [0, -1.5, 1.5, 0, 0, 0]  # rad; without it, openpi's client starts its episodes elsewhere
state:
  dimensions:
    - {name: left_waist, kind: joint_position, unit: rad}
    - {name: left_shoulder, kind: joint_position, unit: rad}
    - {name: left_elbow, kind: joint_position, unit: rad}
    - {name: left_forearm_roll, kind: joint_position, unit: rad}
    - {name: left_wrist_angle, kind: joint_position, unit: rad}
    - {name: left_wrist_rotate, kind: joint_position, unit: rad}
    - {name: left_gripper, kind: gripper}
    - {name: right_waist, kind: joint_position, unit: rad}
    - {name: right_shoulder, kind: joint_position, unit: rad}
    - {name: right_elbow, kind: joint_position, unit: rad}
    - {name: right_forearm_roll, kind: joint_position, unit: rad}
    - {name: right_wrist_angle, kind: joint_position, unit: rad}
    - {name: right_wrist_rotate, kind: joint_position, unit: rad}
    - {name: right_gripper, kind: gripper}
actions:
  dimensions:
    - {name: left_waist, kind: joint_position, unit: rad, relative_to: 0}
    - {name: left_shoulder, kind: joint_position, unit: rad, relative_to: 1}
    - {name: left_elbow, kind: joint_position, unit: rad, relative_to: 2}
    - {name: left_forearm_roll, kind: joint_position, unit: rad, relative_to: 3}
    - {name: left_wrist_angle, kind: joint_position, unit: rad, relative_to: 4}
    - {name: left_wrist_rotate, kind: joint_position, unit: rad, relative_to: 5}
    - {name: left_gripper, kind: gripper}
    - {name: right_waist, kind: joint_position, unit: rad, relative_to: 7}
    - {name: right_shoulder, kind: joint_position, unit: rad, relative_to: 8}
    - {name: right_elbow, kind: joint_position, unit: rad, relative_to: 9}
    - {name: right_forearm_roll, kind: joint_position, unit: rad, relative_to: 10}
    - {name: right_wrist_angle, kind: joint_position, unit: rad, relative_to: 11}
    - {name: right_wrist_rotate, kind: joint_position, unit: rad, relative_to: 12}
    - {name: right_gripper, kind: gripper}
