env: {id: duplex/Arena-v0}
traits:
  range: {info: range}
  attacks: {info: attacks}
  cover: {info: cover}
  loot: {info: loot}
  dodges: {info: dodges}
budget: {steps: 400_000}
