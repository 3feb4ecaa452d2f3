# SO-101, for so101_new_calib.urdf of SO-ARM100; set `robot.urdf` to it.
# The joints are LeRobot's, in degrees from the middle of their range, as it records them from version 0.4.4 on.
robot:
  joints:
    unit: degrees
    names: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll, gripper]
    map:
      gripper: {scale: 0.0191986, offset: -0.174533}  # 0 to 100 spans the URDF's limits
