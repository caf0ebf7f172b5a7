"""Playing whole episodes for the record."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from duplex_sdk.envs.episodes import Episode, Tally
from duplex_sdk.envs.world import Rows, World
from duplex_sdk.policy import Policy

# Training's episodes have seeds from here up, so evaluation can use any below and be sure that they are unseen.
TRAINING_SEEDS = 2**30
BASELINE_SEED, CONFIRMATION_SEED, EVALUATION_SEED = 100_000, 200_000, 300_000

Player = Callable[[Rows, np.ndarray], np.ndarray]
"""Gives flat actions for some deciding rows and the index of the episode that each is in."""


def play(world: World, player: Player, seeds: Sequence[int]) -> list[Episode]:
    """One whole episode for each seed, in order."""
    episodes: list[Episode] = []
    for first in range(0, len(seeds), world.seats):
        batch, tally = seeds[first : first + world.seats], Tally(world.layout, world.seats)
        rows, finished = world.start(batch, restart=False), list[Episode]()
        while len(finished) < len(batch):
            deciding = rows.where(rows.deciding)
            world.send(player(deciding, first + deciding.seat))
            rows = world.receive()
            finished += tally.add(rows)
        episodes += sorted(finished, key=lambda episode: episode.seat)
    return episodes


def play_at_random(world: World, policy: Policy, seeds: Sequence[int]) -> list[Episode]:
    def player(rows: Rows, _: np.ndarray) -> np.ndarray:
        mask = torch.tensor(rows["mask"], dtype=torch.float32, device=policy.styles.device)
        return policy.decoder(policy.actor.choose_at_random(mask)).cpu().numpy()

    with torch.random.fork_rng([]):
        torch.manual_seed(seeds[0])
        return play(world, player, seeds)
