"""The outer loop, which sets each character's objective from how the actor that ships has been playing."""

from functools import partial
from typing import NamedTuple

import numpy as np

from duplex_sdk.algorithms.common.curve import Trend
from duplex_sdk.algorithms.common.schedule import approach
from duplex_sdk.algorithms.common.state import State, join
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.aims import RecentEpisodes, ways_to_room
from duplex_sdk.algorithms.duplex.constraints import CastStats, Constraint, target_quality
from duplex_sdk.algorithms.duplex.episode_stats import EpisodeStats
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.results.quality import quality
from duplex_sdk.spec.spaces import Layout


class Units(NamedTuple):
    """Those in which the critic learns a step's cumulants: its reward, and then its traits."""

    centre: np.ndarray  # [1 + K]
    scale: np.ndarray  # [1 + K]
    sharpness: np.ndarray  # [K]; how many times more a standard deviation of each trait counts


class DiversityController:
    """Arrays are [anchor context, character, ...]."""

    def __init__(self, config: Config, layout: Layout, constraint: type[Constraint]) -> None:
        anchors = len(layout.contexts)
        characters = config.cast.size
        traits = len(layout.traits)
        self.floor = config.cast.quality_floor
        self.diversity = config.algorithm.diversity
        self.dialled = np.eye(traits)[[layout.traits.index(name) for name in config.dials]]  # [dial, K], one-hot
        self.stats = EpisodeStats(config, layout, characters)
        self.baseline = EpisodeStats(config, layout, players=1)  # the random policy's
        self.recent = RecentEpisodes(traits)
        self.new_constraint = partial(constraint, config, (anchors, characters))
        self.constraint = self.new_constraint()
        self.directions = np.tile(first_directions(characters, traits, config.seed), (anchors, 1, 1))
        self.centres = np.zeros_like(self.directions)  # each character's usual traits, less the mean of all steps
        self.best = np.zeros((anchors, 1))  # v̂
        self.ramp = np.zeros(())  # how far diversity has been brought in

    @property
    def lambda_(self) -> np.ndarray:
        lambda_ = self.constraint.lambda_.copy()
        lambda_[:, 0] = 0  # the lead is never pushed
        return lambda_

    def note(self, episode: Episode, rated_character: int | None) -> None:
        self.recent.add(episode, int(self.stats.shares(episode).argmax()))
        if rated_character is not None:
            self.stats.add(rated_character, episode)

    def objective_weights(self, elapsed: float, stage: float, trend: Trend, units: Units) -> np.ndarray:
        """[anchor context, style, 1 + K]: for each character and then each dial, the game's weight and then w."""
        if self.ramp or stage >= TUNING.diversity_start[trend]:
            self.ramp[...] = min(self.ramp.item() + elapsed / TUNING.ramp_time, 1)
        cast = self._refresh(elapsed, stage, units)
        if stage <= SHARED.settling and cast.ramp:
            wanted = away_from_neighbours(cast.gaps, self._ways_to_room(units))
            approach(self.directions, wanted, elapsed * cast.ramp, TUNING.direction_lag)

        game_weight, diversity_weight = self.constraint.weigh(cast)
        w = cast.ramp * self.diversity * diversity_weight[..., None] * self.directions * units.sharpness
        characters = np.concatenate([game_weight[..., None], w], 2)
        characters[:, 0] = np.eye(characters.shape[2])[0]  # the lead plays for the game alone
        dial_w = np.pad(self.dialled * units.sharpness, [(0, 0), (1, 0)])
        dials = cast.ramp * TUNING.dial_push * cast.pace[..., None] * dial_w
        return np.concatenate([characters, dials], 1)

    def begin_again(self) -> None:
        """Give the lead its head start, and forget what the floor asked of each character."""
        self.ramp[...] = 0
        self.constraint = self.new_constraint()

    def state(self) -> State:
        own = {
            "directions": self.directions,
            "centres": self.centres,
            "best": self.best,
            "ramp": self.ramp,
        }
        return own | join(
            stats=self.stats.state(),
            recent=self.recent.state(),
            baseline=self.baseline.state(),
            constraint=self.constraint.state(),
        )

    def _refresh(self, elapsed: float, stage: float, units: Units) -> CastStats:
        """Bring the running means up to date. A context counts once every character has been rated in it."""
        stats = self.stats
        stats.forget(elapsed)
        rated = stats.counts.min(1, keepdims=True) > 0
        values = np.where(rated, stats.returns - self.baseline.returns, 0)
        top = values.max(1, keepdims=True)
        approach(self.best, top, elapsed, TUNING.best_lag)
        self.best[...] = np.maximum(self.best, top).clip(min=1e-8)
        usual_traits = np.where(rated[..., None], stats.traits - units.centre[1:], 0)
        approach(self.centres, usual_traits, elapsed, TUNING.centre_lag)
        ramp = self.ramp.item()
        return CastStats(
            values=values,
            best=self.best,
            qualities=quality(values, self.best, random=0),
            pace=(values.clip(min=0) / stats.lengths.clip(min=1)).mean(1, keepdims=True) / units.scale[0],
            gaps=equations.nearest_gap(stats.traits / units.scale[1:] * units.sharpness),
            elapsed=elapsed,
            ramp=ramp,
            rated=rated,
            strictness=np.where(rated, ramp * TUNING.strictness.at(stage), 0),
        )

    def _ways_to_room(self, units: Units) -> np.ndarray:
        """[character, K]. Traits count from the lead's in the same context, so that all contexts can be pooled."""
        returns, traits, anchors = self.recent.held()
        if not (len(returns) and self.stats.counts.any(0).all()):
            return self.directions.mean(0)
        lead = self.stats.traits[:, :1]
        per_unit = units.sharpness / units.scale[1:]
        qualities = quality(returns - self.baseline.returns[anchors, 0], self.best[anchors, 0], random=0)
        return ways_to_room(
            places=((self.stats.traits - lead) * per_unit).mean(0),
            headings=_unit(self.directions.mean(0)),
            reached=(traits - lead[anchors, 0]) * per_unit,
            worth=(qualities / target_quality(self.floor)).clip(0, 1) ** TUNING.worth_sharpness,
        )


def first_directions(characters: int, traits: int, seed: int) -> np.ndarray:
    """Unit vectors that point well apart. Until characters differ, the gaps between them are only noise."""
    candidates = np.random.default_rng(seed).standard_normal((TUNING.direction_candidates * characters, traits))
    candidates = _unit(candidates)
    chosen = candidates[:1]
    while len(chosen) < characters:
        likeness = (candidates @ chosen.T).max(1)
        chosen = np.vstack([chosen, candidates[likeness.argmin()]])
    return np.roll(chosen, 1, 0)  # the lead, who is never pushed, gets the last


def away_from_neighbours(gaps: np.ndarray, ways: np.ndarray) -> np.ndarray:
    """Unit vectors along the gaps, bent towards each character's way to room, which is the same in all contexts."""
    return _unit(_unit(gaps) + TUNING.constancy * _unit(ways))


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Zeros stay zeros."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
