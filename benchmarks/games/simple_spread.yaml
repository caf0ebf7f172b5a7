env: {id: "mpe2.simple_spread_v4:parallel_env"}
traits:
  resting: {function: "traits.py:chose_0"}
  sideways: {function: "traits.py:moves_sideways"}
  up_or_down: {function: "traits.py:moves_up_or_down"}
budget: {steps: 200_000}
