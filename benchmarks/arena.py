"""The arena's casts beside the scripted fighters, and how often one episode gives a character away.

python benchmarks/arena.py [--seeds 0 1 2]
"""

import numpy as np
from harness import evaluating, headline, options, trained, unseen_figures
from records import record
from suite import UNSEEN_SEEDS

from duplex_sdk import Cast
from duplex_sdk.games.fighter import TACTICS, score

CONFIG = "samples/arena.yaml"
KNOWN, GUESSED = 20, 100  # episodes of each character: for its centroid, and to be guessed


def traits(cast: Cast, episodes: int) -> np.ndarray:
    """[character, episode, trait]"""
    with evaluating(cast) as evaluator:
        played = evaluator.play(cast.policy.personalities(), range(UNSEEN_SEEDS[0], UNSEEN_SEEDS[0] + episodes))
    return np.array([[episode.traits for episode in own[0]] for own in played])


def recognised_among(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """For points [..., character, trait], whether each lies nearest to its own character's centroid."""
    nearest = np.linalg.norm(points[..., None, :] - centroids, axis=-1).argmin(-1)
    return nearest == np.arange(len(centroids))


def measure(name: str, seed: int, *overrides: str) -> None:
    cast = trained(name, seed, CONFIG, *overrides)
    known, guessed = np.split(traits(cast, KNOWN + GUESSED).swapaxes(0, 1), [KNOWN])
    recognised = recognised_among(guessed, known.mean(0)).mean()
    record("arena", name, headline(unseen_figures(cast)) | {"recognised": recognised}, seed)


def main() -> None:
    seeds = options(__doc__).parse_args().seeds
    returns = {name: score(tactics, len(UNSEEN_SEEDS), UNSEEN_SEEDS[0])[0].mean() for name, tactics in TACTICS.items()}
    record("arena", "scripted", returns)
    for seed in seeds:
        measure("arena", seed)
    measure("arena-no-diversity", seeds[0], "algorithm.diversity=0")


if __name__ == "__main__":
    main()
