env: {id: CartPole-v1}
traits:
  position: {observation: 0}
  speed: {observation: 1}
budget: {steps: 60_000}
