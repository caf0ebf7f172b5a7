# Forty agents and four goals that each pay only ten. A population has to split up.
env:
  id: duplex/MultiGoal-v0
traits:
  x: {info: x}
  y: {info: y}
cast: {size: 4, plays: sampled_action}
algorithm: {name: adap, diversity: 5, entropy: 0.05, width: 64, batch_size: 1024, rollout_steps: 12800}
budget: {steps: 2_000_000}
