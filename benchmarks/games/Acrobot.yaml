env: {id: Acrobot-v1}
traits:
  elbow: {observation: 2}
  backwards: {function: "traits.py:chose_0"}
  resting: {function: "traits.py:chose_1"}
budget: {steps: 60_000}
