"""Blends, dials, switching and difficulty on unseen seeds, and a warm start after the arena is rebalanced.

python benchmarks/controls.py {walker-dials,arena-dials,warm} [--seeds 0 1 2]
"""

from itertools import combinations

import arena
import numpy as np
from harness import evaluating, headline, options, trained, unseen_figures
from records import record
from suite import UNSEEN_SEEDS

from duplex_sdk import Cast, train
from duplex_sdk.envs.world import FIRST, Rows
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.rollouts import play
from duplex_sdk.export.graph import Inputs
from duplex_sdk.networks.personality import DIAL_SETTINGS

CASTS = {
    "walker-dials": ("samples/walker.yaml", "traits.height.dial=true", "traits.lean.dial=true"),
    "arena-dials": (arena.CONFIG, "traits.attacks.dial=true", "traits.cover.dial=true"),
}
WEAK = 0.75  # a quality
DIFFICULTIES, SWITCH_EVERY = (0.3, 0.5, 0.7), 100
REBALANCE = "env.kwargs.enemy_damage=1.8"  # 20% more


def switching(evaluator: Evaluator) -> float:
    """The mean return when each episode goes through the characters in an order of its own."""
    pure, steps = evaluator.policy.personalities(), np.zeros(evaluator.world.seats, int)
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(pure)), (len(UNSEEN_SEEDS), 1)), axis=1)

    def player(rows: Rows, match: np.ndarray) -> np.ndarray:
        steps[rows.seat] = np.where(rows.status == FIRST, 0, steps[rows.seat] + 1)
        who = pure[orders[match, steps[rows.seat] // SWITCH_EVERY % len(pure)]]
        return evaluator.graph.act(Inputs(rows.frames, who, rows["mask"], np.empty((len(rows), 0))), "action")[0]

    return float(np.mean([episode.score for episode in play(evaluator.world, player, UNSEEN_SEEDS)]))


def try_controls(cast: Cast, evaluator: Evaluator) -> dict[str, float]:
    model, who = cast.model, cast.characters
    baseline = evaluator.returns([evaluator.play_at_random(UNSEEN_SEEDS)]).mean()

    def played(personalities: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each one's return over that of random play, and its mean traits."""
        records = evaluator.play(np.array(personalities), UNSEEN_SEEDS)
        means = np.array([np.mean([episode.traits for episode in own[0]], 0) for own in records])
        return evaluator.returns(records).mean((1, 2)) - baseline, means

    own_gains, own_traits = played(list(cast.policy.personalities()))
    best = own_gains.max()
    blend_gains, _ = played([model.personality({a: 1, b: 1}) for a, b in combinations(who, 2)])
    figures = {
        "best_return": best + baseline,
        "worst_quality": own_gains.min() / best,
        "worst_blend": blend_gains.min() / best,
        "switching": (switching(evaluator) - baseline) / best,
    }
    dial_gains = []
    for dial in cast.config.dials:
        sweep = [played([model.personality(name, {dial: x}) for name in who]) for x in DIAL_SETTINGS]
        dial_gains += [gains for gains, _ in sweep]
        values = np.array([means[:, evaluator.world.layout.traits.index(dial)] for _, means in sweep])
        figures[f"{dial}: span"] = np.ptp(values.mean(1))
        figures[f"{dial}: monotone"] = (np.diff(values, axis=0) >= 0).all(0).sum()
    figures["worst_setting"] = np.min(dial_gains) / best
    figures["weak_settings"] = (np.array(dial_gains) / best < WEAK).sum()
    figures["still_themselves"] = 0
    for difficulty in DIFFICULTIES:
        gains, means = played([model.personality(name, difficulty=difficulty) for name in who])
        kept = gains / own_gains
        figures[f"difficulty {difficulty}: mean"] = kept.mean()
        figures[f"difficulty {difficulty}: least"] = kept.min()
        figures[f"difficulty {difficulty}: most"] = kept.max()
        figures["still_themselves"] += arena.recognised_among(means, own_traits).sum()
    return figures


def try_warm_start(seed: int) -> None:
    """Beside a cold start on the same quarter of the steps."""
    old = trained("arena", seed, arena.CONFIG)
    assert old.config.budget.steps
    overrides = [REBALANCE, f"budget.steps={old.config.budget.steps // 4}"]
    before = arena.traits(old, len(UNSEEN_SEEDS)).mean(1)
    for name, parent in (("warm", old.run), ("cold", None)):
        run = old.run.with_name(f"{old.run.name}-{name}")
        cast = train(old.run / "config.yaml", run, resume=True, start_from=parent, overrides=overrides, quiet=True)
        kept = arena.recognised_among(arena.traits(cast, len(UNSEEN_SEEDS)).mean(1), before).sum()
        record("controls", name, headline(unseen_figures(cast)) | {"still_themselves": kept}, seed)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("what", choices=[*CASTS, "warm"])
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        if arguments.what == "warm":
            try_warm_start(seed)
        else:
            cast = trained(arguments.what, seed, *CASTS[arguments.what])
            with evaluating(cast) as evaluator:
                record("controls", arguments.what, try_controls(cast, evaluator), seed)


if __name__ == "__main__":
    main()
