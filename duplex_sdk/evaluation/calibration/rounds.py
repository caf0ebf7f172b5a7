"""One round of calibration: the policy as it then is, on seeds of the round's own."""

import numpy as np

from duplex_sdk.evaluation.evaluator import Evaluator, Record
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import Scorebook, standard_errors

SLACK = 0.04  # how far under the floor a dial or a blend may be measured, so that it truly stays within 0.05


class Round:
    def __init__(self, evaluator: Evaluator, book: Scorebook, seeds: range, cast: list[Record]) -> None:
        """`cast` is how every character plays the seeds as it is, which gives something to compare with."""
        self.evaluator = evaluator
        self.layer = evaluator.policy.personality
        self.characters = evaluator.policy.personalities()
        self.floor = evaluator.config.cast.quality_floor
        self.least = self.floor - SLACK
        self.seeds = seeds
        self.cast = cast
        self.best = evaluator.returns(self.cast).mean(2).max(0)  # in each context
        self.random, self.random_error = book.random_returns()

    def play(self, personalities: np.ndarray) -> list[Record]:
        return self.evaluator.play(personalities, self.seeds)

    def has_time_for(self, settings: int) -> bool:
        return self.evaluator.allowance.grants(settings * len(self.seeds) * len(self.evaluator.grid))

    def sweep(self, column: int, values: np.ndarray) -> list[list[Record]]:
        """Each character with its own row of `values` in one column of the personality. [character][value]"""
        count = values.shape[1]
        personalities = self.characters.repeat(count, 0)
        personalities[:, column] = values.ravel()
        records = self.play(personalities)
        return [records[first : first + count] for first in range(0, len(records), count)]

    def qualities(self, records: list[Record], caution: float = 0.0) -> np.ndarray:
        """In the worst context, less `caution` standard errors."""
        each = quality(self.evaluator.returns(records), self.best[:, None], self.random[:, None])
        shift = quality(self.random + self.random_error, self.best, self.random)
        errors = np.hypot(standard_errors(each), (1 - each.mean(2)) * shift)
        return np.ma.filled((each.mean(2) - caution * errors).min(1), 0)
