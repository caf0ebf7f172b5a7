# The game gives each farmer a damage profile, which is also its latent.
env:
  id: duplex/Farmworld-v0
  kwargs: {rules: traits}
  copies: 32
traits:
  chickens: {info: chicken_hits}
  towers: {info: tower_hits}
  farmers: {info: agent_hits}
cast: {size: 1, plays: sampled_action}
algorithm:
  name: adap
  latent: profile
  entropy: 0.02
  discount: 0.99
  trace_decay: 0.8  # an agent's health says most of what is to come, and the rest is luck
  width: 64
  batch_size: 1024
  rollout_steps: 16384
  passes: 2
budget: {steps: 6_000_000}
