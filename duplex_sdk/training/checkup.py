"""`duplex check`: trying a config and its game without training."""

import time
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch

from duplex_sdk.algorithms.engine import Engine, choose_engine
from duplex_sdk.analysis.figures import mean_and_error
from duplex_sdk.analysis.rollouts import BASELINE_SEED, play_at_random
from duplex_sdk.config import Config, to_yaml
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.opening import open_world
from duplex_sdk.envs.teams import AgainstOpponent
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.policy import Policy
from duplex_sdk.spaces import Layout
from duplex_sdk.training.run import new_learner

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


def check_game(config: Config) -> Checkup:
    to_yaml(config)  # refuses what a run could not store
    with closing(open_world(config)) as world, torch.random.fork_rng([]):
        policy, engine = Policy(world.layout, config).requires_grad_(False), choose_engine(config)
        verified_graph(policy)
        seeds = range(BASELINE_SEED, BASELINE_SEED + CHECK_EPISODES)
        usual, *others = config.situations.drawn_grid()
        first = play_at_random(world, policy, seeds, usual)
        began = time.perf_counter()
        again = play_at_random(world, policy, seeds, usual)
        speed = sum(episode.length for episode in again) / (time.perf_counter() - began)
        elsewhere = play_at_random(world, policy, seeds, others[-1]) if others else []
        new_learner(config, policy, world.seats, engine)  # refuses a replay that cannot fit in memory

    warnings = []
    in_python = config.env.player is None  # a Unity scene cannot be held to a seed
    if in_python and elsewhere and _outcomes(elsewhere) == _outcomes(first):
        warnings.append("The contexts change nothing in random play. Read them from the options that reset() gets.")
    if in_python and _outcomes(again) != _outcomes(first):
        warnings.append("The game does not repeat from its seed, so runs will not either. Draw from self.np_random.")
    if any(episode.length >= config.env.max_episode_steps for episode in first):
        warnings.append(f"Episodes are cut off at env.max_episode_steps, {config.env.max_episode_steps:,} steps.")
    if np.ptp([episode.score for episode in first]) == 0:
        warnings.append("Random play always scored the same, so learning may be slow. Reward progress as well.")
    unmoved = np.array(world.layout.traits)[np.ptp([episode.traits for episode in first], axis=0) == 0]
    if config.traits and len(unmoved):
        warnings.append(
            f"Random play never changed {', '.join(unmoved)}. Characters differ only in what they can change."
        )
    length = float(np.mean([episode.length for episode in first]))
    if config.budget.spent(int(LEAST_ROUNDS * min(world.matches, config.env.copies) * length), 0) > 1:
        warnings.append(
            "Few episodes fit in budget.steps, and characters are steered by them. Raise it, or play fewer at once."
        )
    two_teams = isinstance(world, AgainstOpponent)
    return Checkup(world.layout, engine, mean_and_error(first)[0], length, speed, two_teams, warnings)


def _outcomes(episodes: list[Episode]) -> list[tuple]:
    return [(episode.score, episode.length, *episode.traits) for episode in episodes]
