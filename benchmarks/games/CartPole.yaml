env: {id: CartPole-v1}
traits:
  position: {observation: 0}
  speed: {function: "traits.py:car_speed"}
budget: {steps: 60_000}
