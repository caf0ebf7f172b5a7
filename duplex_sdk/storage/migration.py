"""Opening what format 1 stored of a finished cast: its figures, where later formats keep a scorebook."""

from typing import Any

import numpy as np

from duplex_sdk.algorithms.common.state import State
from duplex_sdk.results.figures import VISIBLE
from duplex_sdk.results.scorebook import RANDOM
from duplex_sdk.results.verdicts import STANDARD_ERRORS

Json = dict[str, Any]


def outcome_of_format_1(old: Json, weights: State) -> Json:
    figures, scales = old["figures"], old["trait_scales"]
    pages = [_page(part) for part in figures["by_context"] or [figures]]
    pages += [{"context": context} for context in figures["unmeasured"]]
    names = [character["name"] for character in figures["characters"]]
    dials = [_dial(dial, names, scales[dial["name"]]) for dial in old["controls"]["dials"]]
    lapses = weights["lapses"]  # a straight line, unless it was calibrated
    return {
        "steps": old["steps"],
        "seconds": old["seconds"],
        "trait_scales": scales,
        "book": {"seed": figures["seed"], "pages": pages},
        "game": None,
        "reins": {c["name"]: c["reined_in"] for c in figures["characters"] if c["reined_in"]},
        "controls": {"dials": dials},
        "calibrated": not np.allclose(lapses, np.linspace(0, 1, lapses.shape[1])),
        "crowd_reach": 1,
        "names": None,
    }


def _page(figures: Json) -> Json:
    blank = {"episodes": figures["episodes"], "scatter": figures["scatter"], "returns": {}, "late_seeds": []}
    kept = ("mean_return", "return_error", "episode_length", "timed_out", "traits", "trait_errors")
    samples = {c["name"]: blank | {key: c[key] for key in kept} for c in figures["characters"]}
    lead, constant = figures["characters"][0], figures["constant_traits"]
    # Of random play's error, only the verdict was kept: whether it could explain the best character's lead.
    lead_of_best = abs(figures["best_return"] - figures["random_return"])
    samples[RANDOM] = samples["lead"] | {
        "mean_return": figures["random_return"],
        "return_error": 0 if figures["learned"] else lead_of_best / STANDARD_ERRORS,
        "traits": {name: lead["traits"][name] for name in constant},
        "trait_errors": dict.fromkeys(constant, 0),
    }
    return {"context": figures["context"], "unseen": figures["unseen"], "samples": samples}


def _dial(dial: Json, names: list[str], scale: float) -> Json:
    """It had one verdict for the whole cast, and no errors."""
    return {
        **{key: dial[key] for key in ("name", "settings", "values", "qualities")},
        "characters": names,
        "value_errors": [[0] * len(row) for row in dial["values"]],
        "quality_errors": [[0] * len(row) for row in dial["values"]],
        "moves": [dial["works"] and row[-1] - row[0] > VISIBLE * scale for row in dial["values"]],
        "held_back": [False] * len(names),
    }
