"""What SBX or Stable-Baselines3 takes to train one policy to each of the suite's goals.

    python benchmarks/suite_peers.py [GAME ...] [--seeds 0 1 2] [--extra NAME FILE.py:FUNCTION GOAL]

Results are saved after each run, and runs that the file already holds are not repeated. Needs Linux.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from peer_candidates import candidates
from peer_environment import peer_command, peer_versions
from reference_job import ONE_THREAD, reference_seconds
from suite import Game, add_game_options, chosen_games

ROOT = Path(__file__).parents[1]
METHOD = """
A time is the CPU seconds of one process, from launch, with imports and compiling and without the checks. It is pinned
to one core of a shared machine, with one thread, at nice 10. A peer may gain from a second core, and wall seconds
include waiting for other programs. The reference job's CPU seconds are taken before and after each run.
Each time the clock has grown by 4%, the deterministic policy plays 4 unseen seeds, and 16 more if one of those reached
the goal. It passes the first time that the mean of the 20 reaches the goal, which flatters it.
A candidate is stopped at the cap, or at the best time so far for that game and seed; a capped run counts as the cap.
A game's figure is the median over seeds of the fastest candidate on each.
Steps count each agent's. A curve's points are CPU seconds, steps and the mean return of the seeds played.
"""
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
    }


def summarise(runs: list[Run]) -> dict[str, Any]:
    summary = {}
    for game in dict.fromkeys(run["game"] for run in runs):
        seeds = sorted({run["seed"] for run in matching(runs, game=game)})
        times = {seed: min(run["cpu_seconds"] for run in matching(runs, game=game, seed=seed)) for seed in seeds}
        summary[game] = {
            "cpu_seconds": statistics.median(times.values()),
            "by_seed": times,
            "seeds_passed": sorted({run["seed"] for run in matching(runs, game=game, passed=True)}),
        }
    return summary


def machine() -> str:
    processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    return f"{processor.partition(': ')[2]}, {os.cpu_count()} cores, Python {platform.python_version()}"


def save(runs: list[Run], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".part")
    results = {"method": " ".join(METHOD.split()), "peers": summarise(runs), "runs": runs}
    draft.write_text(json.dumps(results, indent=1) + "\n")
    draft.replace(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__ + METHOD, formatter_class=argparse.RawTextHelpFormatter)
    add_game_options(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cap", type=float, default=600, help="CPU seconds")
    parser.add_argument("--out", type=Path, default=ROOT / "benchmarks/results/peers.json")
    arguments = parser.parse_args()
    games = chosen_games(arguments)
    runs = json.loads(arguments.out.read_text())["runs"] if arguments.out.exists() else []
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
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
        origin = {"commit": commit, "date": str(date.today()), "machine": machine(), "versions": peer_versions()}
        runs.append(run | origin)
        save(runs, arguments.out)
        verdict = "passed" if run["passed"] else "stopped"
        print(f"{verdict} at {run['cpu_seconds']:.0f} s and {run['steps']:,} steps", flush=True)


if __name__ == "__main__":
    main()
