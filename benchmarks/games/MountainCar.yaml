env: {id: MountainCar-v0}
traits:
  position: {observation: 0}
  reversing: {function: "traits.py:chose_0"}
  coasting: {function: "traits.py:chose_1"}
budget: {steps: 50_000}
