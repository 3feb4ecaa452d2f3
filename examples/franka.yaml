# One file for `tvla label`, `tvla train` and `tvla eval`: a small policy on one episode of a simulated Franka.
# The dataset is playground/demo_data/sim_pick_place of InternRobotics/InternVLA-M1, and the URDF is
# robots/panda_description of Gepetto/example-robot-data. Put them beside this file, or --set the two paths.
extends: [robots/panda, models/small, recipes/from_scratch]

dataset:
  path: sim_pick_place
  episodes: [2]
  cameras: {base: video.base_view}
  state: state.joints
  action: action.joints

robot:
  urdf: panda_description/urdf/panda.urdf
  base: {position: [-0.421, 0.024, 0.98]}
  joints:
    map: {panda_finger_joint1: {value: 0.04}}

camera:
  intrinsics: {fx: 606.99, fy: 606.49, cx: 320, cy: 240}
  pose:
    position: [-0.54772, -0.79264, 1.64032]
    quaternion_wxyz: [0.827804, -0.118445, 0.240595, 0.492774]
    axes: ros_body
    direction: camera_in_world

# For the other kinds: --set 'history={kind: none}' or --set 'history={kind: stream}'
history: {kind: temporal_flow}

policy:
  state: {kinds: joint_position, units: rad}
  actions: {kinds: joint_position, units: rad}

train:
  steps: 400
  batch: 8
  rate: {peak: 0.002}
