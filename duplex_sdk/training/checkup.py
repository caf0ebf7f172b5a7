"""`duplex check`: trying a config and its game without training."""

import time
from contextlib import closing
from typing import NamedTuple

import numpy as np

from duplex_sdk.algorithms.common.backend import Backend, choose_backend
from duplex_sdk.algorithms.registry import algorithm_of
from duplex_sdk.config import Config, to_yaml
from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.python.wrappers import left_behind
from duplex_sdk.envs.teams import AgainstOpponent
from duplex_sdk.envs.world import World
from duplex_sdk.errors import some
from duplex_sdk.evaluation.rollouts import play_at_random
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.spaces import Field, Layout
from duplex_sdk.training.baseline import Baseline, play_baseline
from duplex_sdk.training.forecast import Forecast, budget_warnings, forecast, training_pace
from duplex_sdk.training.run import fitted, new_learner, own_torch_settings
from duplex_sdk.training.timekeeper import Spent, Timekeeper


class Checkup(NamedTuple):
    layout: Layout
    backend: Backend
    random_return: float  # the mean return of random play
    episode_length: float  # the mean number of steps in its episodes
    steps_per_second: float  # how fast the game runs
    two_teams: bool  # whether quality will be measured against a fixed opponent
    warnings: list[str]  # what may spoil training, each with its remedy
    forecast: Forecast  # what the budget will buy

    def __str__(self) -> str:
        layout = self.layout
        backend = self.backend
        fields = map(_describe, layout.observations + layout.actions)
        how = "compiled" if backend.native else "not compiled"
        lines = ["The config and the game are ready to train.", *fields]
        lines.append(f"  action mask: {'yes' if layout.masked else 'no'}")
        if self.two_teams:
            lines.append("  two teams: quality is measured against a fixed opponent")
        lines += [
            f"  traits: {some(layout.traits, 8)}",
            f"  random play: return {self.random_return:.5g} in {self.episode_length:.0f} steps",
            f"  the game runs {self.steps_per_second:,.0f} steps/s; learning will be on {backend.device}, {how}",
            f"  {self.forecast}",
        ]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])


def check_game(config: Config) -> Checkup:
    to_yaml(config)  # refuses what a run could not store
    timekeeper = Timekeeper(config, Spent(), time.perf_counter())
    with closing(open_world(config)) as world, own_torch_settings(config.seed):
        policy = algorithm_of(config).policy(world.layout, config).requires_grad_(False)
        backend = choose_backend(config, world.layout)
        verified_graph(policy)
        # It refuses a replay that cannot fit in memory.
        learner = new_learner(fitted(config, world.layout), world)
        baseline = play_baseline(world, policy, timekeeper)
        timekeeper.begin_training()
        first = baseline.episodes[0]
        usual = config.context_space.drawn_grid()[0]
        again = _played_again(world, policy, baseline, usual)
        learner.set_baseline(first, world.time_limit)
        expected = forecast(timekeeper, training_pace(world, learner, timekeeper))

    warnings = [*baseline.warnings, *budget_warnings(timekeeper, expected, min(world.matches, config.env.copies))]
    in_python = config.env.player is None  # a Unity scene cannot be held to a seed
    if in_python and (wrappers := _wrappers(config)):
        warnings.append(
            f"The exported model does not include the game's wrappers: {some(wrappers)}. Whatever they do to "
            "observations and actions, the shipped game has to do too. Returns are those that the wrappers give."
        )
    if in_python and len(baseline.episodes) > 1 and _outcomes(baseline.episodes[-1]) == _outcomes(first):
        warnings.append("The contexts change nothing in random play. Read them from the options that reset() gets.")
    if in_python and _outcomes(again) != _outcomes(first):
        warnings.append(_why_no_repeat(config, policy, baseline, usual))
    if any(episode.length >= config.env.max_episode_steps for episode in first):
        warnings.append(f"Episodes are cut off at env.max_episode_steps, {config.env.max_episode_steps:,} steps.")
    if len(first) > 1 and np.ptp([episode.score for episode in first]) == 0:
        warnings.append("Random play always had the same return, so learning may be slow. Reward progress as well.")
    unmoved = np.array(world.layout.traits)[np.ptp([episode.traits for episode in first], axis=0) == 0]
    if config.traits and len(first) > 1 and len(unmoved):
        warnings.append(
            f"Random play never changed {some(unmoved.tolist())}. Characters differ only in what they can change."
        )
    length = float(np.mean([episode.length for episode in first]))
    random_return = float(np.mean([episode.score for episode in first]))
    speed = 1 / timekeeper.step_seconds
    two_teams = isinstance(world, AgainstOpponent)
    return Checkup(world.layout, backend, random_return, length, speed, two_teams, warnings, expected)


def _describe(field: Field) -> str:
    text = f"  {field.name}: {field.dtype} {list(field.shape)}"
    if field.kind == "image" and len(field.shape) == 3:
        height, width = field.shape[:2] if field.channels_last else field.shape[1:]
        taken, other = ("last", "first") if field.channels_last else ("first", "last")
        return (
            f"{text}, as image of {height} x {width} with {field.channels} channels {taken} "
            f"(if they come {other}, set observation.channels: {other})"
        )
    return text if field.kind == "numbers" else f"{text}, as {field.kind}"


def _wrappers(config: Config) -> list[str]:
    with blaming_the_game():
        env = make_env(config.env)
        names = left_behind(env)
        if env is not config.env.id:
            env.close()
    return names


def _played_again(world: World, policy: Policy, baseline: Baseline, context: Setting) -> list[Episode]:
    return [episode for seeds in baseline.rounds for episode in play_at_random(world, policy, seeds, context)]


def _why_no_repeat(config: Config, policy: Policy, baseline: Baseline, context: Setting) -> str:
    """If new copies of the game play the `baseline` again, then it was playing it that changed the old ones."""
    with closing(open_world(config)) as world:
        afresh = _played_again(world, policy, baseline, context)
    problem = "The game does not repeat from its seed, so runs will not either."
    if _outcomes(afresh) == _outcomes(baseline.episodes[0]):
        return f"{problem} A new copy does, so the game or a wrapper keeps something that reset(seed) should clear."
    return f"{problem} Look for random numbers that are not from self.np_random, a clock, or state that copies share."


def _outcomes(episodes: list[Episode]) -> list[tuple]:
    return [(episode.score, episode.length, *episode.traits) for episode in episodes]
