"""A cast of four beside one policy from Stable-Baselines3, in games that were written elsewhere.

    python benchmarks/outside.py [GAME ...] [--seeds 0 1 2]

Each pair trains at the same time, on a core each, so that both meet the same machine. Needs mpe2 and Box2D.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from casts import SCORING_SEED, train_command
from peer_environment import peer_command

from duplex_sdk import Cast
from duplex_sdk.storage.folder import RunFolder

# Game: env.id, the cast's budget in steps, the return to pass, and the most seconds that the peer trains.
GAMES = {
    "CartPole-v1": ("CartPole-v1", 60_000, 475, 120),
    "LunarLander-v3": ("LunarLander-v3", 500_000, 200, 300),
    "simple_spread": ("mpe2.simple_spread_v4:parallel_env", 200_000, -20, 200),
}


def on_core(core: int, command: list[str]) -> subprocess.Popen:
    me = psutil.Process()
    cores = me.cpu_affinity()
    me.cpu_affinity([cores[core]])  # the child inherits it
    try:
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"OMP_NUM_THREADS": "1"})
    finally:
        me.cpu_affinity(cores)


def compare(name: str, seed: int, folder: Path) -> str:
    game, steps, goal, limit = GAMES[name]
    (folder / "cast.yaml").write_text(json.dumps({"env": {"id": game}, "budget": {"steps": steps}, "seed": seed}))
    peer = on_core(1, peer_command("peer_ppo.py", name, seed, goal, limit))
    trainer = on_core(0, train_command(folder / "run", folder / "cast.yaml"))
    began = psutil.Process(trainer.pid).create_time()
    trainer.communicate()
    whole = (folder / "run/cast.safetensors").stat().st_mtime - began
    curve = json.loads(peer.communicate()[0].splitlines()[-1])

    seconds, figures = (
        RunFolder(folder / "run").load_cast()[1].seconds,
        Cast.load(folder / "run").evaluate(20, SCORING_SEED),
    )
    returns = [character.mean_return for character in figures.characters]
    ours = f"{returns[0]:.4g} | {min(returns):.4g} | {seconds:.0f} | {whole:.0f}"
    passed = f"{curve[-1][0]:.0f}" if curve[-1][1] >= goal else f"over {curve[-1][0]:.0f}"
    return f"| {name} | {seed} | {goal} | {ours} | {curve[-1][1]:.4g} | {passed} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("games", nargs="*", default=list(GAMES), help=", ".join(GAMES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    print("| Game | Seed | Goal | Lead | Worst | Training s | Whole command s | PPO's return | PPO's training s |")
    print("|---" * 9 + "|")
    for name in arguments.games:
        for seed in arguments.seeds:
            with TemporaryDirectory() as folder:
                print(compare(name, seed, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
