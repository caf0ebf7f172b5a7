"""A run's characters.yaml: the names under which the characters ship, and those that the designer made."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from duplex_sdk.config import load_document
from duplex_sdk.config.section import Number, Section
from duplex_sdk.errors import ConfigError
from duplex_sdk.results.figures import character_name
from duplex_sdk.results.roster_text import entry, with_entry, with_names
from duplex_sdk.spec.personality import PersonalitySpace
from duplex_sdk.system.files import write_atomically

HEADER = """\
# The cast that ships. To rename a character, change the name before its colon. To drop one, delete its line.
# To make one, add a line such as:
#   Rookie: {blend: {lead: 1, character-1: 2}, dials: {}, difficulty: 0.6}
"""
DECIMALS = 6


class Recipe(Section):
    """A blend names trained characters as training did: lead, character-1 and so on. ADAP may have a latent instead."""

    blend: dict[str, Number] = Field(default={})
    latent: list[Number] | None = None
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
    """`trained` are the trained characters' personalities. `first_names` are theirs for as long as there is no file."""

    def __init__(
        self, path: Path, space: PersonalitySpace, trained: np.ndarray, first_names: Sequence[str] = ()
    ) -> None:
        self.path = path
        self.space = space
        self.dials = space.dials
        self.cores = trained[:, : space.core_size].astype(float)
        self.ids = [character_name(i) for i in range(len(trained))]
        first_names = first_names or self.ids
        self.text = first_roster(first_names)
        self.first_recipes = {name: Recipe(blend={own: 1}) for name, own in zip(first_names, self.ids, strict=True)}
        self.recipes = self._read()[1]
        self.vectors = {name: self._vector(name, recipe) for name, recipe in self.recipes.items()}
        # What each trained character that was kept is now called. A second line for it is a character of its own.
        self.names = {recipe.trained: name for name, recipe in reversed(self.recipes.items()) if recipe.trained}

    @property
    def characters(self) -> dict[str, str | np.ndarray]:
        """Who each name is: training's name for a trained character, or else a personality."""
        return {name: recipe.trained or self.vectors[name] for name, recipe in self.recipes.items()}

    def require_free(self, name: str) -> None:
        """Raise unless a new character may have this name."""
        if name in self.recipes:
            raise ConfigError(f"There already is a character {name!r}. Choose another name.")
        with self._about(name):
            self._require_name(name, None)

    def free_name(self, stem: str) -> str:
        numbered = (f"{stem}-{number}" for number in range(2, len(self.recipes) + 2))
        return next(name for name in (stem, *numbered) if name not in self.recipes)

    def save(self, name: str, blend: Mapping[str, float], dials: Mapping[str, float], difficulty: float) -> None:
        """Add a character to the file. The blend may name any character that ships."""
        self.require_free(name)
        if not 0 <= difficulty <= 1:
            raise ConfigError(f"The difficulty goes from 0 to 1; got {difficulty}.")
        parts = [self.vectors[p] if p in self.vectors else self._vector(name, Recipe(blend={p: 1})) for p in blend]
        with self._about(name):
            shares = _shares(np.array(list(blend.values()), float))
            core = self.space.blend(shares, np.array(parts, float)[:, : self.space.core_size])
        self._add(name, core, dials, difficulty)

    def save_personality(self, name: str, personality: Sequence[float]) -> None:
        """Add a character that has this vector."""
        self.require_free(name)
        vector = np.array(personality, float).round(DECIMALS)
        core, turns = np.split(vector[:-1], [self.space.core_size])
        difficulty = round(1 - float(vector[-1]), DECIMALS)
        self._add(name, core, dict(zip(self.dials, turns.tolist(), strict=True)), difficulty)

    def rename(self, names: Mapping[str, str]) -> None:
        """Change names in the file, old to new. All change at once, so two characters may swap."""
        source, recipes = self._read()
        if unknown := [old for old in names if old not in recipes]:
            raise ConfigError(f"{self.path} has no character {unknown[0]!r}. There are {', '.join(recipes)}.")
        wanted: dict[str, Recipe] = {}
        for old, recipe in recipes.items():
            new = names.get(old, old)
            if new in wanted:
                raise ConfigError(f"There already is a character {new!r}. Choose another name.")
            with self._about(new):
                self._require_name(new, recipe.trained)
            wanted[new] = recipe
        by_hand = ", ".join(f"{old} to {new}" for old, new in names.items())
        self._write(with_names(source, names), wanted, f"Rename them by hand: {by_hand}")

    def _add(self, name: str, core: np.ndarray, dials: Mapping[str, float], difficulty: float) -> None:
        recipe = Recipe(
            **self.space.written(core.round(DECIMALS).tolist(), self.ids),
            dials={dial: turn for dial, turn in dials.items() if turn},
            difficulty=difficulty,
        )
        self._vector(name, recipe)
        source, recipes = self._read()
        line = entry(name, recipe.model_dump(exclude_defaults=True))
        self._write(with_entry(source, line), recipes | {name: recipe}, f"Add this line by hand: {line}")

    def _read(self) -> tuple[bytes, dict[str, Recipe]]:
        """The file as it is at this moment, which may be later than this roster."""
        if not self.path.exists():
            return self.text, self.first_recipes
        recipes = load_document(self.path, _File).characters
        return self.path.read_bytes(), recipes

    def _write(self, source: bytes, wanted: Mapping[str, Recipe], remedy: str) -> None:
        """Replace the file, or the one that it links to, once the new text is known to say what is wanted."""
        if list(_recipes_in(source).items()) != list(wanted.items()):
            raise ConfigError(f"{self.path} cannot be changed safely, and was left as it is. {remedy}")
        write_atomically({self.path: source})

    def _vector(self, name: str, recipe: Recipe) -> np.ndarray:
        with self._about(name):
            core = self._core(recipe)
            self._require_name(name, recipe.trained)
            if wrong := [dial for dial, turn in recipe.dials.items() if dial not in self.dials or abs(turn) > 1]:
                raise ConfigError(
                    f"Cannot set {wrong[0]!r}. The dials go from -1 to 1, and are {', '.join(self.dials) or 'none'}."
                )
        turns = [recipe.dials.get(dial, 0) for dial in self.dials]
        return np.array([*core, *turns, 1 - recipe.difficulty], np.float32)

    def _core(self, recipe: Recipe) -> np.ndarray:
        if recipe.latent is not None:
            core = self.space.read_latent(recipe.latent)
            if recipe.blend:
                raise ConfigError("Give either a blend or a latent.")
            return core
        if unknown := [part for part in recipe.blend if part not in self.ids]:
            raise ConfigError(f"There is no trained character {unknown[0]!r}. There are {', '.join(self.ids)}.")
        shares = _shares(np.array([recipe.blend.get(own, 0) for own in self.ids], float))
        return self.space.blend(shares, self.cores)

    def _require_name(self, name: str, trained: str | None) -> None:
        if not name.strip() or not name.isprintable() or name != name.strip():
            raise ConfigError("A name needs letters, on one line and without spaces around them.")
        if (name in self.ids and trained != name) or name.isdecimal() or name == "everyone":
            raise ConfigError("That name has a meaning of its own. Choose another.")

    @contextmanager
    def _about(self, name: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            reason = str(error)
            raise ConfigError(f"{self.path}, character {name!r}: {reason[0].lower()}{reason[1:]}") from None


def _shares(weights: np.ndarray) -> np.ndarray:
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise ConfigError("A blend needs weights of 0 or more, not all 0.")
    return weights / weights.sum()


def _recipes_in(source: bytes) -> dict[str, Recipe]:
    """What the next command would read from this text: nothing, if it would refuse it."""
    with TemporaryDirectory() as folder, suppress(ConfigError):
        draft = Path(folder, "characters.yaml")
        draft.write_bytes(source)
        return load_document(draft, _File).characters
    return {}


def first_roster(names: Sequence[str]) -> bytes:
    lines = "".join(f"  {entry(name, character_name(i))}\n" for i, name in enumerate(names))
    return f"{HEADER}characters:\n{lines}".encode()
