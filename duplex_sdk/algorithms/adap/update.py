"""One gradient step of the actor and the value network. The same function runs eagerly or compiled."""

import torch
from torch import Tensor, nn

from duplex_sdk.algorithms.adap import equations
from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.config import AdapConfig
from duplex_sdk.networks.encoders import Encoder, ObsNormaliser
from duplex_sdk.networks.policy import Policy

LATENTS, STATES = 10, 30  # that the regulariser compares in each step
COEFFICIENT = 0.1  # of the regulariser, at algorithm.diversity 1
MOST_GRADIENT = 0.5
METRICS = ("actor_loss", "value_loss", "entropy", "sameness")


class Value(nn.Module):
    """It shares nothing with the actor, whose diversity that would wash out."""

    def __init__(self, encoder: ObsNormaliser, latent_size: int, width: int) -> None:
        super().__init__()
        self.perception = Encoder(encoder)
        self.first, self.latent = nn.Linear(self.perception.size, width), nn.Linear(latent_size, width, bias=False)
        self.second, self.head = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, state: Tensor, latent: Tensor) -> Tensor:
        hidden = (self.first(self.perception(state)) + self.latent(latent)).relu()
        return self.head(self.second(hidden).relu()).float()[:, 0]


class Update:
    """Holds the networks' shapes and the settings. All that changes is in `state`, which each step is handed."""

    def __init__(self, policy: Policy, settings: AdapConfig, engine: Backend) -> None:
        self.policy, self.engine, self.diverse = policy.to(engine.device), engine, settings.diversity > 0
        self.value = Value(policy.encoder, policy.latent_size, settings.width).to(engine.device)
        self.batch_sizes = [policy.latent_size, policy.layout.action_size, sum(policy.layout.branches), 1, 1, 1]
        self.state: dict[str, Tensor] = {
            **flat.adam_state("actor", flat.flatten(policy.actor)),
            **flat.adam_state("value", flat.flatten(self.value)),
            "coefficients": torch.tensor([settings.entropy, COEFFICIENT * settings.diversity], device=engine.device),
            # The learner keeps the rest up to date.
            "rate": torch.zeros(1, device=engine.device),
            "sense_mean": policy.encoder.mean,
            "sense_scale": policy.encoder.scale,
        }

    def step(self, state: dict[str, Tensor], senses: Tensor, batch: Tensor, latents: Tensor) -> Tensor:
        """Returns the METRICS. `latents` [L, 1, Z] are those to compare, on the batch's first states."""
        latent, drawn, mask, old_likelihood, advantage, target = batch.split(self.batch_sizes, 1)
        scales = {"mean": state["sense_mean"], "scale": state["sense_scale"]}
        seen = torch.func.functional_call(self.policy.encoder, scales, senses)
        weights = {name: state[name].detach().requires_grad_() for name in ("actor", "value")}
        with self.engine.precision():
            output = flat.call(self.policy.actor, weights["actor"], seen, latent)
            value = flat.call(self.value, weights["value"], seen, latent)
        mean, log_std, log_chances = self.distribution(output, mask)
        log_ratio = equations.log_likelihood(mean, log_std, log_chances, drawn) - old_likelihood[:, 0]
        actor_loss = -equations.clipped_objective(log_ratio, advantage[:, 0])
        value_loss = (value - target[:, 0]).square().mean()
        entropy = equations.entropy(log_std, log_chances).mean()
        sameness = self._sameness(weights["actor"], seen[:STATES], mask[:STATES], latents)
        loss = actor_loss + value_loss - state["coefficients"][0] * entropy + state["coefficients"][1] * sameness
        for name, gradient in zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True):
            flat.adam_step(state, name, gradient * (MOST_GRADIENT / gradient.norm()).clamp(max=1), state["rate"])
        return torch.stack([actor_loss, value_loss, entropy, sameness]).detach()

    def distribution(self, output: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The sticks' mean and log standard deviation, and each branch's log chances."""
        actor = self.policy.actor
        return *actor.gaussian(output), [logits.log_softmax(1) for logits in actor.logits(output, mask)]

    def _sameness(self, actor: Tensor, seen: Tensor, mask: Tensor, latents: Tensor) -> Tensor:
        with self.engine.precision():
            output = flat.call(self.policy.actor, actor if self.diverse else actor.detach(), seen, latents)
        mean, log_std, log_chances = self.distribution(output.flatten(0, 1), mask.repeat(len(latents), 1))
        mean, std, *chances = (
            part.unflatten(0, output.shape[:2]) for part in (mean, *map(torch.exp, (log_std, *log_chances)))
        )
        return equations.sameness(mean, std, chances)
