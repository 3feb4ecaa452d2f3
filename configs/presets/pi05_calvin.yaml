# StreamPI's CALVIN policy. Its actions are CALVIN's scaled relative ones, and the model never sees the state.
extends: presets/pi05_libero
assets: InternRobotics/InternData-Calvin_ABC
statistic: mean_std
fps: 30
cameras: [{name: image}, {name: wrist_image}]
state:
  dimensions:
    - {name: x, unit: m}
    - {name: y, unit: m}
    - {name: z, unit: m}
    - {name: rotation_x, unit: rad}
    - {name: rotation_y, unit: rad}
    - {name: rotation_z, unit: rad}
    - {name: gripper, kind: gripper}
