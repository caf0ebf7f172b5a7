"""Choosing ADAP's characters: of the latents that meet the quality floor, those that lie farthest apart in traits."""

import logging

import numpy as np
import torch

from duplex_sdk.algorithms.adap.tuning import TUNING
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.evaluation.measuring import Measurer
from duplex_sdk.evaluation.rollouts import CONFIRMATION_SEED
from duplex_sdk.results.figures import VISIBLE, Rein, character_name
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.quality import quality
from duplex_sdk.results.scorebook import standard_errors
from duplex_sdk.results.verdicts import FIRST_EPISODES, falling_short, has_improved
from duplex_sdk.spec.personality import at_full_skill
from duplex_sdk.spec.sphere import latents_at

logger = logging.getLogger(__name__)

TIME_SHARE = 0.5  # of the time that is left, for trying candidates


def select_latents(measurer: Measurer, trait_scales: dict[str, float], former: State) -> dict[str, Rein]:
    """Sets the policy's latents, keeping the `former` cast's that are still fit. The book is from other episodes."""
    evaluator = measurer.evaluator
    layer = evaluator.policy.personality
    if layer.supplied:
        measurer.settle(Lineup.of_trained(layer.personalities()))
        return {}
    kept = former.get("personality.latents", np.empty((0, TUNING.latent_size)))
    count, episodes = _effort(measurer)
    latents = np.vstack([kept, even_sphere(count)])
    returns, passing, traits = _try_candidates(measurer, at_full_skill(latents), episodes)
    traits /= list(trait_scales.values())
    chosen: list[int] = []
    for _ in range(1 + TUNING.replacements):
        before = chosen
        chosen = pick_cast(returns, passing, traits, layer.characters, len(kept))
        layer.latents.copy_(torch.from_numpy(latents[chosen]))
        evaluator.export(measurer.book.seed)
        for place in (place for place, candidate in enumerate(before) if candidate != chosen[place]):
            measurer.forget(character_name(place))
        failed = [chosen[place] for place in _unconfirmed(measurer)]
        if not failed or not evaluator.allowance.grants(len(failed) * FIRST_EPISODES * evaluator.context_count):
            break
        passing[failed] = False
        returns[failed] = returns.min() - 1
    if recast := [character_name(place) for place in range(len(kept)) if chosen[place] != place]:
        logger.warning(
            "New latents play %s, since the old ones now miss the floor or play alike. Check their names and "
            "blends in characters.yaml.",
            ", ".join(recast),
        )
    return {}


def _effort(measurer: Measurer) -> tuple[int, int]:
    """How many candidates to try, and on how many episodes each. Where time is short, the episodes give way first."""
    evaluator = measurer.evaluator
    allowance = evaluator.allowance
    characters = evaluator.policy.characters
    evaluator.play(at_full_skill(even_sphere(1)), [CONFIRMATION_SEED])  # shows the allowance how long an episode is
    count = max(TUNING.candidates, TUNING.candidates_each * characters)
    affordable = TUNING.selection_effort * measurer.training_steps / allowance.episode_steps / evaluator.context_count
    episodes = int(np.clip(affordable / count, TUNING.least_episodes, FIRST_EPISODES))
    if not allowance.grants(count * episodes * evaluator.context_count / TIME_SHARE):
        in_time = TIME_SHARE * allowance.in_time() / evaluator.context_count
        episodes = max(int(in_time / count), 1)
        count = int(np.clip(in_time, characters, count))
    return count, episodes


def _try_candidates(
    measurer: Measurer, candidates: np.ndarray, episodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each candidate's mean return, whether it is safely above the floor, and its mean traits."""
    evaluator = measurer.evaluator
    records = evaluator.play(candidates, evaluator.seeds(CONFIRMATION_SEED, episodes))

    episode_returns = evaluator.returns(records)
    floor = evaluator.config.cast.quality_floor
    returns = episode_returns.mean(2)  # [candidate, context]
    # Candidates play the same seeds, so only the luck that they do not share with the best one matters.
    best = episode_returns[returns.argmax(0), np.arange(returns.shape[1])]
    luck = np.minimum(standard_errors(episode_returns), np.ma.filled(standard_errors(episode_returns - best), np.inf))
    cautious = quality(returns - TUNING.caution * luck, returns.max(0), measurer.book.random_returns()[0])
    passing = np.ma.filled(cautious.min(1), 1) >= floor + TUNING.safety * (1 - floor)
    traits = np.array([np.mean([episode.traits for part in record for episode in part], 0) for record in records])
    return np.array(episode_returns.mean((1, 2))), passing, traits


def _unconfirmed(measurer: Measurer) -> list[int]:
    """Measures the cast, and gives the places of those that do not hold the floor."""
    lineup = Lineup.of_trained(measurer.evaluator.policy.personalities())
    trained = lineup.trained
    floor = measurer.evaluator.config.cast.quality_floor
    measurer.settle(lineup)
    if not has_improved(measurer.book, trained):
        return []
    return falling_short(measurer.book.finest(trained), trained, floor)


def pick_cast(returns: np.ndarray, passing: np.ndarray, traits: np.ndarray, size: int, kept: int = 0) -> list[int]:
    """The best, and then each time the passing candidate farthest from those so far; failing that, the next best.

    The first `kept` candidates keep their places in the cast if they pass, and still differ from each other.
    """
    cast: dict[int, int] = {}
    for place in range(kept):
        if passing[place] and (np.linalg.norm(traits[list(cast)] - traits[place], axis=1) > VISIBLE).all():
            cast[place] = place
    for place in (place for place in range(size) if place not in cast):
        free = np.ones(len(returns), bool)
        free[list(cast.values())] = False
        if place and (free & passing).any():
            distances = np.linalg.norm(traits[:, None] - traits[~free], axis=-1).min(1)
            cast[place] = int(np.where(free & passing, distances, -1).argmax())
        else:
            cast[place] = int(np.where(free, returns, -np.inf).argmax())
    return [cast[place] for place in range(size)]


def even_sphere(count: int) -> np.ndarray:
    """A Fibonacci lattice: points [count, 3] that each have the same share of the sphere around them."""
    places = np.arange(count)
    return latents_at(np.column_stack([1 - (places + 0.5) / count, (3 - np.sqrt(5)) / 2 * places]))
