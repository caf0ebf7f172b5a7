"""Farmworld's numbers, their presets, and the map that they describe."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from duplex_sdk.errors import ConfigError
from duplex_sdk.games.batched import Rules


class FarmRules(Rules, frozen=True):
    size: int = Field(default=10, ge=2)
    steps: PositiveInt = 200
    agents: PositiveInt = 10
    chickens: NonNegativeInt = 10
    towers: NonNegativeInt = 10
    reward: float = 0.1  # for each step that an agent begins alive
    health: PositiveFloat = 20
    max_health: PositiveFloat | None = None  # without it, the starting health
    hunger: NonNegativeFloat = 1
    chicken_health: PositiveFloat = 2
    tower_health: PositiveFloat = 2  # attacks take the first half, and mining the second
    chicken_yield: float = 6
    tower_yield: float = 6
    agent_yield: float = 0
    chicken_cooldown: NonNegativeInt = 1
    tower_cooldown: NonNegativeInt = 1
    respawn: Literal["anywhere", "in_place"] = "anywhere"
    chicken_moves: float = Field(default=0.1, ge=0, le=1)  # the chance, on each step
    agent_damage: NonNegativeFloat = 1  # multiplies a blow to an agent
    locking: bool = False
    profile_points: NonNegativeInt = 0  # without any, every blow does 1
    layout: Literal["open", "far_corner", "wall"] = "open"
    home_size: PositiveInt = 3  # the side of the corner where agents start, unless the layout is open
    field_size: PositiveInt = 6  # the side of the far corner
    gap: NonNegativeInt = 2  # cells missing from the top of the wall


TINY = {"size": 2, "agents": 1, "chickens": 0, "towers": 2}
PRESETS: dict[str, dict[str, Any]] = {
    "base": {},
    "niche": {"agents": 8, "chickens": 8, "towers": 8, "health": 15, "food_yield": 4, "cooldown": 10, "locking": True},
    "traits": {
        "size": 12,
        "health": 30,
        "chicken_health": 6,
        "tower_health": 10,
        "agent_damage": 5,
        "agent_yield": 30,
        "profile_points": 5,
    },
    "far_corner": {"size": 18, "agents": 1, "health": 60, "layout": "far_corner"},
    "wall": {"agents": 1, "health": 40, "layout": "wall"},
    "speed": TINY | {"food_yield": 3, "cooldown": 0},
    "patience": TINY | {"food_yield": 20, "cooldown": 30},
    "poison": {"agents": 1, "chicken_yield": -15, "tower_yield": 10},
}
FOR_BOTH_FOODS = {"food_yield": ("chicken_yield", "tower_yield"), "cooldown": ("chicken_cooldown", "tower_cooldown")}


def farm_rules(preset: str, changes: dict[str, Any]) -> FarmRules:
    if not isinstance(preset, str) or preset not in PRESETS:
        raise ConfigError(f"env.kwargs.rules is {preset!r}. Choose from {', '.join(PRESETS)}.")
    rules = FarmRules.read(_spelled_out(PRESETS[preset]) | _spelled_out(changes))
    if rules.health > (rules.max_health or rules.health):
        raise ConfigError(f"env.kwargs.max_health is under the starting health. Raise it to {rules.health:g} or more.")
    _, home, field = farm_map(rules)
    room_for_food = field.sum() - min(rules.agents, (home & field).sum())
    if rules.agents > home.sum() or rules.chickens + rules.towers > room_for_food:
        raise ConfigError(
            f"env.kwargs: {rules.agents} agents, {rules.chickens} chickens and {rules.towers} towers do not fit on "
            "this farm. Use fewer, or raise size, home_size or field_size."
        )
    return rules


def farm_map(rules: FarmRules) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By [row from the top, column]: where a unit can stand, where agents start, and where food lives."""
    row, column = np.indices((rules.size, rules.size))
    ground = np.ones_like(row, bool)
    if rules.layout == "far_corner":
        far = np.minimum(row, column) >= rules.size - rules.field_size
        return ground, np.maximum(row, column) < rules.home_size, far
    if rules.layout == "wall":
        wall = rules.size // 2
        home = (row >= rules.size - rules.home_size) & (column < min(rules.home_size, wall))
        return (column != wall) | (row < rules.gap), home, column > wall
    return ground, ground, ground


def _spelled_out(given: dict[str, Any]) -> dict[str, Any]:
    both = {name: given[short] for short, names in FOR_BOTH_FOODS.items() if short in given for name in names}
    return both | {name: value for name, value in given.items() if name not in FOR_BOTH_FOODS}
