env: {id: Taxi-v4}
traits:
  southwards: {function: "traits.py:chose_0"}
  northwards: {function: "traits.py:chose_1"}
budget: {steps: 100_000}
