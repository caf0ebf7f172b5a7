"""SAC's gradient steps, with successor features. The same three steps run eagerly or compiled.

Shapes: B rows, K traits, D dials, S numbers in a style, A anchor contexts.
"""

from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.collector import stored_columns
from duplex_sdk.algorithms.common.flat import Adam
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.networks import Critic, Heads
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.styles import draw_styles
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.world import TERMINATED
from duplex_sdk.networks.personality import SimplexLayer
from duplex_sdk.networks.policy import Policy

ACTOR_METRICS = ("actor_loss", "q_value", "stick_entropy", "button_entropy")


class Params(NamedTuple):
    """What the steps learn. Each network's weights are one flat vector."""

    critic: Adam
    actor: Adam
    log_alpha: Adam  # the temperatures of sticks and of buttons
    target_critic: Tensor
    ema_actor: Tensor  # the one that ships


class Hyper(NamedTuple):
    """What the steps only read. The learner keeps it up to date."""

    lr: Tensor
    discounts: Tensor  # γ [1 + K]
    terminal_values: Tensor  # what a termination is worth [1 + K]
    relabel_share: Tensor
    stick_target_entropy: Tensor  # for each stick
    button_target_entropy: Tensor  # as a share of the most that the allowed choices can have
    dial_spans: Tensor  # [D]
    obs_mean: Tensor
    obs_scale: Tensor
    cumulant_centres: Tensor  # [A * S, 1 + K]
    cumulant_scale: Tensor  # [1 + K]
    objective_weights: Tensor  # [A * S, 1 + K]


class UpdateState(NamedTuple):
    params: Params
    hyper: Hyper


