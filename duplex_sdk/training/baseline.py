"""Random play before training. The same episodes check the game, time it, and serve the learner and the scorebook."""

from typing import NamedTuple

import numpy as np

from duplex_sdk.envs.episodes import Episode, team_episode
from duplex_sdk.envs.world import World
from duplex_sdk.evaluation.planning import FEW_EPISODES, RANDOM_SHARE, STRIDE
from duplex_sdk.evaluation.rollouts import EVALUATION_SEED, play_agents, random_player
from duplex_sdk.networks.policy import Policy
from duplex_sdk.training.sampling import Sampler
from duplex_sdk.training.timekeeper import Timekeeper

MOST_EPISODES = 32  # in each context


class Baseline(NamedTuple):
    episodes: list[list[Episode]]  # in each drawn context, from the scorebook's first seed on
    rounds: list[range]  # the seeds that were played together
    steps: int
    warnings: list[str]


def play_baseline(world: World, policy: Policy, timekeeper: Timekeeper) -> Baseline:
    """As many episodes as a small share of the budget buys. The `timekeeper` is told what they cost."""
    config = timekeeper.config
    contexts = config.context_space
    grid = contexts.drawn_grid()
    reports = len(contexts.grid(contexts.reported))  # contexts that the game chooses share the episodes
    sampler = Sampler(world.layout, timekeeper.clock)
    episodes: list[list[Episode]] = [[] for _ in grid]
    rounds = []
    steps = 0
    played = 0
    wanted = 1 if timekeeper.is_limited else FEW_EPISODES
    while played < wanted:
        seeds = range(EVALUATION_SEED + played * reports, EVALUATION_SEED + wanted * reports)
        rounds.append(seeds)
        for context, own in zip(grid, episodes, strict=True):
            matches = play_agents(world, random_player(policy, seeds), seeds, context, sampler.watch)
            own += map(team_episode, matches)
            steps += sum(episode.length for match in matches for episode in match)
        played = wanted
        timekeeper.step_seconds = sampler.step_seconds()
        lengths = [episode.length for own in episodes for episode in own]
        timekeeper.episode_length = float(np.mean(lengths))
        timekeeper.agents = steps / sum(lengths)
        affordable = RANDOM_SHARE * (config.budget.steps or np.inf) / (steps / played)
        wanted = int(np.clip(affordable, FEW_EPISODES, MOST_EPISODES)) // STRIDE * STRIDE
        wanted = int(min(wanted, timekeeper.starting_steps() / (steps / played)))
    return Baseline(episodes, rounds, steps, sampler.warnings())
