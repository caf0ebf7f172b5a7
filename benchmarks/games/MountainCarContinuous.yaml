env: {id: MountainCarContinuous-v0}
traits:
  position: {observation: 0}
  speed: {function: "traits.py:car_speed"}
  throttle: {function: "traits.py:effort"}
budget: {steps: 30_000}
