# `tvla demo`. Each policy's job is `job` with its own entry of `policies` laid over it.
record:
  # An episode of `colour` is short, and only its first frames show what the instruction is for.
  episodes: {sequence: 300, cue: 300, colour: 1200}

job:
  extends: [models/tiny, recipes/from_scratch]
  dataset: {path: dataset}
  robot:
    urdf: robot/arm.urdf
    joints: {column: observation.state, names: [waist, shoulder, elbow]}
  camera:  # as in src/sim/assets/scene.xml
    name: front
    intrinsics: {fovy_degrees: 42}
    pose:
      position: [0.78, 0, 0.9]
      quaternion_wxyz: [0.683194, 0.182336, 0.182336, 0.683194]
      axes: opengl
      direction: camera_in_world
  model:
    action_width: 3
    language: {depth: 3}  # with two layers, matching a word to a colour is learnt late and not from every seed
  policy:
    replan: 5
    prompt: {state: false}
    state: {kinds: joint_position, units: rad}
    actions: {kinds: joint_position, units: rad}
  train:
    device: cpu
    threads: 1
    precision: fp32
    workers: 0
    steps: 2500
    batch: 48
    # Neither a word nor a colour alone tells the goal, so their match has a weak gradient at first. With one draw of noise
    # for each picture it is drowned, and on some seeds never learnt.
    draws: 3
  eval:
    device: cpu
    threads: 1
    precision: fp32
    environment: {name: arm}
    workers: 2
    episodes: 200
    clips: 1

policies:
  none:
    history: {kind: none}
  temporal_flow:
    history: {kind: temporal_flow, decoder_width: 64}
  stream:
    history: {kind: stream}
    train: {batch: 32, draws: 1}  # a window of five units already has five draws
