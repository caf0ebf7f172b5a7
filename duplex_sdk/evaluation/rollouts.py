"""Playing whole episodes for the record."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch

from duplex_sdk.envs.episodes import Episode, Tally, team_episode
from duplex_sdk.envs.teams import AgainstOpponent
from duplex_sdk.envs.world import UNRATED, Rows, World
from duplex_sdk.errors import GameError
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.contexts import Setting

CONFIRMATION_SEED = 200_000
EVALUATION_SEED = 300_000
CALIBRATION_SEED = 400_000
RANDOM_STREAM = 1  # beside a match's seed, since the game may draw its own numbers from that seed alone

Player = Callable[[Rows, np.ndarray], np.ndarray]
"""Gives flat actions for some deciding rows and the index of the match that each is in."""


def play(world: World, player: Player, seeds: Sequence[int], context: Setting | None = None) -> list[Episode]:
    """One whole match for each seed, in order, as its average agent had it."""
    return list(map(team_episode, play_agents(world, player, seeds, context)))


def play_agents(
    world: World,
    player: Player,
    seeds: Sequence[int],
    context: Setting | None = None,
    watch: Callable[[Rows], None] | None = None,
) -> list[list[Episode]]:
    """Each agent's episode, match by match. `watch` is shown the rows of every step."""
    matches: list[list[Episode]] = [[] for _ in seeds]
    for batch in _batches(world, seeds):
        tally = Tally(world.layout, world.seats)
        rows = world.start([seeds[place] for place in batch], False, context)
        while world.playing:
            deciding = rows.where(rows.deciding)
            # Agents that only fill a scene play as the last match does.
            places = batch[np.where(deciding.match == UNRATED, -1, deciding.match)]
            world.send(player(deciding, places) if len(deciding) else np.empty((0, world.layout.action_size)))
            rows = world.receive()
            if watch:
                watch(rows)
            for episode in tally.add(rows):
                if episode.match != UNRATED:
                    matches[batch[episode.match]].append(episode)
        if not all(matches[place] for place in batch):
            raise GameError("A match ended before any agent of one team had played. Give both teams agents at reset.")
    return matches


def _batches(world: World, seeds: Sequence[int]) -> list[np.ndarray]:
    """The places in `seeds` that are played together. Odd and even seeds put the opponent on different sides."""
    groups = [np.arange(len(seeds))]
    if isinstance(world, AgainstOpponent) and world.one_side_at_a_time:
        groups = [np.flatnonzero(np.array(seeds) % 2 == side) for side in (0, 1)]
    return [group[first : first + world.matches] for group in groups for first in range(0, len(group), world.matches)]


def play_at_random(world: World, policy: Policy, seeds: Sequence[int], context: Setting | None = None) -> list[Episode]:
    return play(world, random_player(policy, seeds), seeds, context)


def random_player(policy: Policy, seeds: Sequence[int]) -> Player:
    """Each match draws from its own seed, so it goes the same way whichever others are played beside it."""
    layout = policy.layout
    generators = [np.random.default_rng([seed, RANDOM_STREAM]) for seed in seeds]
    edges = layout.sticks + np.cumsum([0, *layout.branches])

    def player(rows: Rows, match: np.ndarray) -> np.ndarray:
        draws = np.array([generators[place].random(edges[-1]) for place in match])
        draws[:, layout.sticks :] += rows["mask"]  # an allowed choice always draws the higher number
        choices = (draws[:, first:end].argmax(1) for first, end in pairwise(edges))
        chosen = np.column_stack([2 * draws[:, : layout.sticks] - 1, *choices])
        return policy.scaler(torch.tensor(chosen, dtype=torch.float32, device=policy.scaler.low.device)).cpu().numpy()

    return player
