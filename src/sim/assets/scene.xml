<!-- The table around arm.urdf. Pads, lamps, the board and distractors are scenery, which the renderer places. -->
<mujoco model="table">
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <statistic extent="1" center="0.3 0 0"/>
  <visual>
    <!-- Multisampling and shadows would make software rendering 40 times slower. -->
    <quality offsamples="0" shadowsize="0" numslices="14" numstacks="4" numquads="1"/>
    <global offwidth="512" offheight="512"/>
    <headlight ambient="0.5 0.5 0.5" diffuse="0.55 0.55 0.55" specular="0 0 0"/>
  </visual>

  <asset><model name="arm" file="arm.urdf" content_type="text/xml"/></asset>

  <default>
    <default class="scenery"><geom contype="0" conaffinity="0"/></default>
    <default class="servo"><position kp="400" dampratio="1"/></default>
  </default>

  <worldbody>
    <camera name="front" pos="0.78 0 0.9" xyaxes="0 1 0 -0.87 0 0.5" fovy="42"/>
    <geom name="table" type="plane" size="3 3 6" rgba="0.11 0.13 0.17 1"/>
    <attach model="arm" body="base" prefix="arm/"/>

    <geom name="pad0" class="scenery" type="cylinder" size="0.07 0.004"/>
    <geom name="pad1" class="scenery" type="cylinder" size="0.07 0.004"/>
    <geom name="pad2" class="scenery" type="cylinder" size="0.07 0.004"/>
    <geom name="lamp0" class="scenery" type="box" pos="-0.04 -0.33 0.01" size="0.06 0.09 0.01"/>
    <geom name="lamp1" class="scenery" type="box" pos="-0.04 0.33 0.01" size="0.06 0.09 0.01"/>
    <geom name="board" class="scenery" type="box" pos="0.39 0 0.083" size="0.1 0.36 0.002" rgba="0.4 0.3 0.2 1"/>
    <geom name="distractor0" class="scenery" type="cylinder" size="0.05 0.001" rgba="0.95 0.95 0.92 1"/>
    <geom name="distractor1" class="scenery" type="cylinder" size="0.035 0.0025" rgba="1 0.25 0.85 1"/>
    <geom name="distractor2" class="scenery" type="cylinder" size="0.05 0.0015" rgba="0.1 0.8 0.8 1"/>
    <geom name="distractor3" class="scenery" type="cylinder" size="0.05 0.002" rgba="0.6 0.3 0.9 1"/>

    <body name="ball">
      <freejoint name="ball"/>
      <geom name="ball" type="sphere" size="0.04" mass="0.05" rgba="1 0.6 0.05 1"/>
    </body>
  </worldbody>

  <actuator>
    <position class="servo" joint="arm/waist"/>
    <position class="servo" joint="arm/shoulder"/>
    <position class="servo" joint="arm/elbow"/>
  </actuator>
</mujoco>
