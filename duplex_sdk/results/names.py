"""Descriptive names, from the traits that set each character apart."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from duplex_sdk.results.contrasts import MOST_DISTINCTIONS, Contrasts
from duplex_sdk.results.figures import Figures

PLAIN = "plain"


def descriptive_names(figures: Figures) -> list[str]:
    """Such as high-cover or low-range-high-loot. The lead keeps its name, and one with no such trait is plain."""
    contrasts = Contrasts(figures)
    names = {0: figures.characters[0].name}
    # The most striking characters choose first, and so get the short names.
    for i in np.argsort(-np.abs(contrasts.standings).max(1), kind="stable").tolist():
        names.setdefault(i, _free_name(_true_words(contrasts, i), list(names.values())))
    return [names[i] for i in range(len(names))]


def corrected_names(figures: Figures, given: Mapping[int, str], taken: Collection[str]) -> dict[str, str]:
    """New names for those that training had `given`, by character, and that are no longer true."""
    contrasts = Contrasts(figures)
    stale = {}
    for i, name in given.items():
        claims = _claims(name, contrasts.traits)
        words = _true_words(contrasts, i)
        if claims and not set(claims) <= set(words):
            stale[name] = words
    renamed: dict[str, str] = {}
    for name, words in stale.items():
        renamed[name] = _free_name(words, [*(set(taken) - set(stale)), *renamed.values()])
    return renamed


def _true_words(contrasts: Contrasts, character: int) -> list[str]:
    found = contrasts.distinctions(character, most=None)
    return [f"{'high' if each.value > each.others else 'low'}-{_label(each.trait)}" for each in found] or [PLAIN]


def _free_name(words: list[str], taken: Collection[str]) -> str:
    numbered = (f"{words[0]}-{number}" for number in range(2, len(taken) + 3))
    return next(name for name in (words[0], "-".join(words[:MOST_DISTINCTIONS]), *numbered) if name not in taken)


def _claims(name: str, traits: list[str]) -> list[str]:
    """The words of a name that has a descriptive one's form, and otherwise none."""
    labels = "|".join(re.escape(_label(trait)) for trait in sorted(traits, key=len, reverse=True))
    word = f"((?:high|low)-(?:{labels})|{PLAIN})"
    match = re.fullmatch(rf"{word}(?:-{word}|-\d+)?", name)
    return [claim for claim in match.groups() if claim] if match else []


def _label(trait: str) -> str:
    short = re.sub(r"^observation\.(?=\d)", "obs", trait).removeprefix("observation.")
    return "".join(letter if letter.isprintable() and letter != " " else "-" for letter in short)
