"""Choosing ADAP's characters: of the latents that meet the quality floor, those that lie farthest apart in traits."""

import logging

import numpy as np
import torch

from duplex_sdk.analysis.evaluation import EPISODES, Evaluator
from duplex_sdk.analysis.figures import VISIBLE, Figures, character_name
from duplex_sdk.analysis.rollouts import CONFIRMATION_SEED, EVALUATION_SEED
from duplex_sdk.sphere import latents_at

logger = logging.getLogger(__name__)

CANDIDATES, CANDIDATES_EACH = 48, 3  # at least, and for each character
EFFORT = 0.25  # of training's steps
LEAST_EPISODES = 4


def audition(evaluator: Evaluator, steps: int, former: np.ndarray | None) -> Figures:
    """Sets the policy's latents, keeping the `former` ones that are still fit. The figures are from other episodes."""
    policy = evaluator.policy
    if not policy.supplied:
        kept = np.empty((0, policy.latent_size)) if former is None else former
        latents = np.vstack([kept, even_sphere(max(CANDIDATES, CANDIDATES_EACH * policy.characters))])
        personalities = np.pad(latents, [(0, 0), (0, 1)])
        (sample,), random = evaluator.play_everyone(evaluator.seeds(CONFIRMATION_SEED, EPISODES), [personalities[0]])
        one_each = len(latents) * sum(np.mean([episode.length for episode in part]) for part in sample)
        episodes = int(np.clip(EFFORT * steps / one_each, LEAST_EPISODES, EPISODES))
        records = evaluator.play(personalities, evaluator.seeds(CONFIRMATION_SEED, episodes))
        scores = evaluator.scores(records)
        passing = ~evaluator.falls_short(scores, evaluator.scores([random])[0].mean(1))
        traits = np.array([np.mean([e.traits for part in record for e in part], 0) for record in records])
        traits /= list(evaluator.trait_scales.values())
        chosen = pick_cast(np.asarray(scores.mean((1, 2))), passing, traits, policy.characters, len(kept))
        policy.latents.copy_(torch.from_numpy(latents[chosen]))
        if recast := [character_name(place) for place in range(len(kept)) if chosen[place] != place]:
            logger.warning(
                "New latents play %s, since the old ones now miss the floor or play alike. Check their names and "
                "blends in characters.yaml.",
                ", ".join(recast),
            )
    return evaluator.measure(EPISODES, EVALUATION_SEED)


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
