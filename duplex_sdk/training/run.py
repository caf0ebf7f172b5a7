"""One run from start to finish: the folder, the game, the loop, and the evaluation that confirms the cast."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

import torch
from rich.console import Console

from duplex_sdk.algorithms.base import Learner, Parent
from duplex_sdk.algorithms.common.backend import choose_backend
from duplex_sdk.algorithms.common.state import part
from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.config import Config
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.world import World
from duplex_sdk.errors import ConfigError
from duplex_sdk.results.roster import Roster
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.system.files import write_atomically
from duplex_sdk.training.baseline import play_baseline
from duplex_sdk.training.finish import finish
from duplex_sdk.training.loop import run_loop
from duplex_sdk.training.monitor import Monitor
from duplex_sdk.training.resuming import continuing, extended, finished_notice, require_same_run, spent_on
from duplex_sdk.training.timekeeper import Timekeeper
from duplex_sdk.training.warm import as_wide_as, layout_misfit, misfit

logger = logging.getLogger(__name__)


def fitted(config: Config, layout: Layout) -> Config:
    inputs = config.observation.history * layout.frame_size + config.cast.size + len(config.dials)
    return config.model_copy(update={"algorithm": config.algorithm.fitted(inputs)})


def new_learner(config: Config, world: World) -> Learner:
    algorithm = algorithm_of(config)
    return algorithm.learner(
        config, algorithm.policy(world.layout, config), world.seats, choose_backend(config, world.layout)
    )


def train_run(
    config: Config,
    folder: RunFolder,
    resume: bool,
    console: Console,
    began: float,
    parent: RunFolder | None = None,
    own_config: bool = False,
) -> Config:
    """Returns the config as it was trained.

    `began` is when the command did, by `time.perf_counter`. `parent` is a run to start warm from.
    `own_config` says that the config was read from the run itself.
    """
    with folder.claimed(resume):
        if folder.started:
            stored = folder.read_config()
            config = continuing(config, stored)
            require_same_run(config, stored, folder)
            if own_config:
                config = _with_room(config, stored, folder, console)
            if _left_as_finished(config, stored, folder, console):
                return config
        elif parent:
            config = as_wide_as(config, parent.read_config())
        before = spent_on(folder)
        timekeeper = Timekeeper(config, before, began)
        if folder.started and (changed := folder.changed_game_files(config)):
            logger.warning(
                "%s changed since %s was trained, and what it learned from the earlier game stays. "
                "If the rules or the rewards differ, train into another --out instead.",
                " and ".join(changed),
                folder.path,
            )
        trained = folder.read_layout() if folder.started else None
        with closing(open_world(config, trained)) as world, own_torch_settings(config.seed):
            config = timekeeper.config = fitted(config, world.layout)
            learner = new_learner(config, world)
            if trained:
                trained.require_same(world.layout)
            else:
                _begin(learner, config, folder, parent)
            baseline = play_baseline(world, learner.policy, timekeeper)
            if not trained:
                for warning in baseline.warnings:
                    logger.warning(warning)
                learner.set_baseline([episode for own in baseline.episodes for episode in own], world.time_limit)
            trains = config.budget.spent(before.steps, before.seconds) < 1
            folder.describe(config, world.layout, trains)
            with _inherited_names(folder, parent), closing(Monitor(learner, folder.events, console)) as monitor:
                run_loop(timekeeper, world, learner, folder, monitor, warm=parent is not None)

            finish(timekeeper, world, learner, baseline, folder, console, parent)
    return timekeeper.config


def _with_room(config: Config, stored: Config, folder: RunFolder, console: Console) -> Config:
    before = spent_on(folder)
    budget = extended(config.budget, stored.budget, before.steps, before.seconds)
    if budget != config.budget:
        limit = f"{budget.steps:,} steps" if budget.steps else f"{budget.minutes:g} minutes"
        console.print(f"Training on to {limit} in all, without the limit that ended the run.")
    return config.model_copy(update={"budget": budget})


def _left_as_finished(config: Config, stored: Config, folder: RunFolder, console: Console) -> bool:
    """Say so if there is nothing to train, to calibrate or to complete."""
    if not folder.cast.exists():
        return False
    outcome = folder.load_cast()[1]
    # What a finish had no time for stays undone until the limit is lifted, or the same command would overrun it.
    put_off = outcome.hurried and config.budget.minutes and stored.cast.calibrate == config.cast.calibrate
    undone = outcome.hurried or (config.cast.calibrate and not outcome.calibrated)
    if config.budget.spent(outcome.steps, outcome.budget_seconds) < 1 or (undone and not put_off):
        return False
    if stored.also_evaluate != config.also_evaluate:
        widened = stored.model_copy(update={"also_evaluate": config.also_evaluate})
        folder.describe(widened, folder.read_layout(), trains=False)
    console.print(finished_notice(config.budget, outcome.steps, outcome.budget_seconds, folder), soft_wrap=True)
    if changed := folder.changed_game_files(config):
        logger.warning(
            "%s changed since %s was trained. Nothing was trained now, and its figures are those of the earlier game. "
            "To train on this one, choose another --out.",
            " and ".join(changed),
            folder.path,
        )
    return True


def _begin(learner: Learner, config: Config, folder: RunFolder, parent: RunFolder | None) -> None:
    """Refuses now the names that would not fit the cast once it is trained."""
    space = learner.policy.space
    characters = learner.policy.personalities()
    if parent:
        layout = parent.read_layout()
        old_config = parent.read_config()
        warm_start = algorithm_of(config).warm_start
        if (reason := misfit(config, old_config) or layout_misfit(learner.policy.layout, layout)) or not warm_start:
            raise ConfigError(reason)
        warm_start(learner, Parent(old_config, layout, part(parent.checkpoints.load(), "learner")))
    if folder.characters.exists():
        Roster(folder.characters, space, characters)
        logger.warning(
            "Training starts from the beginning. %s is kept, so its names will go to other characters than before.",
            folder.characters,
        )
    elif parent:
        Roster(parent.characters, space, characters)


@contextmanager
def _inherited_names(folder: RunFolder, parent: RunFolder | None) -> Iterator[None]:
    """A warm start copies its parent's characters.yaml, and takes it back if it fails before it has saved."""
    if parent is None or folder.started or folder.characters.exists() or not parent.characters.exists():
        yield
        return
    names = parent.characters.read_bytes()
    write_atomically({folder.characters: names})
    try:
        yield
    finally:
        if not folder.started and folder.characters.read_bytes() == names:
            folder.characters.unlink()


@contextmanager
def own_torch_settings(seed: int) -> Iterator[None]:
    """Seed torch and tune it for small networks, leaving the caller's settings as they were."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # products this small lose more to threads than they gain, and workers need the cores
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow
    try:
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
