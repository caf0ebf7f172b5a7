"""All that the gradient steps learn and read, and the changes of units that leave the critic's values as they are.

Shapes: K traits, D dials, S numbers in a style, A anchor contexts.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.optimisers import Adam, Axes, Soap
from duplex_sdk.algorithms.duplex.networks import Critic
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.networks.policy import Policy


class Params(NamedTuple):
    """What the steps learn. Each network's weights are one flat vector."""

    critic: Adam
    critic_axes: Axes
    actor: Adam
    actor_axes: Axes
    log_alpha: Adam  # the temperatures of sticks and of buttons
    target_critic: Tensor
    target_moments: Tensor  # the mean and the standard deviation of each head's latest targets [2, 2 + K]
    ema_actor: Tensor  # the one that ships


class Hyper(NamedTuple):
    """What the steps only read. The learner keeps it up to date."""

    lr: Tensor  # the actor's
    critic_lr: Tensor
    tau: Tensor
    discounts: Tensor  # γ [1 + K]
    value_centre: Tensor  # a head's value is this, plus its scale times the critic's output [2 + K]
    value_scale: Tensor
    relabel_share: Tensor
    stick_target_entropy: Tensor  # for each stick
    button_target_entropy: Tensor  # as a share of the most that the allowed choices can have
    most_log_alpha: Tensor
    dial_spans: Tensor  # [D]
    obs_mean: Tensor
    obs_scale: Tensor
    cumulant_centres: Tensor  # [A * S, 1 + K]
    cumulant_scale: Tensor  # [1 + K]
    objective_weights: Tensor  # [A * S, 1 + K]


class UpdateState(NamedTuple):
    params: Params
    hyper: Hyper


def first_params(critic_optimiser: Soap, actor_optimiser: Soap, heads: int) -> Params:
    critic = flat.flatten(critic_optimiser.module)
    actor = parameters_to_vector(actor_optimiser.module.parameters()).detach()
    device = critic.device
    return Params(
        critic=Adam.of(critic),
        critic_axes=critic_optimiser.first_axes(device),
        actor=Adam.of(actor),
        actor_axes=actor_optimiser.first_axes(device),
        log_alpha=Adam.of(torch.tensor(TUNING.first_temperatures, device=device).log()),
        target_critic=critic.clone(),
        target_moments=torch.zeros(2, heads, device=device),
        ema_actor=actor.clone(),
    )


def first_hyper(policy: Policy) -> Hyper:
    cumulants = 1 + len(policy.layout.traits)
    styles = len(policy.layout.contexts) * policy.style_size
    with policy.normaliser.mean.device:
        return Hyper(
            lr=torch.zeros(1),
            critic_lr=torch.zeros(1),
            tau=torch.zeros(1),
            discounts=torch.zeros(cumulants),
            value_centre=torch.zeros(1 + cumulants),
            value_scale=torch.ones(1 + cumulants),
            relabel_share=torch.zeros(1),
            stick_target_entropy=torch.zeros(1),
            button_target_entropy=torch.zeros(1),
            most_log_alpha=torch.zeros(1),
            dial_spans=torch.zeros(len(policy.space.dials)),
            obs_mean=policy.normaliser.mean,
            obs_scale=policy.normaliser.scale,
            cumulant_centres=torch.zeros(styles, cumulants),
            cumulant_scale=torch.ones(cumulants),
            objective_weights=torch.zeros(styles, cumulants),
        )


def restandardise(state: UpdateState, critic: Critic) -> None:
    """PopArt (van Hasselt et al., 2016): the critic's outputs follow its targets' mean and spread.

    Large values would otherwise need large weights, which take long to grow and magnify every update's noise.
    """
    params, hyper = state
    centre, spread = params.target_moments
    scale = (TUNING.value_scale * spread).clamp(min=TUNING.least_value_scale)
    scale[1] = scale[0]  # the entropy's head is in the reward's units, and matters no more for being small
    for weights in (params.critic.weights, params.target_critic):
        critic.rescale(flat.named(critic, weights), hyper.value_scale / scale, (hyper.value_centre - centre) / scale)
    hyper.value_centre.copy_(centre)
    hyper.value_scale.copy_(scale)


def convert_values(hyper: Hyper, reward_centre: float, scale: Tensor, is_novelty: bool = False) -> None:
    """Keep the values' meaning, before `hyper` takes on this centre of the reward and this scale of the cumulants.

    A rare goal's first success changes both at once. Novelty is paid in the critic's units, whatever those are.
    """
    ratio = hyper.cumulant_scale / scale
    if is_novelty:
        ratio[0] = 1
        reward_centre = hyper.cumulant_centres[0, 0].item()
    ratio = torch.cat([ratio[:1], ratio])
    hyper.value_scale.mul_(ratio)
    hyper.value_centre.mul_(ratio)
    hyper.value_centre[0] += (hyper.cumulant_centres[0, 0] - reward_centre) / scale[0] / (1 - hyper.discounts[0])
