"""Playing whole episodes for the record."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from duplex_sdk.envs.episodes import Episode, Tally, team_episode
from duplex_sdk.envs.world import UNRATED, Rows, World
from duplex_sdk.errors import GameError
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.contexts import Setting

BASELINE_SEED = 100_000
CONFIRMATION_SEED = 200_000
EVALUATION_SEED = 300_000
CALIBRATION_SEED = 400_000

Player = Callable[[Rows, np.ndarray], np.ndarray]
"""Gives flat actions for some deciding rows and the index of the match that each is in."""


def play(world: World, player: Player, seeds: Sequence[int], context: Setting | None = None) -> list[Episode]:
    """One whole match for each seed, in order, as its average agent had it."""
    return list(map(team_episode, play_agents(world, player, seeds, context)))


def play_agents(
    world: World, player: Player, seeds: Sequence[int], context: Setting | None = None
) -> list[list[Episode]]:
    """Each agent's episode, match by match."""
    matches: list[list[Episode]] = []
    for first in range(0, len(seeds), world.matches):
        batch = seeds[first : first + world.matches]
        tally = Tally(world.layout, world.seats)
        rows = world.start(batch, False, context)
        teams = [list[Episode]() for _ in batch]
        while world.playing:
            deciding = rows.where(rows.deciding)
            # Agents that only fill a scene play as the last match does.
            index = first + np.where(deciding.match == UNRATED, len(batch) - 1, deciding.match)
            world.send(player(deciding, index) if len(deciding) else np.empty((0, world.layout.action_size)))
            rows = world.receive()
            for episode in tally.add(rows):
                if episode.match != UNRATED:
                    teams[episode.match].append(episode)
        if not all(teams):
            raise GameError("A match ended before any agent of one team had played. Give both teams agents at reset.")
        matches += teams
    return matches


def play_at_random(world: World, policy: Policy, seeds: Sequence[int], context: Setting | None = None) -> list[Episode]:
    def player(rows: Rows, _: np.ndarray) -> np.ndarray:
        mask = torch.tensor(rows["mask"], dtype=torch.float32, device=policy.scaler.low.device)
        return policy.scaler(policy.actor.choose_at_random(mask)).cpu().numpy()

    with torch.random.fork_rng([]):
        torch.manual_seed(seeds[0])
        return play(world, player, seeds, context)
