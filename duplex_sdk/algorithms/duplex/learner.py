"""Ties the parts of DUPLEX together: who plays each episode, what is remembered, and when the networks learn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.base import Form, diverged
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.replay import Replay, fitting_capacity
from duplex_sdk.algorithms.common.stage import was_trial
from duplex_sdk.algorithms.common.state import State, as_arrays, join, overwrite, overwrite_tensors, part
from duplex_sdk.algorithms.duplex import tuning as schedules
from duplex_sdk.algorithms.duplex.casting import EXPLORING, Casting
from duplex_sdk.algorithms.duplex.controller import Coach
from duplex_sdk.algorithms.duplex.update import Tensors, Update
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode, Tally
from duplex_sdk.envs.world import FIRST, Rows
from duplex_sdk.networks.policy import Policy

ROUND = 4  # updates that share one sampling and one pass of the target networks
POLICY_DELAY = 2
COACH_EVERY = 256  # steps
DIAL_SPAN = 1.0  # how far a dial's end lies from a character's usual trait, in standard deviations


class DuplexLearner:
    def __init__(self, config: Config, policy: Policy, seats: int, engine: Backend) -> None:
        self.config, self.settings, self.policy, self.layout = config, config.duplex, policy, policy.layout
        self.engine, self.device = engine, engine.device
        self.update = Update(policy, config, engine)
        width = self.update.stored["style"].stop
        capacity = fitting_capacity(self.settings.replay_size, width, self.layout.pixels, config.budget.steps)
        self.replay = Replay(capacity, width, self.layout, policy.encoder.history, seats, engine.device)
        self.coach, self.casting = Coach(config, self.layout), Casting(policy, seats)
        self.survey, self.tally = GameStats(self.layout), Tally(self.layout, seats)
        self.steps, self.updates, self.coached_steps = (np.zeros((), np.int64) for _ in range(3))
        self.head_start = np.zeros(())  # the share of the schedule that a warm start skips
        self.stage = np.zeros(())  # how far along the schedule the run has come
        self.losses = {"critic": torch.zeros(()), "actor": torch.zeros(())}

        graph = self.settings.model_dump(include={"successor_entropy", "successor_mean"})
        fixed = f"{graph}{self.layout!r}{policy.characters, config.dials, policy.encoder.history}"
        self.prepare_batches, self.critic_step, self.actor_step = (
            engine.speed_up(step, fixed)
            for step in (self.update.prepare_batches, self.update.critic_step, self.update.actor_step)
        )

    def meet_random_policy(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        for episode in episodes:
            self.coach.random.add(0, episode)
        self.survey.add_random_play(episodes, time_limit)

    def warm_up(self) -> None:
        if self.engine.native:
            count, steps = ROUND * self.settings.batch_size, self.settings.return_steps
            windows, taken = torch.zeros(count, steps + 1, self.replay.table.shape[1]), torch.zeros(count, steps)
            senses = torch.zeros(2, count, self.replay.history * self.layout.frame_size)
            with torch.random.fork_rng([]):
                state = {name: tensor.clone() for name, tensor in self.update.state.items()}
                self._learn_from(state, windows, taken, senses)

    def act(self, rows: Rows) -> np.ndarray:
        for episode in self.tally.add(rows):
            self.survey.endings.add(episode)
            if self.casting.on_trial[episode.seat] != EXPLORING:
                self.coach.cast.add(self.casting.on_trial[episode.seat], episode)
        stored, deciding = self.update.stored, rows.deciding
        table = np.zeros((len(rows), stored["style"].stop), np.float32)
        table[:, stored["row"]], table[:, stored["style"]] = rows.table[:, stored["row"]], self.casting.styles_for(rows)
        positions = self.replay.add(rows, table)[deciding]
        with torch.inference_mode():
            chosen = self._choose(table[deciding], positions, self.casting.on_trial[rows.seat[deciding]] != EXPLORING)
            actions = self.policy.decoder(chosen).cpu().numpy()
        if not np.isfinite(actions).all():
            raise diverged(self.steps)
        self.replay.table[torch.from_numpy(positions), stored["chosen"]] = chosen
        self.steps += np.count_nonzero(rows.status != FIRST)
        return actions

    def learn(self, progress: float) -> None:
        due = (self.steps - self.settings.warmup_steps) / self.settings.steps_per_update
        if self.replay.first and self.replay.steps < min(self.settings.warmup_steps, self.replay.capacity // 4):
            return  # a resume lost replay, and too little has been played since
        if self.steps - self.coached_steps >= COACH_EVERY or (due >= ROUND and not self.updates):
            self.take_stock(progress)
        while self.updates + ROUND <= due:
            self.learn_round()

    def learn_round(self) -> None:
        drawn = self.replay.sample(ROUND * self.settings.batch_size, self.settings.return_steps)
        self.losses = self._learn_from(self.update.state, *drawn)
        self.updates += ROUND

    def take_stock(self, spent: float) -> None:
        """Bring the scales, the priorities and the schedules up to date."""
        progress = self.head_start.item() + (1 - self.head_start.item()) * spent
        stage = self._advance(progress, spent)
        if not all(loss.isfinite() for loss in self.losses.values()):
            raise diverged(self.steps)
        survey, self.coached_steps[...] = self.survey, self.steps
        survey.add_new_rows(self.replay)
        centre = survey.gains.mean.copy()
        centre[0] *= survey.endings.fixed_length
        scale = survey.gains.scale(centre)
        sharpness = survey.events.sharpness()
        priorities = self.coach.steer(progress, stage, int(self.updates), centre, scale, sharpness)
        discounts = schedules.discounts(survey.discount(self.settings.discount), len(self.layout.traits))

        # Taking (1 − γ) L from each reward and L from each termination lowers all values by L, and changes no choice.
        level = 0 if survey.endings.fixed_length else schedules.centring(stage) * survey.level.value(discounts[0])
        centre[0] += (1 - discounts[0]) * level
        # Traits count from the character's own mean, so that the push is no reward for surviving or for dying.
        centres = np.zeros_like(priorities)
        centres[:, : self.policy.characters] = centre + np.pad(self.coach.centres, [(0, 0), (0, 0), (1, 0)])
        sense_mean, sense_scale = survey.senses.measure()
        news = {
            "rate": self.settings.learning_rate * schedules.cooling(stage),
            "stick_entropy": schedules.stick_entropy(stage),
            "button_entropy": schedules.button_entropy(stage),
            "dial_spans": DIAL_SPAN / sharpness[self.update.dialled],
            "relabel_share": schedules.relabel_share(self.coach.ramp.item()),
            "discounts": discounts,
            "endings": np.pad([-level / scale[0]], (0, len(self.layout.traits))),
            "sense_mean": sense_mean,
            "sense_scale": sense_scale,
            "gain_centres": np.concatenate(centres),
            "gain_scale": scale,
            "priorities": np.concatenate(priorities),
        }
        for name, values in news.items():
            self.update.state[name].copy_(torch.as_tensor(values))

    def form(self) -> Form:
        """The coach's running estimates, averaged over contexts."""
        cast, random = self.coach.cast, self.coach.random.scores.mean()
        returns = np.where(cast.evidence.any(0), cast.scores.mean(0), np.nan)
        return Form(returns, cast.traits.mean(0), random, self.coach.freedom.mean(0))

    def metrics(self) -> dict[str, float]:
        sticks, buttons = self.update.state["log_temperature"].exp().tolist()
        losses = {f"{name}_loss": loss.item() for name, loss in self.losses.items()}
        return losses | {"stick_temperature": sticks, "button_temperature": buttons}

    def state(self) -> State:
        return self._arrays() | join(networks=as_arrays(self.update.state))

    def restore(self, state: State) -> None:
        overwrite(self._arrays(), state)
        overwrite_tensors(self.update.state, part(state, "networks"))

    def _advance(self, progress: float, spent: float) -> float:
        """The stage never goes back, unless the training so far was only a trial."""
        reached = max(self.stage.item(), self.coach.progress.item())  # format 1 has only the coach's
        if progress < reached:
            steps, warmup = int(self.steps), self.settings.warmup_steps
            share = (steps - warmup) / max(steps / spent - warmup, 1) if spent else 0
            if was_trial(share, int(self.updates)):
                reached = progress
                if not self.head_start:
                    self.coach.begin_again()
        self.stage[...] = max(progress, reached)
        return self.stage.item()

    def _learn_from(self, state: Tensors, windows: Tensor, taken: Tensor, senses: Tensor) -> Tensors:
        size, sticks, losses = self.settings.batch_size, self.layout.sticks, {}
        noise = torch.randn(ROUND * size, sticks, device=self.device)
        uniform = torch.rand(ROUND * size, 6 + len(self.config.dials), device=self.device)
        batches = self.prepare_batches(state, windows, taken, senses, noise, uniform)
        for i, batch in enumerate(batches.split(size), 1):
            losses["critic"] = self.critic_step(state, batch)
            if i % POLICY_DELAY == 0:
                losses["actor"] = self.actor_step(state, batch, torch.randn(size, sticks, device=self.device))
        return losses

    def _arrays(self) -> State:
        own = {name: getattr(self, name) for name in ("steps", "updates", "coached_steps", "head_start", "stage")}
        parts = join(coach=self.coach.state(), replay=self.replay.state())
        return own | parts | self.casting.state() | self.survey.state() | {"tally": self.tally.sums}

    def _choose(self, table: np.ndarray, positions: np.ndarray, on_trial: np.ndarray) -> Tensor:
        rows, trial = torch.from_numpy(table).to(self.device), torch.from_numpy(on_trial[:, None]).to(self.device)
        mask, actor = rows[:, self.layout.columns["mask"]], self.update.actor
        if not (self.updates or self.head_start) or not len(rows):
            return actor.choose_at_random(mask)
        state, style = self.policy.encoder(self.replay.senses(positions)), rows[:, self.update.stored["style"]]
        output = torch.where(trial, self.policy.actor(state, style), actor(state, style))
        return actor.choose(output, mask, randomness=~trial | (self.config.cast.plays == "sampled_action"))
