"""Ties the parts of ADAP together: each agent is born with a latent, and each rollout is learned from when full."""

from collections.abc import Sequence

import numpy as np
import torch

from duplex_sdk.algorithms.adap import equations
from duplex_sdk.algorithms.adap.settings import AdapSettings
from duplex_sdk.algorithms.adap.tuning import TUNING
from duplex_sdk.algorithms.adap.update import METRICS, Batch, Update
from duplex_sdk.algorithms.base import TrainingStats, diverged
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.collector import Collector, row_width, stored_columns
from duplex_sdk.algorithms.common.replay import require_room, rollout_capacity
from duplex_sdk.algorithms.common.stage import was_trial
from duplex_sdk.algorithms.common.state import LiveState, State, join, named_tensors
from duplex_sdk.algorithms.common.statistics import Moments
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import FIRST, TERMINATED, UNRATED, Rows
from duplex_sdk.networks.personality import SphereLayer, unit
from duplex_sdk.networks.policy import Policy

RECENT_EPISODES = 200  # in the return that is shown
VALUED_AT_ONCE = 1024  # rows, since they may hold images


class AdapLearner:
    def __init__(self, config: Config, policy: Policy[SphereLayer], seats: int, backend: Backend) -> None:
        self.settings = settings = AdapSettings.of(config)
        self.policy = policy
        self.layout = layout = policy.layout
        self.device = backend.device
        self.update = Update(policy, settings, backend)
        history = policy.normaliser.history
        self.columns = stored_columns(
            layout, latent=policy.style_size, action=layout.action_size, output=policy.actor.outputs
        )
        capacity = rollout_capacity(settings.rollout_steps, history, seats)
        require_room(capacity, row_width(self.columns), layout.pixels, "algorithm.rollout_steps", rows_each=2)
        self.collector = Collector(policy, seats, self.columns, capacity, self.device)

        self.latents = np.zeros((seats, policy.style_size), np.float32)
        self.returns = Moments(1)  # the value network learns them standardised
        self.learned_steps = np.zeros((), np.int64)
        self.learned_progress = np.zeros(())
        self.stage = np.zeros(())  # how far along the schedule the run has come
        self.episodes = np.zeros((), np.int64)
        self.recent_return = np.zeros(())
        self.metrics = torch.zeros(len(METRICS))
        self.explained_variance = 0.0

        self.step = backend.bind(self.update.step, self.update.state)

    def set_baseline(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        self.collector.set_baseline(episodes, time_limit)

    def observe(self, rows: Rows) -> None:
        recent = max(RECENT_EPISODES, 4 * len(rows))  # or a crowd's last to finish would stand for all of it
        for episode in self.collector.tally.add(rows):
            if episode.match != UNRATED:
                self.collector.curve.add(int(self.collector.steps), episode)
                self.episodes += 1
                self.recent_return += (episode.score - self.recent_return) / min(int(self.episodes), recent)
        self.deciding = self.collector.add(rows, latent=self._latents_for(rows))

    def act(self) -> np.ndarray:
        _, positions, table = self.deciding
        if not len(positions):
            return np.empty((0, self.layout.action_size), np.float32)
        actor = self.policy.actor
        with torch.inference_mode():
            output = actor(self.collector.states(positions), table[:, self.columns["latent"]])
            action = actor.choose(output, table[:, self.layout.columns["mask"]], output.new_ones(1), squash=False)
            squashed = action.clone()
            squashed[:, : actor.sticks].tanh_()
            actions = self.policy.scaler(squashed).cpu().numpy()
        self.collector.record(self.deciding, action=action, output=output)
        return actions

    def learn(self, progress: float, idle_share: float = 0) -> None:
        self._advance(progress)
        is_full = self.collector.steps - self.learned_steps >= self.settings.rollout_steps
        if not (is_full or progress - self.learned_progress >= TUNING.longest_rollout):
            return
        self.learned_steps[...] = self.collector.steps
        self.learned_progress[...] = progress
        starts, ends = self.collector.new_steps()
        self.collector.update_statistics()
        self.update.state.hyper.lr.fill_(self.settings.learning_rate * TUNING.lr_decay.at(self.stage))
        if len(starts):  # there are none if no step has ended yet, or if a resume lost them
            self._learn_rollout(starts, ends)

    def stats(self) -> TrainingStats:
        """There are no characters until training ends, so the population stands for them."""
        return TrainingStats(
            players=["population"],
            columns={"return": np.array([self.recent_return if self.episodes else np.nan])},
            cast={},
            learner={
                **dict(zip(METRICS, self.metrics.tolist(), strict=True)),
                "explained_variance": self.explained_variance,
                "value": float(self.returns.mean[0]),
                "learning_rate": self.update.state.hyper.lr.item(),
            },
        )

    def state(self) -> LiveState:
        own: State = {
            "latents": self.latents,
            "learned_steps": self.learned_steps,
            "learned_progress": self.learned_progress,
            "stage": self.stage,
            "episodes": self.episodes,
            "recent_return": self.recent_return,
        }
        returns = join(returns=self.returns.state())
        return {**own, **returns, **named_tensors(self.update.state)}

    def _advance(self, progress: float) -> None:
        """The stage never goes back, unless the training so far was only a trial."""
        if progress < self.learned_progress:  # the budget was raised
            self.learned_progress[...] = progress
            if was_trial(progress, int(self.update.state.params.actor.steps)):
                self.stage[...] = progress
        self.stage[...] = max(progress, self.stage.item())

    def _latents_for(self, rows: Rows) -> np.ndarray:
        """A finished row keeps the latent that played it."""
        if supplied := self.policy.personality.supplied:
            return unit(torch.from_numpy(rows.table[:, self.layout.obs_columns][:, supplied])).numpy()
        latents = self.latents[rows.seat]
        born = rows.status == FIRST
        if born.any():
            latents[born] = unit(torch.randn(int(born.sum()), self.policy.style_size)).numpy()
            self.latents[rows.seat[born]] = latents[born]
        return latents

    def _learn_rollout(self, starts: np.ndarray, ends: np.ndarray) -> None:
        """`starts` and `ends` are the positions in replay at which each step of the rollout began and ended."""
        packed = torch.cat(self._batch(starts, ends), 1)
        size = self.settings.batch_size
        count = max(round(len(starts) / size), 1)  # all of one size, which is what the step is compiled for
        for _ in range(self.settings.passes):
            shuffled = torch.randperm(len(starts))
            minibatches = shuffled[torch.arange(count * size) % len(starts)].view(count, size)
            latents = unit(torch.randn(count, TUNING.compared_latents, 1, self.policy.style_size)).to(self.device)
            for picked, compared in zip(minibatches, latents, strict=True):
                obs = self.collector.replay.obs(starts[picked.numpy()])
                self.metrics = self.step(obs, packed[picked], compared)
        if not (self.metrics.isfinite().all() and self.update.state.params.actor.weights.isfinite().all()):
            raise diverged(self.collector.steps)

    def _batch(self, starts: np.ndarray, ends: np.ndarray) -> Batch:
        advantages, values = self._advantages(starts, ends)
        returns = advantages + values
        self.explained_variance = equations.explained_variance(values, returns)
        self.returns.add(returns[:, None])
        # Both are standardised, so that no coefficient depends on the units of the reward.
        value_targets = (returns - self.returns.mean) / self.returns.scale()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        if not self.collector.game.has_paid:  # they are only magnified noise, which would drown the regulariser
            advantages = np.zeros_like(advantages)

        stored = self.collector.stored
        action = stored("action", starts)
        mask = stored("mask", starts)
        old_policy = self.policy.actor.distribution(stored("output", starts), mask)
        return Batch(
            latent=stored("latent", starts),
            action=action,
            mask=mask,
            old_log_prob=old_policy.log_prob(action)[:, None],
            advantage=torch.from_numpy(advantages[:, None]).to(action),
            value_target=torch.from_numpy(value_targets[:, None]).to(action),
        )

    def _advantages(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each step's advantage, and the value at its start."""
        replay = self.collector.replay
        met = np.union1d(starts, ends)
        values = np.zeros(replay.capacity)
        values[met] = self.returns.mean + self.returns.scale() * self._standardised_values(met)
        step_ending_at = np.zeros(replay.capacity, int)
        step_ending_at[ends] = np.arange(len(ends))
        status = self.collector.stored("status", ends)[:, 0].cpu().numpy()
        rewards = self.collector.stored("reward", ends)[:, 0].cpu().numpy()
        advantages = equations.gae(
            rewards,
            values=values[starts],
            next_values=values[ends],
            terminated=status == TERMINATED,
            following=step_ending_at[replay.following[ends]],
            gamma=self.collector.game.discount(self.settings.discount),
            gae_lambda=self.settings.trace_decay,
        )
        return advantages, values[starts]

    def _standardised_values(self, positions: np.ndarray) -> np.ndarray:
        values = []
        for some in np.array_split(positions, 1 + len(positions) // VALUED_AT_ONCE):
            values.append(self.update.value(self.collector.states(some), self.collector.stored("latent", some)))
        return torch.cat(values).cpu().numpy()
