"""The files that a config names: absolute while it is in use, and relative to the run once it is stored."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from duplex_sdk.config.schema import EDITOR, UNITY

logger = logging.getLogger(__name__)


class Stored(NamedTuple):
    """What a run's run.json says of the config.yaml beside it."""

    format: int
    written_in: Path | None


def stored_beside(config: Path) -> Stored | None:
    """None unless this is a run's own config."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        description = json.loads(config.with_name("run.json").read_bytes())
        if config.name == "config.yaml" and "duplex-sdk" in description["versions"]:
            folder = description.get("folder")
            return Stored(int(description["format"]), folder and Path(folder))
    return None


def with_paths(data: Mapping[str, Any], change: Callable[[str], str | Path]) -> dict[str, Any]:
    """The config with `change` applied to the path of each Python file and Unity build."""

    def changed(section: Any, key: str) -> Any:
        if not isinstance(section, dict) or not isinstance(section.get(key), str):
            return section
        if section[key].startswith(UNITY):
            player = section[key].removeprefix(UNITY).strip()
            return section | {key: f"{UNITY}{player if player == EDITOR else change(player)}"}
        file, _, name = section[key].rpartition(":")
        return section | {key: f"{change(file)}:{name}"} if file.endswith(".py") else section

    env = changed(data.get("env") or {}, "id")
    result = dict(data) | {"env": changed(env, "opponent")}
    if isinstance(data.get("traits"), dict):
        result["traits"] = {name: changed(trait, "function") for name, trait in data["traits"].items()}
    return result


def relative_to(run: Path, path: str) -> str:
    try:
        relative = Path(os.path.relpath(path, run.resolve())).as_posix()
    except ValueError:  # Windows has no way from one drive to another
        return Path(path).as_posix()
    return f"./{relative}" if relative == EDITOR else relative


def locate(folder: Path, stored: Stored | None, path: str) -> Path:
    """Where the file is that a config in `folder` names."""
    named = (folder / path).resolve()
    if stored and stored.format == 1 and PureWindowsPath(path).root:
        return _in_this_project(folder.resolve(), named, PureWindowsPath(path).parts[1:])
    if stored and stored.written_in and not _exists(named):
        original = (stored.written_in / path).resolve()
        if _exists(original):
            logger.warning("%s has been moved away from its game, so it plays %s.", folder, original)
            return original
    return named


def _in_this_project(run: Path, named: Path, parts: tuple[str, ...]) -> Path:
    """Format 1 gives full paths, which lead out of a project that has been copied or moved."""
    found = _exists(named)
    for project in run.parents:
        if found and named.is_relative_to(project):
            break
        for depth in range(len(parts), 0, -1):
            nearby = project.joinpath(*parts[-depth:])
            if not _exists(nearby):
                continue
            is_copy = found and (named.parents[depth - 1] / run.relative_to(project) / "run.json").exists()
            chosen = nearby if is_copy or not found else named
            other = named if chosen is nearby else nearby
            logger.warning(
                "%s plays %s, and not %s. To choose, write the path from the run to the game in its config.yaml.",
                run,
                chosen,
                other,
            )
            return chosen.resolve()
    return named


def _exists(path: Path) -> bool:
    """A Unity build may be named without its system's suffix."""
    return any(os.path.exists(f"{path}{suffix}") for suffix in ("", ".exe", ".app", ".x86_64"))  # noqa: PTH110
