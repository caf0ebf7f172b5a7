"""The situations that a game announces to the policy, as names and values and as a vector."""

from collections.abc import Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from duplex_sdk.errors import ConfigError

MAX_ANCHORS = 64

Setting = dict[str, Any]
"""A value for each context, by name."""


class Contexts:
    """Each entry has a `name`, and a `range` or `choices`. A range takes one number, and each choice one of its own."""

    def __init__(self, entries: Sequence[Mapping[str, Any]]) -> None:
        self.entries: list[dict[str, Any]] = []
        self.size = 0
        for entry in entries:
            self.entries.append({**entry, "index": self.size})
            self.size += len(entry.get("choices", [0]))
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
        return {
            entry["name"]: entry["choices"][vector[entry["index"] :][: len(entry["choices"])].argmax()]
            if "choices" in entry
            else float(vector[entry["index"]])
            for entry in entries
        }

    def draw(self, seed: int) -> Setting:
        random = np.random.default_rng([seed, 1])  # apart from the numbers that the game draws from the same seed
        return {
            entry["name"]: entry["choices"][random.integers(len(entry["choices"]))]
            if "choices" in entry
            else random.uniform(*entry["range"])
            for entry in self.drawn
        }

    def grid(self, entries: Sequence[dict[str, Any]], chosen: Mapping[str, Any] | None = None) -> list[Setting]:
        """Every combination of the `chosen` values, and otherwise of each choice and each range's ends and middle."""
        names = [entry["name"] for entry in entries]
        if unknown := [name for name in chosen or {} if name not in names]:
            if any(entry["name"] == unknown[0] for entry in self.reported):
                raise ConfigError(f"The game chooses the context {unknown[0]}, so it cannot be set. Leave it out.")
            raise ConfigError(f"There is no context {unknown[0]!r} to set. This cast has {', '.join(names) or 'none'}.")
        counts = [len(entry.get("choices", range(3))) for entry in self.entries]
        points = 3 if np.prod(counts, dtype=float) <= MAX_ANCHORS else 2
        axes = []
        for entry in entries:
            usual = entry.get("choices") or np.linspace(entry["range"][0], entry["range"][1], points).tolist()
            values = (chosen or {}).get(entry["name"], usual)
            if isinstance(values, list | tuple) and not values:
                raise ConfigError(f"Give the context {entry['name']} one value or more.")
            axes.append([self._value(entry, v) for v in (values if isinstance(values, list | tuple) else [values])])
        if not chosen and np.prod([len(axis) for axis in axes], dtype=float) > MAX_ANCHORS:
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
