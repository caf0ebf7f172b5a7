"""Training many seeds or settings as Ray tasks, to compare them."""

import json
import logging
import math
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

    settings: dict[str, Any]  # the value that this run tried for each setting
    run: Path  # its folder, which `Cast.load` opens
    figures: Figures | None  # None if the run failed
    error: str | None  # why it failed, if it did


class _Plan(NamedTuple):
    settings: dict[str, Any]
    config: Config


def sweep(
    config: str | PathLike[str],
    out: str | PathLike[str],
    settings: Mapping[str, Sequence[Any]],
    *,
    overrides: Sequence[str] = (),
    cluster: str = LOCAL,
) -> list[Trial]:
    """Train every combination of some settings, side by side on Ray, so that you can compare them.

    If a sweep is interrupted, make the same call again, and it carries on with whatever is unfinished.

    Args:
        config: The path of a YAML config.
        out: The folder in which each run gets a folder of its own.
        settings: The values to try for each setting, such as `{"seed": [0, 1], "cast.size": [4, 8]}`.
        overrides: Changes to the config for every run, written as for `--set`.
        cluster: The address of a Ray cluster. By default, Ray starts on this computer.

    Returns:
        One trial for each combination. A run that fails does not stop the others, and its trial holds the error.

    Raises:
        ConfigError: A combination is not a valid config, there are more than 1,000 of them, or Ray is not
            installed. Nothing is trained.
        DuplexError: The cluster cannot be reached.
    """
    _require_sensible(settings)
    plans = _plan_runs(Path(config), Path(out), settings, overrides)  # all are checked before any trains
    errors = {run: _refusal(RunFolder(run), plan.config) for run, plan in plans.items()}
    errors |= _train_all({run: plan.config for run, plan in plans.items() if not errors[run]}, cluster)
    trials = []
    for run, plan in plans.items():
        figures = None if errors[run] else Cast.load(run).figures
        trials.append(Trial(plan.settings, run, figures, errors[run]))
    return trials


def _require_sensible(settings: Mapping[str, Sequence[Any]]) -> None:
    for key, values in settings.items():
        if isinstance(values, str) or not values or len(set(map(str, values))) < len(values):
            raise ConfigError(f"Give {key} a list of values, each once; got {values!r:.80}.")
    if not settings or math.prod(map(len, settings.values())) > MOST_RUNS:
        raise ConfigError(f"A sweep needs values to try, as in --try seed=0,1,2, and makes at most {MOST_RUNS:,} runs.")


def _plan_runs(
    config: Path, out: Path, settings: Mapping[str, Sequence[Any]], overrides: Sequence[str]
) -> dict[Path, _Plan]:
    """Each combination, by its folder."""
    plans: dict[Path, _Plan] = {}
    for values in product(*settings.values()):
        tried = dict(zip(settings, values, strict=True))
        changes = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in tried.items()]
        run = out.resolve() / re.sub(r"[^\w.=,+-]", "_", ",".join(changes))
        if any(str(other).lower() == str(run).lower() for other in plans):
            raise ConfigError(f"Two settings would share the folder {run}. Sweep them separately.")
        plans[run] = _Plan(tried, load_config(config, [*overrides, *changes], algorithms=algorithm_settings()))
    return plans


def _refusal(folder: RunFolder, config: Config) -> str | None:
    """Why this folder cannot stand in the table. An unfinished run may go on in a game that has been mended."""
    try:
        folder.require_own()
        changed = folder.changed_game_files(config) if folder.cast.exists() else []
        if changed:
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
    waiting = {run: task.remote(_as_given(config), str(run), sys.path) for run, config in configs.items()}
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
    earlier = [run.name for run in configs if before[run] and not errors[run] and before[run] == _cast_time(run)]
    if earlier:
        logger.warning("These had finished before, so their figures are from then: %s.", "; ".join(earlier))
    return errors


def _as_given(config: Config) -> dict[str, Any]:
    """Without the algorithm's defaults, some of which follow the game or stay as a run has them."""
    given = config.algorithm.model_dump(include={"name", *config.algorithm.model_fields_set})
    return to_data(config) | {"algorithm": given}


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
