"""The suite's games, and the return that a cast's lead, or a peer's one policy, must reach in each.

A return is the deterministic policy's mean over the unseen seeds. In simple_spread one policy plays all three agents,
and a match's return is the mean of their three returns, not the sum, which is also how the SDK counts it.
"""

import argparse
import time
from typing import NamedTuple, SupportsFloat

import gymnasium as gym

UNSEEN_SEEDS = range(900_000, 900_020)  # used neither in training nor to confirm a cast


class Game(NamedTuple):
    id: str  # as `env.id` takes it
    goal: float


def door_key() -> gym.Env:
    """Without the mission, a text that never changes."""
    return gym.wrappers.FilterObservation(gym.make("minigrid:MiniGrid-DoorKey-6x6-v0"), ["image", "direction"])


def slow_pendulum() -> gym.Env:
    """Takes 10 ms over each step, as an engine might."""

    def wait(reward: SupportsFloat) -> SupportsFloat:
        time.sleep(0.01)
        return reward

    return gym.wrappers.TransformReward(gym.make("Pendulum-v1"), wait)


# The quickest to learn come first.
GAMES = {
    "CartPole": Game("CartPole-v1", 475),
    "MountainCarContinuous": Game("MountainCarContinuous-v0", 90),
    "simple_spread": Game("mpe2.simple_spread_v4:parallel_env", -18),
    "DoorKey": Game(f"{__file__}:door_key", 0.9),
    "MountainCar": Game("MountainCar-v0", -110),
    "LunarLander": Game("LunarLander-v3", 250),
    "Swimmer": Game("Swimmer-v5", 280),
    "HalfCheetah": Game("HalfCheetah-v5", 8000),
    "Walker2d": Game("Walker2d-v5", 5000),
    "Arena": Game("duplex/Arena-v0", 193),  # the scripted all-rounder's return
    "Ant": Game("Ant-v5", 5000),
}

# Outside the suite, but some defaults were chosen on them.
FURTHER_GAMES = {
    "Acrobot": Game("Acrobot-v1", -100),
    "BipedalWalker": Game("BipedalWalker-v3", 300),
}

# Never used to choose a default.
UNTUNED_GAMES = {
    "Pendulum": Game("Pendulum-v1", -200),
    "Hopper": Game("Hopper-v5", 3000),
    "InvertedDoublePendulum": Game("InvertedDoublePendulum-v5", 9100),
    "Taxi": Game("Taxi-v4", 7),
}


def add_game_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("games", nargs="*", help=f"all by default: {', '.join(GAMES)}")
    parser.add_argument(
        "--extra",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "FILE.py:FUNCTION", "GOAL"),
        help="a further Gymnasium game",
    )


def chosen_games(arguments: argparse.Namespace) -> dict[str, Game]:
    games = {name: Game(source, float(goal)) for name, source, goal in arguments.extra} | GAMES
    if unknown := set(arguments.games) - set(games):
        raise SystemExit(f"There is no game called {min(unknown)}. Choose from {', '.join(games)}.")
    return {name: games[name] for name in arguments.games or games}
