"""The Walker and Ant multitask casts beside their baselines, in the contexts of training and outside them.

    python benchmarks/multitask.py walker|ant [--seeds 0 1 2] [--rows duplex ...]

Runs are kept under runs/benchmarks and not trained again.
"""

import argparse
import json

import numpy as np
from casts import RUNS, SCORING_SEED, train

from duplex_sdk import Cast
from duplex_sdk.results.figures import Figures, describe_context

ROWS = {
    "duplex": (),
    "no-diversity": ("algorithm.diversity=0",),
    "domino": ("algorithm.name=domino",),
    "pooled": ("algorithm.per_context=false",),
    "single": ("cast.size=1",),  # plain SAC, on the same learner and budget
}
CHOOSING_SEED = 800_000  # picks the best character for an unseen setting, apart from the seeds that score it
FINISHED = 0.8


def result(body: str, row: str, seed: int) -> dict:
    run = RUNS / f"{body}-multitask-{row}-{seed}"
    if not (run / "cast.safetensors").exists():
        train(run, f"samples/{body}_multitask.yaml", *ROWS[row], "cast.calibrate=false", f"seed={seed}")
    if not (saved := run / "result.json").exists():
        cast, seeds = Cast.load(run), (CHOOSING_SEED, SCORING_SEED)
        unseen = [
            [cast.evaluate(20, first, setting).by_context[0].model_dump() for first in seeds]
            for setting in cast.config.also_evaluate
        ]
        saved.write_text(json.dumps({"trained": cast.figures.model_dump(), "unseen": unseen}))
    return json.loads(saved.read_text())


def recognised(parts: list[Figures]) -> float:
    """The share of characters in one task that are nearest to themselves in the other, each against its cast's mean."""
    traits = np.array([[list(character.traits.values()) for character in part.characters] for part in parts])
    walking, jumping = np.split(traits - traits.mean(1, keepdims=True), 2)
    hits = [
        np.linalg.norm(here[:, :, None] - there.mean(0), axis=-1).argmin(-1) == np.arange(traits.shape[1])
        for here, there in ((walking, jumping), (jumping, walking))
    ]
    return np.mean(hits)


def cells(found: dict) -> dict[str, str]:
    """The run's own closing figures, over all ceilings, and then the unseen settings."""
    parts, lines = Figures.model_validate(found["trained"]).by_context, {}
    for task, gravity in dict.fromkeys((part.context["task"], part.context["gravity"]) for part in parts):
        own = [part for part in parts if (part.context["task"], part.context["gravity"]) == (task, gravity)]
        best, spread = np.mean([(part.best_return, part.spread) for part in own], 0)
        lines[f"{task} {gravity:g}"] = f"{best:.0f} / {min(part.worst_quality for part in own):.2f} / {spread:.2f}"
    lines["recognised"] = f"{recognised(parts):.0%}"
    for choosing, scored in ([Figures.model_validate(each) for each in pair] for pair in found["unseen"]):
        best = scored.characters[np.argmax([character.mean_return for character in choosing.characters])]
        finishers = sum(character.timed_out >= FINISHED for character in scored.characters)
        lines[describe_context(scored.context)] = f"{best.mean_return:.0f} ± {best.return_error:.0f} / {finishers}"
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("body", choices=("walker", "ant"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    arguments = parser.parse_args()
    table = {
        (row, seed): cells(result(arguments.body, row, seed)) for row in arguments.rows for seed in arguments.seeds
    }
    columns = list(next(iter(table.values())))
    print("In training: best return / worst quality / spread. Outside: the chosen best's return / finishers.")
    print(f"| Run | Seed | {' | '.join(columns)} |\n" + "|---" * (2 + len(columns)) + "|")
    for (row, seed), line in table.items():
        print(f"| {row} | {seed} | {' | '.join(line.values())} |")


if __name__ == "__main__":
    main()
