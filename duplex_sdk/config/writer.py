"""A Config out again, as plain values or as the YAML that a run stores."""

import io
from collections.abc import Mapping
from copy import copy
from datetime import date
from functools import partial
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from duplex_sdk.config.ambiguities import meant_by
from duplex_sdk.config.paths import relative_to, with_paths
from duplex_sdk.config.reader import MAX_BYTES, SLIM, parse_yaml
from duplex_sdk.config.schema import Config
from duplex_sdk.errors import ConfigError

NOT_STORED = "<Python object>"


def to_data(config: Config) -> dict[str, Any]:
    """The config as plain values, with every default written out."""
    data = config.model_dump(exclude_none=True, exclude={"env": {"kwargs"}})
    data["env"]["kwargs"] = _plain(config.env.kwargs)
    if config.env.player is None:
        del data["env"]["unity"]
    return data


def to_yaml(config: Config, run: Path | None = None, earlier: Path | None = None) -> str:
    """The config as `run` stores it, with any comments of the file `earlier`."""
    data = to_data(config)
    document = None
    text = io.StringIO()
    if run:
        data = with_paths(data, partial(relative_to, run))
    if earlier:
        source = earlier.read_bytes()
        parse_yaml(source, str(earlier))  # first, for its limits and its messages
        document = YAML().load(source)
    YAML().dump(_laid_over(document, data), text)
    if len(text.getvalue().encode()) > MAX_BYTES:
        raise ConfigError(f"Written out, the config is over {MAX_BYTES:,} bytes. {SLIM}")
    parse_yaml(text.getvalue(), "The config")  # a run must be able to read its own
    return text.getvalue()


def _laid_over(document: Any, data: Any) -> Any:
    """`data`, in the mappings and lists of `document`, which carry its comments."""
    if isinstance(data, dict):
        old = document if isinstance(document, dict) and not getattr(document, "merge", None) else {}
        new = copy(old)
        for key in old:
            del new[key]  # the order of traits and contexts counts
        new.update({key: _laid_over(old.get(key), value) for key, value in data.items()})
        return new
    if isinstance(data, list | tuple):
        items = copy(document) if isinstance(document, list) and len(document) == len(data) else [None] * len(data)
        for index, value in enumerate(data):
            items[index] = _laid_over(items[index], value)
        return items
    return SingleQuotedScalarString(data) if isinstance(data, str) and meant_by(data) else data


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, Mapping):
        return {_plain(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    return value if type(value) in (NoneType, bool, int, float, str, date) else NOT_STORED
