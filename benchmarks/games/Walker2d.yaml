env: {id: Walker2d-v5}
traits:
  height: {observation: 0}
  lean: {observation: 1}
  right_thigh: {observation: 2}
  right_knee: {observation: 3}
  right_foot: {observation: 4}
  left_thigh: {observation: 5}
  left_knee: {observation: 6}
  left_foot: {observation: 7}
budget: {steps: 400_000}
