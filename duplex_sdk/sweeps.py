"""Training many seeds or settings as Ray tasks, to compare them."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from duplex_sdk.analysis.figures import Figures
from duplex_sdk.api import train
from duplex_sdk.cast import Cast
from duplex_sdk.config import load_config, to_data
from duplex_sdk.envs.cluster import LOCAL, join_cluster
from duplex_sdk.errors import ConfigError, DuplexError
from duplex_sdk.files import write_atomically
from duplex_sdk.machine import adopt_path
from duplex_sdk.training.folder import RunFolder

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
    plans: dict[Path, tuple[dict[str, Any], dict[str, Any]]] = {}
    for values in product(*settings.values()):  # all are checked before any trains
        tried = dict(zip(settings, values, strict=True))
        changes = [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in tried.items()]
        data = to_data(load_config(Path(config), [*overrides, *changes]))
        data["env"].setdefault("workers", 0)  # the sweep's other runs have the other cores
        run = Path(out).resolve() / re.sub(r"[^\w.=,+-]", "_", ",".join(changes))
        if str(run).lower() in (str(other).lower() for other in plans):
            raise ConfigError(f"Two settings would share the folder {run}. Sweep them separately.")
        plans[run] = tried, data

    ray = join_cluster(cluster)
    task = ray.remote(num_cpus=1, max_calls=1)(_train_there)
    waiting = {run: task.remote(data, str(run), sys.path) for run, (_, data) in plans.items()}
    trials = []
    try:
        for run, (tried, _) in plans.items():
            try:
                error, files = ray.get(waiting[run])
            except ray.exceptions.RayError as failure:
                error, files = str(failure).strip(), []
            del waiting[run]  # cancelling a task whose result has just come can make Ray abort this process
            # Where the machines share no disk, this brings home what evaluating and exporting need.
            arrived = dict(zip(_essentials(folder := RunFolder(run)), files, strict=False))
            if folder.characters.exists():
                arrived.pop(folder.characters, None)
            write_atomically(arrived)
            trials.append(Trial(tried, run, None if error else Cast.load(run).figures, error))
    finally:
        for pending in waiting.values():
            with suppress(ray.exceptions.RayError):
                ray.cancel(pending)
    return trials


def _essentials(folder: RunFolder) -> tuple[Path, ...]:
    return folder.description, folder.config, folder.characters, folder.cast


def _train_there(config: dict[str, Any], run: str, path: list[str]) -> tuple[str | None, list[bytes]]:
    adopt_path(path)
    try:
        train(config, run, resume=True, quiet=True)
        return None, [file.read_bytes() for file in _essentials(RunFolder(Path(run)))]
    except (DuplexError, OSError) as error:
        return str(error), []
