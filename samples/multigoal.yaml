# Forty agents and four goals that each pay only ten. A population has to split up.
env:
  id: duplex/MultiGoal-v0
traits:
  x: {info: x}
  y: {info: y}
cast: {size: 4, plays: sampled_action}
algorithm:
  name: adap
  diversity: 5
  entropy: 0.2  # the regulariser alone makes each latent too sure of its way to stumble on a goal
  discount: 0.99
  trace_decay: 1
  learning_rate: 2e-3
  width: 64
  batch_size: 1024
  rollout_steps: 12800
  passes: 2
budget: {steps: 5_000_000}
