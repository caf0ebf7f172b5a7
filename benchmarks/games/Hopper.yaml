env: {id: Hopper-v5}
traits:
  height: {observation: 0}
  lean: {observation: 1}
  thigh: {observation: 2}
  knee: {observation: 3}
  foot: {observation: 4}
budget: {steps: 200_000}
