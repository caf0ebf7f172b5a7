# Six fighters for the built-in arena: a stick and three masked buttons.
env:
  id: duplex/Arena-v0
traits:
  range: {info: range}      # metres from the nearest enemy
  attacks: {info: attacks}  # in ten seconds
  cover: {info: cover}      # seconds in cover, out of ten
  loot: {info: loot}        # coins in ten seconds
  dodges: {info: dodges}    # in ten seconds
cast: {size: 6, quality_floor: 0.8}
budget: {steps: 800_000}
