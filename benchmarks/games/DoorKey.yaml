env: {id: "../suite.py:door_key"}
traits:
  left_turns: {function: "traits.py:chose_0"}
  right_turns: {function: "traits.py:chose_1"}
  grabs: {function: "traits.py:chose_3"}
  toggles: {function: "traits.py:chose_5"}
budget: {steps: 100_000}
