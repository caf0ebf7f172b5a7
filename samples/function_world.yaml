# One step, and three functions that are all right. A population fits each of them.
env:
  id: duplex/FunctionWorld-v0
  copies: 256
traits:
  function: {info: function}
cast: {size: 3}
algorithm: {name: adap, width: 64}
budget: {steps: 400_000}
