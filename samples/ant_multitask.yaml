# Five characters that each walk and jump on four legs, under any gravity. Needs the mujoco extra.
env:
  id: duplex/AntMultitask-v0
contexts:
  task: {choices: [walk, jump]}
  gravity: {range: [7, 13]}
traits:
  height: {observation: 0}
  hip_1: {observation: 5}
  ankle_1: {observation: 6}
  hip_2: {observation: 7}
  ankle_2: {observation: 8}
  hip_3: {observation: 9}
  ankle_3: {observation: 10}
  hip_4: {observation: 11}
  ankle_4: {observation: 12}
cast: {size: 5, quality_floor: 0.8}
budget: {steps: 1_500_000}
# Conditions that training never meets.
also_evaluate:
  - {task: jump, gravity: 3.78}  # 46% below the least
  - {task: walk, gravity: 18.2}  # 40% above the most
