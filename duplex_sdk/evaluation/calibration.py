"""Calibrating dials, blends and difficulty by playing them. What is found goes into the policy."""

import math
from itertools import combinations

import numpy as np
import torch

from duplex_sdk.evaluation.evaluator import Evaluator, Record
from duplex_sdk.evaluation.measuring import RANDOM_ERROR
from duplex_sdk.evaluation.rollouts import CALIBRATION_SEED
from duplex_sdk.networks.personality import DIAL_SETTINGS
from duplex_sdk.results.controls import Controls, DialResponse, WeakBlend
from duplex_sdk.results.figures import VISIBLE, character_name
from duplex_sdk.results.scorebook import RANDOM, Scorebook, standard_errors
from duplex_sdk.results.verdicts import STANDARD_ERRORS, quality

EFFORT = 0.06  # of training's steps, for one play of every character at one setting
EPISODES = (3, 16)
DOUBT_EPISODES = (8, 16, 32)  # for as long as it is unclear whether a dial moves a character
SLACK = 0.05  # how far under the floor a dial or a blend may go
TURNS = np.linspace(0, 1, 4)  # tried on each side of a dial
CORRECTIONS = (0.25, 0.5, 0.75)  # shares of the best character, tried in a blend that falls short
MOST_PAIRS = 28
FIRST_IMPAIRMENTS = np.array([0.15, 0.3, 0.45, 0.6, 0.8])
AIMS = np.array([0.8, 0.65, 0.5, 0.35, 0.2])  # shares of the score, near which later rounds measure


