# ALOHA's two ViperX 300s arms; set `robot.urdf` to vx300s.urdf.
# The joint column holds the left arm's six angles in radians and its gripper from 0 to 1, then the right arm's.
# The world is the left arm's base. Rigs differ: measure yours, and set `robot.arms.right.base`.
robot:
  arms:
    left:
      joints:
        names: [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate, left_finger]
        map:
          left_finger: {scale: 0.03956, offset: 0.01844}
          gripper: {value: 0}  # the motor's small crank, which is not recorded
    right:
      joints:
        first: 7
        names: [waist, shoulder, elbow, forearm_roll, wrist_angle, wrist_rotate, left_finger]
        map:
          left_finger: {scale: 0.03956, offset: 0.01844}
          gripper: {value: 0}
