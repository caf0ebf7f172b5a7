# Only env.id is required. Try this file with `duplex check`, then train it with `duplex train`.

env:
  # A Gymnasium id, package.module:function, or file.py:function (relative to this file).
  id: duplex/Racer-v0
  kwargs: {}

# The numbers in which characters should differ. Without this section, the observation's numbers are used.
traits:
  line: {info: line}                 # a key of the info that each step returns
  speed: {observation: 0}            # a number of the observation
  # risk: {function: game.py:risk}   # risk(observation, action, info) returns a number
  # Add `dial: true` to a trait to make it a slider on every character.

cast:
  size: 4
  # Every character's return has to reach this share of the way from random play to the best character.
  # A lower floor buys more variety.
  quality_floor: 0.8

budget:
  # Or steps, with which a seed repeats exactly. With neither, training stops once it no longer gains.
  minutes: 10

seed: 0
