"""SAC's gradient steps, with successor features. A round of the critic's runs beside a round of the actor's.

Shapes: B rows, K traits, D dials, S numbers in a style, A anchor contexts.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.collector import stored_columns
from duplex_sdk.algorithms.common.optimisers import Soap
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.networks import Critic, Heads
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.state import Hyper, Params, UpdateState, first_hyper, first_params
from duplex_sdk.algorithms.duplex.styles import draw_styles
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.world import TERMINATED
from duplex_sdk.networks.personality import SimplexLayer
from duplex_sdk.networks.policy import Policy

ACTOR_METRICS = ("actor_loss", "q_value", "stick_entropy", "button_entropy")


class Objective(NamedTuple):
    """What each row's style plays for."""

    game_weight: Tensor  # [B, 1]
    w: Tensor  # the diversity reward's weight on each trait [B, K]
    dial_weights: Tensor  # [B, D]


class Update:
    """Holds the networks' shapes and the settings. All that changes is in `state`, which each step is handed."""

    def __init__(self, policy: Policy[SimplexLayer], settings: DuplexSettings, backend: Backend) -> None:
        self.policy = policy.to(backend.device)
        self.layout = layout = policy.layout
        self.settings = settings
        self.backend = backend
        self.device = backend.device
        self.actor = deepcopy(policy.actor)  # which explores; the policy's own is its moving average
        self.critic = Critic(policy.normaliser, policy.style_size, settings.width).to(self.device)
        self.columns = stored_columns(layout, action=layout.action_size, style=policy.style_size)
        self.dialled = [layout.traits.index(name) for name in policy.space.dials]

        self.critic_optimiser = Soap(self.critic)
        self.actor_optimiser = Soap(self.actor)

        traits = len(layout.traits)
        self.dial_traits = torch.eye(traits, device=self.device)[:, self.dialled]  # one-hot [K, D]
        # The traits together weigh as much as the game, however many there are.
        self.head_weights = torch.tensor([1, 1] + [TUNING.trait_weight / traits] * traits, device=self.device)
        self.state = UpdateState(
            first_params(self.critic_optimiser, self.actor_optimiser, self.critic.heads), first_hyper(policy)
        )

    def critic_round(
        self,
        state: UpdateState,
        first: Tensor,
        last: Tensor,
        obs: Tensor,
        returns: Tensor,
        steps: Tensor,
        noise: Tensor,
        uniform: Tensor,
    ) -> tuple[UpdateState, Tensor]:
        """A step on each batch of the rows, which share one pass of the target networks. Gives the last loss."""
        params, hyper = state
        style = self._relabelled(hyper, first, uniform)
        next_input = self._critic_input(hyper, obs[1], style)
        targets = self._target(state, first, last, returns, steps, self._by_anchor(first, style), next_input, noise)
        centre = targets.mean(0)
        moments = torch.stack([centre, (targets - centre).square().mean(0).sqrt()])
        inputs = self._critic_input(hyper, obs[0], style), *self._actions(first)

        critic = params.critic
        bases = self.critic_optimiser.by_side(params.critic_axes.bases)
        for target, *batch in self._batches((targets - hyper.value_centre) / hyper.value_scale, *inputs):
            weights = critic.differentiable()
            with self.backend.precision():
                estimate = flat.call(self.critic, weights, *batch)
            loss = ((estimate - target).square() * self.head_weights).sum() / len(target)
            (gradient,) = torch.autograd.grad(loss, weights)
            critic = self.critic_optimiser.stepped(critic, bases, gradient, hyper.critic_lr)
        params = params._replace(
            critic=critic,
            critic_axes=self.critic_optimiser.noting(params.critic_axes, gradient),
            target_critic=params.target_critic.lerp(critic.weights, hyper.tau),
            target_moments=moments,
        )
        return UpdateState(params, hyper), loss.detach()

    def actor_round(
        self, state: UpdateState, first: Tensor, obs: Tensor, noise: Tensor, uniform: Tensor
    ) -> tuple[UpdateState, Tensor]:
        """A step on each batch of the rows, up game_weight Q + Q_d − α log π. Gives the last ACTOR_METRICS."""
        params, hyper = state
        style = self._relabelled(hyper, first, uniform)
        objectives = self._objective(hyper, self._by_anchor(first, style))
        inputs = self._critic_input(hyper, obs, style)
        masks = first[:, self.layout.columns["mask"]]

        actor = params.actor
        bases = self.actor_optimiser.by_side(params.actor_axes.bases)
        for critic_input, mask, own_noise, *parts in self._batches(inputs, masks, noise, *objectives):
            objective = Objective(*parts)
            weights = actor.differentiable()
            outputs, entropy = self._policy_values(hyper, weights, params.critic.weights, critic_input, mask, own_noise)
            heads = Heads.of(outputs)
            bonus = _entropy_bonus(params, entropy)
            diversity = self._diversity_value(hyper, objective, critic_input, heads, bonus)
            # Each style's best play stays the same, but a strong push no longer drowns out the lead's gradient.
            stakes = 1 + objective.w.square().sum(1).sqrt()
            loss = -((objective.game_weight[:, 0] * heads.value + bonus + diversity) / stakes).mean()
            (gradient,) = torch.autograd.grad(loss, weights)
            actor = self.actor_optimiser.stepped(actor, bases, gradient, hyper.lr)

        mean_entropy = entropy.detach().mean(0)
        surplus = mean_entropy - self._target_entropy(hyper, mask)
        log_alpha = params.log_alpha.stepped(surplus, hyper.lr * TUNING.temperature_lr)
        bounded = torch.minimum(log_alpha.weights, hyper.most_log_alpha).clamp(min=TUNING.least_log_temperature)
        params = params._replace(
            actor=actor,
            actor_axes=self.actor_optimiser.noting(params.actor_axes, gradient),
            log_alpha=log_alpha._replace(weights=bounded),
            ema_actor=params.ema_actor.lerp(actor.weights, TUNING.ema_window / (TUNING.ema_window + actor.steps)),
        )
        metrics = torch.cat([torch.stack([loss, heads.value.mean()]), mean_entropy])
        return UpdateState(params, hyper), metrics.detach()

    def realign(self) -> None:
        params = self.state.params
        self.critic_optimiser.realign(params.critic, params.critic_axes)
        self.actor_optimiser.realign(params.actor, params.actor_axes)

    def _batches(self, *columns: Tensor) -> Iterator[tuple[Tensor, ...]]:
        return zip(*(column.split(self.settings.batch_size) for column in columns), strict=True)

    def _diversity_value(
        self, hyper: Hyper, objective: Objective, critic_input: Tensor, heads: Heads, entropy_bonus: Tensor
    ) -> Tensor:
        forgetting = 1 - hyper.discounts[1]  # turns a trait's mean per step into its ψ
        if self.settings.successor_entropy:
            successor_entropy = heads.entropy + entropy_bonus
        else:
            successor_entropy = torch.zeros_like(entropy_bonus)
        value = equations.diversity_value(heads.successors, successor_entropy, objective.w, TUNING.reach / forgetting)
        if not self.dialled:
            return value
        turns = critic_input[:, -len(self.dialled) :]
        spans = hyper.dial_spans / forgetting
        return value + equations.dial_value(heads.successors @ self.dial_traits, turns, objective.dial_weights, spans)

    def _target(
        self,
        state: UpdateState,
        first: Tensor,
        last: Tensor,
        returns: Tensor,
        steps: Tensor,
        anchor_weights: Tensor,
        next_input: Tensor,
        noise: Tensor,
    ) -> Tensor:
        """y [B, 2 + K]: the n-step return of each head, and the target critic's estimate of the rest."""
        params, hyper = state
        columns = self.layout.columns
        span, bootstrap = equations.window_weights(steps, last[:, columns["status"]] == TERMINATED, hyper.discounts)
        returns = (returns - span * (anchor_weights @ hyper.cumulant_centres)) / hyper.cumulant_scale
        # The entropy head gains nothing from the game, and shares the reward's discount.
        returns = torch.cat([returns[:, :1], torch.zeros_like(returns[:, :1]), returns[:, 1:]], 1)
        bootstrap = torch.cat([bootstrap[:, :1], bootstrap], 1)

        next_values, entropy = self._policy_values(
            hyper, params.actor.weights, params.target_critic, next_input, last[:, columns["mask"]], noise
        )
        # Buttons always have entropy, so in full it would be a wage for staying alive, and a lander would hover.
        usual = params.log_alpha.weights[1].exp() * self._target_entropy(hyper, first[:, columns["mask"]])[1]
        bonus = _entropy_bonus(params, entropy) - usual
        return equations.bootstrapped_target(returns, bootstrap, next_values, bonus)

    def _policy_values(
        self, hyper: Hyper, actor: Tensor, critic: Tensor, critic_input: Tensor, mask: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The heads' values [B, 2 + K] if the actor plays here, and its entropy [B, 2] over sticks and over buttons."""
        state, style = critic_input.tensor_split([self.policy.normaliser.size], 1)
        with self.backend.precision():
            output = flat.call(self.actor, actor, state, style)
        sticks, log_prob = equations.squashed_gaussian(*self.actor.gaussian(output), noise)
        branches = [logits.log_softmax(1) for logits in self.actor.logits(output, mask)]
        button_log_probs = torch.cat([mask[:, :0], *branches], 1)  # the empty part is for a game without buttons
        button_probs = button_log_probs.exp()
        with self.backend.precision():
            twins = flat.call(self.critic, critic, critic_input, sticks, button_probs)
        entropy = -torch.stack([log_prob, (button_probs * button_log_probs).sum(1)], 1)
        merged = equations.merge_twins(twins, self.settings.successor_mean)
        return hyper.value_centre + hyper.value_scale * merged, entropy

    def _target_entropy(self, hyper: Hyper, mask: Tensor) -> Tensor:
        """[2], for the sticks together and for the buttons together."""
        most = mask.new_zeros(())
        for allowed in mask.split(self.layout.branches, 1) if self.layout.branches else ():
            most = most + allowed.sum(1).log().mean()
        return torch.stack([hyper.stick_target_entropy[0] * self.layout.sticks, hyper.button_target_entropy[0] * most])

    def _relabelled(self, hyper: Hyper, start: Tensor, uniform: Tensor) -> Tensor:
        """Rewards and traits do not depend on who played, so any row can teach any style."""
        fresh = draw_styles(uniform[:, 1:], self.policy.characters)
        return torch.where(uniform[:, :1] < hyper.relabel_share, fresh, start[:, self.columns["style"]])

    def _by_anchor(self, start: Tensor, style: Tensor) -> Tensor:
        """[B, A * S], which picks a row's share of each row of a table in Hyper."""
        anchors = self.policy.personality.anchors
        return anchors(start[:, self.layout.columns["context"]], style) if anchors else style

    def _critic_input(self, hyper: Hyper, obs: Tensor, style: Tensor) -> Tensor:
        return torch.cat([self.policy.normaliser.with_statistics(obs, hyper.obs_mean, hyper.obs_scale), style], 1)

    def _actions(self, start: Tensor) -> tuple[Tensor, Tensor]:
        """The sticks that were played, and the buttons as one-hot."""
        branches = self.layout.branches
        sticks, *picks = start[:, self.columns["action"]].split([self.layout.sticks, *[1] * len(branches)], 1)
        one_hot = [pick == torch.arange(n, device=self.device) for pick, n in zip(picks, branches, strict=True)]
        return sticks, torch.cat([sticks[:, :0], *one_hot], 1)

    def _objective(self, hyper: Hyper, anchor_weights: Tensor) -> Objective:
        if not self.dialled:
            weights = anchor_weights @ hyper.objective_weights
            return Objective(weights[:, :1], weights[:, 1:], weights[:, :0])
        columns = torch.arange(anchor_weights.shape[1], device=self.device)
        is_dial = columns % self.policy.style_size >= self.policy.characters
        weights = torch.where(is_dial, 0, anchor_weights) @ hyper.objective_weights
        pulls = torch.where(is_dial, anchor_weights, 0).abs() @ hyper.objective_weights
        return Objective(weights[:, :1], weights[:, 1:], pulls[:, 1:] @ self.dial_traits)


def _entropy_bonus(params: Params, entropy: Tensor) -> Tensor:
    """−α log π [B], of sticks and buttons together."""
    return (entropy * params.log_alpha.weights.exp()).sum(1)
