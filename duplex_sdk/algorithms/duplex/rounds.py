"""Rounds of updates, which run in the background while the game does."""

import numpy as np
import torch

from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.replay import Replay
from duplex_sdk.algorithms.common.state import LiveState, named_tensors
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.search import Search, novelty
from duplex_sdk.algorithms.duplex.styles import STYLE_DRAWS
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.algorithms.duplex.update import ACTOR_METRICS, Update


class Rounds:
    """The critic's updates and the actor's run side by side, each reading the other as it was when the round began.

    The actors that play take on new weights only when a round starts. So it makes no difference when a round is
    finished, and a seed repeats however the threads are timed and whenever the run is saved.
    """

    def __init__(self, update: Update, replay: Replay, search: Search) -> None:
        self.update = update
        self.replay = replay
        self.search = search
        self.critic_round = update.backend.bind(update.critic_round, update.state)
        self.actor_round = update.backend.bind(update.actor_round, update.state)
        self.exploring_actor = flat.flatten(update.actor)
        self.shipped_actor = flat.flatten(update.policy.actor)
        self.updates = np.zeros((), np.int64)
        self.is_running = False
        self.critic_loss = torch.zeros(())
        self.actor_metrics = torch.zeros(len(ACTOR_METRICS))

    def start(self, return_steps: int) -> None:
        update = self.update
        params, hyper = update.state
        count = TUNING.updates_per_round * update.settings.batch_size
        first, last, obs, cumulants, taken = self.replay.sample(count, return_steps, self.search.reminders(count))
        if curiosity := self.search.curiosity:
            bonus = novelty(*map(update.policy.normaliser, obs))
            in_game_units = hyper.cumulant_centres[0, 0] + hyper.cumulant_scale[0] * bonus
            cumulants[..., 0] = cumulants[..., 0].lerp(in_game_units[:, None], curiosity)
        returns = equations.n_step_return(cumulants, taken, hyper.discounts)
        noise = torch.randn(count, update.layout.sticks, device=update.device)
        uniform = torch.rand(count, 1 + STYLE_DRAWS + len(update.dialled), device=update.device)

        self.finish()
        self.exploring_actor.copy_(params.actor.weights)
        self.shipped_actor.copy_(params.ema_actor)
        rounds = int(self.updates) // TUNING.updates_per_round
        if (
            rounds
            and (rounds in TUNING.first_realignments or rounds % TUNING.realignment_rounds == 0)
            and self.is_finite
        ):
            update.realign()

        self.critic_round.start(first, last, obs, returns, taken.sum(1, keepdim=True), noise, uniform)
        some = slice(count // TUNING.policy_delay)
        self.actor_round.start(first[some], obs[0, some], noise[some], uniform[some])
        self.is_running = True
        self.updates += TUNING.updates_per_round

    def finish(self) -> None:
        """Wait for the round that is running. Nothing in the update's state may be changed before this."""
        if self.is_running:
            self.is_running = False
            # The actor's round reads the critic's weights, so neither may be written until both have run.
            self.actor_round.wait()
            self.critic_loss = self.critic_round.finish()
            self.actor_metrics = self.actor_round.finish()

    @property
    def is_finite(self) -> bool:
        params = self.update.state.params
        parts = self.critic_loss, self.actor_metrics, params.critic_axes.covariances, params.actor_axes.covariances
        return all(part.sum().isfinite() for part in parts)

    def metrics(self) -> dict[str, float]:
        """Of the latest round that was finished."""
        actor = dict(zip(ACTOR_METRICS, self.actor_metrics.tolist(), strict=True))
        return {"critic_loss": self.critic_loss.item(), **actor}

    def state(self) -> LiveState:
        self.finish()
        own: LiveState = {
            "updates": self.updates,
            "exploring_actor": self.exploring_actor,
            "shipped_actor": self.shipped_actor,
        }
        return {**own, **named_tensors(self.update.state)}
