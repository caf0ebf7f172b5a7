env: {id: BipedalWalker-v3}
traits:
  lean: {observation: 0}
  first_hip: {observation: 4}
  first_knee: {observation: 6}
  second_hip: {observation: 9}
  second_knee: {observation: 11}
budget: {steps: 200_000}
