"""YAML files and `--set` overrides in, a validated Config out, with errors that point at the line."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent

from duplex_sdk.config.algorithm import Algorithms
from duplex_sdk.config.ambiguities import ambiguities
from duplex_sdk.config.paths import locate, stored_beside, with_paths
from duplex_sdk.config.schema import Config
from duplex_sdk.errors import ConfigError

MAX_BYTES = 200_000
MAX_DEPTH = 20
MAX_VALUES = 50_000
SLIM = "Keep large data in a file of its own, and pass that file's path."
# Where YAML needs a plain space: in an indent, or after a key's colon.
NO_BREAK_SPACE = re.compile(rb"^[^#\n'\"]*:\xc2\xa0|^ *\xc2\xa0", re.MULTILINE)

Document = TypeVar("Document", bound=BaseModel)


def load_config(
    path: Path,
    overrides: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    algorithms: Algorithms | None = None,
) -> Config:
    """Read a config file, then lay `key.path=value` overrides and Python settings over it.

    Without `algorithms`, that section is left unread, which is enough for playing the game.
    """
    stored = stored_beside(path)

    def validate(data: dict[str, Any]) -> Config:
        find = cache(partial(locate, path.parent, stored))
        return _validate(with_paths(data, find), overrides, settings, algorithms)

    exact = stored is not None and stored.format == 1  # it stores the word no without quotes
    return _load(path, validate, "starting with `env:`. `duplex init` writes an example", overrides, exact)


def load_document(path: Path, schema: type[Document]) -> Document:
    """Read another of the designer's files."""
    return _load(path, schema.model_validate, f"starting with `{next(iter(schema.model_fields))}:`")


def _load(
    path: Path, validate: Callable[[Any], Document], form: str, overrides: Sequence[str] = (), exact: bool = False
) -> Document:
    """`exact` is for a file that no person typed."""
    source = _read(path, form)
    data = parse_yaml(source, str(path)) or {}
    if not isinstance(data, dict):
        raise ConfigError(f"{path} should hold keys and values, {form}.")
    try:
        validated = validate(data)
    except ValidationError as error:
        document = YAML().load(source)
        problems = (f"{_origin(_keys(e), path, document, overrides)}: {_describe(e)}" for e in error.errors())
        raise ConfigError("\n".join(problems)) from None
    if not exact:
        doubts = [f"{path}, line {line}: {doubt}" for line, doubt in ambiguities(source, validated)]
        if doubts:
            raise ConfigError("\n".join(doubts))
    return validated


def _read(path: Path, form: str) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is over {MAX_BYTES:,} bytes, too large for a config. Is it the right file?")
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. It should be a YAML file {form}.") from None
    odd_space = NO_BREAK_SPACE.search(source)
    if odd_space:
        line = source.count(b"\n", 0, odd_space.end()) + 1
        raise ConfigError(f"{path}, line {line}: a no-break space (U+00A0), as web pages have. Type a plain one there.")
    return source


def parse_config(
    data: Mapping[str, Any],
    overrides: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    algorithms: Algorithms | None = None,
) -> Config:
    """Validate a config given in Python."""
    try:
        return _validate(data, overrides, settings, algorithms)
    except ValidationError as error:
        raise ConfigError("\n".join(map(_describe, error.errors()))) from None


def _validate(
    data: Mapping[str, Any], overrides: Sequence[str], settings: Mapping[str, Any] | None, algorithms: Algorithms | None
) -> Config:
    merged: dict[str, Any] = reduce(_merge, [data, *map(_parse_override, overrides), settings or {}], {})
    # Full paths, so that workers and later commands find the files from anywhere.
    config = Config.model_validate(with_paths(merged, lambda path: Path(path).resolve()), context=algorithms)
    for override in overrides:
        keys, _, text = override.partition("=")
        for _, doubt in ambiguities(text, config, tuple(keys.strip().split("."))):
            raise ConfigError(f"--set {override}: {doubt}")
    return config


