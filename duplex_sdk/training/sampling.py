"""Watching random play, to time the game and to find numbers that the networks could not tell apart."""

from collections.abc import Callable

import numpy as np

from duplex_sdk.algorithms.common.statistics import FLOAT64_NOISE, Moments
from duplex_sdk.envs.world import FIRST, Rows
from duplex_sdk.errors import GameError, some
from duplex_sdk.spec.spaces import Field, Layout

MOST_STEPS = 2048  # whose numbers are looked at
WHOLE_NUMBERS = 2**24  # past this, float32 skips some
LEAST_REWARD = 1e-7  # the learners guard their divisions with constants that would drown smaller ones


class Sampler:
    def __init__(self, layout: Layout, clock: Callable[[], float]) -> None:
        self.layout = layout
        self.clock = clock
        self.numbers: list[np.ndarray] = []
        self.sampled = 0
        self.shades = {field: np.zeros(2) for field in layout.fields("image") if field.high[0] > 1}
        self.reports: list[tuple[float, int]] = []  # the seconds and the steps of each
        self.last = clock()

    def watch(self, rows: Rows) -> None:
        stepped = rows.status != FIRST
        self.reports.append((self.clock() - self.last, int(stepped.sum())))
        if self.sampled < MOST_STEPS:
            self.numbers.append(rows.table[stepped, : self.layout.columns["observation"].stop])
            self.sampled += len(self.numbers[-1])
            for field, seen in self.shades.items():
                np.maximum(seen, _shades(rows, field), out=seen)
        self.last = self.clock()

    def step_seconds(self) -> float:
        """How long one agent's step takes, from the fuller half of the reports, since a finish plays many at once."""
        seconds, steps = np.transpose(self.reports[1:] or self.reports)  # the first waits for the game to warm up
        full = steps >= steps.max() / 2
        return float(seconds[full].sum() / steps[full].sum())

    def warnings(self) -> list[str]:
        """Raises for a fault that no run could get past."""
        for field, seen in self.shades.items():
            _require_full_range(field, seen)
        return _too_fine(self.layout, np.concatenate(self.numbers))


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
