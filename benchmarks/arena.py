"""The arena's casts beside the scripted fighters, and how often one episode gives a character away.

python benchmarks/arena.py [--seeds 0 1 2]
"""

import argparse
from contextlib import closing

import numpy as np
from casts import RUNS, SCORING_SEED, SUITES, result

from duplex_sdk import Cast
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.games.fighter import TACTICS, score

KNOWN, UNSEEN = 20, 100  # episodes of each character: for its centroid, and to be guessed


def traits(cast: Cast, episodes: int, seed: int = SCORING_SEED) -> np.ndarray:
    """[character, episode, trait]"""
    with closing(open_world(cast.config)) as world:
        evaluator = Evaluator(world, cast.policy, cast.config)
        evaluator.export(seed)
        records = evaluator.play(cast.policy.personalities(), range(seed, seed + episodes))
    return np.array([[episode.traits for episode in record[0]] for record in records])


def nearest(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[..., None, :] - centroids, axis=-1).argmin(-1)


def recognised(cast: Cast) -> float:
    """The share of episodes that lie nearest to their own character's centroid, in the traits' own units."""
    known, unseen = np.split(traits(cast, KNOWN + UNSEEN), [KNOWN], 1)
    return (nearest(unseen, known.mean(1)) == np.arange(len(known))[:, None]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    for name, tactics in TACTICS.items():
        print(f"Scripted {name}: {score(tactics, 20, SCORING_SEED)[0].mean():.0f}")
    print("| Run | Seed | Lead | Best | Worst quality | Spread | Recognised | Seconds |\n" + "|---" * 8 + "|")
    for name, row in SUITES["arena"].items():
        for seed in seeds if name == "arena" else seeds[:1]:
            r, share = result(name, seed, *row), recognised(Cast.load(RUNS / f"{name}-{seed}"))
            returns = f"{r['characters'][0]['mean_return']:.0f} | {r['best_return']:.0f} | {r['worst_quality']:.3f}"
            print(f"| {name} | {seed} | {returns} | {r['spread']:.2g} | {share:.1%} | {r['seconds']:.0f} |")


if __name__ == "__main__":
    main()
