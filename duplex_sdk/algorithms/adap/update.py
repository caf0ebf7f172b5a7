"""One gradient step of PPO, with ADAP's regulariser. The same step runs eagerly or compiled."""

from typing import NamedTuple

import torch
from torch import Tensor

from duplex_sdk.algorithms.adap import equations
from duplex_sdk.algorithms.adap.networks import Value
from duplex_sdk.algorithms.adap.settings import AdapSettings
from duplex_sdk.algorithms.adap.tuning import TUNING
from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.optimisers import Adam
from duplex_sdk.networks.actor import Distribution
from duplex_sdk.networks.policy import Policy

METRICS = ("actor_loss", "value_loss", "entropy", "sameness", "approx_kl", "clip_fraction")


class Params(NamedTuple):
    """What the step learns. Each network's weights are one flat vector."""

    actor: Adam
    value: Adam


class Hyper(NamedTuple):
    """What the step only reads. The learner keeps it up to date."""

    lr: Tensor
    entropy_coefficient: Tensor
    sameness_coefficient: Tensor
    obs_mean: Tensor
    obs_scale: Tensor


class UpdateState(NamedTuple):
    params: Params
    hyper: Hyper


class Batch(NamedTuple):
    """What the step needs besides the observations. It travels as one tensor, with these side by side."""

    latent: Tensor
    action: Tensor  # with the sticks before squashing
    mask: Tensor
    old_log_prob: Tensor  # [B, 1]
    advantage: Tensor  # [B, 1]
    value_target: Tensor  # [B, 1]


class Update:
    """Holds the networks' shapes and the settings. All that changes is in `state`, which the step is handed."""

    def __init__(self, policy: Policy, settings: AdapSettings, backend: Backend) -> None:
        device = backend.device
        self.policy = policy.to(device)
        self.backend = backend
        self.regularised = settings.diversity > 0
        self.value = Value(policy.normaliser, settings.width).to(device)
        widths = {"latent": policy.style_size, "action": policy.layout.action_size, "mask": sum(policy.layout.branches)}
        self.batch_widths = [widths.get(name, 1) for name in Batch._fields]
        self.state = UpdateState(
            Params(actor=Adam.of(flat.flatten(policy.actor)), value=Adam.of(flat.flatten(self.value))),
            Hyper(
                lr=torch.zeros(1, device=device),
                entropy_coefficient=torch.full((1,), float(settings.entropy), device=device),
                sameness_coefficient=torch.full((1,), TUNING.coefficient * settings.diversity, device=device),
                obs_mean=policy.normaliser.mean,
                obs_scale=policy.normaliser.scale,
            ),
        )

    def step(
        self, state: UpdateState, obs: Tensor, packed: Tensor, compared_latents: Tensor
    ) -> tuple[UpdateState, Tensor]:
        """Gives the METRICS. The regulariser compares the latents [L, 1, Z] on the batch's first states."""
        params, hyper = state
        batch = Batch(*packed.split(self.batch_widths, 1))
        states = self.policy.normaliser.with_statistics(obs, hyper.obs_mean, hyper.obs_scale)
        actor = params.actor.differentiable()
        value_network = params.value.differentiable()
        with self.backend.precision():
            output = flat.call(self.policy.actor, actor, states, batch.latent)
            value = flat.call(self.value, value_network, states, batch.latent)

        distribution = self.policy.actor.distribution(output, batch.mask)
        log_ratio = distribution.log_prob(batch.action) - batch.old_log_prob[:, 0]
        actor_loss = -equations.clipped_objective(log_ratio, batch.advantage[:, 0], TUNING.clip_range)
        value_loss = (value - batch.value_target[:, 0]).square().mean()
        entropy = distribution.entropy().mean()
        first = slice(TUNING.compared_states)
        sameness = self._sameness(actor, states[first], batch.mask[first], compared_latents)
        loss = actor_loss + value_loss - hyper.entropy_coefficient[0] * entropy
        loss = loss + hyper.sameness_coefficient[0] * sameness

        actor_gradient, value_gradient = torch.autograd.grad(loss, [actor, value_network])
        learned = Params(
            actor=params.actor.stepped(_clipped(actor_gradient), hyper.lr),
            value=params.value.stepped(_clipped(value_gradient), hyper.lr),
        )
        drift = equations.approx_kl(log_ratio), equations.clip_fraction(log_ratio, TUNING.clip_range)
        return UpdateState(learned, hyper), torch.stack([actor_loss, value_loss, entropy, sameness, *drift]).detach()

    def _sameness(self, actor: Tensor, states: Tensor, mask: Tensor, latents: Tensor) -> Tensor:
        """Without diversity it is only a metric, and costs no backward pass."""
        with self.backend.precision():
            output = flat.call(self.policy.actor, actor if self.regularised else actor.detach(), states, latents)
        mean, log_std, log_probs = self.policy.actor.distribution(output.flatten(0, 1), mask.repeat(len(latents), 1))

        def by_latent(part: Tensor) -> Tensor:
            return part.unflatten(0, output.shape[:2])

        policies = Distribution(by_latent(mean), by_latent(log_std), list(map(by_latent, log_probs)))
        return equations.sameness(policies, TUNING.smoothing)


def _clipped(gradient: Tensor) -> Tensor:
    return gradient * (TUNING.max_grad_norm / gradient.square().sum().sqrt()).clamp(max=1)
