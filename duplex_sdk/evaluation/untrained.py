"""Networks that have had no training, which a cast has to beat before it can be said to have learned."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from duplex_sdk.config import Config, Plays
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.export.graph import Inputs
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.verdicts import BARELY_TRAINED
from duplex_sdk.spec.contexts import Setting

NETWORKS = 4  # that take turns, since one alone may happen to press the best button


@torch.no_grad()
def drift(policy: Policy, config: Config) -> float:
    """How far training has moved the actor's weights, as a share of their first size."""
    first = parameters_to_vector(_untrained(policy, config.seed).actor.parameters())
    return float((parameters_to_vector(policy.actor.parameters()) - first).norm() / first.norm())


def play_untrained(
    evaluator: Evaluator, personality: np.ndarray, seeds: Sequence[int], context: Setting
) -> list[Episode]:
    """By the run's own first network if it has hardly changed, since any luck of that one's is still in the cast."""
    policy = evaluator.policy
    config = evaluator.config
    barely_trained = drift(policy, config) < BARELY_TRAINED
    episodes = []
    with torch.random.fork_rng([]):
        torch.manual_seed(seeds[0])
        for some in np.array_split(seeds, 1 if barely_trained else min(NETWORKS, len(seeds))):
            network = _untrained(policy, config.seed if barely_trained else int(some[0]))
            act = partial(_act, network, config.cast.plays)
            episodes += evaluator.play(personality[None], some.tolist(), [context], act)[0][0]
    return episodes


def _act(policy: Policy, plays: Plays, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    action, sampled_action, history = policy(*(torch.tensor(part, dtype=torch.float32) for part in inputs))
    return (action if plays == "action" else sampled_action).numpy(), history.numpy()


def _untrained(policy: Policy, seed: int) -> Policy:
    """The policy, with its scales and tables, but with the actor that a run from this seed begins with."""
    fresh = deepcopy(policy)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        fresh.actor = policy.new_actor(fresh.normaliser).requires_grad_(False)
    return fresh
