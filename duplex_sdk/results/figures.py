"""The figures that describe a cast. docs/figures.md defines them."""

import numpy as np
from pydantic import BaseModel

from duplex_sdk.spec.contexts import Setting

VISIBLE = 0.1  # a difference in a trait's mean, in its step-to-step standard deviations


class Rein(BaseModel):
    """How a character that fell short of the floor was blended with a stronger one."""

    towards: str
    own_share: float  # the least in any context
    where: list[Setting] = []  # the contexts, if the cast has any


class CharacterFigures(BaseModel):
    name: str
    episodes: int  # in each context; a close call gets more
    mean_return: float
    return_error: float  # the standard error of the mean
    quality: float
    quality_low: float
    quality_high: float
    meets_floor: bool  # the whole interval is above the floor
    duplicate_of: str | None
    reined_in: Rein | None
    episode_length: float
    timed_out: float  # the share of episodes that lasted to the time limit
    stalled: float  # the share that did so and earned less for it
    traits: dict[str, float]
    trait_errors: dict[str, float]  # standard errors
    difficulty: float  # under 1 for a character that the designer made weaker, which the floor leaves alone


class Figures(BaseModel):
    characters: list[CharacterFigures]
    not_measured: list[str] = []  # characters that ship, and have not been played yet
    episodes: int  # the fewest that any character played
    seed: int  # the first episode's
    quality_floor: float
    random_return: float
    random_error: float
    best_return: float
    worst_quality: float
    spread: float
    closest_pair: float
    scatter: float
    crowd_return: float | None  # where each agent is an individual of the model's crowd
    crowd_quality: float | None
    crowd_quality_high: float | None  # the upper end of its interval
    learned: bool  # the best character clearly beats both random play and an untrained network
    constant_traits: list[str]
    problems: list[str] = []
    context: Setting = {}
    unseen: bool = False  # the context lies outside those of training
    unmeasured: list[Setting] = []  # contexts that the game chose too seldom
    by_context: list["Figures"] = []


def character_name(index: int) -> str:
    return f"character-{index}" if index else "lead"


def nearest_distances(centres: np.ndarray) -> np.ndarray:
    """From each character's mean traits to its nearest neighbour's; 0 for a cast of one."""
    distances = np.sort(np.linalg.norm(centres[:, None] - centres, axis=-1), 1)
    return distances[:, min(1, len(centres) - 1)]


def describe_context(context: Setting) -> str:
    return ", ".join(f"{name} {value:{'.4g' if isinstance(value, float) else ''}}" for name, value in context.items())
