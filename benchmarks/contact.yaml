# The racer with contact as its only trait: a cast from timid to aggressive.
env:
  id: duplex/Racer-v0
traits:
  contact: {info: contact}
budget: {steps: 200_000}
