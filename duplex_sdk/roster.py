"""A run's characters.yaml: the names under which the characters ship, and those that the designer made."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from duplex_sdk.analysis.figures import character_name
from duplex_sdk.config import Config, load_document
from duplex_sdk.config.schema import Number, Section
from duplex_sdk.errors import ConfigError
from duplex_sdk.files import write_atomically

HEADER = """\
# The cast that ships. To rename a character, change the name before its colon. To drop one, delete its line.
# To make one, add a line such as:
#   Rookie: {blend: {lead: 1, character-1: 2}, dials: {}, difficulty: 0.6}
"""


class Recipe(Section):
    """A blend names trained characters as training did: lead, character-1 and so on."""

    blend: dict[str, Number]
    dials: dict[str, Number] = Field(default={})
    difficulty: Number = Field(default=1, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _one_character(cls, data: Any) -> Any:
        return {"blend": {data: 1}} if isinstance(data, str) else data

    @property
    def trained(self) -> str | None:
        """The trained character that this is, if it is one unchanged."""
        unchanged = len(self.blend) == 1 and not any(self.dials.values()) and self.difficulty == 1
        return next(iter(self.blend)) if unchanged else None


class _File(Section):
    characters: dict[str, Recipe] = Field(min_length=1)


class Roster:
    def __init__(self, path: Path, config: Config, first_names: Sequence[str] = ()) -> None:
        self.path, self.dials = path, config.dials
        self.ids = [character_name(i) for i in range(config.cast.size)]
        first_names = first_names or self.ids
        self.text = first_roster(first_names)
        self.recipes = {name: Recipe(blend={own: 1}) for name, own in zip(first_names, self.ids, strict=True)}
        if path.exists():
            self.recipes = load_document(path, _File).characters
        self.vectors = {name: self._vector(name, recipe) for name, recipe in self.recipes.items()}
        # What each trained character that was kept is now called. A second line for it is a character of its own.
        self.names = {recipe.trained: name for name, recipe in reversed(self.recipes.items()) if recipe.trained}

    def save(self, name: str, blend: Mapping[str, float], dials: Mapping[str, float], difficulty: float) -> None:
        """Add a character to the file, whose comments stay. The blend may name any character that ships."""
        if name in self.recipes:
            raise ConfigError(f"There already is a character {name!r}. Choose another name.")
        if not 0 <= difficulty <= 1:
            raise ConfigError(f"The difficulty goes from 0 to 1; got {difficulty}.")
        weights = np.zeros(len(self.ids))
        for part, weight in blend.items():
            own = self.vectors[part] if part in self.vectors else self._vector(name, Recipe(blend={part: 1}))
            weights += weight * own[: len(self.ids)].astype(float)
        recipe = Recipe(
            blend={own: round(weight, 6) for own, weight in zip(self.ids, weights.tolist(), strict=True) if weight},
            dials={dial: turn for dial, turn in dials.items() if turn},
            difficulty=difficulty,
        )
        self._vector(name, recipe)
        document = YAML().load(self.path.read_bytes() if self.path.exists() else self.text)
        document["characters"][name] = entry = CommentedMap(recipe.model_dump(exclude_defaults=True))
        entry.fa.set_flow_style()
        write_atomically({self.path: _dump(document)})

    def _vector(self, name: str, recipe: Recipe) -> np.ndarray:
        def refusal(reason: str) -> ConfigError:
            return ConfigError(f"{self.path}, character {name!r}: {reason}")

        if not name.strip() or not name.isprintable() or name != name.strip():
            raise refusal("a name needs letters, on one line and without spaces around them.")
        if unknown := [part for part in recipe.blend if part not in self.ids]:
            raise refusal(f"there is no trained character {unknown[0]!r}. There are {', '.join(self.ids)}.")
        if (name in self.ids and recipe.trained != name) or name.isdecimal() or name == "everyone":
            raise refusal("that name has a meaning of its own. Choose another.")
        weights = np.array([recipe.blend.get(own, 0) for own in self.ids])
        if (weights < 0).any() or not weights.any():
            raise refusal("a blend needs weights of 0 or more, not all 0.")
        if wrong := [dial for dial, turn in recipe.dials.items() if dial not in self.dials or abs(turn) > 1]:
            raise refusal(
                f"cannot set {wrong[0]!r}. The dials go from -1 to 1, and are {', '.join(self.dials) or 'none'}."
            )
        turns = [recipe.dials.get(dial, 0) for dial in self.dials]
        return np.array([*weights / weights.sum(), *turns, 1 - recipe.difficulty], np.float32)


def first_roster(names: Sequence[str]) -> bytes:
    return HEADER.encode() + _dump({"characters": {name: character_name(i) for i, name in enumerate(names)}})


def _dump(document: Any) -> bytes:
    file, yaml = io.BytesIO(), YAML()
    yaml.width = 1000  # one line for each character
    yaml.dump(document, file)
    return file.getvalue()
