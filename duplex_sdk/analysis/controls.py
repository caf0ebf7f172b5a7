"""Calibrating dials, blends and difficulty by playing them. What is found goes into the policy."""

import math
from itertools import combinations

import numpy as np
import torch
from pydantic import BaseModel

from duplex_sdk.analysis.evaluation import Evaluator, Record
from duplex_sdk.analysis.figures import VISIBLE, Figures, standard_errors
from duplex_sdk.analysis.rollouts import CALIBRATION_SEED
from duplex_sdk.policy import DIAL_SETTINGS

EFFORT = 0.06  # of training's steps, for one play of every character at one setting
EPISODES = (3, 16)
SLACK = 0.05  # how far under the floor a dial or a blend may go
TURNS = np.linspace(0, 1, 4)  # tried on each side of a dial
STEADYING = (0.25, 0.5, 0.75)  # shares of the best character, tried in a blend that falls short
MOST_PAIRS = 28
FIRST_LAPSES = np.array([0.15, 0.3, 0.45, 0.6, 0.8])
AIMS = np.array([0.8, 0.65, 0.5, 0.35, 0.2])  # shares of the score, near which later rounds measure


class DialResponse(BaseModel):
    """Measured after calibration, on other seeds. Lists are [character][setting], and values in the game's units."""

    name: str
    works: bool
    settings: list[float]
    values: list[list[float]]
    qualities: list[list[float]]


class Controls(BaseModel):
    dials: list[DialResponse] = []


