"""The contexts that a game announces to the policy, as names and values and as a vector."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from duplex_sdk.errors import ConfigError

MAX_ANCHORS = 64
ENDS = 2  # points to a range in a grid
ENDS_AND_MIDDLE = 3

Setting = dict[str, Any]
"""A value for each context, by name."""


class Contexts:
    """Each entry has a `name`, and a `range` or `choices`. A range takes one number, and each choice one of its own."""

    def __init__(self, entries: Sequence[Mapping[str, Any]]) -> None:
        self.entries: list[dict[str, Any]] = []
        self.size = 0
        for entry in entries:
            self.entries.append({**entry, "index": self.size})
            self.size += len(entry["choices"]) if "choices" in entry else 1
        self.drawn = [entry for entry in self.entries if "info" not in entry]  # the game reports the others
        self.reported = [entry for entry in self.entries if "info" in entry]

    def encode(self, setting: Mapping[str, Any], entries: Sequence[dict[str, Any]] | None = None) -> np.ndarray:
        """The vector for a setting of `entries`, by default all; the others' numbers are 0."""
        entries = self.entries if entries is None else entries
        if set(setting) != {entry["name"] for entry in entries}:
            wanted = ", ".join(entry["name"] for entry in entries) or "nothing"
            raise ConfigError(f"The context should set {wanted}; got {', '.join(setting) or 'nothing'}.")
        vector = np.zeros(self.size)
        for entry in entries:
            value = self._value(entry, setting[entry["name"]])
            if "choices" in entry:
                vector[entry["index"] + entry["choices"].index(value)] = 1
            else:
                vector[entry["index"]] = value
        return vector

    def decode(self, vector: np.ndarray, entries: Sequence[dict[str, Any]]) -> Setting:
        setting = {}
        for entry in entries:
            start = entry["index"]
            if "choices" in entry:
                one_hot = vector[start : start + len(entry["choices"])]
                setting[entry["name"]] = entry["choices"][one_hot.argmax()]
            else:
                setting[entry["name"]] = float(vector[start])
        return setting

    def draw(self, seed: int) -> Setting:
        random = np.random.default_rng([seed, 1])  # apart from the numbers that the game draws from the same seed
        setting = {}
        for entry in self.drawn:
            if "choices" in entry:
                setting[entry["name"]] = entry["choices"][random.integers(len(entry["choices"]))]
            else:
                setting[entry["name"]] = random.uniform(*entry["range"])
        return setting

    def grid(self, entries: Sequence[dict[str, Any]], chosen: Mapping[str, Any] | None = None) -> list[Setting]:
        """Every combination of the `chosen` values, and otherwise of each choice and each range's ends and middle."""
        chosen = chosen or {}
        names = [entry["name"] for entry in entries]
        for name in chosen:
            self._require_settable(name, names)
        axes = [self._axis(entry, chosen) for entry in entries]
        if not chosen and math.prod(len(axis) for axis in axes) > MAX_ANCHORS:
            raise ConfigError(
                f"contexts: the choices and the ends of the ranges make over {MAX_ANCHORS} combinations, and the floor "
                "is kept in each. Keep the contexts that matter most, and put the others in the observation."
            )
        return [dict(zip(names, values, strict=True)) for values in product(*axes)]

    def drawn_grid(self, chosen: Mapping[str, Any] | None = None) -> list[Setting]:
        return self.grid(self.drawn, chosen)

    def unseen(self, setting: Setting) -> bool:
        """Whether a number lies outside its range of training."""
        ranges = {entry["name"]: entry["range"] for entry in self.entries if "range" in entry}
        return any(not low <= setting.get(name, low) <= high for name, (low, high) in ranges.items())

    def _require_settable(self, name: str, settable: list[str]) -> None:
        if name in settable:
            return
        if any(entry["name"] == name for entry in self.reported):
            raise ConfigError(f"The game chooses the context {name}, so it cannot be set. Leave it out.")
        raise ConfigError(f"There is no context {name!r} to set. This cast has {', '.join(settable) or 'none'}.")

    def _axis(self, entry: dict[str, Any], chosen: Mapping[str, Any]) -> list[Any]:
        """The values that one context takes in a grid."""
        if entry["name"] in chosen:
            given = chosen[entry["name"]]
            values = given if isinstance(given, list | tuple) else [given]
        elif "choices" in entry:
            values = entry["choices"]
        else:
            low, high = entry["range"]
            values = np.linspace(low, high, self._points_per_range()).tolist()
        if not values:
            raise ConfigError(f"Give the context {entry['name']} one value or more.")
        return [self._value(entry, value) for value in values]

    def _points_per_range(self) -> int:
        counts = [len(entry["choices"]) if "choices" in entry else ENDS_AND_MIDDLE for entry in self.entries]
        return ENDS_AND_MIDDLE if math.prod(counts) <= MAX_ANCHORS else ENDS

    @staticmethod
    def _value(entry: dict[str, Any], value: Any) -> Any:
        """The value as the game takes it. It may come as text, from the command line or a manifest."""
        if "choices" in entry:
            for choice in entry["choices"]:
                if _spelling(value) == _spelling(choice):
                    return choice
            choices = ", ".join(map(str, entry["choices"]))
            raise ConfigError(f"The context {entry['name']} has no choice {value!r}. It has {choices}.")
        try:
            if isinstance(value, Real | str) and np.isfinite(float(value)):
                return float(value)
        except ValueError:
            pass
        raise ConfigError(f"The context {entry['name']} should be a finite number; got {value!r:.80}.")


def _spelling(choice: Any) -> float | str:
    """The same for 1, 1.0 and "1", and for True and "true"."""
    text = str(choice)
    try:
        number = float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return text
    return number if np.isfinite(number) else text
