"""Train casts with default settings, and score their exports on unseen seeds.

    python benchmarks/casts.py SUITE [--seeds 0 1 2]

Each run is kept under runs/benchmarks and not trained again, so delete that folder after changing the learner.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
RUNS = ROOT / "runs/benchmarks"
SCORING_SEED = 900_000  # used neither in training nor to confirm a cast
EPISODES = 20
PARTS = ("dynamic_scale", "soft_bound", "successor_entropy", "successor_mean")
SHORT_WALKER = "budget.steps=300000"

# Suite: {row: (config, overrides)}
SUITES: dict[str, dict[str, tuple[str, ...]]] = {
    "racer": {"racer": ("samples/racer.yaml",)},
    "contact": {"contact": ("benchmarks/contact.yaml",)},
    "floors": {f"racer-floor-{x}": ("samples/racer.yaml", f"cast.quality_floor={x}") for x in (0.9, 0.7, 0.5)},
    "sizes": {f"racer-size-{n}": ("samples/racer.yaml", f"cast.size={n}") for n in (2, 32)},
    "racer-rivals": {
        "racer-no-diversity": ("samples/racer.yaml", "algorithm.diversity=0"),
        "racer-domino": ("samples/racer.yaml", "algorithm.name=domino"),
    },
    "racer-ablations": {f"racer-no-{part}": ("samples/racer.yaml", f"algorithm.{part}=false") for part in PARTS},
    "walker": {"walker": ("samples/walker.yaml",)},
    "walker-no-diversity": {"walker-no-diversity": ("samples/walker.yaml", "algorithm.diversity=0")},
    "walker-ablations": {
        "walker-short": ("samples/walker.yaml", SHORT_WALKER),
        "walker-short-domino": ("samples/walker.yaml", SHORT_WALKER, "algorithm.name=domino"),
        **{f"walker-short-no-{p}": ("samples/walker.yaml", SHORT_WALKER, f"algorithm.{p}=false") for p in PARTS},
    },
    "ant": {"ant": ("samples/ant.yaml",)},
    "arena": {"arena": ("samples/arena.yaml",), "arena-no-diversity": ("samples/arena.yaml", "algorithm.diversity=0")},
    "arena-adap": {
        "arena-adap": ("samples/arena.yaml", "algorithm.name=adap", "budget.steps=4000000", "env.copies=64")
    },
    "dials": {
        "walker-dials": ("samples/walker.yaml", "traits.height.dial=true", "traits.lean.dial=true"),
        "arena-dials": ("samples/arena.yaml", "traits.attacks.dial=true", "traits.cover.dial=true"),
    },
}


def train_command(run: Path, config: str | Path, *overrides: str) -> list[str]:
    settings = [word for override in overrides for word in ("--set", override)]
    return [sys.executable, "-m", "duplex_sdk", "train", str(ROOT / config), "--out", str(run), *settings]


def train(run: Path, config: str, *overrides: str) -> dict:
    """Run `duplex train`, watching the memory of its whole process tree."""
    command = train_command(run, config, *overrides)
    shutil.rmtree(run, ignore_errors=True)  # what a broken-off run left would spoil the timing
    began, megabytes = time.perf_counter(), []
    trainer = psutil.Popen(command, stdout=sys.stderr)
    while trainer.poll() is None:
        with suppress(psutil.Error):  # a process may end while it is being read
            megabytes.append(sum(p.memory_info().rss for p in [trainer, *trainer.children(recursive=True)]) // 10**6)
        time.sleep(1)
    if trainer.returncode:
        raise subprocess.CalledProcessError(trainer.returncode, command)
    return {"seconds": time.perf_counter() - began, "megabytes": megabytes}


def result(name: str, seed: int, config: str, *overrides: str) -> dict:
    run = RUNS / f"{name}-{seed}"
    saved = run / "result.json"
    if not saved.exists():
        cost = train(run, config, *overrides, f"seed={seed}")
        from duplex_sdk import Cast

        cast = Cast.load(run)
        cast.export(run / "cast.onnx")
        saved.write_text(json.dumps(cast.evaluate(EPISODES, SCORING_SEED).model_dump() | cost | {"name": name}))
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--row", help="only this row of the suite")
    arguments = parser.parse_args()
    rows = {name: row for name, row in SUITES[arguments.suite].items() if arguments.row in (None, name)}
    results = {(name, seed): result(name, seed, *row) for name, row in rows.items() for seed in arguments.seeds}

    print("| Run | Seed | Lead | Best | Worst quality | Spread | Closest pair | Scatter | Seconds | Peak MB |")
    print("|---" * 10 + "|")
    for (name, seed), r in results.items():
        returns = f"{r['characters'][0]['mean_return']:.0f} | {r['best_return']:.0f} | {r['worst_quality']:.3f}"
        distances = " | ".join(f"{r[key]:.3g}" for key in ("spread", "closest_pair", "scatter"))
        print(f"| {name} | {seed} | {returns} | {distances} | {r['seconds']:.0f} | {max(r['megabytes'])} |")


if __name__ == "__main__":
    main()
