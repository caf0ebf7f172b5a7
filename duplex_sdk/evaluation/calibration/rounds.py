"""One round of calibration: the policy as it then is, on seeds of the round's own."""

import numpy as np

from duplex_sdk.evaluation.evaluator import Evaluator, Record
from duplex_sdk.evaluation.measuring import RANDOM_ERROR
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import RANDOM, Scorebook, standard_errors

SLACK = 0.04  # how far under the floor a dial or a blend may be measured, so that it truly stays within 0.05


class Round:
    """Begins by playing every character as it is, to have something to compare with."""

    def __init__(self, evaluator: Evaluator, book: Scorebook, first_seed: int, episodes: int) -> None:
        self.evaluator = evaluator
        self.episodes = episodes
        self.layer = evaluator.policy.personality
        self.characters = evaluator.policy.personalities()
        self.floor = evaluator.config.cast.quality_floor
        self.least = self.floor - SLACK
        self.seeds = evaluator.seeds(first_seed, episodes)
        evaluator.export(first_seed)
        self.cast = evaluator.play(self.characters, self.seeds)
        # Both are [context, 1]. Where random play never met a context that the game chooses, its whole page stands in.
        self.best = evaluator.returns(self.cast).mean(2, keepdims=True).max(0)
        pages = [part if RANDOM in part.samples else page for page in book.pages for part in page.parts or [page]]
        self.random = np.array([[page.samples[RANDOM].mean_return] for page in pages])

    def play(self, personalities: np.ndarray) -> list[Record]:
        return self.evaluator.play(personalities, self.seeds)

    def sweep(self, column: int, values: np.ndarray, seeds: range | None = None) -> list[list[Record]]:
        """Each character with its own row of `values` in one column of the personality. [character][value]"""
        count = values.shape[1]
        personalities = self.characters.repeat(count, 0)
        personalities[:, column] = values.ravel()
        records = self.evaluator.play(personalities, seeds or self.seeds)
        return [records[first : first + count] for first in range(0, len(records), count)]

    def qualities(self, records: list[Record], caution: float = 0.0) -> np.ndarray:
        """In the worst context, less `caution` standard errors."""
        each = quality(self.evaluator.returns(records), self.best, self.random)
        errors = np.hypot(standard_errors(each), (1 - each.mean(2)) * RANDOM_ERROR)
        return np.ma.filled((each.mean(2) - caution * errors).min(1), 0)
