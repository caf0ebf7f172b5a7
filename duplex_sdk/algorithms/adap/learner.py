"""Ties the parts of ADAP together: each agent is born with a latent, and each rollout is learned from when full."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.adap import equations
from duplex_sdk.algorithms.adap.update import LATENTS, METRICS, Update
from duplex_sdk.algorithms.base import diverged
from duplex_sdk.algorithms.common.backend import Backend
from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.replay import Replay, require_room
from duplex_sdk.algorithms.common.stage import was_trial
from duplex_sdk.algorithms.common.state import State, as_arrays, join, overwrite, overwrite_tensors, part
from duplex_sdk.algorithms.common.statistics import Moments
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode, Tally
from duplex_sdk.envs.world import FIRST, TERMINATED, UNRATED, Rows
from duplex_sdk.networks.policy import Policy, unit
from duplex_sdk.spec.spaces import lay_out

RECENT_EPISODES = 200  # in the return that is shown
LONGEST_ROLLOUT = 1 / 8  # as a share of the budget, or a short run in a slow game would end before it learned
COOLING = ((0.3, 1), (1, 0.05))  # the share of the learning rate that is left, by the share of the budget that is spent


class AdapLearner:
    def __init__(self, config: Config, policy: Policy, seats: int, engine: Backend) -> None:
        self.settings, self.policy, self.engine, self.device = config.adap, policy, engine, engine.device
        self.layout = layout = policy.layout
        self.update = Update(policy, self.settings, engine)
        sizes = {"latent": policy.latent_size, "drawn": layout.action_size, "output": policy.actor.outputs}
        self.stored = lay_out({"row": layout.columns["pixels"].start, **sizes})
        # One rollout, even of one-step episodes, with the report that overfills it and the frames that it starts from.
        history, width = policy.encoder.history, self.stored["output"].stop
        capacity = 2 * self.settings.rollout_steps + (3 + history) * seats
        require_room(capacity, width, layout.pixels, "algorithm.rollout_steps", rows_each=2)
        self.replay = Replay(capacity, width, layout, history, seats, self.device)
        self.survey, self.tally, self.returns = GameStats(layout), Tally(layout, seats), Moments(1)
        self.latents = np.zeros((seats, policy.latent_size), np.float32)
        self.steps, self.learned_steps, self.episodes = (np.zeros((), np.int64) for _ in range(3))
        self.recent_return, self.learned_progress, self.head_start, self.stage = (np.zeros(()) for _ in range(4))
        self.latest = torch.zeros(len(METRICS))
        graph = self.settings.model_dump(include={"model", "latent"}), self.update.diverse, history
        self.step = engine.speed_up(self.update.step, f"{graph}{layout!r}")

    def meet_random_policy(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        self.survey.add_random_play(episodes, time_limit)

    def warm_up(self) -> None:
        if self.engine.native:
            size, state = self.settings.batch_size, {name: t.clone() for name, t in self.update.state.items()}
            widths = self.replay.history * self.layout.frame_size, sum(self.update.batch_sizes)
            self.step(state, *(torch.zeros(size, n) for n in widths), torch.zeros(LATENTS, 1, self.policy.latent_size))

    def act(self, rows: Rows) -> np.ndarray:
        recent = max(RECENT_EPISODES, 4 * len(rows))  # or a crowd's last to finish would stand for all of it
        for episode in self.tally.add(rows):
            if episode.match != UNRATED:
                self.episodes += 1
                self.recent_return += (episode.score - self.recent_return) / min(int(self.episodes), recent)
        stored, deciding, actor = self.stored, rows.deciding, self.policy.actor
        table = np.zeros((len(rows), stored["output"].stop), np.float32)
        table[:, stored["row"]], table[:, stored["latent"]] = rows.table[:, stored["row"]], self._latents_for(rows)
        positions = self.replay.add(rows, table)[deciding]
        self.steps += np.count_nonzero(rows.status != FIRST)
        if not len(positions):
            return np.empty((0, self.layout.action_size), np.float32)
        with torch.inference_mode():
            own = torch.from_numpy(table[deciding]).to(self.device)
            output = actor(self.policy.encoder(self.replay.senses(positions)), own[:, stored["latent"]])
            drawn = actor.choose(output, own[:, self.layout.columns["mask"]], output.new_ones(1), squash=False)
            kept = torch.cat([drawn, output], 1)
            drawn[:, : actor.sticks].tanh_()
            actions = self.policy.decoder(drawn).cpu().numpy()
        self.replay.table[torch.from_numpy(positions), stored["drawn"].start :] = kept
        return actions

    def learn(self, progress: float) -> None:
        self._advance(progress)
        full = self.steps - self.learned_steps >= self.settings.rollout_steps
        if not (full or progress - self.learned_progress >= LONGEST_ROLLOUT):
            return
        first, state = int(self.survey.measured_rows), self.update.state
        self.learned_steps[...], self.learned_progress[...] = self.steps, progress
        self.survey.add_new_rows(self.replay)
        for name, values in zip(("sense_mean", "sense_scale"), self.survey.senses.measure(), strict=True):
            state[name].copy_(torch.from_numpy(values))
        state["rate"].fill_(self.settings.learning_rate * float(np.interp(self.stage, *COOLING)))
        starts, ends = self.replay.steps_since(first)
        if not len(starts):  # none has ended yet, or a resume lost them
            return
        lessons, size = self._lessons(starts, ends), self.settings.batch_size
        batches = max(round(len(starts) / size), 1)  # all of one size, which is what the step was compiled for
        for _ in range(self.settings.passes):
            order = torch.randperm(len(starts))[torch.arange(batches * size) % len(starts)].view(batches, size)
            compared = unit(torch.randn(batches, LATENTS, 1, self.policy.latent_size)).to(self.device)
            for picked, latents in zip(order, compared, strict=True):
                senses, batch = self.replay.senses(starts[picked.numpy()]), lessons[picked]
                self.latest = self.step(state, senses, batch, latents)
        if not (self.latest.isfinite().all() and state["actor"].isfinite().all()):
            raise diverged(self.steps)

    def form(self) -> float:
        return float(self.recent_return) if self.episodes else np.nan

    def metrics(self) -> dict[str, float]:
        return dict(zip(METRICS, self.latest.tolist(), strict=True))

    def state(self) -> State:
        return self._arrays() | join(networks=as_arrays(self.update.state))

    def restore(self, state: State) -> None:
        overwrite(self._arrays(), state)
        overwrite_tensors(self.update.state, part(state, "networks"))

    def _advance(self, progress: float) -> None:
        """The stage never goes back, unless the training so far was only a trial."""
        reached = max(self.stage.item(), self.learned_progress.item())  # format 1 has only the latter
        if progress < self.learned_progress:  # the budget was raised
            self.learned_progress[...] = progress
            if was_trial(progress, int(self.update.state["actor_steps"])):
                reached = progress
        self.stage[...] = max(progress, reached)

    def _latents_for(self, rows: Rows) -> np.ndarray:
        """A finished row keeps the latent that played it."""
        if self.policy.supplied:
            return unit(torch.from_numpy(rows.table[:, self.layout.senses][:, self.policy.supplied])).numpy()
        latents, born = self.latents[rows.seat], rows.status == FIRST
        if born.any():
            fresh = unit(torch.randn(int(born.sum()), self.policy.latent_size))
            latents[born] = self.latents[rows.seat[born]] = fresh.numpy()
        return latents

    def _lessons(self, starts: np.ndarray, ends: np.ndarray) -> Tensor:
        """For each step, what `Update.step` needs besides the senses."""
        columns, stored, table = self.layout.columns, self.stored, self.replay.table
        values = np.zeros(self.replay.capacity)
        met = np.union1d(starts, ends)
        values[met] = self.returns.mean + self.returns.scale() * self._values(met)
        index = np.zeros(self.replay.capacity, int)
        index[ends] = np.arange(len(ends))
        status, rewards = table[:, [columns["status"].start, columns["reward"].start]][ends].cpu().numpy().T
        discount, following = self.survey.discount(self.settings.discount), index[self.replay.following[ends]]
        advantages = equations.advantages(
            rewards, values[starts], values[ends], status == TERMINATED, following, discount, self.settings.trace_decay
        )
        returns = advantages + values[starts]
        self.returns.add(returns[:, None])
        # Both are standardised, so that no coefficient depends on the units of the reward.
        targets = (returns - self.returns.mean) / self.returns.scale()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        # Until the game first pays they are only magnified noise, which would drown the regulariser's exploring.
        advantages *= self.survey.gains.mean[0] != 0 or self.survey.gains.variance[0] > 0

        latent, drawn, output = (table[:, stored[name]][starts] for name in ("latent", "drawn", "output"))
        mask = table[:, columns["mask"]][starts]
        likelihood = equations.log_likelihood(*self.update.distribution(output, mask), drawn)
        numbers = torch.from_numpy(np.column_stack([advantages, targets])).to(table)
        return torch.cat([latent, drawn, mask, likelihood[:, None], numbers], 1)

    def _values(self, positions: np.ndarray) -> np.ndarray:
        """A few at a time, since the rows may hold images."""
        latents, values = self.replay.table[:, self.stored["latent"]], []
        for some in np.array_split(positions, 1 + len(positions) // 1024):
            values.append(self.update.value(self.policy.encoder(self.replay.senses(some)), latents[some]))
        return torch.cat(values).cpu().numpy()

    def _arrays(self) -> State:
        names = ("steps", "learned_steps", "learned_progress", "stage", "episodes", "latents", "recent_return")
        own = {name: getattr(self, name) for name in names} | {"tally": self.tally.sums}
        return own | self.survey.state() | join(replay=self.replay.state(), returns=self.returns.state())