class Calibrator:
    def __init__(self, evaluator: Evaluator, figures: Figures, dials: list[str], steps: int) -> None:
        self.evaluator, self.policy, self.dials = evaluator, evaluator.policy, dials
        self.scores = evaluator.scores
        self.pure, self.least = self.policy.personalities(), figures.quality_floor - SLACK
        one_each = sum(character.episode_length for character in figures.characters) * len(evaluator.grid)
        self.episodes, self.rounds = int(np.clip(EFFORT * steps / one_each, *EPISODES)), 0

    @property
    def cost(self) -> int:
        """About how many episodes `calibrate` plays."""
        pairs = 0 if self.policy.latent_size else math.comb(len(self.pure), 2)
        settings = len(self.pure) * 10 * (1 + len(self.dials)) + pairs * (pairs <= MOST_PAIRS)
        return settings * len(self.evaluator.grid) * len(self.evaluator.seeds(0, self.episodes))

    def calibrate(self) -> Controls:
        self._begin_round()
        curves = self._shares(np.tile(FIRST_LAPSES, (len(self.pure), 1)), self.episodes // 3)
        curves = self._refined(curves, self.episodes // 3)
        for index in range(len(self.dials)):
            self._calibrate_dial(index)
        if not self.policy.latent_size:
            self._steady_blends()
        self._begin_round()
        wanted = np.linspace(1, 0, self.policy.lapses.shape[1])[1:]
        for row, curve in zip(self.policy.lapses, self._refined(curves, self.episodes), strict=True):
            row[1:] = torch.from_numpy(lapses_for(wanted, *curve))
        return Controls(dials=[self._response(index) for index in range(len(self.dials))])

    def _begin_round(self) -> None:
        """Export the policy as it now is, and play everyone on fresh seeds to have something to compare with."""
        self.seeds = self.evaluator.seeds(CALIBRATION_SEED + 10_000 * self.rounds, self.episodes)
        self.cast, random = self.evaluator.play_everyone(self.seeds)
        self.random = self.scores([random])[0].mean(1, keepdims=True)
        self.span = (self.scores(self.cast).mean(2, keepdims=True).max(0) - self.random).clip(min=1e-12)
        self.rounds += 1

    def _play(self, column: int, values: np.ndarray, seeds: range) -> list[list[Record]]:
        """Each character with its own row of values in one column of the personality. [character][value]"""
        count = values.shape[1]
        personalities = self.pure.repeat(count, 0)
        personalities[:, column] = values.ravel()
        records = self.evaluator.play(personalities, seeds)
        return [records[first : first + count] for first in range(0, len(records), count)]

    def _qualities(self, records: list[Record], caution: float = 0.0) -> np.ndarray:
        """In the worst context, less `caution` standard errors."""
        each = (self.scores(records) - self.random) / self.span
        return np.ma.filled((each.mean(2) - caution * standard_errors(each)).min(1), 0)

    def _trait(self, records: list[Record], dial: int) -> np.ndarray:
        """[record, episode], over all contexts"""
        column = self.policy.layout.traits.index(self.dials[dial])
        return np.array([[episode.traits[column] for part in record for episode in part] for record in records])

    def _calibrate_dial(self, dial: int) -> None:
        """Each end goes as far as quality allows, and each half setting halfway there in the game's units."""
        for side, (half, end) in ((-1, (1, 0)), (1, (3, 4))):
            turns = np.tile(side * TURNS[1:], (len(self.pure), 1))
            for i, records in enumerate(self._play(len(self.pure) + dial, turns, self.seeds)):
                safe = np.cumprod([True, *(self._qualities(records, caution=1) >= self.least)]) > 0
                traits = self._trait([self.cast[i], *records], dial).mean(1)
                gains = np.maximum.accumulate(side * (traits - traits[0]))[safe]
                self.policy.turns[i, dial, end] = side * TURNS[gains.argmax()]
                self.policy.turns[i, dial, half] = side * np.interp(gains[-1] / 2, gains, TURNS[safe]) * (gains[-1] > 0)

    def _steady_blends(self) -> None:
        """Where the midpoint of two characters plays badly, mix in as little of the best character as will do."""
        pairs = list(combinations(range(len(self.pure)), 2))
        best = int(self._qualities(self.cast).argmax())
        self.policy.steadiest.copy_(torch.eye(len(self.pure))[best])
        found = dict.fromkeys(pairs if len(pairs) <= MOST_PAIRS else (), -np.inf)
        for share in (0, *STEADYING):
            if short := [pair for pair, quality in found.items() if quality < self.least + SLACK]:
                blends = (1 - share) * self.pure[np.array(short)].mean(1) + share * self.pure[best]
                qualities = self._qualities(self.evaluator.play(blends, self.seeds), caution=1)
                for pair, quality in zip(short, qualities, strict=True):
                    if quality > found[pair]:
                        found[pair], self.policy.steadying[pair] = quality, 4 * share

    def _shares(self, lapses: np.ndarray, episodes: int) -> np.ndarray:
        """The lapses, and the share of each character's own score that is left at each. [character, 2, lapse]"""
        seeds = self.evaluator.seeds(self.seeds[0], episodes)

        def gain(scores: np.ndarray) -> np.ndarray:
            return np.ma.filled((scores - self.random).mean((1, 2)), 0)

        own = gain(self.scores(self.cast)[..., : len(seeds)]).clip(min=1e-12)
        left = np.array([gain(self.scores(records)) for records in self._play(-1, lapses, seeds)])
        return np.stack([lapses, left / own[:, None]], 1)

    def _refined(self, curves: np.ndarray, episodes: int) -> np.ndarray:
        """A score often falls off a cliff, so each round measures where the ones before found it."""
        lapses = np.array([lapses_for(AIMS, *curve) for curve in curves])
        return np.concatenate([curves, self._shares(lapses, episodes)], 2)

    def _response(self, dial: int) -> DialResponse:
        turned = self._play(
            len(self.pure) + dial, np.tile(np.delete(DIAL_SETTINGS, 2), (len(self.pure), 1)), self.seeds
        )
        sweeps = [[*records[:2], own, *records[2:]] for own, records in zip(self.cast, turned, strict=True)]
        traits = np.array([self._trait(sweep, dial) for sweep in sweeps])
        moved = (traits[:, -1] - traits[:, 0]).ravel()
        noise = max(2 * float(standard_errors(moved)), VISIBLE * self.evaluator.trait_scales[self.dials[dial]])
        return DialResponse(
            name=self.dials[dial],
            works=bool(moved.mean() > noise),
            settings=list(DIAL_SETTINGS),
            values=traits.mean(2).tolist(),
            qualities=[self._qualities(sweep).tolist() for sweep in sweeps],
        )


def lapses_for(wanted: np.ndarray, lapses: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Invert a noisy falling curve: the lapse for a share is how much of the curve lies above that share."""
    order = lapses.argsort()
    curve = np.interp(np.linspace(0, 1, 1001), [0, *lapses[order], 1], [1, *shares[order], 0])
    return (curve > wanted[:, None]).mean(1)
