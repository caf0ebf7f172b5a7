"""Training's steps per second with 1 and with 16 workers, in a game that waits 20 ms a step.

python benchmarks/workers.py
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym

import duplex_sdk


class Waiting(gym.Wrapper):
    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1", max_episode_steps=25))

    def step(self, action: Any) -> tuple:
        time.sleep(0.02)
        return super().step(action)


def rate(workers: int, cluster: str | None) -> float:
    from duplex_sdk.storage.folder import RunFolder

    env = {"id": f"{__file__}:Waiting", "workers": workers, "cluster": cluster}
    settings = {"cast": {"size": 2, "calibrate": False}, "algorithm": {"warmup_steps": 64}, "budget": {"minutes": 0.15}}
    with TemporaryDirectory() as folder:
        duplex_sdk.train({"env": env} | settings, folder, quiet=True)
        outcome = RunFolder(Path(folder)).load_cast()[1]
    return outcome.steps / outcome.seconds


if __name__ == "__main__":
    for cluster in (None, "local"):
        one, many = rate(1, cluster), rate(16, cluster)
        print(f"{'Ray' if cluster else 'Pipes'}: {one:.1f} and {many:.0f} steps/s, {many / one:.1f} times", flush=True)
