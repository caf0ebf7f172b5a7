# One step, and three functions that are all right. A population fits each of them.
env:
  id: duplex/FunctionWorld-v0
  copies: 256
traits:
  function: {info: function}
cast: {size: 3}
algorithm: {name: adap, diversity: 6, width: 64, rollout_steps: 2048}
budget: {steps: 400_000}
