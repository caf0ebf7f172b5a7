"""Descriptive names, from the traits that set each character apart."""

import numpy as np

from duplex_sdk.analysis.figures import VISIBLE, Figures


def descriptive_names(figures: Figures, trait_scales: dict[str, float]) -> list[str]:
    """Such as high-cover or low-range-high-loot. The lead keeps its name, and one with no such trait is plain."""
    traits = np.array([list(character.traits.values()) for character in figures.characters])
    gaps = (traits - traits.mean(0)) / np.array(list(trait_scales.values()))
    # A trait in which the cast differs widely says most, but each character's own extreme says more than its share.
    marks = gaps / np.sqrt(np.abs(gaps).max(0).clip(min=1e-12)) * (np.abs(gaps) > VISIBLE / 2)
    labels = [_label(name) for name in trait_scales]
    names = {0: figures.characters[0].name}
    for i in np.argsort(-np.abs(marks).max(1), kind="stable").tolist():
        ranked = [k for k in np.argsort(-np.abs(marks[i]))[:2] if marks[i, k]]
        words = [f"{'high' if marks[i, k] > 0 else 'low'}-{labels[k]}" for k in ranked] or ["plain"]
        candidates = [words[0], "-".join(words), *(f"{words[0]}-{number}" for number in range(2, len(traits) + 2))]
        names.setdefault(i, next(name for name in candidates if name not in names.values()))
    return [names[i] for i in range(len(traits))]


def _label(trait: str) -> str:
    short = trait.removeprefix("observation.")
    return (f"obs{short}" if short[:1].isdecimal() and short != trait else short).replace(" ", "-")
