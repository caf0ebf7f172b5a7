"""The calls that start from a config."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from duplex_sdk.algorithms.registry import algorithm_settings
from duplex_sdk.cast import Cast
from duplex_sdk.config import Config, load_config, parse_config
from duplex_sdk.errors import ConfigError
from duplex_sdk.report.terminal import new_console, print_figures
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.training.checkup import Checkup, check_game
from duplex_sdk.training.run import train_run

Source = str | PathLike[str] | Mapping[str, Any] | Callable[..., Any]
"""A YAML file, the same as a dict, or a function that makes the game."""


def train(
    config: Source,
    out: str | PathLike[str] | None = None,
    *,
    resume: bool = False,
    start_from: str | PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    quiet: bool = False,
    began: float | None = None,
    **settings: Any,
) -> Cast:
    """Train a cast into a folder, and print its figures.

    Args:
        config: The path of a YAML config, the same keys as a dict, or a function that makes your game.
        out: The run's folder. By default it is a new folder under `runs/`, named after the date and time.
        resume: Carry on from the checkpoint in `out`. If there is none yet, training starts from the beginning.
        start_from: The folder of an earlier run, whose characters go on training in this config's game.
        overrides: Changes to the config, written as for `--set`, such as `["cast.size=6"]`.
        quiet: Print neither the progress nor the figures.
        began: A reading of `time.perf_counter` from which `budget.minutes` counts. By default it counts from this call.
        **settings: Sections of the config, such as `cast={"size": 6}`. They win over `config` and `overrides`.

    Returns:
        The trained cast. A cast that has problems is still returned, and lists them in `figures.problems`.

    Raises:
        ConfigError: The config or the game's spaces cannot be used, or `out` already holds something else.
        GameError: The game or a trait function failed.
        DuplexError: Training could not go on for another reason, which the message gives.
    """
    began = time.perf_counter() if began is None else began
    resolved = _resolve(config, overrides, settings)
    console = new_console(quiet)
    if resume and out is None:
        raise ConfigError("resume=True needs the run's folder. Pass it as out=.")
    folder = RunFolder(Path(out or f"runs/{datetime.now():%Y-%m-%d-%H%M%S-%f}"))
    parent = None if start_from is None else RunFolder(Path(start_from))
    own_config = isinstance(config, str | PathLike) and Path(config).resolve() == folder.config.resolve()
    resolved = train_run(resolved, folder, resume, console, began, parent, own_config)
    cast = Cast(folder, resolved)
    print_figures(console, cast.figures, cast.run)
    return cast


def check(config: Source, *, overrides: Sequence[str] = (), **settings: Any) -> Checkup:
    """Try the config, the game and the export, without training anything.

    Args:
        config: The path of a YAML config, the same keys as a dict, or a function that makes your game.
        overrides: Changes to the config, written as for `--set`, such as `["cast.size=6"]`.
        **settings: Sections of the config, such as `cast={"size": 6}`. They win over `config` and `overrides`.

    Returns:
        What was found, with any warnings. Print it to read it as `duplex check` shows it.

    Raises:
        ConfigError: The config or the game's spaces cannot be used.
        GameError: The game or a trait function failed.
    """
    return check_game(_resolve(config, overrides, settings))


def _resolve(source: Source, overrides: Sequence[str], settings: dict[str, Any]) -> Config:
    if isinstance(source, str | PathLike):
        return load_config(Path(source), overrides, settings, algorithm_settings())
    data = source if isinstance(source, Mapping) else {"env": {"id": source}}
    return parse_config(data, overrides, settings, algorithm_settings())
