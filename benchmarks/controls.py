"""Blends, dials, switching and difficulty on unseen seeds, and a warm start after the arena is rebalanced.

python benchmarks/controls.py {walker-dials,arena-dials,warm} [--seeds 0 1 2]
"""

import argparse
from contextlib import closing
from itertools import combinations

import numpy as np
from arena import nearest, traits
from casts import RUNS, SCORING_SEED, SUITES, result

from duplex_sdk import Cast, train
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.world import FIRST, Rows
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.rollouts import play
from duplex_sdk.export.graph import Inputs
from duplex_sdk.networks.policy import DIAL_SETTINGS

SEEDS = range(SCORING_SEED, SCORING_SEED + 20)
DIFFICULTIES, SWITCH_EVERY = (0.3, 0.5, 0.7), 100
REBALANCE = "env.kwargs.enemy_damage=1.8"  # 20% more


def switching(evaluator: Evaluator) -> float:
    """The mean return when each episode goes through the characters in an order of its own."""
    pure, steps = evaluator.policy.personalities(), np.zeros(evaluator.world.seats, int)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(pure)), (len(SEEDS), 1)), axis=1)

    def player(rows: Rows, match: np.ndarray) -> np.ndarray:
        steps[rows.seat] = np.where(rows.status == FIRST, 0, steps[rows.seat] + 1)
        who = pure[orders[match, steps[rows.seat] // SWITCH_EVERY % len(pure)]]
        return evaluator.graph.act(Inputs(rows.frames, who, rows["mask"], np.empty((len(rows), 0))), "action")[0]

    return np.mean([episode.score for episode in play(evaluator.world, player, SEEDS)])


def try_controls(cast: Cast) -> None:
    model, who = cast.model, cast.characters
    with closing(open_world(cast.config)) as world:
        evaluator = Evaluator(world, cast.policy, cast.config)
        evaluator.export(SEEDS[0])
        scores = evaluator.scores
        own, random = evaluator.play(cast.policy.personalities(), SEEDS), evaluator.play_at_random(SEEDS)
        baseline = scores([random]).mean()
        span = scores(own).mean((1, 2)) - baseline

        def measure(records: list) -> tuple[np.ndarray, np.ndarray]:
            means = np.array([np.mean([episode.traits for episode in record[0]], 0) for record in records])
            return (scores(records).mean((1, 2)) - baseline) / span.max(), means

        def played(personalities: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            return measure(evaluator.play(np.array(personalities), SEEDS))

        print(f"best {span.max() + baseline:.0f}, worst quality {span.min() / span.max():.3f}")
        blends = played([model.personality({a: 1, b: 1}) for a, b in combinations(who, 2)])[0]
        print(f"midpoint blends: worst {blends.min():.3f}, {(blends < 0.75).sum()} of {len(blends)} under 0.75")
        for dial in cast.config.dials:
            sweep = [
                played([model.personality(c, {dial: x}) for c in who]) if x else measure(own) for x in DIAL_SETTINGS
            ]
            quality = np.array([each for each, _ in sweep])
            values = np.array([means[:, world.layout.traits.index(dial)] for _, means in sweep])
            print(
                f"{dial}: {values.mean(1).round(3)}, span {np.ptp(values.mean(1)):.3f}, monotone on "
                f"{(np.diff(values, axis=0) >= 0).all(0).sum()} characters, worst quality {quality.min():.3f}, "
                f"{(quality < 0.75).sum()} of {quality.size} under 0.75"
            )
        print(f"switching: quality {(switching(evaluator) - baseline) / span.max():.3f}")
        for difficulty in DIFFICULTIES:
            quality, means = played([model.personality(c, difficulty=difficulty) for c in who])
            shares, kept = quality * span.max() / span, (nearest(means, measure(own)[1]) == range(len(who))).sum()
            print(f"difficulty {difficulty}: mean {shares.mean():.2f}, {shares.round(2)}, {kept} nearest to themselves")


def try_warm_start(old: Cast) -> None:
    """Beside a cold start on the same quarter of the steps."""
    overrides = [REBALANCE, f"budget.steps={old.config.budget.steps // 4}"]
    before = traits(old, len(SEEDS)).mean(1)
    for name, parent in (("warm", old.run), ("cold", None)):
        run = old.run.with_name(f"{old.run.name}-{name}")
        cast = train(old.run / "config.yaml", run, resume=True, start_from=parent, overrides=overrides, quiet=True)
        figures, kept = cast.evaluate(seed=SCORING_SEED), nearest(traits(cast, len(SEEDS)).mean(1), before)
        print(f"{name}: best {figures.best_return:.0f}, worst quality {figures.worst_quality:.3f}, nearest to {kept}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=[*SUITES["dials"], "warm"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    suite, name = ("arena", "arena") if arguments.what == "warm" else ("dials", arguments.what)
    for seed in arguments.seeds:
        result(name, seed, *SUITES[suite][name])
        print(f"\n{name}, seed {seed}")
        (try_warm_start if arguments.what == "warm" else try_controls)(Cast.load(RUNS / f"{name}-{seed}"))


if __name__ == "__main__":
    main()
