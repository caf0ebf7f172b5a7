"""ADAP's steps a second beside Stable-Baselines3's PPO, at the same network, batch and passes.

    python benchmarks/adap_speed.py [--repeats 3]

They take turns, each with one thread and the game in its own process. ADAP's times include its regulariser and saving.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

STEPS, COPIES, ROLLOUT, BATCH, WIDTH = 49_152, 16, 4096, 256, 64
CASES = [("CartPole-v1", 10), ("CartPole-v1", 4), ("Pendulum-v1", 10)]  # the thesis has 10 passes, and the default is 4
OURS = {
    "concatenation": ("algorithm.model=concatenation", "compile=true"),
    "multiplicative": ("compile=true",),
    "concatenation, not compiled": ("algorithm.model=concatenation", "compile=false"),
}


def peer_rate(game: str, passes: int) -> float:
    """Runs in the peers' environment."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    settings = {"n_steps": ROLLOUT // COPIES, "batch_size": BATCH, "policy_kwargs": {"net_arch": [WIDTH, WIDTH]}}
    model = PPO("MlpPolicy", make_vec_env(game, COPIES), n_epochs=passes, device="cpu", **settings)
    began = time.perf_counter()
    model.learn(STEPS)
    return STEPS / (time.perf_counter() - began)


def our_rate(game: str, passes: int, overrides: tuple[str, ...]) -> float:
    import duplex_sdk
    from duplex_sdk.storage.folder import RunFolder

    config = {
        "env": {"id": game, "copies": COPIES, "workers": 0},
        "cast": {"size": 1, "calibrate": False},
        "algorithm": {"name": "adap", "width": WIDTH, "batch_size": BATCH, "rollout_steps": ROLLOUT, "passes": passes},
        "budget": {"steps": STEPS},
    }
    with TemporaryDirectory() as folder:
        duplex_sdk.train(config, folder, overrides=overrides, quiet=True)
        outcome = RunFolder(Path(folder)).load_cast()[1]
    return outcome.steps / outcome.seconds


def main() -> None:
    from peer_environment import peer_command

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(f"| Game | Passes | SB3's steps/s | {' | '.join(OURS)} |\n" + "|---" * (3 + len(OURS)) + "|")
    for game, passes in CASES:
        rounds = []
        for _ in range(repeats):
            peer = json.loads(subprocess.check_output(peer_command(Path(__file__).name, "--peer", game, passes)))
            rounds.append([peer, *(our_rate(game, passes, overrides) for overrides in OURS.values())])
        peer, *ours = map(median, zip(*rounds, strict=True))
        cells = " | ".join(f"{rate:,.0f} ({rate / peer:.1f}x)" for rate in ours)
        print(f"| {game} | {passes} | {peer:,.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        print(peer_rate(sys.argv[2], int(sys.argv[3])))
    else:
        main()
