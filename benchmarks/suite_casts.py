"""A cast of four on each of the suite's games, with default settings.

    python benchmarks/suite_casts.py [GAME ...] [--seeds 0 1 2] [--extra NAME CONFIG.yaml GOAL]

A game's config in benchmarks/games sets only its traits and its budget. docs/benchmarks.md has the method.
Run it on a quiet machine. suite_peers.py measures the peers whose times the tables compare it with.
"""

from pathlib import Path

import numpy as np
from harness import cost, evaluating, options, outcome, trained
from records import ROOT, record
from reference_job import reference_seconds
from suite import FURTHER_GAMES, GAMES, UNSEEN_SEEDS, UNTUNED_GAMES

from duplex_sdk import Cast
from duplex_sdk.results.quality import quality

FRESH_EPISODES = 200


def recognised(traits: np.ndarray) -> float:
    """The share of episodes whose character is told from their traits. [character, episode, trait]

    Each of the later half goes to the owner of its five nearest in the earlier half, in units of the scatter.
    """
    known, asked = np.array_split(traits, 2, axis=1)
    scatter = np.sqrt(known.var(1).mean(0)) + 1e-9
    owners = np.repeat(np.arange(len(traits)), known.shape[1])
    distances = np.linalg.norm((np.concatenate(asked)[:, None] - np.concatenate(known)) / scatter, axis=-1)
    votes = owners[distances.argsort(1, kind="stable")[:, :5]]
    guesses = np.array([np.bincount(own).argmax() for own in votes])
    return float(np.mean(guesses == np.repeat(np.arange(len(traits)), asked.shape[1])))


def fresh_figures(cast: Cast, episodes: int) -> tuple[dict[str, float], dict[str, list]]:
    seeds = range(UNSEEN_SEEDS[0], UNSEEN_SEEDS[0] + episodes)
    with evaluating(cast) as evaluator:
        played = [record[0] for record in evaluator.play(cast.policy.personalities(), seeds)]
        random = np.mean([episode.score for episode in evaluator.play_at_random(seeds[:64])[0]])
    returns = np.array([[episode.score for episode in own] for own in played]).mean(1)
    traits = np.array([[episode.traits for episode in own] for own in played])
    figures = {
        "lead_return": returns[0],
        "worst_quality": quality(returns, returns.max(), random).min(),
        "recognised": recognised(traits),
        "episodes": episodes,
    }
    return figures, {"returns": returns.round(3).tolist(), "traits": traits.mean(1).round(4).tolist()}


def main() -> None:
    known = GAMES | FURTHER_GAMES | UNTUNED_GAMES
    parser = options(__doc__)
    parser.add_argument("games", nargs="*", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--extra", nargs=3, action="append", default=[], metavar=("NAME", "CONFIG.yaml", "GOAL"))
    parser.add_argument("--episodes", type=int, default=FRESH_EPISODES, help="fresh ones, for each character")
    arguments = parser.parse_args()
    games = {name: (ROOT / f"benchmarks/games/{name}.yaml", game.goal) for name, game in known.items()}
    games |= {name: (Path(config).resolve(), float(goal)) for name, config, goal in arguments.extra}
    if unknown := set(arguments.games) - set(games):
        raise SystemExit(f"There is no game called {min(unknown)}. Choose from {', '.join(games)}.")

    for seed in arguments.seeds:
        for name in arguments.games or games:
            config, goal = games[name]
            cast = trained(f"suite-{name}", seed, config)
            figures, details = fresh_figures(cast, arguments.episodes)
            figures |= {"goal": goal, "steps": outcome(cast.run).steps, **cost(cast)}
            record(
                "suite",
                name,
                figures,
                seed,
                problems=cast.figures.problems,
                reference_cpu_seconds=reference_seconds(),
                **details,
            )


if __name__ == "__main__":
    main()
