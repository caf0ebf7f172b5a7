"""Networks that have had no training, which a cast has to beat before it can be said to have learned."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from duplex_sdk.config import Config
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
    if drift(policy, config) < BARELY_TRAINED:
        networks = [_untrained(policy, config.seed)]
    else:
        networks = [_untrained(policy, seed) for seed in seeds[:NETWORKS]]

    def act(inputs: Inputs, match: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        actions = np.empty((len(match), policy.layout.action_size), np.float32)
        histories = np.empty_like(inputs.history)
        for turn in np.unique(match % len(networks)):
            own = match % len(networks) == turn
            action, sampled, histories[own] = networks[turn](*(torch.tensor(part[own]).float() for part in inputs))
            actions[own] = action if config.cast.plays == "action" else sampled
        return actions, histories

    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(seeds[0])
        return evaluator.play_each(np.tile(personality, (len(seeds), 1)), seeds, context, act)


def _untrained(policy: Policy, seed: int) -> Policy:
    """The policy, with its scales and tables, but with the actor that a run from this seed begins with."""
    fresh = deepcopy(policy)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        fresh.actor = policy.new_actor(fresh.normaliser).requires_grad_(False)
    return fresh
