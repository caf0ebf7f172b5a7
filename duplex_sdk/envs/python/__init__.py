"""Games written in Python: Gymnasium, its vector environments, and PettingZoo."""
