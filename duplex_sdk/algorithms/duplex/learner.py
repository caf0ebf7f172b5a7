"""Ties the parts of DUPLEX together: who plays each episode, what is remembered, and when the networks learn."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from duplex_sdk.algorithms.compiled import GraphedStep, NativeStep, Step
from duplex_sdk.algorithms.duplex import schedules
from duplex_sdk.algorithms.duplex.coach import Coach
from duplex_sdk.algorithms.duplex.styles import draw_styles
from duplex_sdk.algorithms.duplex.update import Tensors, Update
from duplex_sdk.algorithms.engine import Engine
from duplex_sdk.algorithms.replay import Replay, fitting_capacity
from duplex_sdk.algorithms.scales import Endings, Events, Level, Moments, SenseScales
from duplex_sdk.algorithms.state import State, join, overwrite, part
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode, Tally
from duplex_sdk.envs.world import FIRST, TERMINATED, UNRATED, Rows
from duplex_sdk.errors import DuplexError
from duplex_sdk.policy import Policy

ROUND = 4  # updates that share one sampling and one pass of the target networks
POLICY_DELAY = 2
TRIAL_SHARE = 0.35  # of episodes, played by the policy that would ship
COACH_EVERY = 256  # steps
EXPLORING = -1
DIAL_SPAN = 1.0  # how far a dial's end lies from a character's usual trait, in standard deviations


class Learner:
    def __init__(self, config: Config, policy: Policy, seats: int, engine: Engine) -> None:
        self.config, self.settings, self.policy, self.layout = config, config.algorithm, policy, policy.layout
        self.engine, self.device = engine, engine.device
        self.update = Update(policy, config, engine.bfloat16, engine.device)
        width = self.update.stored["style"].stop
        capacity = fitting_capacity(self.settings.replay_size, width, sum(f.size for f in self.layout.fields("image")))
        self.replay = Replay(capacity, width, self.layout, policy.encoder.history, seats, engine.device)
        self.coach, self.tally, self.endings = Coach(config, self.layout), Tally(self.layout, seats), Endings()
        self.senses = SenseScales(self.layout)
        self.gains, self.level = Moments(1 + len(self.layout.traits)), Level()
        self.events = Events(len(self.layout.traits))
        self.styles = np.zeros((seats, policy.style_size), np.float32)
        self.on_trial = np.full(seats, EXPLORING)  # the character that each seat tries out
        self.matches = np.full(seats, UNRATED)
        self.steps, self.updates, self.trials, self.coached_steps, self.measured_rows, self.horizon = (
            np.zeros((), np.int64) for _ in range(6)
        )
        self.head_start = np.zeros(())  # the share of the schedule that a warm start skips
        self.losses = {"critic": torch.zeros(()), "actor": torch.zeros(())}

        def speed_up(step: Step) -> Step:
            if engine.device.type == "cuda":
                return GraphedStep(step)
            graph = self.settings.model_dump(include={"successor_entropy", "successor_mean"})
            return (
                NativeStep(
                    step, f"{graph}{self.layout!r}{policy.characters}{config.dials}{policy.encoder.history}{engine}"
                )
                if engine.native
                else step
            )

        self.prepare_batches = speed_up(self.update.prepare_batches)
        self.critic_step, self.actor_step = speed_up(self.update.critic_step), speed_up(self.update.actor_step)

    def meet_random_policy(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        """Take note of the baseline that values are measured above, and of how far ahead to look."""
        for episode in episodes:
            self.coach.random.add(0, episode)
            self.endings.add(episode)
        time_limit = time_limit or max((episode.length for episode in episodes if not episode.terminated), default=0)
        horizon = self.endings.longest.item() if self.endings.fixed_length else time_limit or schedules.USUAL_EPISODE
        self.horizon[...] = horizon

    def warm_up(self) -> None:
        """Compile the steps now, on blanks, so that it does not count against a time budget."""
        count, steps = ROUND * self.settings.batch_size, self.settings.return_steps
        windows, taken = torch.zeros(count, steps + 1, self.replay.table.shape[1]), torch.zeros(count, steps)
        if self.engine.native:
            senses = torch.zeros(2, count, self.replay.history * self.layout.frame_size)
            with torch.random.fork_rng([]):
                state = {name: tensor.clone() for name, tensor in self.update.state.items()}
                self._learn_from(state, windows, taken, senses)

    def act(self, rows: Rows) -> np.ndarray:
        """Remember the rows, and return the actions of those that need a decision."""
        for episode in self.tally.add(rows):
            self.endings.add(episode)
            if self.on_trial[episode.seat] != EXPLORING:
                self.coach.cast.add(self.on_trial[episode.seat], episode)
        stored, deciding = self.update.stored, rows.deciding
        table = np.zeros((len(rows), stored["style"].stop), np.float32)
        table[:, stored["row"]], table[:, stored["style"]] = rows.table[:, stored["row"]], self.styles[rows.seat]
        first = rows.status == FIRST
        self.matches[rows.seat[~first]] = rows.match[~first]
        for i in np.flatnonzero(first):
            table[i, stored["style"]] = self._cast_episode(rows.seat[i], rows.match[i])
        positions = self.replay.add(rows, table)[deciding]
        with torch.inference_mode():
            chosen = self._choose(table[deciding], positions, self.on_trial[rows.seat[deciding]] != EXPLORING)
            actions = self.policy.decoder(chosen).cpu().numpy()
        if not np.isfinite(actions).all():
            raise self._diverged()
        self.replay.table[torch.from_numpy(positions), stored["chosen"]] = chosen
        self.steps += np.count_nonzero(rows.status != FIRST)
        return actions

    def learn(self, progress: float) -> None:
        """Make the updates that the steps so far have earned."""
        due = (self.steps - self.settings.warmup_steps) / self.settings.steps_per_update
        if self.steps - self.coached_steps >= COACH_EVERY or (due >= ROUND and not self.updates):
            self.take_stock(progress)
        while self.updates + ROUND <= due:
            self.learn_round()

    def learn_round(self) -> None:
        drawn = self.replay.sample(ROUND * self.settings.batch_size, self.settings.return_steps)
        self.losses = self._learn_from(self.update.state, *drawn)
        self.updates += ROUND

    def trait_scales(self) -> dict[str, float]:
        """A large difference in each trait, in its own units."""
        return dict(zip(self.layout.traits, self.gains.scale()[1:] / self.events.sharpness(), strict=True))

    def metrics(self) -> dict[str, float]:
        sticks, buttons = self.update.state["log_temperature"].exp().tolist()
        losses = {f"{name}_loss": loss.item() for name, loss in self.losses.items()}
        return losses | {"stick_temperature": sticks, "button_temperature": buttons}

    def state(self) -> State:
        """Everything but replay's rows."""
        networks = {name: tensor.cpu().numpy() for name, tensor in self.update.state.items()}
        return self._arrays() | join(networks=networks)

    def restore(self, state: State) -> None:
        overwrite(self._arrays(), state)
        for name, array in part(state, "networks").items():
            self.update.state[name].copy_(torch.tensor(array))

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
        names = ("styles", "on_trial", "steps", "updates", "trials", "coached_steps", "measured_rows", "horizon")
        parts = ("coach", "replay", "senses", "gains", "level", "endings", "events")
        own = {name: getattr(self, name) for name in (*names, "head_start")} | {"tally": self.tally.sums}
        return own | join(**{name: getattr(self, name).state() for name in parts})

    def _cast_episode(self, seat: int, match: int) -> np.ndarray:
        """A team is tried out as one character, or its reward would not tell who earned it. Explorers each differ."""
        characters = self.policy.characters
        uniform = torch.rand(1, 6 + len(self.config.dials))
        if match == UNRATED:
            self.on_trial[seat] = EXPLORING
        elif len(mates := np.flatnonzero(self.matches == match)):
            self.on_trial[seat] = self.on_trial[mates[0]]
        # Nobody is pushed until everybody has been tried, which would take most of a run if episodes are long.
        elif uniform[0, 0] < TRIAL_SHARE * (1 + (self.trials < characters)):
            self.on_trial[seat] = self.trials % characters
            self.trials += 1
        else:
            self.on_trial[seat] = EXPLORING
        self.matches[seat] = match
        if self.on_trial[seat] == EXPLORING:
            self.styles[seat] = draw_styles(uniform[:, 1:], characters)[0].numpy()
        else:
            self.styles[seat] = np.arange(self.policy.style_size) == self.on_trial[seat]
        return self.styles[seat]

    def _choose(self, table: np.ndarray, positions: np.ndarray, on_trial: np.ndarray) -> Tensor:
        rows, trial = torch.from_numpy(table).to(self.device), torch.from_numpy(on_trial[:, None]).to(self.device)
        mask, actor = rows[:, self.layout.columns["mask"]], self.update.actor
        if not (self.updates or self.head_start) or not len(rows):
            return actor.choose_at_random(mask)
        state, style = self.policy.encoder(self.replay.senses(positions)), rows[:, self.update.stored["style"]]
        output = torch.where(trial, self.policy.actor(state, style), actor(state, style))
        return actor.choose(output, mask, randomness=~trial | (self.config.cast.plays == "sampled_action"))

    def _diverged(self) -> DuplexError:
        return DuplexError(f"Training diverged at step {self.steps}. Lower algorithm.learning_rate and train again.")

    def take_stock(self, spent: float) -> None:
        """Bring the scales, the priorities and the schedules up to date."""
        progress = self.head_start.item() + (1 - self.head_start.item()) * spent
        if not all(loss.isfinite() for loss in self.losses.values()):
            raise self._diverged()
        self._measure_new_rows()
        centre = self.gains.mean.copy()
        centre[0] *= self.endings.fixed_length
        scale = self.gains.scale(centre)
        sharpness = self.events.sharpness()
        priorities = self.coach.steer(progress, int(self.updates), centre, scale, sharpness)
        discounts = schedules.discounts(self.settings.discount, int(self.horizon), len(self.layout.traits))

        # Taking (1 − γ) L from each reward and L from each termination lowers all values by L, and changes no choice.
        level = 0 if self.endings.fixed_length else schedules.centring(progress) * self.level.value(discounts[0])
        centre[0] += (1 - discounts[0]) * level
        # Traits count from the character's own mean, so that the push is no reward for surviving or for dying.
        centres = np.zeros_like(priorities)
        centres[:, : self.policy.characters] = centre + np.pad(self.coach.centres, [(0, 0), (0, 0), (1, 0)])
        sense_mean, sense_scale = self.senses.measure()
        news = {
            "rate": self.settings.learning_rate * schedules.cooling(progress),
            "stick_entropy": schedules.stick_entropy(progress),
            "button_entropy": schedules.button_entropy(progress),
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

    def _measure_new_rows(self) -> None:
        columns, chunk = self.layout.columns, self.replay.since(int(self.measured_rows))
        rows, linked = chunk["table"], chunk["previous"] >= self.replay.oldest
        before = self.replay.table[torch.from_numpy(chunk["previous"][linked] % self.replay.capacity)].cpu().numpy()
        self.events.add(rows[linked, columns["traits"]], before[:, columns["traits"]])
        self.coached_steps[...], self.measured_rows[...] = self.steps, self.replay.count
        self.senses.add(rows[:, self.layout.senses])
        status = rows[:, columns["status"].start]
        gains = rows[status != FIRST, columns["reward"].start : columns["traits"].stop]
        self.gains.add(gains)
        self.level.add(gains[:, 0], status == TERMINATED)
