env: {id: LunarLander-v3}
traits:
  side: {observation: 0}
  height: {observation: 1}
  tilt: {observation: 4}
  side_engines: {function: "traits.py:side_engines"}
budget: {steps: 180_000}
