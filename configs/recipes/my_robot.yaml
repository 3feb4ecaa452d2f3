# A starting point for your own robot. Copy it, change what is marked, then:
#   tvla inspect my_dataset               the cameras and columns that it has
#   tvla train my_robot.yaml --dry-run    checks everything, and prints the memory needed
#   tvla train my_robot.yaml              the same command resumes
#   tvla eval my_robot.yaml
extends: recipes/lora_24gb  # with no GPU: [models/small, recipes/from_scratch], and remove `init`
output: runs/my_robot

dataset:
  path: my_dataset  # CHANGE
  cameras:          # CHANGE. The names are those that the robot will send; a "wrist" camera is never cropped or turned.
    base: observation.images.top
    wrist: observation.images.wrist
  # If they are not `observation.state` and `action`, name the columns to join:
  # state: [state.joints, state.gripper]
  # action: [action.joints, action.gripper]

model:
  horizon: 50  # actions in a chunk; about a second of them

history:
  kind: stream  # needs no labels. temporal_flow needs `robot`, `camera` and `tvla label`; none has no memory.
  frames: 3
  gap: 5

policy:
  replan: 25
  # CHANGE: one word for all dimensions, or a list with one for each. They describe the data and convert nothing: an
  # SO-101's units are [deg, deg, deg, deg, deg, percent]. A controller checks them against its own.
  state: {kinds: joint_position, units: rad}
  actions:
    kinds: joint_position
    units: rad
    relative: true  # to the state at the chunk's start, except grippers; --dry-run shows which

train:
  init: pi05_base  # CHANGE: the bundle that `tvla import` made
  micro_batch: 2
  held_out: 0.05
