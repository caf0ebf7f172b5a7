env: {id: Pendulum-v1}
traits:
  lean: {observation: 1}
  spin: {observation: 2}
  effort: {function: "traits.py:effort"}
budget: {steps: 40_000}
