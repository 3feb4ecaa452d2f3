# Franka Emika Panda, for the URDF of franka_description or example-robot-data; set `robot.urdf` to it.
# The joint column holds seven angles in radians, then one finger's travel in metres.
robot:
  joints:
    names: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
    map:
      panda_finger_joint1: {element: 7, clamp: true}
