"""From episodes to the figures that describe a cast. docs/figures.md defines them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from duplex_sdk.contexts import Setting
from duplex_sdk.envs.episodes import Episode

VISIBLE = 0.1  # a difference in a trait's mean, in its step-to-step standard deviations


class Rein(BaseModel):
    """How a character that fell short of the floor was blended with a stronger one."""

    towards: str
    own_share: float  # the least in any context
    where: list[Setting] = []  # the contexts, if the cast has any


class CharacterFigures(BaseModel):
    name: str
    mean_return: float
    return_error: float  # the standard error of the mean
    quality: float
    meets_floor: bool
    duplicate_of: str | None
    reined_in: Rein | None
    episode_length: float
    timed_out: float | None = None  # the share of episodes that lasted to the time limit
    traits: dict[str, float]
    trait_errors: dict[str, float] = {}  # standard errors
    difficulty: float = 1  # under 1 for a character that the designer made weaker, which the floor leaves alone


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
    crowd_return: float | None = None  # ADAP's, where each agent has a latent of its own
    learned: bool = True  # the best character clearly beats random play
    constant_traits: list[str] = []
    problems: list[str] = []
    context: Setting = {}
    unseen: bool = False  # the context lies outside those of training
    unmeasured: list[Setting] = []  # contexts that the game chose too seldom
    by_context: list["Figures"] = []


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


def standard_errors(values: np.ndarray) -> np.ndarray:
    """Of the means along the last axis, leaving out whatever is masked."""
    return values.std(-1) / np.sqrt(np.maximum(np.ma.count(values, -1) - 1, 1))


def mean_and_error(episodes: Sequence[Episode]) -> tuple[float, float]:
    scores = np.array([episode.score for episode in episodes])
    return scores.mean(), float(standard_errors(scores))


def summarise(
    cast: Sequence[Sequence[Episode]],
    random: Sequence[Episode],
    trait_scales: dict[str, float],
    floor: float,
    seed: int,
    reins: Mapping[str, Rein | None],
    difficulties: Mapping[str, float] | None = None,
) -> Figures:
    """`difficulties` names the players, if they are not the trained characters."""
    difficulties = difficulties or {character_name(i): 1 for i in range(len(cast))}
    names = list(difficulties)
    returns, errors = np.transpose([mean_and_error(episodes) for episodes in cast])
    random_return, random_error = mean_and_error(random)
    quality = qualities(returns, random_return)
    traits = np.array([[episode.traits for episode in episodes] for episodes in cast])
    centres = traits.mean(1)
    twins = _twins(traits, np.array(list(trait_scales.values())))
    characters = [
        CharacterFigures(
            name=names[i],
            difficulty=difficulties[names[i]],
            mean_return=returns[i],
            return_error=errors[i],
            quality=quality[i],
            meets_floor=bool(quality[i] >= floor),
            duplicate_of=names[twins[i]] if i in twins else None,
            reined_in=reins.get(names[i]),
            episode_length=float(np.mean([episode.length for episode in episodes])),
            timed_out=float(np.mean([not episode.terminated for episode in episodes])),
            traits=dict(zip(trait_scales, centres[i], strict=True)),
            trait_errors=dict(zip(trait_scales, standard_errors(traits[i].T), strict=True)),
        )
        for i, episodes in enumerate(cast)
    ]
    everyone = np.vstack([*traits, [episode.traits for episode in random]])
    learned = returns.max() - random_return > 2 * np.hypot(errors[returns.argmax()], random_error)
    return Figures(
        characters=characters,
        episodes=len(cast[0]),
        seed=seed,
        quality_floor=floor,
        random_return=random_return,
        best_return=returns.max(),
        **_extremes(characters),
        scatter=np.linalg.norm(traits - centres[:, None], axis=-1).mean(),
        learned=bool(learned),
        constant_traits=[name for name, moved in zip(trait_scales, np.ptp(everyone, axis=0), strict=True) if not moved],
    )


def over_contexts(parts: list[Figures]) -> Figures:
    """Returns and traits are means over the contexts of training, and quality is the worst among them."""
    if not parts[0].context:
        return parts[0]
    seen = [part for part in parts if not part.unseen] or parts

    def mean(things: Sequence[BaseModel], *names: str) -> dict[str, float]:
        return {name: float(np.mean([getattr(thing, name) for thing in things])) for name in names}

    characters = []
    for each in zip(*(part.characters for part in seen), strict=True):
        worst = min(each, key=lambda character: character.quality)
        changes = {
            **mean(each, "mean_return", "episode_length"),
            **(mean(each, "timed_out") if worst.timed_out is not None else {}),
            "return_error": float(np.linalg.norm([c.return_error for c in each]) / len(each)),
            "traits": {name: float(np.mean([c.traits[name] for c in each])) for name in worst.traits},
            "trait_errors": {
                n: float(np.linalg.norm([c.trait_errors[n] for c in each]) / len(each)) for n in worst.traits
            },
            "duplicate_of": worst.duplicate_of if all(c.duplicate_of for c in each) else None,
        }
        characters.append(worst.model_copy(update=changes))
    whole = {
        **mean(seen, "random_return", "best_return", "spread", "scatter"),
        "characters": characters,
        "worst_quality": min(part.worst_quality for part in seen),
        "closest_pair": min(part.closest_pair for part in seen),
        "learned": any(part.learned for part in seen),
        "constant_traits": [name for name in seen[0].constant_traits if all(name in p.constant_traits for p in seen)],
    }
    return seen[0].model_copy(update=whole | {"context": {}, "unseen": False, "by_context": parts})


def renamed(figures: Figures, names: Mapping[str, str]) -> Figures:
    """Only the characters in `names`, as they are called there."""
    if figures.by_context:
        whole = over_contexts([renamed(part, names) for part in figures.by_context])
        return whole.model_copy(update={"unmeasured": figures.unmeasured, "crowd_return": figures.crowd_return})
    characters = []
    for character in (character for character in figures.characters if character.name in names):
        rein = character.reined_in
        changes = {
            "name": names[character.name],
            "duplicate_of": names.get(character.duplicate_of or ""),
            "reined_in": rein and rein.model_copy(update={"towards": names.get(rein.towards, rein.towards)}),
        }
        characters.append(character.model_copy(update=changes))
    return figures.model_copy(update={"characters": characters, **_extremes(characters)})


def describe_context(context: Setting) -> str:
    return ", ".join(f"{name} {value:{'.4g' if isinstance(value, float) else ''}}" for name, value in context.items())


def _twins(traits: np.ndarray, scales: np.ndarray) -> dict[int, int]:
    """Each character that no trait tells apart from an earlier one, and that one."""
    centres, variances = traits.mean(1), traits.var(1)
    noise = np.maximum(np.sqrt((variances[:, None] + variances) / 2), VISIBLE * scales)
    alike = np.tril((np.abs(centres[:, None] - centres) <= noise).all(-1), -1)
    return {i: int(row.argmax()) for i, row in enumerate(alike) if row.any()}


def _extremes(characters: list[CharacterFigures]) -> dict[str, Any]:
    distances = nearest_distances(np.array([list(character.traits.values()) for character in characters]))
    worst = min((character.quality for character in characters if character.difficulty == 1), default=1.0)
    return {"worst_quality": worst, "spread": float(distances.mean()), "closest_pair": float(distances.min())}
