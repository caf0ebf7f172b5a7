"""The calls that start from a config."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from duplex_sdk.algorithms.engine import Engine, choose_engine
from duplex_sdk.analysis.figures import mean_and_error
from duplex_sdk.analysis.rollouts import BASELINE_SEED, play_at_random
from duplex_sdk.cast import Cast
from duplex_sdk.config import Config, load_config, parse_config, to_yaml
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.opening import open_world
from duplex_sdk.envs.teams import AgainstOpponent
from duplex_sdk.errors import ConfigError
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.policy import Policy
from duplex_sdk.report.terminal import new_console, print_figures
from duplex_sdk.spaces import Layout
from duplex_sdk.training.folder import RunFolder
from duplex_sdk.training.run import new_learner, train_run

Source = str | PathLike[str] | Mapping[str, Any] | Callable[..., Any]
"""A YAML file, the same as a dict, or a function that makes the environment."""

LEAST_ROUNDS = 10  # of episodes in each copy of the game
CHECK_EPISODES = 16


class Checkup(NamedTuple):
    layout: Layout
    engine: Engine
    random_return: float
    episode_length: float
    steps_per_second: float
    two_teams: bool
    warnings: list[str]

    def __str__(self) -> str:
        layout, engine = self.layout, self.engine
        fields = (
            f"  {field.name}: {field.dtype} {list(field.shape)}" + f", as {field.kind}" * (field.kind != "numbers")
            for field in layout.observations + layout.actions
        )
        traits = ", ".join(layout.traits[:8]) + (f" and {len(layout.traits) - 8} more" if layout.traits[8:] else "")
        how = "compiled" if engine.native else "not compiled"
        return "\n".join(
            [
                "The config and the game are ready to train.",
                *fields,
                f"  action mask: {'yes' if layout.masked else 'no'}",
                *["  two teams: quality is measured against a fixed opponent"] * self.two_teams,
                f"  traits: {traits}",
                f"  random play: return {self.random_return:.5g} in {self.episode_length:.0f} steps",
                f"  the game runs {self.steps_per_second:,.0f} steps/s; learning will be on {engine.device}, {how}",
                *(f"Warning: {warning}" for warning in self.warnings),
            ]
        )


def train(
    config: Source,
    out: str | PathLike[str] | None = None,
    *,
    resume: bool = False,
    start_from: str | PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    quiet: bool = False,
    **settings: Any,
) -> Cast:
    """Train a cast into the folder `out`, by default a new one under runs/.

    `start_from` is an earlier run, whose characters go on training in this config's game.
    `settings` are sections of the config, such as `cast={"size": 6}`; `overrides` are as `--set` takes them.
    """
    resolved, console = _resolve(config, overrides, settings), new_console(quiet)
    if resume and out is None:
        raise ConfigError("resume=True needs the run's folder. Pass it as out=.")
    folder = RunFolder(Path(out or f"runs/{datetime.now():%Y-%m-%d-%H%M%S-%f}"))
    train_run(resolved, folder, resume, console, None if start_from is None else RunFolder(Path(start_from)))
    cast = Cast(folder, resolved)
    print_figures(console, cast.figures)
    return cast


def check(config: Source, *, overrides: Sequence[str] = (), **settings: Any) -> Checkup:
    """Try the config, the game and the export without training. Raises what `train` would."""
    to_yaml(resolved := _resolve(config, overrides, settings))  # refuses what a run could not store
    with closing(open_world(resolved)) as world, torch.random.fork_rng([]):
        policy, engine = Policy(world.layout, resolved).requires_grad_(False), choose_engine(resolved)
        verified_graph(policy)
        seeds = range(BASELINE_SEED, BASELINE_SEED + CHECK_EPISODES)
        usual, *others = resolved.situations.drawn_grid()
        first = play_at_random(world, policy, seeds, usual)
        began = time.perf_counter()
        again = play_at_random(world, policy, seeds, usual)
        speed = sum(episode.length for episode in again) / (time.perf_counter() - began)
        elsewhere = play_at_random(world, policy, seeds, others[-1]) if others else []
        new_learner(resolved, policy, world.seats, engine)  # refuses a replay that cannot fit in memory

    warnings = []
    in_python = resolved.env.player is None  # a Unity scene cannot be held to a seed
    if in_python and elsewhere and _outcomes(elsewhere) == _outcomes(first):
        warnings.append("The contexts change nothing in random play. Read them from the options that reset() gets.")
    if in_python and _outcomes(again) != _outcomes(first):
        warnings.append("The game does not repeat from its seed, so runs will not either. Draw from self.np_random.")
    if any(episode.length >= resolved.env.max_episode_steps for episode in first):
        warnings.append(f"Episodes are cut off at env.max_episode_steps, {resolved.env.max_episode_steps:,} steps.")
    if np.ptp([episode.score for episode in first]) == 0:
        warnings.append("Random play always scored the same, so learning may be slow. Reward progress as well.")
    unmoved = np.array(world.layout.traits)[np.ptp([episode.traits for episode in first], axis=0) == 0]
    if resolved.traits and len(unmoved):
        warnings.append(
            f"Random play never changed {', '.join(unmoved)}. Characters differ only in what they can change."
        )
    length = float(np.mean([episode.length for episode in first]))
    if resolved.budget.spent(int(LEAST_ROUNDS * min(world.matches, resolved.env.copies) * length), 0) > 1:
        warnings.append(
            "Few episodes fit in budget.steps, and characters are steered by them. Raise it, or play fewer at once."
        )
    two_teams = isinstance(world, AgainstOpponent)
    return Checkup(world.layout, engine, mean_and_error(first)[0], length, speed, two_teams, warnings)


def _outcomes(episodes: list[Episode]) -> list[tuple]:
    return [(episode.score, episode.length, *episode.traits) for episode in episodes]


def _resolve(source: Source, overrides: Sequence[str], settings: dict[str, Any]) -> Config:
    if isinstance(source, str | PathLike):
        return load_config(Path(source), overrides, settings)
    return parse_config(source if isinstance(source, Mapping) else {"env": {"id": source}}, overrides, settings)
