"""Whether `meets_floor` is true: each character that training confirmed plays 200 fresh episodes.

python benchmarks/floor.py CONFIG [CONFIG ...] [--seeds 0 1 2]
"""

from pathlib import Path
from typing import Any

from harness import options, trained
from records import record
from suite import UNSEEN_SEEDS

EPISODES = 200
CLAIMS = {"name", "episodes", "quality", "quality_low", "meets_floor", "reined_in"}


def verdicts(characters: list[dict[str, Any]], floor: float) -> dict[str, float]:
    confirmed = [character for character in characters if character["meets_floor"]]
    figures = {
        "characters": len(characters),
        "confirmed": len(confirmed),
        "most_episodes": max(character["episodes"] for character in characters),
        "wrongly_confirmed": sum(character["fresh_quality"] < floor for character in confirmed),
    }
    if confirmed:
        figures["worst_claimed"] = min(character["quality"] for character in confirmed)
        figures["worst_fresh"] = min(character["fresh_quality"] for character in confirmed)
    return figures


def measure(config: Path, seed: int) -> None:
    # Calibration leaves the characters themselves as they are.
    cast = trained(f"floor-{config.stem}", seed, config, "cast.calibrate=false")
    fresh = cast.evaluate(EPISODES, UNSEEN_SEEDS[0])
    characters = [
        own.model_dump(include=CLAIMS) | {"fresh_quality": again.quality}
        for own, again in zip(cast.figures.characters, fresh.characters, strict=True)
    ]
    whole = fresh.model_dump(include={"quality_floor", "best_return", "spread", "closest_pair", "crowd_quality"})
    record("floor", config.stem, verdicts(characters, fresh.quality_floor) | whole, seed, characters=characters)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("configs", type=Path, nargs="+")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for config in arguments.configs:
            measure(config.resolve(), seed)


if __name__ == "__main__":
    main()