class Calibrator:
    def __init__(self, evaluator: Evaluator, book: Scorebook, trait_scales: dict[str, float], steps: int) -> None:
        """`book` holds the trained characters in the evaluator's contexts."""
        self.evaluator, self.policy, self.trait_scales = evaluator, evaluator.policy, trait_scales
        self.layer = evaluator.policy.personality
        self.dials, self.scores = evaluator.config.dials, evaluator.scores
        self.pure, self.least = self.policy.personalities(), evaluator.config.cast.quality_floor - SLACK
        self.names = [character_name(i) for i in range(len(self.pure))]
        one_each = sum(page.samples[name].episode_length for page in book.pages for name in self.names)
        self.episodes, self.rounds = int(np.clip(EFFORT * steps / one_each, *EPISODES)), 0
        # [context, 1]. Where random play never met a context that the game chooses, its mean over all stands in.
        baselines = [
            (part.samples.get(RANDOM) or page.samples[RANDOM]) for page in book.pages for part in page.parts or [page]
        ]
        self.random = np.array([[sample.mean_return] for sample in baselines])
        self.held_back = np.zeros((len(self.dials), len(self.pure)), bool)

    @property
    def cost(self) -> int:
        """About how many episodes `calibrate` plays."""
        pairs = math.comb(len(self.pure), 2)
        settings = len(self.pure) * 10 * (1 + len(self.dials)) + pairs * (pairs <= MOST_PAIRS)
        return settings * len(self.evaluator.grid) * len(self.evaluator.seeds(0, self.episodes))

    def calibrate(self) -> Controls:
        self._begin_round()
        curves = self._shares(np.tile(FIRST_IMPAIRMENTS, (len(self.pure), 1)), self.episodes // 3)
        curves = self._refined(curves, self.episodes // 3)
        for index in range(len(self.dials)):
            self._calibrate_dial(index)
        doubtful = self._correct_blends()
        self._begin_round()
        wanted = np.linspace(1, 0, self.layer.impairments.shape[1])[1:]
        for row, curve in zip(self.layer.impairments, self._refined(curves, self.episodes), strict=True):
            row[1:] = torch.from_numpy(impairments_for(wanted, *curve))
        dials = [self._response(index) for index in range(len(self.dials))]
        return Controls(dials=dials, weak_blends=self._weak_blends(doubtful))

    def _begin_round(self) -> None:
        """Export the policy as it now is, and play everyone on fresh seeds to have something to compare with."""
        self.seeds = self.evaluator.seeds(CALIBRATION_SEED + 10_000 * self.rounds, self.episodes)
        self.evaluator.export(self.seeds[0])
        self.cast = self.evaluator.play(self.pure, self.seeds)
        self.best = self.scores(self.cast).mean(2, keepdims=True).max(0)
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
        each = quality(self.scores(records), self.best, self.random)
        errors = np.hypot(standard_errors(each), (1 - each.mean(2)) * RANDOM_ERROR)
        return np.ma.filled((each.mean(2) - caution * errors).min(1), 0)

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
                self.held_back[dial, i] |= not safe.all()
                traits = self._trait([self.cast[i], *records], dial).mean(1)
                gains = np.maximum.accumulate(side * (traits - traits[0]))[safe]
                self.layer.dial_curves[i, dial, end] = side * TURNS[gains.argmax()]
                self.layer.dial_curves[i, dial, half] = (
                    side * np.interp(gains[-1] / 2, gains, TURNS[safe]) * (gains[-1] > 0)
                )

    def _pairs(self) -> list[tuple[int, int]]:
        pairs = list(combinations(range(len(self.pure)), 2))
        return pairs if len(pairs) <= MOST_PAIRS else []

    def _correct_blends(self) -> list[tuple[int, int]]:
        """Where the midpoint of two characters plays badly, mix in as little of the best character as will do.

        Returns the pairs for which none would.
        """
        if (correction := self.layer.blend_correction) is None:
            return self._pairs()
        best = int(self._qualities(self.cast).argmax())
        found = dict.fromkeys(self._pairs(), -np.inf)
        for share in (0, *CORRECTIONS):
            if short := [pair for pair in found if found[pair] < self.least + SLACK]:
                blends = (1 - share) * self.pure[np.array(short)].mean(1) + share * self.pure[best]
                qualities = self._qualities(self.evaluator.play(blends, self.seeds), caution=1)
                for pair, reached in zip(short, qualities, strict=True):
                    if reached > found[pair]:
                        found[pair] = reached
                        correction.set(pair, best, share)
        return [pair for pair in found if found[pair] < self.least]

    def _weak_blends(self, pairs: list[tuple[int, int]]) -> list[WeakBlend]:
        if not pairs:
            return []
        records = self.evaluator.play(self.pure[np.array(pairs)].mean(1), self.seeds)
        judged = zip(pairs, self._qualities(records), self._qualities(records, caution=-1), strict=True)
        return [
            WeakBlend(characters=(self.names[i], self.names[j]), quality=reached)
            for (i, j), reached, at_best in judged
            if at_best < self.least
        ]

    def _shares(self, impairments: np.ndarray, episodes: int) -> np.ndarray:
        """The impairments, and the share of its own return that each character keeps. [character, 2, impairment]"""
        seeds = self.evaluator.seeds(self.seeds[0], episodes)

        def gain(scores: np.ndarray) -> np.ndarray:
            return np.ma.filled((scores - self.random).mean((1, 2)), 0)

        own = gain(self.scores(self.cast)[..., : len(seeds)]).clip(min=1e-12)
        left = np.array([gain(self.scores(records)) for records in self._play(-1, impairments, seeds)])
        return np.stack([impairments, left / own[:, None]], 1)

    def _refined(self, curves: np.ndarray, episodes: int) -> np.ndarray:
        """A score often falls off a cliff, so each round measures where the ones before found it."""
        impairments = np.array([impairments_for(AIMS, *curve) for curve in curves])
        return np.concatenate([curves, self._shares(impairments, episodes)], 2)

    def _response(self, dial: int) -> DialResponse:
        turned = self._play(
            len(self.pure) + dial, np.tile(np.delete(DIAL_SETTINGS, 2), (len(self.pure), 1)), self.seeds
        )
        sweeps = [[*records[:2], own, *records[2:]] for own, records in zip(self.cast, turned, strict=True)]
        traits = np.array([self._trait(sweep, dial) for sweep in sweeps])
        qualities = np.array([self._qualities(sweep) for sweep in sweeps])
        return DialResponse(
            name=self.dials[dial],
            characters=self.names,
            settings=list(DIAL_SETTINGS),
            values=traits.mean(2).tolist(),
            value_errors=standard_errors(traits).tolist(),
            qualities=qualities.tolist(),
            quality_errors=(qualities - [self._qualities(sweep, caution=1) for sweep in sweeps]).tolist(),
            moves=[self._moves(dial, i, sweep[-1] - sweep[0]) for i, sweep in enumerate(traits)],
            held_back=self.held_back[dial].tolist(),
        )

    def _moves(self, dial: int, character: int, gaps: np.ndarray) -> bool:
        """`gaps` are from one end of the dial to the other, episode by episode. More are played while it is unclear."""
        visible = VISIBLE * self.trait_scales[self.dials[dial]]
        ends = self.pure[[character, character]]
        ends[:, len(self.pure) + dial] = -1, 1
        played = len(self.seeds)
        for episodes in DOUBT_EPISODES:
            if seeds := self.evaluator.seeds(self.seeds[0], episodes)[played:]:
                low, high = self._trait(self.evaluator.play(ends, seeds), dial)
                gaps, played = np.append(gaps, high - low), played + len(seeds)
            luck = STANDARD_ERRORS * standard_errors(gaps)
            if abs(gaps.mean() - visible) >= luck:
                break
        return bool(gaps.mean() > max(visible, luck))


def impairments_for(wanted: np.ndarray, impairments: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Invert a noisy falling curve: the impairment for a share is how much of the curve lies above that share."""
    order = impairments.argsort()
    curve = np.interp(np.linspace(0, 1, 1001), [0, *impairments[order], 1], [1, *shares[order], 0])
    return (curve > wanted[:, None]).mean(1)
