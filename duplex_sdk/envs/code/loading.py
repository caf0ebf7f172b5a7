"""Turning the names in a config into the user's functions."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from duplex_sdk.config import Reference
from duplex_sdk.envs.code.importing import IMPORTER
from duplex_sdk.errors import ConfigError, DuplexError, GameError


@contextmanager
def blaming_the_game() -> Iterator[None]:
    """Show what the user's code raised with its own traceback, the same way in a worker and here."""
    try:
        yield
    except DuplexError:
        raise
    except Exception as error:
        raise GameError(f"The game or a trait function raised an error:\n{traceback.format_exc()}") from error


def is_gymnasium_id(reference: Reference) -> bool:
    if not isinstance(reference, str):
        return False
    module, colon, name = reference.rpartition(":")
    if module.endswith(".py"):
        return False
    return not colon or "-" in name or "/" in name  # no function's name has either


def find_function(reference: Reference) -> Callable[..., Any]:
    if callable(reference):
        return reference
    source, colon, name = reference.rpartition(":")
    if not colon:
        raise ConfigError(f"Cannot find {reference}. Write package.module:function or file.py:function.")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else IMPORTER.module(source)
    except ModuleNotFoundError as error:
        raise ConfigError(f"Cannot import {reference}: {error}. Install it, or use file.py:function.") from None
    try:
        return reduce(getattr, name.split("."), module)  # type: ignore[return-value]
    except AttributeError:
        raise ConfigError(
            f"{source} has no {name}. Check the spelling. If the run was trained on a Python object, "
            "hand it over again: Cast.load(run, env=..., traits=...), or the same to train with resume=True."
        ) from None


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise ConfigError(
            f"There is no file {path}. Paths in a config are relative to the config's folder. "
            "If the game has moved since it was trained, correct the path in the run's config.yaml."
        )
    return IMPORTER.file(path.resolve())
