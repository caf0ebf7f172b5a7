"""Ties the parts of DUPLEX together: who plays each episode, what is remembered, and when the networks learn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.base import TrainingStats, diverged
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.collector import Collector, row_width
from duplex_sdk.algorithms.common.replay import fitting_capacity
from duplex_sdk.algorithms.common.stage import was_trial
from duplex_sdk.algorithms.common.state import LiveState, join, named_tensors
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.constraints import Constraint
from duplex_sdk.algorithms.duplex.controller import DiversityController, Units
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.styles import EXPLORING, STYLE_DRAWS, StyleSampler
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.algorithms.duplex.update import ACTOR_METRICS, Update
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import Rows
from duplex_sdk.networks.personality import SimplexLayer
from duplex_sdk.networks.policy import Policy
from duplex_sdk.results.figures import character_name, nearest_distances
from duplex_sdk.results.quality import quality


class DuplexLearner:
    def __init__(
        self, config: Config, policy: Policy[SimplexLayer], seats: int, backend: Backend, constraint: type[Constraint]
    ) -> None:
        self.config = config
        self.settings = settings = DuplexSettings.of(config)
        self.policy = policy
        self.layout = layout = policy.layout
        self.backend = backend
        self.update = update = Update(policy, settings, backend)
        capacity = fitting_capacity(settings.replay_size, row_width(update.columns), layout.pixels, config.budget.steps)
        self.collector = Collector(policy, seats, update.columns, capacity, backend.device)
        self.controller = DiversityController(config, layout, constraint)
        self.sampler = StyleSampler(policy.characters, policy.style_size, seats)

        self.updates = np.zeros((), np.int64)
        self.refreshed_steps = np.zeros((), np.int64)
        self.progress_offset = np.zeros(())  # the share of the schedules that a warm start skips
        self.stage = np.zeros(())  # how far along the schedules the run has come
        self.critic_loss = torch.zeros(())
        self.actor_metrics = torch.zeros(len(ACTOR_METRICS))

        ablations = settings.model_dump(include={"successor_entropy", "successor_mean"})
        graph = f"{ablations}{layout!r}{policy.space}{policy.normaliser.history}"
        self.prepare_batches = backend.bind(update.prepare_batches, update.state, graph)
        self.critic_step = backend.bind(update.critic_step, update.state, graph)
        self.actor_step = backend.bind(update.actor_step, update.state, graph)

    def set_baseline(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        for episode in episodes:
            self.controller.baseline.add(0, episode)
        self.collector.game.add_random_play(episodes, time_limit)

    def compile(self) -> None:
        size = self.settings.batch_size
        count = TUNING.updates_per_round * size
        steps = self.settings.return_steps
        self.prepare_batches.prepare(
            torch.zeros(count, steps + 1, row_width(self.update.columns)),
            torch.zeros(count, steps),
            torch.zeros(2, count, self.policy.normaliser.history * self.layout.frame_size),
            torch.zeros(count, self.layout.sticks),
            torch.zeros(count, self._relabel_draws),
        )
        batch = torch.zeros(size, sum(self.update.batch_widths))
        self.critic_step.prepare(batch)
        self.actor_step.prepare(batch, torch.zeros(size, self.layout.sticks))

    def observe(self, rows: Rows) -> None:
        for episode in self.collector.tally.add(rows):
            self.collector.game.endings.add(episode)
            if (character := self.sampler.rated_character[episode.seat]) != EXPLORING:
                self.controller.stats.add(character, episode)
        self.deciding = self.collector.add(rows, style=self.sampler.styles_for(rows))

    def act(self) -> np.ndarray:
        with torch.inference_mode():
            chosen = self._choose()
            actions = self.policy.scaler(chosen).cpu().numpy()
        if not np.isfinite(actions).all():
            raise diverged(self.collector.steps)
        self.collector.record(self.deciding, action=chosen)
        return actions

    def learn(self, progress: float) -> None:
        replay = self.collector.replay
        steps = self.collector.steps
        if replay.first and replay.steps < min(self.settings.warmup_steps, replay.capacity // 4):
            return  # a resume lost replay, and too little has been played since
        due = (steps - self.settings.warmup_steps) / self.settings.steps_per_update
        about_to_begin = due >= TUNING.updates_per_round and not self.updates
        if steps - self.refreshed_steps >= TUNING.refresh_steps or about_to_begin:
            self.refresh(progress)
        while self.updates + TUNING.updates_per_round <= due:
            self.learn_round()

    def learn_round(self) -> None:
        """A few updates, which share one sampling and one pass of the target networks."""
        size = self.settings.batch_size
        count = TUNING.updates_per_round * size
        windows = self.collector.replay.sample(count, self.settings.return_steps)
        noise = self._noise(count)
        uniform = torch.rand(count, self._relabel_draws, device=self.backend.device)
        for number, batch in enumerate(self.prepare_batches(*windows, noise, uniform).split(size), 1):
            self.critic_loss = self.critic_step(batch)
            if number % TUNING.policy_delay == 0:
                self.actor_metrics = self.actor_step(batch, self._noise(size))
        self.updates += TUNING.updates_per_round

    def refresh(self, spent: float) -> None:
        """Bring the statistics, the characters' objectives and the schedules up to date."""
        if not (self.critic_loss.isfinite() and self.actor_metrics.isfinite().all()):
            raise diverged(self.collector.steps)
        offset = self.progress_offset.item()
        progress = offset + (1 - offset) * spent
        stage = self._advance(progress, spent)
        self.refreshed_steps[...] = self.collector.steps
        self.collector.update_statistics()
        units = self._units()
        weights = self.controller.objective_weights(progress, stage, int(self.updates), units)

        hyper = self.update.state.hyper
        _set(hyper.objective_weights, np.concatenate(weights))
        _set(hyper.lr, self.settings.learning_rate * TUNING.lr_decay.at(stage))
        _set(hyper.stick_target_entropy, TUNING.stick_target_entropy.at(stage))
        _set(hyper.button_target_entropy, TUNING.button_target_entropy.at(stage))
        _set(hyper.relabel_share, TUNING.relabel_share.at(self.controller.ramp))
        _set(hyper.dial_spans, TUNING.dial_span / units.sharpness[self.update.dialled])
        self._set_critic_units(units, stage)

    def stats(self) -> TrainingStats:
        """The controller's running estimates, averaged over contexts."""
        stats = self.controller.stats
        rated = stats.counts.any(0)
        returns = np.where(rated, stats.returns.mean(0), np.nan)
        random = self.controller.baseline.returns.mean()
        traits = stats.traits.mean(0)[rated] if rated.any() else stats.traits.mean(0)
        stick_alpha, button_alpha = self.update.state.params.log_alpha.weights.exp().tolist()
        return TrainingStats(
            players=[character_name(i) for i in range(self.policy.characters)],
            columns={
                "return": returns,
                "quality": quality(returns, np.max(returns, where=rated, initial=random), random),
                "freedom": self.controller.lambda_.mean(0),
            },
            cast={"spread": nearest_distances(traits).mean(), "diversity": float(equations.diversity(traits))},
            learner={
                "critic_loss": self.critic_loss.item(),
                **dict(zip(ACTOR_METRICS, self.actor_metrics.tolist(), strict=True)),
                "stick_temperature": stick_alpha,
                "button_temperature": button_alpha,
                "learning_rate": self.update.state.hyper.lr.item(),
            },
        )

    def state(self) -> LiveState:
        own = {
            "updates": self.updates,
            "refreshed_steps": self.refreshed_steps,
            "progress_offset": self.progress_offset,
            "stage": self.stage,
        }
        parts = join(controller=self.controller.state(), sampler=self.sampler.state())
        return {**own, **parts, **named_tensors(self.update.state)}

    @property
    def _relabel_draws(self) -> int:
        return 1 + STYLE_DRAWS + len(self.update.dialled)

    def _noise(self, rows: int) -> Tensor:
        return torch.randn(rows, self.layout.sticks, device=self.backend.device)

    def _choose(self) -> Tensor:
        """Explorers sample from the actor that learns. A rated character plays as it would ship."""
        seats, positions, table = self.deciding
        actor = self.update.actor
        mask = table[:, self.layout.columns["mask"]]
        if not (self.updates or self.progress_offset) or not len(seats):
            return actor.choose_at_random(mask)
        is_rated = torch.from_numpy(self.sampler.rated_character[seats, None] != EXPLORING).to(self.backend.device)
        state = self.collector.states(positions)
        style = table[:, self.update.columns["style"]]
        output = torch.where(is_rated, self.policy.actor(state, style), actor(state, style))
        return actor.choose(output, mask, randomness=~is_rated | (self.config.cast.plays == "sampled_action"))

    def _advance(self, progress: float, spent: float) -> float:
        """The stage never goes back, unless the training so far was only a trial."""
        if progress < self.stage:
            steps = int(self.collector.steps)
            warmup = self.settings.warmup_steps
            share_of_learning = (steps - warmup) / max(steps / spent - warmup, 1) if spent else 0
            if was_trial(share_of_learning, int(self.updates)):
                self.stage[...] = progress
                if not self.progress_offset:
                    self.controller.begin_again()
        self.stage[...] = max(progress, self.stage.item())
        return self.stage.item()

    def _units(self) -> Units:
        game = self.collector.game
        centre = game.cumulants.mean.copy()
        if not game.endings.fixed_length:  # the mean reward is then the wage for staying alive, and has to stay
            centre[0] = 0
        return Units(centre, game.cumulants.scale(centre), game.events.sharpness())

    def _set_critic_units(self, units: Units, stage: float) -> None:
        """The discounts, and what is taken off each cumulant before the critic learns it."""
        game = self.collector.game
        hyper = self.update.state.hyper
        traits = len(self.layout.traits)
        gamma = game.discount(self.settings.discount)
        # Taking (1 − γ) L from each reward and L from each termination lowers all values by L, and changes no choice.
        offset = 0 if game.endings.fixed_length else TUNING.value_centring.at(stage) * game.value_offset.value(gamma)
        centre = units.centre.copy()
        centre[0] += (1 - gamma) * offset
        # Traits count from the character's own mean, so that the push is no reward for surviving or for dying.
        centres = np.zeros((len(self.layout.contexts), self.policy.style_size, 1 + traits))
        centres[:, : self.policy.characters] = centre
        centres[:, : self.policy.characters, 1:] += self.controller.centres
        _set(hyper.discounts, np.array([gamma] + [min(gamma, TUNING.trait_discount)] * traits))
        _set(hyper.terminal_values, np.array([-offset / units.scale[0]] + [0] * traits))
        _set(hyper.cumulant_centres, np.concatenate(centres))
        _set(hyper.cumulant_scale, units.scale)


def _set(tensor: Tensor, values: np.ndarray | float) -> None:
    tensor.copy_(torch.as_tensor(values))
