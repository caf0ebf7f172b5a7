"""The built-in games. Importing this package registers them with Gymnasium."""

import gymnasium as gym

gym.register(
    "duplex/Racer-v0",
    entry_point="duplex_sdk.games.racer:SoloRacer",
    vector_entry_point="duplex_sdk.games.racer:Racer",
)
