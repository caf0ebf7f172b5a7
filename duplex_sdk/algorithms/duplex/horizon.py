"""How far ahead the critic looks: not far at first, which learns fastest, and further if play is short-sighted."""

from collections.abc import Sequence

import numpy as np

from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.state import State
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.algorithms.duplex.settings import DuplexSettings
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.episodes import Episode


class Horizon:
    def __init__(self, settings: DuplexSettings, game: GameStats, seats: int) -> None:
        self.settings = settings
        self.game = game
        self.stretch = np.ones(())  # times the first horizon
        self.goal_length = np.zeros(())  # the running mean, of episodes that ended with a prize
        self.openings = np.zeros(seats)  # what each open episode had earned when it reached the first horizon
        self.paces = np.zeros(2)  # running means of the reward per step, before that point and after it
        self.short_sighted_run = np.zeros((), np.int64)  # episodes in a row, after which those means said so
        self.random_pace = np.zeros(())  # random play's reward per step

    def set_baseline(self, episodes: Sequence[Episode]) -> None:
        self.random_pace[...] = sum(each.score for each in episodes) / sum(each.length for each in episodes)

    @property
    def first(self) -> int:
        """In steps."""
        if self.goal_length:  # any further, and a wasted step would cost too little to show
            wanted = TUNING.goal_horizon * self.goal_length.item()
        elif self.game.is_sparse:
            wanted = TUNING.sparse_horizon * self.game.horizon.item()
        else:
            # A long view of an ending that only punishes would make the player timid.
            wanted = 1 / (1 - min(self.game.discount(None), SHARED.most_discount))
        return round(min(max(wanted, TUNING.first_horizons[0]), TUNING.first_horizons[1]))

    @property
    def discount(self) -> float:
        if self.settings.discount is not None:
            return self.settings.discount
        return 1 - 1 / (self.first * self.stretch.item())

    @property
    def return_steps(self) -> int:
        """For about as long as the state stays much the same.

        A window's later steps were played by an earlier policy, which matters most where each step changes much.
        """
        if self.settings.return_steps:
            return self.settings.return_steps
        if self.game.is_sparse:  # a rare prize has to be carried far, and past states that look alike
            return TUNING.sparse_return_steps
        return max(round(min(TUNING.steady_share * self.game.persistence(), TUNING.return_steps)), 1)

    def note_sums(self, sums: np.ndarray) -> None:
        """`sums` are each seat's steps and return so far."""
        arrived = sums[:, 0] == self.first
        self.openings[arrived] = sums[arrived, 1]

    def note_ending(self, episode: Episode, is_find: bool) -> None:
        if not self.game.endings.fixed_length:
            self.stretch[...] = 1
        on_the_way = abs(episode.score - episode.last_reward) / episode.length
        usual = np.sqrt(self.game.cumulants.variance[0])  # since gains and losses on the way may cancel
        least_prize = max(SHARED.terminal_reward_steps * on_the_way, TUNING.least_prize * usual)
        if episode.terminated and (episode.last_reward > least_prize or is_find) and self.game.measured_rows:
            rate = TUNING.goal_rate if self.goal_length else 1
            self.goal_length += rate * (episode.length - self.goal_length)

    def note_pace(self, seat: int, length: float, episode_return: float) -> None:
        """A player that earns well for as far as it can see, and poorly after that, is spending its future."""
        # Where play can end, a long view makes the player timid, and a poor late stretch is usually a mishap.
        if not self.game.endings.fixed_length or length < TUNING.least_late_share * self.first:
            return
        early = self.openings[seat] / self.first
        late = (episode_return - self.openings[seat]) / (length - self.first)
        self.paces += TUNING.pace_rate * (np.array([early, late]) - self.random_pace - self.paces)
        early, late = self.paces
        luck = TUNING.pace_errors * np.sqrt(TUNING.pace_rate / 2 / self.first)
        least_early = max(TUNING.least_early_pace, luck) * self.game.cumulants.scale()[0]
        is_short_sighted = early > least_early and late < TUNING.short_sighted * early
        self.short_sighted_run[...] = self.short_sighted_run + 1 if is_short_sighted else 0
        # A beginner may topple late in every episode for a while, and gets over that without a longer view.
        if self.short_sighted_run > max(TUNING.lasting_episodes, TUNING.lasting_generations * len(self.openings)):
            most = max(self.game.horizon.item() / self.first, 1)
            self.stretch[...] = min(self.stretch.item() * TUNING.horizon_growth, most)

    def state(self) -> State:
        return {
            "stretch": self.stretch,
            "goal_length": self.goal_length,
            "openings": self.openings,
            "paces": self.paces,
            "short_sighted_run": self.short_sighted_run,
            "random_pace": self.random_pace,
        }
