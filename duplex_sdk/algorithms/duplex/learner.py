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
from duplex_sdk.algorithms.common.state import LiveState, join
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.constraints import Constraint
from duplex_sdk.algorithms.duplex.controller import DiversityController, Units
from duplex_sdk.algorithms.duplex.exploration import Roamers
from duplex_sdk.algorithms.duplex.horizon import Horizon
from duplex_sdk.algorithms.duplex.pacing import Pacer
from duplex_sdk.algorithms.duplex.rounds import Rounds
from duplex_sdk.algorithms.duplex.search import Search
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.state import convert_values, restandardise
from duplex_sdk.algorithms.duplex.styles import EXPLORING, StyleSampler
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.algorithms.duplex.update import Update
from duplex_sdk.config import Config
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.world import FIRST, UNRATED, Rows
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
        self.search = Search(self.collector.game, self.collector.replay)
        self.rounds = Rounds(update, self.collector.replay, self.search)
        self.controller = DiversityController(config, layout, constraint)
        self.sampler = StyleSampler(policy.characters, policy.style_size, seats)
        self.pacer = Pacer(settings)
        self.horizon = Horizon(settings, self.collector.game, seats)
        self.roamers = Roamers(layout, seats)

        self.refreshed_steps = np.zeros((), np.int64)
        self.progress_offset = np.zeros(())  # the share of the schedules that a warm start skips
        self.is_opening = np.zeros((), bool)  # the first episodes are cut short, so nobody is rated
        self.stage = np.zeros(())  # how far along the schedules the run has come
        self.lr_stage = np.zeros(())  # the same, for the learning rate alone

    def set_baseline(self, episodes: Sequence[Episode], time_limit: int | None) -> None:
        for episode in episodes:
            self.controller.baseline.add(0, episode)
        self.collector.set_baseline(episodes, time_limit)
        self.search.set_baseline(episodes)
        self.horizon.set_baseline(episodes)
        self.is_opening[...] = not self.progress_offset and self.pacer.is_opening(self.collector.game, 0, 0)
        if self.search.curiosity and not self.progress_offset:
            self.roamers.share[...] = max(TUNING.roaming_shares)

    def observe(self, rows: Rows) -> None:
        for episode in self.collector.tally.add(rows):
            self._note(episode)
        self.horizon.note_sums(self.collector.tally.sums)
        rates = not (self.is_opening or (self.search.curiosity and not self.pacer.has_begun))
        self.deciding = self.collector.add(rows, style=self.sampler.styles_for(rows, rates))
        if len(born := rows.seat[rows.status == FIRST]):
            self.roamers.begin(born, self.sampler.rated_character[born] == EXPLORING, self.search.is_seeking)

    def act(self) -> np.ndarray:
        with torch.inference_mode():
            chosen = self._choose()
            actions = self.policy.scaler(chosen).cpu().numpy()
        if not np.isfinite(actions).all():
            raise diverged(self.collector.steps)
        self.collector.record(self.deciding, action=chosen)
        return actions

    def learn(self, progress: float, idle_share: float = 0) -> None:
        pacer = self.pacer
        steps = int(self.collector.steps)
        pacer.earn(steps, progress, idle_share)
        if self.is_opening and self.collector.tally.sums[:, 0].max() >= TUNING.opening_episode:
            self._cut_episodes_short(progress)
        replay = self.collector.replay
        if replay.first and replay.steps < min(self.settings.warmup_steps or TUNING.warmup_steps, replay.capacity // 4):
            return  # a resume lost replay, and too little has been played since
        about_to_begin = pacer.owed >= TUNING.updates_per_round and not self.rounds.updates
        if steps - self.refreshed_steps >= TUNING.refresh_steps or about_to_begin:
            self.refresh(progress)
        while pacer.owed >= TUNING.updates_per_round:
            pacer.owed -= TUNING.updates_per_round
            self.rounds.start(self.horizon.return_steps)

    def refresh(self, spent: float) -> None:
        """Bring the statistics, the characters' objectives and the schedules up to date."""
        self.rounds.finish()
        if not self.rounds.is_finite:
            raise diverged(self.collector.steps)
        offset = self.progress_offset.item()
        progress = offset + (1 - offset) * spent
        stage = self._advance(progress, spent)
        elapsed = min(1 - int(self.refreshed_steps) / max(int(self.collector.steps), 1), TUNING.longest_refresh)
        if not self.rounds.updates:
            elapsed = 0
        self.refreshed_steps[...] = self.collector.steps
        self.collector.update_statistics()
        units = self._units()
        trend = self.collector.curve.trend(int(self.collector.steps))
        weights = self.controller.objective_weights(elapsed, stage, trend, units)
        manner = TUNING.in_company if self.collector.game.has_company else TUNING.alone
        self.pacer.follow(trend, manner)
        self.search.follow(spent)
        # Until a rare prize is won on purpose, exploring is the only way to more of them.
        keeps_exploring = self.search.is_seeking and trend == "flat"
        cooling = 0 if keeps_exploring else stage
        if self.rounds.updates and self.controller.stats.counts[:, 0].any():
            freedom = 1 if keeps_exploring else manner.roaming * TUNING.roaming.at(stage)
            self.roamers.set_share(self.controller.best.mean(), trend, freedom)

        hyper = self.update.state.hyper
        _set(hyper.objective_weights, np.concatenate(weights))
        _set(hyper.critic_lr, self.settings.learning_rate * manner.lr_share * TUNING.lr_decay.at(self.lr_stage))
        _set(hyper.tau, manner.tau)
        _set(hyper.lr, hyper.critic_lr.item() * self._actor_share())
        _set(hyper.stick_target_entropy, self._stick_target_entropy(cooling))
        _set(hyper.button_target_entropy, TUNING.button_target_entropy.at(cooling))
        hottest = TUNING.curious_log_temperature if self.search.curiosity else TUNING.most_log_temperature
        _set(hyper.most_log_alpha, hottest)
        _set(hyper.relabel_share, TUNING.relabel_share.at(self.controller.ramp))
        _set(hyper.dial_spans, TUNING.dial_span / units.sharpness[self.update.dialled])
        self._set_critic_units(units)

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
                **self.rounds.metrics(),
                "stick_temperature": stick_alpha,
                "button_temperature": button_alpha,
                "discount": self.horizon.discount,
                "updates": int(self.rounds.updates),
                "roaming_share": self.roamers.share.item(),
                "learning_rate": self.update.state.hyper.lr.item(),
            },
        )

    def state(self) -> LiveState:
        own = {
            "refreshed_steps": self.refreshed_steps,
            "progress_offset": self.progress_offset,
            "is_opening": self.is_opening,
            "stage": self.stage,
            "lr_stage": self.lr_stage,
        }
        parts = join(
            controller=self.controller.state(),
            sampler=self.sampler.state(),
            roamers=self.roamers.state(),
            search=self.search.state(),
            pacer=self.pacer.state(),
            horizon=self.horizon.state(),
        )
        return {**own, **parts, **self.rounds.state()}

    def _note(self, episode: Episode) -> None:
        curve = self.collector.curve
        character = self.sampler.rated_character[episode.seat]
        self.collector.game.endings.add(episode)
        if self.is_opening:  # or it would never end once all episodes are short
            self._reconsider_opening(self.stage.item())
        if episode.match == UNRATED:
            return
        if self.rounds.updates and not self.roamers.is_roaming[episode.seat]:
            self.horizon.note_pace(episode.seat, episode.length, episode.score)
        self.horizon.note_ending(episode, self.search.is_find(episode.score))
        self.search.note(episode)
        self.roamers.end(episode.seat, episode.score - curve.random[0])
        self.controller.note(episode, None if character == EXPLORING else character)
        plays_as_lead = character == 0 or (character != EXPLORING and not self.controller.ramp)
        if plays_as_lead:
            curve.add(int(self.collector.steps), episode)

    def _reconsider_opening(self, progress: float) -> None:
        self.is_opening[...] = self.pacer.is_opening(self.collector.game, int(self.collector.steps), progress)

    def _cut_episodes_short(self, progress: float) -> None:
        collector = self.collector
        collector.wants_new_episodes = True
        self._reconsider_opening(progress)
        for seat, (length, episode_return) in enumerate(collector.tally.sums[:, :2]) if self.rounds.updates else ():
            self.horizon.note_pace(seat, length, episode_return)
        collector.tally.sums[...] = 0  # a seat that the cast does not play next would stay due for ever

    def _choose(self) -> Tensor:
        """Explorers sample from the actor that learns. A rated character plays as it would ship."""
        seats, positions, table = self.deciding
        actor = self.update.actor
        mask = table[:, self.layout.columns["mask"]]
        if not (self.rounds.updates or self.progress_offset) or not len(seats):
            return self.roamers.override(seats, actor.choose_at_random(mask), actor, mask, chance=1)
        is_rated = torch.from_numpy(self.sampler.rated_character[seats, None] != EXPLORING).to(self.backend.device)
        state = self.collector.states(positions)
        style = table[:, self.update.columns["style"]]
        output = torch.where(is_rated, self.policy.actor(state, style), actor(state, style))
        heat = torch.from_numpy(self.roamers.heat[seats, None]).to(output)
        chosen = actor.choose(output, mask, torch.where(is_rated, self.config.cast.plays == "sampled_action", heat))
        return self.roamers.override(seats, chosen, actor, mask, TUNING.hold_chance)

    def _advance(self, progress: float, spent: float) -> float:
        """A larger budget does not take a settling cast back, unless the training so far was only a trial."""
        steps = int(self.collector.steps)
        if self.config.budget.is_open and self.stage < SHARED.settling:  # such a run's end recedes as it gains
            self.stage[...] = progress
        elif progress < self.stage:
            warmup = self.settings.warmup_steps or TUNING.least_warmup
            share_of_learning = (steps - warmup) / max(steps / spent - warmup, 1) if spent else 0
            if was_trial(share_of_learning, int(self.rounds.updates)):
                self.stage[...] = progress
                if not self.progress_offset:
                    self.controller.begin_again()
        self.stage[...] = max(progress, self.stage.item())
        # A lead that was cut short needs its learning rate back. The pushes keep their directions all the same.
        if progress >= self.lr_stage or self.collector.curve.is_still_rising(steps):
            self.lr_stage[...] = progress
        self.lr_stage[...] = min(self.lr_stage.item(), self.stage.item())
        return self.stage.item()

    def _actor_share(self) -> float:
        """Of the critic's learning rate. An actor that keeps pace with it settles on the first gait that works.

        So it is held back at first, unless the lead keeps dying: nothing works yet, and it would go on lunging.
        """
        collector = self.collector
        if not (self.layout.sticks and collector.game.horizon > TUNING.long_episode):
            return 1
        haste = 1 - (1 - collector.curve.dying.item()) * (1 - self.controller.ramp.item())
        return TUNING.actor_share.at(haste)

    def _stick_target_entropy(self, stage: float) -> float:
        """Noise keeps a walker falling, but without it one that has learned to stay alive settles for standing."""
        game = self.collector.game
        usual = TUNING.stick_target_entropy.at(stage) + TUNING.last_cooling.at(stage)
        steady = min(usual, TUNING.steady_entropy.at(self.rounds.updates))
        lasting = 0 if game.endings.fixed_length else self.collector.curve.episode_length / game.horizon
        return usual + TUNING.steadiness.at(lasting) * (steady - usual)

    def _units(self) -> Units:
        game = self.collector.game
        centre = game.cumulants.mean.copy()
        if not game.endings.fixed_length:  # the mean reward is then the wage for staying alive, and has to stay
            centre[0] = 0
        return Units(centre, game.cumulants.scale(centre), game.events.sharpness())

    def _set_critic_units(self, units: Units) -> None:
        """The discounts, and what is taken off each cumulant before the critic learns it."""
        hyper = self.update.state.hyper
        traits = len(self.layout.traits)
        gamma = self.horizon.discount
        # Traits count from the character's own mean, so that the push is no reward for surviving or for dying.
        centres = np.zeros((len(self.layout.contexts), self.policy.style_size, 1 + traits))
        centres[:, : self.policy.characters] = units.centre
        centres[:, : self.policy.characters, 1:] += self.controller.centres
        if self.rounds.updates:
            restandardise(self.update.state, self.update.critic)
            scale = hyper.cumulant_scale.new_tensor(units.scale)
            convert_values(hyper, units.centre[0], scale, is_novelty=self.search.curiosity > 0)
        _set(hyper.cumulant_centres, np.concatenate(centres))
        _set(hyper.cumulant_scale, units.scale)
        _set(hyper.discounts, np.array([gamma] + [min(gamma, TUNING.trait_discount)] * traits))


def _set(tensor: Tensor, values: np.ndarray | float) -> None:
    tensor.copy_(torch.as_tensor(values))
