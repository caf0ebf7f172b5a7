# For `duplex test RUN samples/arena_expectations.yaml`, on a run of arena.yaml.
episodes: 50
expect:
  - {who: everyone, total: won, at_least: 70%}
  - {who: everyone, mean: quality, at_least: 0.7}
  - {who: lead, mean: attacks, at_least: 2}
