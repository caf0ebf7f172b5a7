"""What a Unity World costs per step, on top of a bare mlagents-envs loop that only reads steps and sets actions.

Both sides drive a stand-in player of their own, in turns, on our server: the stock one is slower, and would flatter us.
Wall time includes the player's share, so this process's CPU time is the stricter figure.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from records import record

from duplex_sdk.config.unity import UnityConfig
from duplex_sdk.envs.unity.player import Player

# isort: split
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.environment import UnityEnvironment

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stand_in_build import Build

AGENT_STEPS_PER_TURN = 6400


def timed(step: Callable[[], object], count: int) -> np.ndarray:
    """Milliseconds per step, of wall time and of CPU time."""
    began = np.array([time.perf_counter(), time.process_time()])
    for _ in range(count):
        step()
    return 1000 * ([time.perf_counter(), time.process_time()] - began) / count


def stock_environment(player: Player) -> UnityEnvironment:
    class Stock(UnityEnvironment):
        _get_communicator = staticmethod(lambda *_: player.server)

    return Stock()


def compare(build: Build, agents: int, turns: int) -> np.ndarray:
    """[turn, bare or ours, wall or CPU]"""
    player, actions = Player(build.path, UnityConfig(), 0, graphics=False, seed=0), np.ones((agents, 4), np.float32)
    try:
        with build.open() as world:
            world.start([0], restart=True)
            env = stock_environment(player)
            env.reset()
            [key] = env.behavior_specs

            def bare() -> object:
                env.set_actions(key, ActionTuple(actions[:, :2], actions[:, 2:]))
                env.step()
                return env.get_steps(key)

            def ours() -> object:
                world.send(actions)
                return world.receive()

            count = max(AGENT_STEPS_PER_TURN // agents, 1)
            return np.array([[timed(bare, count), timed(ours, count)] for _ in range(1 + turns)])[1:]
    finally:
        player.stop(patient=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, nargs="+", default=[64, 640])
    parser.add_argument("--turns", type=int, default=21)
    arguments = parser.parse_args()
    for agents in arguments.agents:
        with tempfile.TemporaryDirectory() as folder:
            times = compare(Build(Path(folder), "crowd", agents=agents), agents, arguments.turns)
        (bare, ours), extra = np.median(times, 0), np.median(times[:, 1] / times[:, 0], 0) - 1
        for i, clock in enumerate(("wall", "trainer's CPU")):
            figures = {"bare_ms": bare[i], "our_ms": ours[i], "on_top": extra[i]}
            record("unity_overhead", f"{agents} agents, {clock}", figures)


if __name__ == "__main__":
    main()
