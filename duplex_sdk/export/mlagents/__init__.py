"""The export for the Behavior Parameters slot of Unity ML-Agents."""
