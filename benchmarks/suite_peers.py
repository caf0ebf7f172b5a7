"""What SBX or Stable-Baselines3 takes to train one policy to each of the suite's goals.

    python benchmarks/suite_peers.py [GAME ...] [--seeds 0 1 2] [--extra NAME FILE.py:FUNCTION GOAL]

docs/benchmarks.md has the method. The queue takes hours, so it goes on from the runs that are recorded, unless it is
given --again. A curve's points are CPU seconds, steps and the mean return. Steps count each agent's. Needs Linux.
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from harness import options
from peer_candidates import candidates
from peer_environment import peer_command, peer_versions
from records import ROOT, load, record
from reference_job import ONE_THREAD, reference_seconds
from suite import Game, add_game_options, chosen_games

FIGURES = ("goal", "limit", "passed", "cpu_seconds", "wall_seconds", "steps")
# On one core, handing JAX's work to another thread only costs time.
PEER_VARIABLES = ONE_THREAD | {"JAX_CPU_ENABLE_ASYNC_DISPATCH": "0", "PYTHONPATH": str(ROOT)}

Run = dict[str, Any]


def matching(runs: list[Run], **wanted: object) -> list[Run]:
    return [run for run in runs if wanted.items() <= run.items()]


def ranked(game: str, runs: list[Run]) -> list[str]:
    """A game's candidates, with those that passed on the first seed ahead, the fastest first."""
    passed = sorted(matching(runs, game=game, passed=True), key=lambda run: (run["seed"], run["cpu_seconds"]))
    names = [run["candidate"] for run in passed if run["candidate"] in candidates(game)]
    return list(dict.fromkeys([*names, *candidates(game)]))


def queue(games: dict[str, Game], seeds: list[int], runs: list[Run]) -> Iterator[tuple[str, int, str]]:
    """The runs still to do, so that every game has a figure early. Reads `runs` as it grows."""
    depths = range(1, 1 + max(len(candidates(game)) for game in games))
    rounds = [(seeds[0], depth) for depth in depths] + [(seed, depth) for depth in depths for seed in seeds[1:]]
    for seed, depth in rounds:
        for game in games:
            tried = [run["candidate"] for run in matching(runs, game=game, seed=seed)]
            left = [name for name in ranked(game, runs) if name not in tried]
            if left and len(tried) < depth:
                yield game, seed, left[0]


def measure(name: str, game: Game, candidate: str, seed: int, limit: float) -> Run:
    command = peer_command("peer_training.py", name, game.id, game.goal, candidate, seed, limit)
    before = reference_seconds()
    began = time.perf_counter()
    output = subprocess.check_output(command, env=os.environ | PEER_VARIABLES)
    wall_seconds = time.perf_counter() - began
    result = json.loads(output.splitlines()[-1])
    return {
        "game": name,
        "goal": game.goal,
        "seed": seed,
        "candidate": candidate,
        "limit": limit,
        "wall_seconds": round(wall_seconds - result.pop("checking_wall_seconds"), 1),
        "reference_cpu_seconds": [before, reference_seconds()],
        **result,
        "setup": candidates(name)[candidate]._asdict(),
        "peer_versions": peer_versions(),
    }


def save(run: Run) -> None:
    figures = {key: run[key] for key in FIGURES}
    details = {key: value for key, value in run.items() if key not in (*FIGURES, "seed")}
    record("peers", f"{run['game']}: {run['candidate']}", figures, run["seed"], **details)


def main() -> None:
    parser = options(__doc__)
    add_game_options(parser)
    parser.add_argument("--cap", type=float, default=600, help="CPU seconds")
    parser.add_argument("--again", action="store_true", help="repeat the runs that are recorded")
    arguments = parser.parse_args()
    games = chosen_games(arguments)
    runs = [] if arguments.again else [row.figures | row.details | {"seed": row.seed} for row in load("peers")]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the peers inherit the core and the priority
    os.setpriority(os.PRIO_PROCESS, 0, 10)
    for name, seed, candidate in queue(games, arguments.seeds, runs):
        limit = min([arguments.cap, *(run["cpu_seconds"] for run in matching(runs, game=name, seed=seed, passed=True))])
        print(f"{name}, seed {seed}, {candidate}:", end=" ", flush=True)
        try:
            run = measure(name, games[name], candidate, seed, limit)
        except subprocess.CalledProcessError:
            print("crashed, so nothing is recorded", flush=True)  # the queue takes hours, and runs unattended
            continue
        runs.append(run)
        save(run)


if __name__ == "__main__":
    main()
