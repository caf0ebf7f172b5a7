# Each farmer can live on only the first kind of food that it eats, and is not told which. A population has to specialise.
env:
  id: duplex/Farmworld-v0
  # With the preset's own numbers, the farm cannot feed eight. docs/games.md explains these.
  kwargs: {rules: niche, size: 7, health: 40, max_health: 100, food_yield: 14}
  copies: 32
traits:
  chickens: {info: chicken_hits}
  towers: {info: tower_hits}
cast: {size: 2, plays: sampled_action}
algorithm:
  name: adap
  diversity: 1.2
  entropy: 0.02
  discount: 0.99
  trace_decay: 0.8  # an agent's health says most of what is to come, and the rest is luck
  width: 64
  batch_size: 1024
  rollout_steps: 16384
  passes: 2
budget: {steps: 12_000_000}