def parse_yaml(source: bytes | str, origin: str) -> Any:
    try:
        _require_shallow(source, origin)
        data = YAML(typ="safe", pure=True).load(source)
    except ConfigError:
        raise
    except (YAMLError, RecursionError, ValueError, KeyError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        fix = "Save the file as UTF-8, indent with spaces, and write each `key: value` once."
        if "escape" in problem:
            fix = "Put a path with backslashes in single quotes, or write it with /."
        if "'`'" in problem:
            fix = "Remove the ``` lines, which belong to the page that this was copied from."
        if "another document" in problem:
            problem = "a second document begins here"
            fix = "Remove this `---` and what follows it."
        raise ConfigError(f"{where}: {problem}. {fix}") from None
    _require_small(data, origin)
    return data


def _require_shallow(source: bytes | str, origin: str) -> None:
    """Before loading, which takes ever longer over each further level."""
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(source):
        if isinstance(event, CollectionStartEvent):
            depth += 1
        elif isinstance(event, CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise ConfigError(f"{origin}, line {event.start_mark.line + 1}: nested over {MAX_DEPTH} deep. Flatten it.")


def _require_small(data: Any, origin: str) -> None:
    """A few aliases can stand for millions of values, or for themselves."""
    level = [data]
    count = 0
    for _ in range(MAX_DEPTH + 1):
        parts = [part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list)]
        count += sum(map(len, parts))
        if count > MAX_VALUES:
            break
        level = [value for part in parts for value in part]
    if level:
        raise ConfigError(f"{origin} expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels. {SLIM}")


def _parse_override(override: str) -> dict[str, Any]:
    keys, equals, text = override.partition("=")
    if not equals:
        raise ConfigError(f"--set {override}: expected key=value, as in --set cast.size=4")
    value = parse_yaml(text, f"--set {override}")
    if value is None and text.strip().lower() not in ("null", "~"):
        raise ConfigError(f"--set {override}: no value follows the =. Give one, or null for the default.")
    for key in reversed(keys.strip().split(".")):
        value = {key: value}
    return value


def _merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        merged[key] = _merge(below, value) if isinstance(below, Mapping) and isinstance(value, Mapping) else value
    return merged


def _keys(error: ErrorDetails) -> list[Any]:
    keys = list(error["loc"])
    if error["type"] == "unknown_key":
        keys.append(error["ctx"]["key"])
    return keys


def _describe(error: ErrorDetails) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "model_type" and error["loc"] == ("env",):
        message = "expected the game under the key id, as in env: {id: CartPole-v1}"
    elif error["type"] == "model_type" and error["loc"][:1] == ("traits",):
        message = "expected where to read it, as in {observation: 0} or {info: speed}"
    elif error["type"] == "model_type" and error["loc"][:1] == ("contexts",):
        message = "expected its values, as in {range: [5, 15]} or {choices: [walk, jump]}"
    elif error["type"] in ("list_type", "dict_type") and error["loc"][:1] == ("also_evaluate",):
        message = "expected a list of settings, as in [{gravity: 4}, {gravity: 20}]"
    elif error["type"] == "model_type":
        message = "expected keys and values, each written `key: value` with a space after the colon"
    if not isinstance(error["input"], dict):
        message += f" (got {error['input']!r:.80})"
    return f"{'.'.join(map(str, _keys(error)))}: {message}"


def _origin(keys: list[Any], path: Path, document: Any, overrides: Sequence[str]) -> str:
    """Where the faulty key was written: an override, or the nearest line of the file."""
    for override in reversed(overrides):
        overridden = override.partition("=")[0].strip().split(".")
        if all(a == str(b) for a, b in zip(overridden, keys, strict=False)):
            return f"--set {override}"
    line = 1
    for key in keys:
        if isinstance(document, CommentedSeq) and isinstance(key, int):
            line = document.lc.item(key)[0] + 1
        elif isinstance(document, CommentedMap) and key in (document.lc.data or {}):
            line = document.lc.key(key)[0] + 1
        else:
            break
        document = document[key]
    return f"{path}, line {line}"
