# RoboTwin 2.0's aloha-agilex; set `robot.urdf` to its arx5_description_isaac.urdf.
# The joint column holds the left arm's six angles in radians and its gripper from 0 to 1, then the right arm's.
robot:
  base: {position: [0, -0.65, 0], rpy: [0, 0, 1.5707963]}  # the `robot_pose` of its config.yml; no episode stores it
  joints:
    names: [fl_joint1, fl_joint2, fl_joint3, fl_joint4, fl_joint5, fl_joint6, _,
            fr_joint1, fr_joint2, fr_joint3, fr_joint4, fr_joint5, fr_joint6]
    map:  # The URDF does not say that the fingers are coupled. RoboTwin drives them from -0.01 to 0.045 m.
      fl_joint7: {element: 6, scale: 0.055, offset: -0.01, clamp: true}
      fl_joint8: {element: 6, scale: 0.055, offset: -0.01, clamp: true}
      fr_joint7: {element: 13, scale: 0.055, offset: -0.01, clamp: true}
      fr_joint8: {element: 13, scale: 0.055, offset: -0.01, clamp: true}
    others: zero  # the wheels and the two rear arms, which are never moved
