"""The figures that describe a cast. docs/figures.md defines them."""

import numpy as np
from pydantic import BaseModel

from duplex_sdk.spec.contexts import Setting

VISIBLE = 0.1  # a difference in a trait's mean, in its step-to-step standard deviations


class Rein(BaseModel):
    """How a character that fell short of the floor was blended with a stronger one."""

    towards: str  # the stronger character
    own_share: float  # how much of its own style is left, at the least in any context
    where: list[Setting] = []  # the contexts, if the cast has any


class CharacterFigures(BaseModel):
    name: str  # as it ships
    episodes: int  # how many it played in each context; a close call gets more
    mean_return: float  # the mean over those episodes
    return_error: float  # the standard error of the mean
    quality: float  # where its return lies between random play (0) and the best character (1)
    quality_low: float  # the lower end of the quality's interval
    quality_high: float  # the upper end
    meets_floor: bool  # the whole interval is above the floor
    duplicate_of: str | None  # a character from which no trait tells it apart
    reined_in: Rein | None  # how it was blended to stay above the floor, if it was
    episode_length: float  # the mean number of steps
    timed_out: float  # the share of episodes that lasted to the time limit
    stalled: float  # the share that did so and earned less for it
    traits: dict[str, float]  # each trait's mean
    trait_errors: dict[str, float]  # the standard errors of those means
    difficulty: float  # under 1 for a character that the designer made weaker, which the floor leaves alone


class Figures(BaseModel):
    characters: list[CharacterFigures]  # the figures of each character that has been measured
    not_measured: list[str] = []  # characters that ship, and have not been played yet
    episodes: int  # the fewest that any character played
    seed: int  # the first episode's seed
    quality_floor: float  # the quality that every character should reach
    random_return: float  # the mean return of random play
    random_error: float  # the standard error of that mean
    best_return: float  # the best character's mean return
    worst_quality: float  # the lowest quality of any character at full difficulty
    spread: float  # the mean distance from a character's traits to those of the most similar other
    closest_pair: float  # that distance for the two that are most alike
    scatter: float  # the mean distance from an episode's traits to the character's own mean
    crowd_return: float | None  # the mean return when each agent is an individual of the model's crowd
    crowd_quality: float | None  # that return as a quality
    crowd_quality_high: float | None  # the upper end of its interval
    learned: bool  # the best character clearly beats both random play and an untrained network
    constant_traits: list[str]  # traits that had the same value in every episode
    problems: list[str] = []  # what needs your attention, each with its remedy
    context: Setting = {}  # the context that these figures are for, in an entry of `by_context`
    unseen: bool = False  # the context lies outside those of training
    unmeasured: list[Setting] = []  # contexts that the game chose too seldom
    by_context: list["Figures"] = []  # the figures in each context, if the cast has any


def character_name(index: int) -> str:
    return f"character-{index}" if index else "lead"


def nearest_distances(centres: np.ndarray) -> np.ndarray:
    """From each character's mean traits to its nearest neighbour's; 0 for a cast of one."""
    distances = np.sort(np.linalg.norm(centres[:, None] - centres, axis=-1), 1)
    return distances[:, min(1, len(centres) - 1)]


def describe_context(context: Setting) -> str:
    return ", ".join(f"{name} {value:{'.4g' if isinstance(value, float) else ''}}" for name, value in context.items())
