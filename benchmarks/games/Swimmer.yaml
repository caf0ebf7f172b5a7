env: {id: Swimmer-v5}
traits:
  heading: {observation: 0}
  front_joint: {observation: 1}
  back_joint: {observation: 2}
  effort: {function: "traits.py:effort"}
budget: {steps: 400_000}
