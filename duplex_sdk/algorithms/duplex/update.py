"""SAC's gradient steps, with successor features. The same three functions run eagerly or compiled."""

from copy import deepcopy

import torch
from torch import Tensor

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.networks import Critic
from duplex_sdk.algorithms.duplex.styles import draw_styles
from duplex_sdk.config import Config
from duplex_sdk.envs.world import TERMINATED
from duplex_sdk.networks.policy import Policy
from duplex_sdk.spec.spaces import lay_out

Tensors = dict[str, Tensor]

TARGET_RATE = 0.04
FIRST_TEMPERATURES = (0.05, 0.3)  # sticks, buttons: any colder, and a button is settled on before it is understood
REACH = 0.5  # standard deviations from a character's usual traits
AVERAGING = 100  # the shipped actor is the mean of about the last hundredth of the actors so far


class Update:
    """Holds the networks' shapes and the settings. All that changes is in `state`, which each step is handed."""

    def __init__(self, policy: Policy, config: Config, engine: Backend) -> None:
        settings, device = config.duplex, engine.device
        self.policy, self.settings, self.engine, self.device = policy.to(device), settings, engine, device
        self.layout = layout = policy.layout
        traits, choices = len(layout.traits), sum(layout.branches)
        situation = policy.encoder.size + policy.style_size
        self.actor = deepcopy(policy.actor)
        self.critic = Critic(policy.encoder, policy.style_size, 2 + traits, settings.width).to(device)
        row_size = layout.columns["pixels"].start  # replay keeps the pixels apart
        self.stored = lay_out({"row": row_size, "chosen": layout.action_size, "style": policy.style_size})
        self.dialled = [layout.traits.index(name) for name in config.dials]
        self.batch_sizes = [situation, layout.sticks, choices, choices, 2 + traits, 1 + traits + len(self.dialled)]
        # The traits together weigh as much as the game, however many there are.
        self.head_weights = torch.tensor([1, 1] + [1 / traits] * traits, device=device)

        critic = flat.flatten(self.critic)
        table = len(layout.contexts) * policy.style_size
        self.state: Tensors = {
            **flat.adam_state("critic", critic),
            **flat.adam_state("actor", flat.flatten(self.actor)),
            **flat.adam_state("log_temperature", torch.tensor(FIRST_TEMPERATURES, device=device).log()),
            "target": critic.clone(),
            "shipped": flat.flatten(policy.actor),
            # The learner keeps the rest up to date.
            "discounts": torch.zeros(1 + traits, device=device),
            "endings": torch.zeros(1 + traits, device=device),
            "relabel_share": torch.zeros(1, device=device),
            "rate": torch.zeros(1, device=device),
            "stick_entropy": torch.zeros(1, device=device),
            "button_entropy": torch.zeros(1, device=device),
            "dial_spans": torch.zeros(len(self.dialled), device=device),
            "sense_mean": policy.encoder.mean,
            "sense_scale": policy.encoder.scale,
            "gain_centres": torch.zeros(table, 1 + traits, device=device),
            "gain_scale": torch.ones(1 + traits, device=device),
            "priorities": torch.zeros(table, 1 + traits, device=device),
        }

    def prepare_batches(
        self, state: Tensors, windows: Tensor, taken: Tensor, senses: Tensor, noise: Tensor, uniform: Tensor
    ) -> Tensor:
        """Turn replay windows into rows that hold all that the two gradient steps need."""
        layout, columns = self.layout, self.layout.columns
        start, end = windows[:, 0], windows[:, -1]
        # Rewards and traits do not depend on who played, so any row can teach any style.
        relabelled = uniform[:, :1] < state["relabel_share"]
        fresh = draw_styles(uniform[:, 1:], self.policy.characters)
        style = torch.where(relabelled, fresh, start[:, self.stored["style"]])
        place = self.policy.anchors(start[:, columns["context"]], style) if self.policy.anchors else style

        gains = windows[:, 1:, columns["reward"].start : columns["traits"].stop]
        gains = (gains - (place @ state["gain_centres"])[:, None]) / state["gain_scale"]
        terminated = end[:, columns["status"].start] == TERMINATED
        gained, weight = equations.discounted_sum(gains, taken, terminated, state["discounts"], state["endings"])
        # The second head is the value of entropy, which gains nothing from the game and shares its discount.
        gained = torch.cat([gained[:, :1], torch.zeros_like(gained[:, :1]), gained[:, 1:]], 1)
        weight = torch.cat([weight[:, :1], weight], 1)

        arrival = self._situation(state, senses[1], style)
        following, entropy = self._look_ahead(state["actor"], state["target"], arrival, end[:, columns["mask"]], noise)
        # Buttons always have entropy, so in full it would be a wage for staying alive, and a lander would hover.
        usual = state["log_temperature"][1].exp() * self._wanted_entropy(state, start[:, columns["mask"]])[1]
        target = equations.bootstrapped_target(gained, weight, following, _bonus(state, entropy) - usual)

        sticks, *picks = start[:, self.stored["chosen"]].split([layout.sticks, *[1] * len(layout.branches)], 1)
        buttons = [pick == torch.arange(n, device=self.device) for pick, n in zip(picks, layout.branches, strict=True)]
        situation, priorities = self._situation(state, senses[0], style), self._priorities(state, place)
        return torch.cat([situation, sticks, *buttons, start[:, columns["mask"]], target, priorities], 1)

    def critic_step(self, state: Tensors, batch: Tensor) -> Tensor:
        situation, sticks, buttons, _, target, _ = batch.split(self.batch_sizes, 1)
        critic = state["critic"].detach().requires_grad_()
        with self.engine.precision():
            estimate = flat.call(self.critic, critic, situation, sticks, buttons)
        loss = ((estimate - target).square() * self.head_weights).sum() / len(batch)
        flat.adam_step(state, "critic", torch.autograd.grad(loss, critic)[0], state["rate"])
        return loss.detach()

    def actor_step(self, state: Tensors, batch: Tensor, noise: Tensor) -> Tensor:
        """Also moves the temperatures, the target critic and the shipped actor."""
        situation, _, _, mask, _, priorities = batch.split(self.batch_sizes, 1)
        actor = state["actor"].detach().requires_grad_()
        values, entropy = self._look_ahead(actor, state["critic"], situation, mask, noise)
        bonus = _bonus(state, entropy)
        successor_entropy = (values[:, 1] + bonus) * self.settings.successor_entropy
        reach = REACH / (1 - state["discounts"][1])
        push, dial_push = priorities[:, 1:].tensor_split([len(self.layout.traits)], 1)
        diversity = equations.diversity_value(values[:, 2:], successor_entropy, push, reach)
        if self.dialled:
            turns, spans = situation[:, -len(self.dialled) :], state["dial_spans"] / (1 - state["discounts"][1])
            diversity = diversity + equations.dial_value(values[:, 2:][:, self.dialled], turns, dial_push, spans)
        loss = -(priorities[:, 0] * values[:, 0] + bonus + diversity).mean()
        flat.adam_step(state, "actor", torch.autograd.grad(loss, actor)[0], state["rate"])

        surplus = entropy.detach().mean(0) - self._wanted_entropy(state, mask)
        flat.adam_step(state, "log_temperature", surplus, state["rate"])
        state["log_temperature"].clamp_(-12, 2)
        state["target"].lerp_(state["critic"], TARGET_RATE)
        state["shipped"].lerp_(state["actor"], AVERAGING / (AVERAGING + state["actor_steps"]))
        return loss.detach()

    def _look_ahead(
        self, actor: Tensor, critic: Tensor, situation: Tensor, mask: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The heads' values [B, X] if the actor plays here, and its entropy [B, 2] over sticks and over buttons."""
        with self.engine.precision():
            output = flat.call(self.actor, actor, *situation.tensor_split([self.policy.encoder.size], 1))
        sticks, log_density = equations.squashed_gaussian(*self.actor.gaussian(output), noise)
        log_chances = torch.cat(
            [mask[:, :0], *(logits.log_softmax(1) for logits in self.actor.logits(output, mask))], 1
        )
        chances = log_chances.exp()
        with self.engine.precision():
            twins = flat.call(self.critic, critic, situation, sticks, chances)
        entropy = -torch.stack([log_density, (chances * log_chances).sum(1)], 1)
        return equations.merge_twins(twins, self.settings.successor_mean), entropy

    def _priorities(self, state: Tensors, place: Tensor) -> Tensor:
        """The weight of the game's value, the character's push, and the strength of each dial's."""
        if not self.dialled:
            return place @ state["priorities"]
        is_dial = torch.arange(place.shape[1], device=self.device) % self.policy.style_size >= self.policy.characters
        dials = ((place * is_dial).abs() @ state["priorities"])[:, 1:][:, self.dialled]
        return torch.cat([(place * ~is_dial) @ state["priorities"], dials], 1)

    def _situation(self, state: Tensors, senses: Tensor, style: Tensor) -> Tensor:
        scales = {"mean": state["sense_mean"], "scale": state["sense_scale"]}
        return torch.cat([torch.func.functional_call(self.policy.encoder, scales, senses), style], 1)

    def _wanted_entropy(self, state: Tensors, mask: Tensor) -> Tensor:
        most = mask.new_zeros(())
        for allowed in mask.split(self.layout.branches, 1) if self.layout.branches else ():
            most = most + allowed.sum(1).log().mean()
        return torch.stack([state["stick_entropy"][0] * self.layout.sticks, state["button_entropy"][0] * most])


def _bonus(state: Tensors, entropy: Tensor) -> Tensor:
    return (entropy * state["log_temperature"].exp()).sum(1)
