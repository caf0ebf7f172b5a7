"""The built-in games. Importing this package registers them with Gymnasium."""

import gymnasium as gym

# The PettingZoo games, by the name that `env.id` takes.
PARALLEL_GAMES = {
    "duplex/Farmworld-v0": "duplex_sdk.games.farmworld:parallel_env",
    "duplex/MultiGoal-v0": "duplex_sdk.games.multigoal:parallel_env",
    "duplex/Soccer-v0": "duplex_sdk.games.soccer:parallel_env",
}

gym.register(
    "duplex/FunctionWorld-v0",
    entry_point="duplex_sdk.games.function_world:solo_function_world",
    vector_entry_point="duplex_sdk.games.function_world:FunctionWorld",
)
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
for body in ("walker", "ant"):
    gym.register(
        f"duplex/{body.title()}Multitask-v0",
        entry_point="duplex_sdk.games.locomotion:solo_locomotion",
        vector_entry_point="duplex_sdk.games.locomotion:Locomotion",
        kwargs={"body": body},
    )
