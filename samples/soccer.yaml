# A population that learns by playing itself. Find the answer to one rival with
# `duplex adapt RUN --opponent duplex_sdk.games.soccer_bots:rule_based`.
env:
  id: duplex/Soccer-v0
  copies: 256
traits:
  row: {info: row}
  advance: {info: advance}
  standing: {info: stood}
cast: {size: 4, plays: sampled_action}
algorithm: {name: adap, diversity: 1, entropy: 0.05, discount: 0.9, width: 64, batch_size: 1024, rollout_steps: 8192}
budget: {steps: 4_000_000}
