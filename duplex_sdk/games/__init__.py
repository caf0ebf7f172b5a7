"""The built-in games. Importing this package registers them with Gymnasium."""

import gymnasium as gym

gym.register(
    "duplex/Racer-v0",
    entry_point="duplex_sdk.games.racer:solo_racer",
    vector_entry_point="duplex_sdk.games.racer:Racer",
)
gym.register(
    "duplex/Arena-v0",
    entry_point="duplex_sdk.games.arena:solo_arena",
    vector_entry_point="duplex_sdk.games.arena:Arena",
)
