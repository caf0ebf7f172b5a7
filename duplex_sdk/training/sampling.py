"""A moment of random play before training, to find numbers that the networks could not tell apart."""

import logging
import time
from typing import NamedTuple

import numpy as np

from duplex_sdk.algorithms.common.statistics import FLOAT64_NOISE, Moments
from duplex_sdk.envs.teams import random_actions
from duplex_sdk.envs.world import FIRST, Rows, World
from duplex_sdk.errors import GameError, some
from duplex_sdk.spec.spaces import Field, Layout

logger = logging.getLogger(__name__)

MOST_STEPS = 512
MOST_ROUNDS = 64
WHOLE_NUMBERS = 2**24  # past this, float32 skips some
LEAST_REWARD = 1e-7  # the learners guard their divisions with constants that would drown smaller ones


class Sample(NamedTuple):
    steps_per_second: float  # of all agents, as the budget counts them
    warnings: list[str]


def sample_game(world: World) -> Sample:
    layout = world.layout
    random = np.random.default_rng(0)
    rows = world.start(range(world.matches), restart=True)
    numbers: list[np.ndarray] = []
    shades: dict[Field, list[np.ndarray]] = {field: [] for field in layout.fields("image") if field.high[0] > 1}
    seconds = 0.0
    while len(numbers) < MOST_ROUNDS and sum(map(len, numbers)) < MOST_STEPS:
        began = time.perf_counter()
        world.send(random_actions(layout, rows["mask"][rows.deciding], random))
        rows = world.receive()
        seconds += time.perf_counter() - began
        numbers.append(rows.table[rows.status != FIRST, : layout.columns["observation"].stop])
        for field, seen in shades.items():
            seen.append(_shades(rows, field))
    for field, seen in shades.items():
        _require_full_range(field, np.max(seen, 0))
    table = np.concatenate(numbers)
    return Sample(len(table) / seconds, _too_fine(layout, table))


def warn_of_faint_numbers(world: World) -> None:
    for warning in sample_game(world).warnings:
        logger.warning(warning)


def _shades(rows: Rows, field: Field) -> np.ndarray:
    """The brightest pixel, and the furthest that any lies from a whole number."""
    pixels = rows.table[:, rows.layout.observation_columns[field]]
    return np.array([pixels.max(initial=0), np.abs(pixels - pixels.round()).max(initial=0)])


def _require_full_range(field: Field, shades: np.ndarray) -> None:
    brightest, fraction = shades
    if brightest <= 1 and fraction > 0:
        raise GameError(
            f"{field.name} is declared as an image from 0 to 255, but holds fractions up to {brightest:g}, which would "
            "be rounded away. Declare it as Box(0, 1), or give whole pixels up to 255."
        )


def _too_fine(layout: Layout, table: np.ndarray) -> list[str]:
    moments = Moments(table.shape[1])
    moments.add(table)
    size = np.abs(moments.mean)
    spread = np.sqrt(moments.variance)
    # A game that works in float32 has lost the changes already, and shows only a large constant.
    lost = (spread <= moments.resolution) & ((spread > FLOAT64_NOISE * size) | (size > WHOLE_NUMBERS))
    # A trait that only repeats one of the observation's numbers is named once.
    faint = [name for name in np.array(layout.column_names)[lost] if not name.startswith("trait observation.")]
    warnings = []
    if faint:
        warnings.append(
            f"Any changes in {some(faint)} are too fine for the networks' float32, so nothing can be learned from "
            "them. In the game, subtract the usual value, and scale what is left to about 1."
        )
    if 0 < (reward := np.abs(table[:, layout.columns["reward"]]).max(initial=0)) < LEAST_REWARD:
        warnings.append(f"Rewards reach only {reward:.1g}, too little to hold the floor by. Scale them to about 1.")
    return warnings
