"""Decides what each character should strive for next, from how the shipped policy has been playing."""

import numpy as np

from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.balance import Lagrangian, SoftBound, Standing, approach
from duplex_sdk.algorithms.duplex.ledger import Ledger
from duplex_sdk.algorithms.state import State, join
from duplex_sdk.config import Config
from duplex_sdk.knobs import K
from duplex_sdk.spaces import Layout

RAMP = (K("ramp0", 0.1), K("ramp1", 0.3))  # diversity any earlier starves the lead, whose weakness lets all others pass
HEADING_LAG = K("heading", 0.03)  # as a share of the run
BEST_LAG = K("bestlag", 0.1)  # v̂ rises at once but sinks slowly, so that a stumbling lead does not lower the bar
DIAL_PUSH = 0.5  # of the cast's reward per step, for each standard deviation of the trait


class Coach:
    def __init__(self, config: Config, layout: Layout) -> None:
        shape = (len(layout.contexts), config.cast.size)
        self.diversity = config.algorithm.diversity
        self.dials = np.eye(len(layout.traits))[[layout.traits.index(name) for name in config.dials]]
        self.cast, self.random = Ledger(layout, config.cast.size), Ledger(layout, 1)
        self.balance = (SoftBound if config.algorithm.name == "duplex" else Lagrangian)(config, shape)
        self.headings = np.zeros((*shape, len(layout.traits)))
        self.best, self.progress = np.zeros((shape[0], 1)), np.zeros(())

    def steer(self, progress: float, reward_scale: float, trait_scale: np.ndarray) -> np.ndarray:
        """Priorities [anchor context, style, 1 + K]: the weight of the game's value, then w."""
        elapsed = max(progress - self.progress.item(), 0)
        self.progress[...] = progress
        self.cast.forget(elapsed)
        known = (self.cast.evidence > 0).all(1, keepdims=True)
        values = np.where(known, self.cast.scores - self.random.scores, 0)
        top = values.max(1, keepdims=True)
        approach(self.best, top, elapsed, BEST_LAG)
        self.best[...] = np.maximum(self.best, top).clip(min=1e-8)

        gaps = equations.nearest_gap(self.cast.traits / trait_scale)
        approach(self.headings, self._directions(gaps), elapsed, HEADING_LAG)
        pace = (values.clip(min=0) / self.cast.lengths.clip(min=1)).mean(1, keepdims=True) / reward_scale
        ramp = float(np.interp(progress, RAMP, (0, 1)))
        game, difference = self.balance.weigh(Standing(values, self.best, pace, gaps, elapsed, ramp))
        pushes = ramp * self.diversity * difference[..., None] * self.headings
        characters = np.concatenate([game[..., None], pushes], 2)
        characters[:, 0] = np.eye(characters.shape[2])[0]  # the lead plays for the game alone
        dials = ramp * DIAL_PUSH * pace[..., None] * np.pad(self.dials, [(0, 0), (1, 0)])
        return np.concatenate([characters, dials], 1)

    @property
    def qualities(self) -> np.ndarray:
        return (self.cast.scores - self.random.scores) / self.best

    @property
    def freedom(self) -> np.ndarray:
        """λ, which is 0 for the lead."""
        return self.balance.freedom * (np.arange(self.headings.shape[1]) > 0)

    def state(self) -> State:
        own = {"headings": self.headings, "best": self.best, "progress": self.progress}
        return own | join(cast=self.cast.state(), random=self.random.state(), balance=self.balance.state())

    @staticmethod
    def _directions(gaps: np.ndarray) -> np.ndarray:
        """Unit vectors away from the nearest neighbour. Exact twins have none, so each gets one of its own."""
        characters, traits = gaps.shape[1:]
        apart = gaps + 1e-9 * np.random.default_rng(0).standard_normal((characters, traits))
        return apart / np.linalg.norm(apart, axis=-1, keepdims=True)
