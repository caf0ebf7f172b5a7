"""Whether `meets_floor` is true: each character that training confirmed plays 200 fresh episodes.

    python benchmarks/floor.py CONFIG [CONFIG ...] [--seeds 0 1 2]

Each run is kept under runs/benchmarks and not trained again, so delete that folder after changing the learner.
"""

import argparse
import json
import subprocess
from pathlib import Path

from casts import RUNS, SCORING_SEED, train_command

from duplex_sdk import Cast

EPISODES = 200
LEEWAY = 0.02


def result(config: Path, seed: int) -> dict:
    run = RUNS / f"{config.stem}-{seed}"
    saved = run / "floor.json"
    if not saved.exists():
        # Calibration leaves the characters themselves as they are.
        subprocess.run([*train_command(run, config, f"seed={seed}", "cast.calibrate=false"), "--resume"], check=True)
        cast = Cast.load(run)
        claimed, fresh = cast.figures, cast.evaluate(EPISODES, SCORING_SEED)
        characters = [
            own.model_dump(include={"name", "episodes", "quality", "quality_low", "meets_floor", "reined_in"})
            | {"fresh_quality": again.quality}
            for own, again in zip(claimed.characters, fresh.characters, strict=True)
        ]
        whole = fresh.model_dump(include={"quality_floor", "best_return", "spread", "closest_pair", "crowd_quality"})
        saved.write_text(json.dumps({"game": config.stem, "seed": seed, "characters": characters} | whole))
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("configs", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    results = [result(config.resolve(), seed) for seed in arguments.seeds for config in arguments.configs]

    print("| Game | Seed | Confirmed | Episodes | Worst confirmed quality | On fresh episodes | Holds |")
    print("|---" * 7 + "|")
    for each in results:
        confirmed = [character for character in each["characters"] if character["meets_floor"]]
        episodes = [character["episodes"] for character in each["characters"]]
        claimed, fresh = (min((c[key] for c in confirmed), default=1) for key in ("quality", "fresh_quality"))
        cells = [
            each["game"],
            each["seed"],
            f"{len(confirmed)} of {len(episodes)}",
            f"{min(episodes)} to {max(episodes)}",
        ]
        cells += [f"{claimed:.3f}", f"{fresh:.3f}", "yes" if fresh >= each["quality_floor"] - LEEWAY else "NO"]
        print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    main()
