"""Decides what each character should strive for next, from how the shipped policy has been playing."""

from functools import partial

import numpy as np

from duplex_sdk.algorithms.common.state import State, join
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.constraints import Lagrangian, SoftBound, Standing, approach
from duplex_sdk.algorithms.duplex.episode_stats import Ledger
from duplex_sdk.config import Config
from duplex_sdk.spec.spaces import Layout

# Spans and lags are shares of the run.
HEAD_START, HEAD_START_UPDATES = 0.25, 10_000  # whichever ends first; diversity any earlier starves the lead
RAMP = 0.14
TIGHTENING = (0.6, 0.8)  # the floor is pressed only from here, since a new style scores badly until it is practised
SETTLING = 0.6  # from here pushes keep their direction, so that nobody ends between two styles
HEADING_LAG, CENTRE_LAG = 0.1, 0.05
BEST_LAG = 0.1  # v̂ rises at once but sinks slowly, so that a stumbling lead does not lower the bar
CONSTANCY = 2.0  # how much a character's way in all contexts counts beside its way in one, so that it stays itself
DIAL_PUSH = 0.25  # of the cast's reward per step, for each standard deviation of the trait


def first_headings(characters: int, traits: int, seed: int) -> np.ndarray:
    """Unit vectors that point well apart. Until characters differ, the gaps between them are only noise."""
    candidates = np.random.default_rng(seed).standard_normal((64 * characters, traits))
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    chosen = candidates[:1]
    while len(chosen) < characters:
        chosen = np.vstack([chosen, candidates[(candidates @ chosen.T).max(1).argmin()]])
    return np.roll(chosen, 1, 0)  # the lead, who is never pushed, gets the last


class Coach:
    def __init__(self, config: Config, layout: Layout) -> None:
        shape = (len(layout.contexts), config.cast.size)
        self.diversity = config.algorithm.diversity
        self.dials = np.eye(len(layout.traits))[[layout.traits.index(name) for name in config.dials]]
        self.cast, self.random = Ledger(config, layout, config.cast.size), Ledger(config, layout, 1)
        self.new_balance = partial(SoftBound if config.algorithm.name == "duplex" else Lagrangian, config, shape)
        self.balance = self.new_balance()
        self.headings = np.tile(first_headings(config.cast.size, len(layout.traits), config.seed), (shape[0], 1, 1))
        self.centres = np.zeros_like(self.headings)  # each character's usual traits, less the mean of all steps
        self.best, self.progress, self.ramp = np.zeros((shape[0], 1)), np.zeros(()), np.zeros(())

    def steer(
        self, progress: float, stage: float, updates: int, mean: np.ndarray, scale: np.ndarray, sharpness: np.ndarray
    ) -> np.ndarray:
        """Priorities [anchor context, style, 1 + K]: the weight of the game's value, then w.

        `progress` times the running means, and `stage` the schedule; they differ once the budget has been raised.
        `mean` and `scale` are those of a step's reward and traits; `sharpness` makes some traits count for more.
        """
        elapsed = max(progress - self.progress.item(), 0)
        self.progress[...] = progress
        self.cast.forget(elapsed)
        known = self.cast.evidence.min(1, keepdims=True) > 0
        values = np.where(known, self.cast.scores - self.random.scores, 0)
        top = values.max(1, keepdims=True)
        approach(self.best, top, elapsed, BEST_LAG)
        self.best[...] = np.maximum(self.best, top).clip(min=1e-8)

        if stage > HEAD_START or updates > HEAD_START_UPDATES:
            self.ramp[...] = min(self.ramp.item() + elapsed / RAMP, 1)
        ramp, settling = self.ramp.item(), stage > SETTLING
        strictness = known * ramp * np.interp(stage, TIGHTENING, (0, 1))
        approach(self.centres, known[..., None] * (self.cast.traits - mean[1:]), elapsed, CENTRE_LAG)
        gaps = equations.nearest_gap(self.cast.traits / scale[1:] * sharpness)
        approach(self.headings, self._directions(gaps), elapsed * ramp * (not settling), HEADING_LAG)
        pace = (values.clip(min=0) / self.cast.lengths.clip(min=1)).mean(1, keepdims=True) / scale[0]
        standing = Standing(values, self.best, pace, gaps, elapsed, ramp, strictness)
        game, difference = self.balance.weigh(standing)
        pushes = ramp * self.diversity * difference[..., None] * self.headings * sharpness
        characters = np.concatenate([game[..., None], pushes], 2)
        characters[:, 0] = np.eye(characters.shape[2])[0]  # the lead plays for the game alone
        dials = ramp * DIAL_PUSH * pace[..., None] * np.pad(self.dials * sharpness, [(0, 0), (1, 0)])
        return np.concatenate([characters, dials], 1)

    def begin_again(self) -> None:
        """Give the lead its head start, and forget what the floor asked of each character."""
        self.ramp[...] = 0
        self.balance = self.new_balance()

    @property
    def freedom(self) -> np.ndarray:
        """λ, which is 0 for the lead."""
        return self.balance.freedom * (np.arange(self.headings.shape[1]) > 0)

    def state(self) -> State:
        own = {name: getattr(self, name) for name in ("headings", "centres", "best", "progress", "ramp")}
        return own | join(cast=self.cast.state(), random=self.random.state(), balance=self.balance.state())

    @staticmethod
    def _directions(gaps: np.ndarray) -> np.ndarray:
        """Unit vectors away from the nearest neighbours. Exact twins have none, so each gets one of its own."""
        characters, traits = gaps.shape[1:]
        apart = gaps + 1e-9 * np.random.default_rng(0).standard_normal((characters, traits))
        if len(gaps) > 1:
            apart /= np.linalg.norm(apart, axis=-1, keepdims=True)
            shared = apart.mean(0)
            apart += CONSTANCY * shared
            # Along one trait, a context's own way can cancel the shared one exactly. The shared one then wins.
            apart = np.where(np.linalg.norm(apart, axis=-1, keepdims=True) < 1e-6, shared, apart)
        return apart / np.linalg.norm(apart, axis=-1, keepdims=True)
