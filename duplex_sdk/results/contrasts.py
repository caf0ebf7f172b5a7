"""How the characters' traits differ: which traits matter, what sets each character apart, and a flat map."""

from typing import NamedTuple

import numpy as np

from duplex_sdk.results.figures import Figures
from duplex_sdk.results.verdicts import STANDARD_ERRORS

OUTER_THIRD = 1 / 3  # of the cast's range: only a value in one is high or low
MOST_DISTINCTIONS = 2
MOST_AXIS_TRAITS = 2
AXIS_SHARE = 0.6  # an axis is named for the traits that weigh nearly as much as its heaviest


class Distinction(NamedTuple):
    trait: str
    words: str  # such as "Highest"
    value: float
    others: float  # the mean of the rest of the cast


class Map(NamedTuple):
    places: np.ndarray  # [character, axis]
    across: str
    up: str
    kept: float | None  # the share of the differences that shows, if the axes are mixtures of traits


class Contrasts:
    """Arrays are [character, trait]."""

    def __init__(self, figures: Figures) -> None:
        characters = figures.characters
        self.traits = list(characters[0].traits)
        self.qualities = np.array([character.quality for character in characters])
        self.means = np.array([list(character.traits.values()) for character in characters])
        errors = np.array([[character.trait_errors[name] for name in self.traits] for character in characters])
        self.margins = STANDARD_ERRORS * errors * (errors > 1e-9 * np.abs(self.means))  # less is only rounding
        # Measured against all the variety among episodes, a trait that is mostly luck counts for little.
        episodes = np.array([[character.episodes] for character in characters])
        variety = np.sqrt(self.means.var(0) + (episodes * np.square(errors)).mean(0))
        varies = variety > 1e-6 * np.abs(self.means).max(0)
        self.standings = (self.means - self.means.mean(0)) / np.where(varies, variety, np.inf)
        # Each trait's scale runs from 0 to 1, and just holds every character's interval.
        self.low = (self.means - self.margins).min(0)
        self.high = (self.means + self.margins).max(0)
        span = np.where(varies, self.high - self.low, np.inf)
        self.places = (0.5 + (self.means - (self.low + self.high) / 2) / span).round(3)
        self.widths = (2 * self.margins / span).round(3)

    def telling(self, count: int, character: int | None = None) -> list[int]:
        """The traits that best tell the cast apart, or one character from the rest, in the config's order."""
        strength = self.standings.std(0) if character is None else np.abs(self.standings[character])
        return sorted(np.argsort(-strength, kind="stable")[:count].tolist())

    def distinctions(self, character: int, most: int | None = MOST_DISTINCTIONS) -> list[Distinction]:
        """The traits in which a character lies towards one end of the cast, by more than luck explains."""
        others, other_margins = (np.delete(array, character, 0) for array in (self.means, self.margins))
        if not len(others):
            return []
        own = self.means[character]
        rest = others.mean(0)
        standing = self.standings[character]
        luck = np.hypot(self.margins[character], np.linalg.norm(other_margins, axis=0) / len(others))
        # Seen from the end that the character leans to, few others may lie beyond it, and none far.
        beyond = np.sign(own - rest) * (others - own)
        clearly_beyond = (beyond > np.hypot(self.margins[character], other_margins)).sum(0)
        outer = (beyond.max(0) <= OUTER_THIRD * np.ptp(self.means, axis=0)) & (clearly_beyond < len(others) / 2)
        clear = (np.abs(own - rest) > luck) & outer & (standing != 0)
        words = np.select([own > others.max(0), own < others.min(0), own > rest], ["Highest", "Lowest", "High"], "Low")
        strongest = [trait for trait in np.argsort(-np.abs(standing), kind="stable") if clear[trait]]
        return [Distinction(self.traits[i], str(words[i]), own[i], rest[i]) for i in strongest[:most]]

    def map(self) -> Map:
        """The traits themselves if they fit on two axes, and otherwise their two principal components."""
        if len(self.traits) == 1:
            return Map(np.column_stack([self.means, self.qualities]), self.traits[0], "quality", None)
        if len(self.traits) == 2 or np.linalg.matrix_rank(self.standings, tol=1e-6) < 2:
            shown = self.telling(2)
            return Map(self.means[:, shown], self.traits[shown[0]], self.traits[shown[1]], None)
        _, strengths, axes = np.linalg.svd(self.standings, full_matrices=False)
        axes = np.array([axis * np.sign(axis[np.abs(axis).argmax()]) for axis in axes[:2]])
        kept = np.square(strengths[:2]).sum() / np.square(strengths).sum()
        return Map(self.standings @ axes.T, self._describe(axes[0]), self._describe(axes[1]), kept)

    def _describe(self, axis: np.ndarray) -> str:
        heaviest = [i for i in np.argsort(-np.abs(axis))[:MOST_AXIS_TRAITS] if abs(axis[i]) > AXIS_SHARE * axis.max()]
        return ", ".join(f"{'higher' if axis[i] > 0 else 'lower'} {self.traits[i]}" for i in heaviest) + "  →"
