# Five characters that each walk and jump, under any gravity and ceiling. Needs the mujoco extra.
env:
  id: duplex/WalkerMultitask-v0
contexts:
  task: {choices: [walk, jump]}
  gravity: {range: [7, 13]}
  ceiling: {range: [1.9, 2.5]}
traits:
  height: {observation: 0}
  lean: {observation: 1}
  right_thigh: {observation: 2}
  right_knee: {observation: 3}
  right_foot: {observation: 4}
  left_thigh: {observation: 5}
  left_knee: {observation: 6}
  left_foot: {observation: 7}
cast: {size: 5, quality_floor: 0.8}
budget: {steps: 1_500_000}
# Conditions that training never meets.
also_evaluate:
  - {task: jump, gravity: 3.78, ceiling: 2.2}    # gravity 46% below the least
  - {task: walk, gravity: 18.98, ceiling: 1.52}  # 46% above the most, under a ceiling 20% below the lowest
