# Four guards for a Unity ML-Agents scene of your own. docs/unity-training.md explains each line.
env:
  id: unity:Builds/Guards     # the built player, relative to this file; or unity:editor
  workers: 2                  # players side by side; the editor is always one
  unity:
    behaviour: Guard          # the Behavior Name to train
    areas: 8                  # for a scene with a Training Area Replicator
    time_scale: 20
    parameters: {intruders: 3}
traits:
  speed: {info: speed}        # from the Traits component
  shots: {info: shots}
  height: {observation: VectorSensor_size8.1}
cast: {size: 4, quality_floor: 0.8}
budget: {minutes: 30}
