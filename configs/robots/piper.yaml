# AgileX Piper, for piper_description.urdf; set `robot.urdf` to it.
# The joint column holds six angles in radians, then the opening between the fingers in metres.
robot:
  joints:
    names: [joint1, joint2, joint3, joint4, joint5, joint6]
    map:  # The URDF does not say that the fingers are coupled.
      gripper_joint1: {element: 6, scale: 0.5, clamp: true}
      gripper_joint2: {element: 6, scale: -0.5, clamp: true}
