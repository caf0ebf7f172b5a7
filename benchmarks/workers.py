"""Training's steps per second with 1 and with 16 workers, in a game that waits 20 ms a step.

python benchmarks/workers.py
"""

import time
from typing import Any

import gymnasium as gym

SETTINGS = {"cast": {"size": 2, "calibrate": False}, "algorithm": {"warmup_steps": 64}, "budget": {"minutes": 0.15}}


class Waiting(gym.Wrapper):
    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1", max_episode_steps=25))

    def step(self, action: Any) -> tuple:
        time.sleep(0.02)
        return super().step(action)


def main() -> None:
    # Imported here, because every worker imports this file for its game, and should not load torch.
    from harness import steps_per_second
    from records import record

    for name, cluster in (("pipes", None), ("ray", "local")):
        env = {"id": f"{__file__}:Waiting", "cluster": cluster}
        rates = {str(count): steps_per_second(SETTINGS | {"env": env | {"workers": count}}) for count in (1, 16)}
        record("workers", name, rates)


if __name__ == "__main__":
    main()
