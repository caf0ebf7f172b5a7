"""The Walker and Ant multitask casts beside their baselines, in the contexts of training and outside them.

python benchmarks/multitask.py walker|ant [--seeds 0 1 2] [--rows duplex ...]
"""

import numpy as np
from arena import recognised_among
from harness import options, trained
from records import record
from suite import UNSEEN_SEEDS

from duplex_sdk import Cast
from duplex_sdk.results.figures import Figures

ROWS = {
    "duplex": (),
    "no-diversity": ("algorithm.diversity=0",),
    "domino": ("algorithm.name=domino",),
    "pooled": ("algorithm.per_context=false",),
    "single": ("cast.size=1",),  # plain SAC, on the same learner and budget
}
CHOOSING_SEED = 800_000  # picks the best character for an unseen setting, apart from the seeds that measure it
FINISHED = 0.8


def recognised(parts: list[Figures]) -> float:
    """The share of characters in one task that are nearest to themselves in the other, each against its cast's mean."""
    traits = np.array([[list(character.traits.values()) for character in part.characters] for part in parts])
    walking, jumping = np.split(traits - traits.mean(1, keepdims=True), 2)
    return float(np.mean([recognised_among(walking, jumping.mean(0)), recognised_among(jumping, walking.mean(0))]))


def in_training(parts: list[Figures]) -> dict[str, float]:
    """The run's own closing figures for each task and gravity, over all ceilings."""
    figures = {"recognised": recognised(parts)}
    for task, gravity in dict.fromkeys((part.context["task"], part.context["gravity"]) for part in parts):
        own = [part for part in parts if (part.context["task"], part.context["gravity"]) == (task, gravity)]
        figures[f"{task} {gravity:g}: best_return"] = float(np.mean([part.best_return for part in own]))
        figures[f"{task} {gravity:g}: worst_quality"] = min(part.worst_quality for part in own)
        figures[f"{task} {gravity:g}: spread"] = float(np.mean([part.spread for part in own]))
    return figures


def outside_training(cast: Cast) -> dict[str, float]:
    figures = {}
    for setting in cast.config.also_evaluate:
        choosing, measured = (
            cast.evaluate(len(UNSEEN_SEEDS), first, setting).by_context[0].characters
            for first in (CHOOSING_SEED, UNSEEN_SEEDS[0])
        )
        best = measured[np.argmax([character.mean_return for character in choosing])]
        figures[f"unseen {setting['task']}: return"] = best.mean_return
        figures[f"unseen {setting['task']}: error"] = best.return_error
        figures[f"unseen {setting['task']}: finishers"] = sum(character.timed_out >= FINISHED for character in measured)
    return figures


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("body", choices=("walker", "ant"))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    arguments = parser.parse_args()
    config = f"samples/{arguments.body}_multitask.yaml"
    for row in arguments.rows:
        name = f"{arguments.body}-{row}"
        for seed in arguments.seeds:
            cast = trained(f"multitask-{name}", seed, config, *ROWS[row], "cast.calibrate=false")
            record("multitask", name, in_training(cast.figures.by_context) | outside_training(cast), seed)


if __name__ == "__main__":
    main()
