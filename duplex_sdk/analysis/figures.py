"""From episodes to the figures that describe a cast. docs/figures.md defines them."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from duplex_sdk.envs.episodes import Episode

VISIBLE = 0.1  # a difference in a trait's mean, in its step-to-step standard deviations


class Rein(BaseModel):
    """How a character that fell short of the floor was blended with a stronger one."""

    towards: str
    own_share: float


class CharacterFigures(BaseModel):
    name: str
    mean_return: float
    return_error: float  # the standard error of the mean
    quality: float
    meets_floor: bool
    duplicate_of: str | None
    reined_in: Rein | None
    episode_length: float
    traits: dict[str, float]


class Figures(BaseModel):
    characters: list[CharacterFigures]
    episodes: int  # for each character
    seed: int  # the first episode's
    quality_floor: float
    random_return: float
    best_return: float
    worst_quality: float
    spread: float
    closest_pair: float
    scatter: float
    problems: list[str]


def character_name(index: int) -> str:
    return f"character-{index}" if index else "lead"


def qualities(returns: np.ndarray, random_return: float) -> np.ndarray:
    """(return − random) / (best − random); all 0 if nobody beats random play."""
    span = returns.max() - random_return
    return (returns - random_return) / span if span > 0 else np.zeros_like(returns)


def nearest_distances(centres: np.ndarray) -> np.ndarray:
    """From each character's mean traits to its nearest neighbour's; 0 for a cast of one."""
    distances = np.sort(np.linalg.norm(centres[:, None] - centres, axis=-1), 1)
    return distances[:, min(1, len(centres) - 1)]


def mean_and_error(episodes: Sequence[Episode]) -> tuple[float, float]:
    scores = np.array([episode.score for episode in episodes])
    return scores.mean(), scores.std() / np.sqrt(max(len(scores) - 1, 1))


def summarise(
    cast: Sequence[Sequence[Episode]],
    random: Sequence[Episode],
    trait_scales: dict[str, float],
    floor: float,
    seed: int,
    reins: Mapping[str, Rein | None],
) -> Figures:
    returns, errors = np.transpose([mean_and_error(episodes) for episodes in cast])
    random_return, random_error = mean_and_error(random)
    quality = qualities(returns, random_return)
    traits = np.array([[episode.traits for episode in episodes] for episodes in cast])
    centres = traits.mean(1)
    twins = _twins(traits, np.array(list(trait_scales.values())))
    characters = [
        CharacterFigures(
            name=character_name(i),
            mean_return=returns[i],
            return_error=errors[i],
            quality=quality[i],
            meets_floor=bool(quality[i] >= floor),
            duplicate_of=character_name(twins[i]) if i in twins else None,
            reined_in=reins.get(character_name(i)),
            episode_length=float(np.mean([episode.length for episode in episodes])),
            traits=dict(zip(trait_scales, centres[i], strict=True)),
        )
        for i, episodes in enumerate(cast)
    ]
    learned = returns.max() - random_return > 2 * np.hypot(errors[returns.argmax()], random_error)
    return Figures(
        characters=characters,
        episodes=len(cast[0]),
        seed=seed,
        quality_floor=floor,
        random_return=random_return,
        best_return=returns.max(),
        worst_quality=quality.min(),
        spread=nearest_distances(centres).mean(),
        closest_pair=nearest_distances(centres).min(),
        scatter=np.linalg.norm(traits - centres[:, None], axis=-1).mean(),
        problems=_problems(characters, floor, learned),
    )


def _twins(traits: np.ndarray, scales: np.ndarray) -> dict[int, int]:
    """Each character that no trait tells apart from an earlier one, and that one."""
    centres, variances = traits.mean(1), traits.var(1)
    noise = np.maximum(np.sqrt((variances[:, None] + variances) / 2), VISIBLE * scales)
    alike = np.tril((np.abs(centres[:, None] - centres) <= noise).all(-1), -1)
    return {i: int(row.argmax()) for i, row in enumerate(alike) if row.any()}


def _problems(characters: list[CharacterFigures], floor: float, learned: bool) -> list[str]:
    problems = [] if learned else ["No character clearly beats random play. Train for longer, or check the reward."]
    for character in characters:
        if not character.meets_floor:
            problems.append(
                f"{character.name} is under the quality floor: {character.quality:.3f} against {floor:g}. "
                "Train for longer, or lower cast.quality_floor."
            )
        if character.duplicate_of:
            problems.append(
                f"{character.name} duplicates {character.duplicate_of}. "
                "Train for longer, add traits, lower cast.quality_floor or use a smaller cast."
            )
    return problems
