"""Descriptive names, from the traits that set each character apart."""

import re

import numpy as np

from duplex_sdk.analysis.contrasts import Contrasts
from duplex_sdk.analysis.figures import Figures


def descriptive_names(figures: Figures) -> list[str]:
    """Such as high-cover or low-range-high-loot. The lead keeps its name, and one with no such trait is plain."""
    contrasts, names = Contrasts(figures), {0: figures.characters[0].name}
    # The most striking characters choose first, and so get the short names.
    for i in np.argsort(-np.abs(contrasts.standings).max(1), kind="stable").tolist():
        found = contrasts.distinctions(i)
        words = [f"{'high' if each.value > each.others else 'low'}-{_label(each.trait)}" for each in found] or ["plain"]
        numbered = (f"{words[0]}-{number}" for number in range(2, len(figures.characters) + 2))
        names.setdefault(i, next(name for name in (words[0], "-".join(words), *numbered) if name not in names.values()))
    return [names[i] for i in range(len(names))]


def _label(trait: str) -> str:
    short = re.sub(r"^observation\.(?=\d)", "obs", trait).removeprefix("observation.")
    return "".join(letter if letter.isprintable() and letter != " " else "-" for letter in short)
