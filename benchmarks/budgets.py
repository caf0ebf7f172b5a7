"""What each kind of budget comes to: python benchmarks/budgets.py [CASE ...] [--seeds 0 1 2]"""

from pathlib import Path
from statistics import fmean

from harness import cost, evaluating, options, outcome, trained
from records import ROOT, record
from suite import UNSEEN_SEEDS

from duplex_sdk import Cast
from duplex_sdk.algorithms.registry import algorithm_settings
from duplex_sdk.config import load_config

SLOW = f"env.id={ROOT / 'benchmarks/suite.py'}:slow_pendulum"
# Case: (config, overrides)
CASES = {
    "none": ("benchmarks/games/CartPole.yaml", "budget.steps=null"),
    "minute": ("benchmarks/games/LunarLander.yaml", "budget={minutes: 1}"),
    "slow": ("benchmarks/games/Pendulum.yaml", SLOW, "env.workers=1", "budget={minutes: 3}"),
}


def lead_return(cast: Cast, config: Path) -> float:
    """In the config's own game, which does not wait."""
    with evaluating(cast, load_config(config, algorithms=algorithm_settings())) as evaluator:
        (played,) = evaluator.play(cast.policy.personalities()[:1], UNSEEN_SEEDS)
    return fmean(episode.score for episode in played[0])


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for name in arguments.cases:
            cast = trained(f"budget-{name}", seed, *CASES[name])
            figures = {"lead_return": lead_return(cast, ROOT / CASES[name][0]), "steps": outcome(cast.run).steps}
            record("budgets", name, figures | cost(cast), seed, problems=cast.figures.problems)


if __name__ == "__main__":
    main()
