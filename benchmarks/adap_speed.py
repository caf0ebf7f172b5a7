"""ADAP's steps a second beside Stable-Baselines3's PPO, at the same network, batch and passes.

    python benchmarks/adap_speed.py [--repeats 3]

They take turns, each with one thread and the game in its own process. ADAP's times include its regulariser and saving.
"""

import argparse
import subprocess
from statistics import median

from harness import steps_per_second
from peer_environment import peer_command
from records import record

STEPS, COPIES, ROLLOUT, BATCH, WIDTH = 49_152, 16, 4096, 256, 64
CASES = [("CartPole-v1", 10), ("CartPole-v1", 4), ("Pendulum-v1", 10)]  # the thesis has 10 passes, and the default is 4
OURS = {"concatenation": ("algorithm.model=concatenation",), "multiplicative": ()}


def rates(game: str, passes: int) -> dict[str, float]:
    peer = peer_command("peer_ppo_speed.py", game, passes, STEPS, COPIES, ROLLOUT, BATCH, WIDTH)
    config = {
        "env": {"id": game, "copies": COPIES, "workers": 0},
        "cast": {"size": 1, "calibrate": False},
        "algorithm": {"name": "adap", "width": WIDTH, "batch_size": BATCH, "rollout_steps": ROLLOUT, "passes": passes},
        "budget": {"steps": STEPS},
    }
    theirs = float(subprocess.check_output(peer))
    return {"SB3": theirs} | {name: steps_per_second(config, overrides) for name, overrides in OURS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    for game, passes in CASES:
        rounds = [rates(game, passes) for _ in range(repeats)]
        medians = {name: median(each[name] for each in rounds) for name in rounds[0]}
        record("adap_speed", f"{game}, {passes} passes", medians)


if __name__ == "__main__":
    main()
