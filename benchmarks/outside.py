"""A cast of four beside one policy from Stable-Baselines3, in games that were written elsewhere.

    python benchmarks/outside.py [GAME ...] [--seeds 0 1 2]

Each pair trains at the same time, on a core each, so that both meet the same machine. Needs mpe2 and Box2D.
"""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from harness import options, outcome, train_command, unseen_figures
from peer_environment import peer_command
from records import record

from duplex_sdk import Cast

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


def compare(name: str, seed: int, folder: Path) -> dict[str, float]:
    game, steps, goal, limit = GAMES[name]
    (folder / "cast.yaml").write_text(json.dumps({"env": {"id": game}, "budget": {"steps": steps}, "seed": seed}))
    peer = on_core(1, peer_command("peer_ppo.py", name, seed, goal, limit))
    trainer = on_core(0, train_command(folder / "run", folder / "cast.yaml"))
    began = psutil.Process(trainer.pid).create_time()
    trainer.communicate()
    whole = (folder / "run/cast.safetensors").stat().st_mtime - began
    peer_seconds, peer_return = json.loads(peer.communicate()[0].splitlines()[-1])[-1]
    returns = [character.mean_return for character in unseen_figures(Cast.load(folder / "run")).characters]
    return {
        "steps": steps,
        "goal": goal,
        "lead_return": returns[0],
        "worst_return": min(returns),
        "training_seconds": outcome(folder / "run").seconds,
        "command_seconds": whole,
        "peer_return": peer_return,
        "peer_seconds": peer_seconds,
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("games", nargs="*", default=list(GAMES), help=", ".join(GAMES))
    arguments = parser.parse_args()
    for name in arguments.games:
        for seed in arguments.seeds:
            with TemporaryDirectory() as folder:
                record("outside", name, compare(name, seed, Path(folder)), seed)


if __name__ == "__main__":
    main()
