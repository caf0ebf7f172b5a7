env:
  id: Ant-v5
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
budget: {steps: 300_000}