class Batch(NamedTuple):
    """All that the two gradient steps need. It travels as one tensor, with these side by side."""

    critic_input: Tensor  # the state, then the style
    sticks: Tensor
    buttons: Tensor  # one-hot
    mask: Tensor
    target: Tensor  # y, for each of the critic's Heads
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
        self.actor = deepcopy(policy.actor)  # which explores and learns; the policy's own is its moving average
        self.critic = Critic(policy.normaliser, policy.style_size, settings.width).to(self.device)
        self.columns = stored_columns(layout, action=layout.action_size, style=policy.style_size)
        self.dialled = [layout.traits.index(name) for name in policy.space.dials]

        traits = len(layout.traits)
        widths = {
            "critic_input": policy.normaliser.size + policy.style_size,
            "sticks": layout.sticks,
            "buttons": sum(layout.branches),
            "mask": sum(layout.branches),
            "target": self.critic.heads,
            "game_weight": 1,
            "w": traits,
            "dial_weights": len(self.dialled),
        }
        self.batch_widths = [widths[name] for name in Batch._fields]
        # The traits together weigh as much as the game, however many there are.
        self.head_weights = torch.tensor([1, 1] + [1 / traits] * traits, device=self.device)
        self.state = UpdateState(self._first_params(), self._first_hyper())

    def unpack(self, packed: Tensor) -> Batch:
        return Batch(*packed.split(self.batch_widths, 1))

    def prepare_batches(
        self, state: UpdateState, rows: Tensor, taken: Tensor, obs: Tensor, noise: Tensor, uniform: Tensor
    ) -> Tensor:
        """Turn replay's Windows into a packed Batch. `noise` is for the next sticks, and `uniform` for relabelling."""
        start = rows[:, 0]
        style = self._relabelled(state.hyper, start, uniform)
        anchor_weights = self._by_anchor(start, style)
        next_input = self._critic_input(state.hyper, obs[1], style)
        sticks, buttons = self._actions(start)
        game_weight, w, dial_weights = self._objective(state.hyper, anchor_weights)
        batch = Batch(
            critic_input=self._critic_input(state.hyper, obs[0], style),
            sticks=sticks,
            buttons=buttons,
            mask=start[:, self.layout.columns["mask"]],
            target=self._target(state, rows, taken, anchor_weights, next_input, noise),
            game_weight=game_weight,
            w=w,
            dial_weights=dial_weights,
        )
        return torch.cat(batch, 1)

    def critic_step(self, state: UpdateState, packed: Tensor) -> Tensor:
        """Returns the loss."""
        batch = self.unpack(packed)
        critic = state.params.critic.differentiable()
        with self.backend.precision():
            estimate = flat.call(self.critic, critic, batch.critic_input, batch.sticks, batch.buttons)
        loss = ((estimate - batch.target).square() * self.head_weights).sum() / len(packed)
        state.params.critic.step(torch.autograd.grad(loss, critic)[0], state.hyper.lr)
        return loss.detach()

    def actor_step(self, state: UpdateState, packed: Tensor, noise: Tensor) -> Tensor:
        """All that follows the policy delay. Returns the ACTOR_METRICS."""
        params, hyper = state
        batch = self.unpack(packed)
        loss, q_value, entropy = self._update_actor(params, hyper, batch, noise)
        self._update_temperatures(params, hyper, entropy, batch.mask)
        params.target_critic.lerp_(params.critic.weights, TUNING.tau)
        params.ema_actor.lerp_(params.actor.weights, TUNING.ema_window / (TUNING.ema_window + params.actor.steps))
        return torch.stack([loss, q_value, *entropy])

    def _update_actor(self, params: Params, hyper: Hyper, batch: Batch, noise: Tensor) -> tuple[Tensor, ...]:
        """Maximises game_weight Q + Q_d − α log π. Returns the loss, the mean Q, and the mean entropies [2]."""
        actor = params.actor.differentiable()
        outputs, entropy = self._policy_values(actor, params.critic.weights, batch.critic_input, batch.mask, noise)
        heads = Heads.of(outputs)
        entropy_bonus = _entropy_bonus(params, entropy)
        diversity = self._diversity_value(hyper, batch, heads, entropy_bonus)
        loss = -(batch.game_weight[:, 0] * heads.value + entropy_bonus + diversity).mean()
        params.actor.step(torch.autograd.grad(loss, actor)[0], hyper.lr)
        return loss.detach(), heads.value.detach().mean(), entropy.detach().mean(0)

    def _update_temperatures(self, params: Params, hyper: Hyper, entropy: Tensor, mask: Tensor) -> None:
        params.log_alpha.step(entropy - self._target_entropy(hyper, mask), hyper.lr)
        params.log_alpha.weights.clamp_(*TUNING.log_temperature_range)

    def _diversity_value(self, hyper: Hyper, batch: Batch, heads: Heads, entropy_bonus: Tensor) -> Tensor:
        forgetting = 1 - hyper.discounts[1]  # turns a trait's mean per step into its ψ
        if self.settings.successor_entropy:
            successor_entropy = heads.entropy + entropy_bonus
        else:
            successor_entropy = torch.zeros_like(entropy_bonus)
        value = equations.diversity_value(heads.successors, successor_entropy, batch.w, TUNING.reach / forgetting)
        if not self.dialled:
            return value
        turns = batch.critic_input[:, -len(self.dialled) :]
        spans = hyper.dial_spans / forgetting
        return value + equations.dial_value(heads.successors[:, self.dialled], turns, batch.dial_weights, spans)

    def _target(
        self, state: UpdateState, rows: Tensor, taken: Tensor, anchor_weights: Tensor, next_input: Tensor, noise: Tensor
    ) -> Tensor:
        """y [B, 2 + K]: the n-step return of each head, and the target critic's estimate of the rest."""
        params, hyper = state
        columns = self.layout.columns
        start = rows[:, 0]
        end = rows[:, -1]
        cumulants = rows[:, 1:, self.layout.cumulant_columns]
        cumulants = (cumulants - (anchor_weights @ hyper.cumulant_centres)[:, None]) / hyper.cumulant_scale
        terminated = end[:, columns["status"].start] == TERMINATED
        returns, bootstrap = equations.n_step_return(
            cumulants, taken, terminated, hyper.discounts, hyper.terminal_values
        )
        # The entropy head gains nothing from the game, and shares the reward's discount.
        returns = torch.cat([returns[:, :1], torch.zeros_like(returns[:, :1]), returns[:, 1:]], 1)
        bootstrap = torch.cat([bootstrap[:, :1], bootstrap], 1)

        next_values, entropy = self._policy_values(
            params.actor.weights, params.target_critic, next_input, end[:, columns["mask"]], noise
        )
        # Buttons always have entropy, so in full it would be a wage for staying alive, and a lander would hover.
        usual_bonus = params.log_alpha.weights[1].exp() * self._target_entropy(hyper, start[:, columns["mask"]])[1]
        return equations.bootstrapped_target(
            returns, bootstrap, next_values, _entropy_bonus(params, entropy) - usual_bonus
        )

    def _policy_values(
        self, actor: Tensor, critic: Tensor, critic_input: Tensor, mask: Tensor, noise: Tensor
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
        return equations.merge_twins(twins, self.settings.successor_mean), entropy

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

    def _objective(self, hyper: Hyper, anchor_weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The weight of the game's value, w, and how strongly each dial pulls."""
        if not self.dialled:
            weights = anchor_weights @ hyper.objective_weights
            return weights[:, :1], weights[:, 1:], weights[:, :0]
        columns = torch.arange(anchor_weights.shape[1], device=self.device)
        is_dial = columns % self.policy.style_size >= self.policy.characters
        weights = torch.where(is_dial, 0, anchor_weights) @ hyper.objective_weights
        pulls = torch.where(is_dial, anchor_weights, 0).abs() @ hyper.objective_weights
        return weights[:, :1], weights[:, 1:], pulls[:, 1:][:, self.dialled]

    def _first_params(self) -> Params:
        critic = flat.flatten(self.critic)
        return Params(
            critic=Adam.of(critic),
            actor=Adam.of(flat.flatten(self.actor)),
            log_alpha=Adam.of(torch.tensor(TUNING.first_temperatures, device=self.device).log()),
            target_critic=critic.clone(),
            ema_actor=flat.flatten(self.policy.actor),
        )

    def _first_hyper(self) -> Hyper:
        cumulants = 1 + len(self.layout.traits)
        styles = len(self.layout.contexts) * self.policy.style_size
        with self.device:
            return Hyper(
                lr=torch.zeros(1),
                discounts=torch.zeros(cumulants),
                terminal_values=torch.zeros(cumulants),
                relabel_share=torch.zeros(1),
                stick_target_entropy=torch.zeros(1),
                button_target_entropy=torch.zeros(1),
                dial_spans=torch.zeros(len(self.dialled)),
                obs_mean=self.policy.normaliser.mean,
                obs_scale=self.policy.normaliser.scale,
                cumulant_centres=torch.zeros(styles, cumulants),
                cumulant_scale=torch.ones(cumulants),
                objective_weights=torch.zeros(styles, cumulants),
            )


def _entropy_bonus(params: Params, entropy: Tensor) -> Tensor:
    """−α log π [B], of sticks and buttons together."""
    return (entropy * params.log_alpha.weights.exp()).sum(1)
