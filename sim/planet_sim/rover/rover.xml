<mujoco model="rover">
  <option timestep="0.005" integrator="implicitfast"/>
  <visual>
    <headlight ambient="0.6 0.6 0.6" diffuse="0.4 0.4 0.4" specular="0 0 0"/>
    <map znear="0.003"/>
    <quality offsamples="0"/>
  </visual>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="2" height="2"
             rgb1="0.45 0.45 0.42" rgb2="0.55 0.55 0.5"/>
    <material name="floor" texture="tiles" texrepeat="5 5"/>
  </asset>
  <default>
    <default class="slick"><geom condim="1" priority="1"/></default>
    <default class="wheel">
      <joint axis="0 1 0" armature="0.002"/>
      <geom type="sphere" size="0.05" mass="0.1"/>
    </default>
    <velocity kv="0.3" forcerange="-0.4 0.4"/>
  </default>
  <worldbody>
    <geom type="plane" size="2.5 2.5 1" material="floor"/>
    <geom class="slick" type="box" pos="2.55 0 0.75" size="0.05 2.6 0.75" rgba="0.75 0.75 0.65 1"/>
    <geom class="slick" type="box" pos="-2.55 0 0.75" size="0.05 2.6 0.75" rgba="0.6 0.7 0.8 1"/>
    <geom class="slick" type="box" pos="0 2.55 0.75" size="2.6 0.05 0.75" rgba="0.6 0.75 0.6 1"/>
    <geom class="slick" type="box" pos="0 -2.55 0.75" size="2.6 0.05 0.75" rgba="0.7 0.7 0.7 1"/>
    <body name="marker" mocap="true">
      <geom class="slick" type="cylinder" pos="0 0 0.25" size="0.18 0.25" rgba="0.9 0.1 0.1 1"/>
    </body>
    <body name="base" pos="0 0 0.05">
      <freejoint/>
      <geom class="slick" type="cylinder" size="0.15 0.02" mass="2" rgba="0 0 0 0"/>
      <geom class="slick" type="sphere" pos="0.12 0 -0.0295" size="0.02" mass="0" rgba="0 0 0 0"/>
      <geom class="slick" type="sphere" pos="-0.12 0 -0.0295" size="0.02" mass="0" rgba="0 0 0 0"/>
      <camera pos="0.05 0 0.15" xyaxes="0 -1 0 0 0 1" fovy="60"/>
      <body pos="0 0.1 0" childclass="wheel"><joint name="left"/><geom/></body>
      <body pos="0 -0.1 0" childclass="wheel"><joint name="right"/><geom/></body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="left"/>
    <velocity joint="right"/>
  </actuator>
</mujoco>
