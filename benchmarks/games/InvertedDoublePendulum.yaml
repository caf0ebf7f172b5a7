env: {id: InvertedDoublePendulum-v5}
traits:
  position: {observation: 0}
  effort: {function: "traits.py:effort"}
budget: {steps: 100_000}
