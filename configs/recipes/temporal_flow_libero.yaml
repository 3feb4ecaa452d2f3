# TemporalFlow-VLA on LIBERO's four suites together (arXiv 2608.26821). The paper gives no optimiser, so it is openpi's.
# `dataset.path` is a folder of LIBERO's own HDF5 files: its LeRobot copies lack the joint angles that labels need.
# The camera and the robot's base come from each demonstration. Set `robot.urdf` to a Panda's, and run `tvla label`.
extends: [recipes/libero, robots/panda]
dataset:
  cameras: {agentview: obs/agentview_rgb, wrist: obs/eye_in_hand_rgb}
model: {horizon: 16}
history: {kind: temporal_flow, camera: agentview, offsets: [8, 15], flow_weight: 1}
policy: {replan: 16}
