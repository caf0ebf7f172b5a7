# The thesis's CartPole: 200 steps.
env: {id: CartPole-v1, max_episode_steps: 200, workers: 0}
cast: {size: 4}
algorithm: {name: adap, diversity: 2, width: 64}
budget: {steps: 500_000}
