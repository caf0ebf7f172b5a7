"""Training many seeds or settings as Ray tasks, to compare them."""

import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from duplex_sdk.algorithms.registry import algorithm_settings
from duplex_sdk.api import train
from duplex_sdk.cast import Cast
from duplex_sdk.config import Config, load_config, to_data
from duplex_sdk.envs.workers.cluster import LOCAL, join_cluster
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.results.figures import Figures
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.system.files import write_atomically
from duplex_sdk.system.processes import adopt_path

logger = logging.getLogger(__name__)

MOST_RUNS = 1000


class Trial(NamedTuple):
    """One run of a sweep. It has figures, or else an error."""

    settings: dict[str, Any]
    run: Path
    figures: Figures | None
    error: str | None


def sweep(
    config: str | PathLike[str],
    out: str | PathLike[str],
    settings: Mapping[str, Sequence[Any]],
    *,
    overrides: Sequence[str] = (),
    cluster: str = LOCAL,
) -> list[Trial]:
    """Train every combination of `settings`, such as {"seed": [0, 1], "cast.size": [4, 8]}, into folders under `out`.

    The same call again carries on whatever is unfinished.
    """
    count = 1
    for key, values in settings.items():
        if isinstance(values, str) or not values or len(set(map(str, values))) < len(values):
            raise ConfigError(f"Give {key} a list of values, each once; got {values!r:.80}.")
        count *= len(values)
    if not settings or count > MOST_RUNS:
        raise ConfigError(f"A sweep tries something, as in --try seed=0,1,2, and makes at most {MOST_RUNS:,} runs.")
    plans: dict[Path, tuple[dict[str, Any], Config]] = {}
    for values in product(*settings.values()):  # all are checked before any trains
        tried = dict(zip(settings, values, strict=True))
        changes = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in tried.items()]
        run = Path(out).resolve() / re.sub(r"[^\w.=,+-]", "_", ",".join(changes))
        if str(run).lower() in (str(other).lower() for other in plans):
            raise ConfigError(f"Two settings would share the folder {run}. Sweep them separately.")
        plans[run] = tried, load_config(Path(config), [*overrides, *changes], algorithms=algorithm_settings())

    refusals = {run: _refusal(RunFolder(run), planned) for run, (_, planned) in plans.items()}
    errors = refusals | _train_all({run: plans[run][1] for run in plans if not refusals[run]}, cluster)
    return [
        Trial(tried, run, None if errors[run] else Cast.load(run).figures, errors[run])
        for run, (tried, _) in plans.items()
    ]


def _refusal(folder: RunFolder, config: Config) -> str | None:
    """Why this folder cannot stand in the table. An unfinished run may go on in a game that has been mended."""
    try:
        folder.require_own()
        if folder.cast.exists() and (changed := folder.changed_game_files(config)):
            return (
                f"{' and '.join(changed)} changed since this run was trained, so its figures are left out. "
                f"Sweep into another --out, or delete {folder.path} to train it anew."
            )
    except DuplexError as error:
        return str(error)
    return None


def _train_all(configs: dict[Path, Config], cluster: str) -> dict[Path, str | None]:
    """Each run's error, if it has one."""
    if not configs:
        return {}
    before = {run: _cast_time(run) for run in configs}
    ray = join_cluster(cluster)
    task = ray.remote(num_cpus=1, max_calls=1)(_train_there)
    waiting = {run: task.remote(to_data(config), str(run), sys.path) for run, config in configs.items()}
    errors = {}
    try:
        for run in configs:
            try:
                errors[run], files = ray.get(waiting[run])
            except ray.exceptions.RayError as failure:
                errors[run] = str(failure).strip()
                files = []
            del waiting[run]  # cancelling a task whose result has just come can make Ray abort this process
            _bring_home(RunFolder(run), files)
    finally:
        for pending in waiting.values():
            with suppress(ray.exceptions.RayError):
                ray.cancel(pending)
    if earlier := [run.name for run in configs if before[run] and not errors[run] and before[run] == _cast_time(run)]:
        logger.warning("These had finished before, so their figures are from then: %s.", "; ".join(earlier))
    return errors


def _cast_time(run: Path) -> int | None:
    cast = RunFolder(run).cast
    return cast.stat().st_mtime_ns if cast.exists() else None


def _bring_home(folder: RunFolder, files: list[bytes]) -> None:
    """Where the machines share no disk, this stores what evaluating and exporting need."""
    arrived = dict(zip(_essentials(folder), files, strict=False))
    if folder.characters.exists():
        arrived.pop(folder.characters, None)
    write_atomically({path: new for path, new in arrived.items() if not path.exists() or path.read_bytes() != new})


def _essentials(folder: RunFolder) -> tuple[Path, ...]:
    return folder.description, folder.config, folder.characters, folder.cast


def _train_there(config: dict[str, Any], run: str, path: list[str]) -> tuple[str | None, list[bytes]]:
    adopt_path(path)
    config["env"].setdefault("workers", 0)  # the sweep's other runs have the other cores
    try:
        train(config, run, resume=True, quiet=True)
        return None, [file.read_bytes() for file in _essentials(RunFolder(Path(run)))]
    except (DuplexError, OSError) as error:
        return str(error), []
