# Each farmer can live on only the first kind of food that it eats, and is not told which. A population has to specialise.
env:
  id: duplex/Farmworld-v0
  kwargs: {rules: niche}
  copies: 32
traits:
  chickens: {info: chicken_hits}
  towers: {info: tower_hits}
cast: {size: 2, plays: sampled_action}
algorithm: {name: adap, width: 64, batch_size: 1024, rollout_steps: 16384, passes: 2}
budget: {steps: 10_000_000}
