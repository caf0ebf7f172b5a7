# A population of farmers. `duplex adapt RUN --set env.kwargs.rules=poison` then finds one for a changed farm.
env:
  id: duplex/Farmworld-v0
  copies: 32
traits:
  chickens: {info: chicken_hits}
  towers: {info: tower_hits}
  moves: {info: moved}
cast: {size: 4, plays: sampled_action}
algorithm:
  name: adap
  entropy: 0.02
  discount: 0.99
  trace_decay: 0.8  # an agent's health says most of what is to come, and the rest is luck
  width: 64
  batch_size: 1024
  rollout_steps: 16384
  passes: 2
budget: {steps: 10_000_000}
