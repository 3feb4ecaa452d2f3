<?xml version="1.0"?>
<!-- The built-in arm: a waist that turns about z, and a shoulder and an elbow that bend about y. At zero it points up. -->
<robot name="tvla_arm">
  <mujoco><compiler discardvisual="false" fusestatic="false"/></mujoco>

  <material name="steel"><color rgba="0.45 0.48 0.54 1"/></material>
  <material name="shell"><color rgba="0.95 0.95 0.92 1"/></material>
  <material name="pink"><color rgba="1 0.25 0.85 1"/></material>

  <link name="base">
    <visual>
      <origin xyz="0 0 0.03"/>
      <geometry><cylinder radius="0.075" length="0.06"/></geometry>
      <material name="steel"/>
    </visual>
  </link>

  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.05"/>
      <mass value="1"/>
      <inertia ixx="0.002" iyy="0.002" izz="0.002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.055"/>
      <geometry><box size="0.09 0.11 0.11"/></geometry>
      <material name="steel"/>
    </visual>
  </link>

  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.12"/>
      <mass value="0.6"/>
      <inertia ixx="0.004" iyy="0.004" izz="0.0004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.13"/>
      <geometry><box size="0.06 0.07 0.26"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.26" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.04" length="0.085"/></geometry>
      <material name="steel"/>
    </visual>
  </link>

  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.11"/>
      <mass value="0.4"/>
      <inertia ixx="0.003" iyy="0.003" izz="0.0002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><mesh filename="forearm.obj"/></geometry>
      <material name="shell"/>
    </visual>
  </link>

  <link name="tip">
    <inertial>
      <mass value="0.05"/>
      <inertia ixx="0.00002" iyy="0.00002" izz="0.00002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><sphere radius="0.032"/></geometry>
      <material name="pink"/>
    </visual>
    <collision>
      <geometry><sphere radius="0.02"/></geometry>
    </collision>
  </link>

  <joint name="waist" type="revolute">
    <parent link="base"/>
    <child link="turret"/>
    <origin xyz="0 0 0.06"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.6" upper="1.6" effort="60" velocity="6"/>
  </joint>

  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.6" upper="1.7" effort="60" velocity="6"/>
  </joint>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.26"/>
    <axis xyz="0 1 0"/>
    <limit lower="0.1" upper="2.8" effort="60" velocity="6"/>
  </joint>

  <joint name="tip_mount" type="fixed">
    <parent link="forearm"/>
    <child link="tip"/>
    <origin xyz="0 0 0.28"/>
  </joint>
</robot>
