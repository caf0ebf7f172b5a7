"""A World of matches that each begin from a seed of their own: a Gymnasium or a PettingZoo game."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.restarts import MAX_EVALUATION_RESTARTS
from duplex_sdk.envs.world import (
    ABSENT,
    FIRST,
    OPPONENT,
    RUNNING,
    TRAINING_SEEDS,
    TRUNCATED,
    UNRATED,
    Rows,
    is_self_play,
    opponent_team,
)
from duplex_sdk.errors import GameError
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.spaces import Layout

SEED_JUMP = 1_000_003  # from the seed of a lost match to that of its replacement
FIRST_JOURNAL_STEPS = 256  # it doubles when it is full


class Copies(Protocol):
    """Numbered copies of a game that never reset by themselves, named in ascending order.

    Actions and rows are [copy, agent, ...], for every agent that the game can have. One that is not there is ABSENT.
    """

    def reset(self, copies: np.ndarray, seeds: np.ndarray, contexts: np.ndarray) -> np.ndarray: ...
    def send(self, copies: np.ndarray, actions: np.ndarray) -> None: ...
    def receive(self) -> np.ndarray: ...
    def close(self) -> None: ...


class MatchWorld:
    """Each copy of the game has a seat for every agent that it can hold."""

    def __init__(
        self,
        config: Config,
        layout: Layout,
        agents: Sequence[object],
        open_copies: Callable[[], Copies],
        declared_teams: list[int] | None = None,
        time_limit: int | None = None,
    ) -> None:
        self.layout = layout
        self.agents = agents
        self.declared_teams = declared_teams
        self.time_limit = time_limit
        self.contexts = config.context_space
        self.max_steps = config.env.max_episode_steps
        self.team_spirit = config.env.team_spirit
        self.matches = config.env.copies
        self.seats = self.matches * len(agents)
        self.seat_numbers = np.arange(self.seats).reshape(self.matches, len(agents))
        self.teams = np.zeros(len(agents), int)  # each agent's, 0 or 1
        self._open = open_copies
        self.copies = open_copies()

        self.seeds = np.zeros(self.matches, np.int64)
        self.lengths = np.zeros(self.matches, np.int64)
        self.drawn = np.zeros((self.matches, layout.context_size))
        self.match_ids = np.zeros((self.matches, len(agents)), np.int64)  # what Rows.match gives for each seat
        # Each open match's actions: with its seed, they bring it back without pickling the game.
        self.journal = np.zeros((self.matches, FIRST_JOURNAL_STEPS, len(agents) * layout.action_size), np.float32)
        self.latest = np.zeros((self.matches, len(agents), layout.row_size))  # each seat's last row
        self.status = self.latest[..., layout.columns["status"].start]  # a view

    @property
    def playing(self) -> bool:
        return len(self.running) > 0

    @property
    def two_teams(self) -> bool:
        return bool(self.teams.any())

    def start(self, seeds: Sequence[int], restart: bool, context: Setting | None = None) -> Rows:
        self.restart = restart
        self.context = context
        self.running = np.arange(len(seeds))
        self.seeds[self.running] = seeds
        self.restarts = 0
        self._reset(self.running)
        return self._report(self.running)

    def send(self, actions: np.ndarray) -> None:
        seated = np.zeros((len(self.running), len(self.agents), self.layout.action_size), actions.dtype)
        seated[self.status[self.running] <= RUNNING] = actions
        self.copies.send(self.running, seated)
        if self.restart:
            self._write_journal(seated)
        self.lengths[self.running] += 1

    def receive(self) -> Rows:
        self._take(self.running, self.copies.receive())
        if self.lengths.max() >= self.max_steps:
            self._cut_overlong()
        over = self._over(self.running)
        if not over.any():
            return self._report(self.running)
        return self._restart(self.running[over]) if self.restart else self._retire(over)

    def state(self) -> dict[str, np.ndarray]:
        journal = self.journal[:, : self.lengths.max() + 1]
        latest = np.concatenate(self.latest)
        return {"seeds": self.seeds, "lengths": self.lengths, "journal": journal, "latest": latest}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        try:
            return self._play_again(state)
        except GameError:  # where the game goes differently this time, it may refuse an action that it took before
            self.copies.close()
            self.copies = self._open()
            return False

    def close(self) -> None:
        self.copies.close()

    def _over(self, copies: np.ndarray) -> np.ndarray:
        """Which of these copies have no agent left to decide."""
        return (self.status[copies] > RUNNING).all(1)

    def _empty(self, copies: np.ndarray) -> np.ndarray:
        """Which of these copies reported no agent at all, as those of a lost worker do."""
        return (self.status[copies] == ABSENT).all(1)

    def _write_journal(self, seated: np.ndarray) -> None:
        if self.lengths.max() == self.journal.shape[1]:
            self.journal = np.concatenate([self.journal, np.zeros_like(self.journal)], 1)
        self.journal[self.running, self.lengths[self.running]] = seated.reshape(len(seated), -1)

    def _cut_overlong(self) -> None:
        late = self.lengths[:, None] >= self.max_steps
        self.status[late & (self.status == RUNNING)] = TRUNCATED
        self.status[late & (self.status == FIRST)] = ABSENT

    def _restart(self, finished: np.ndarray) -> Rows:
        """Follow each finished match with the next, and report the last rows of the old ones first."""
        ended = self._report(finished)
        self.seeds[finished] += 1
        self._reset(finished)
        return ended + self._report(self.running)

    def _retire(self, over: np.ndarray) -> Rows:
        """Report the finished matches for the last time. One that was lost is replaced."""
        lost = self._empty(self.running)
        if lost.any():
            self._play_instead(self.running[lost])
        rows = self._report(self.running)
        self.running = self.running[lost | ~over]
        return rows

    def _play_instead(self, lost: np.ndarray) -> None:
        """On other seeds, in case it was a seed that brought the worker down."""
        self.restarts += 1
        if self.restarts > MAX_EVALUATION_RESTARTS:
            raise GameError(
                f"Workers keep being lost before their episodes end, last with seeds {self.seeds[lost]}. Fix the game."
            )
        self.seeds[lost] = (self.seeds[lost] + SEED_JUMP) % TRAINING_SEEDS
        self._reset(lost)

    def _play_again(self, state: dict[str, np.ndarray]) -> bool:
        """Play each journal from its seed. Returns whether every match arrived where it was."""
        seeds = state["seeds"].tolist()
        lengths = state["lengths"]
        self.start(seeds, restart=True)
        # Matches rejoin one by one and arrive together, since a vectorised game cannot leave a copy waiting.
        for left in range(lengths.max(), -1, -1):
            joining = np.flatnonzero(lengths == left)
            if len(joining):
                self._reset(joining)
            if left:
                copies = np.flatnonzero(lengths >= left)
                actions = state["journal"][copies, lengths[copies] - left]
                self.copies.send(copies, actions.reshape(len(copies), len(self.agents), -1))
                self._take(copies, self.copies.receive())
                if self._over(copies).any():
                    return False
        self.lengths = lengths.copy()
        self.journal = state["journal"].copy()
        return np.array_equal(np.concatenate(self.latest), state["latest"])

    def _reset(self, copies: np.ndarray) -> None:
        seeds = self.seeds[copies]
        self.lengths[copies] = 0
        self._number_matches(copies, seeds)
        if self.contexts.drawn:
            for copy, seed in zip(copies, seeds.tolist(), strict=True):
                setting = self.context or self.contexts.draw(seed)
                self.drawn[copy] = self.contexts.encode(setting, self.contexts.drawn)
        self._take(copies, self.copies.reset(copies, seeds, self.drawn[copies]))
        if self._empty(copies).any():
            raise GameError("The game's reset() left no agents in play. List those that begin in `agents`.")

    def _number_matches(self, copies: np.ndarray, seeds: np.ndarray) -> None:
        numbers = seeds if self.restart else copies
        match_ids = numbers[:, None]
        if self.two_teams:
            match_ids = np.where(self.teams == opponent_team(seeds)[:, None], OPPONENT, match_ids)
            if self.restart:
                match_ids[is_self_play(seeds)] = UNRATED
        self.match_ids[copies] = match_ids

    def _take(self, copies: np.ndarray, table: np.ndarray) -> None:
        """Complete, keep and check what the copies reported."""
        if self.contexts.drawn:
            table[..., self.layout.columns["context"]] += self.drawn[copies, None]
        if self.team_spirit:
            self._share_rewards(table)
        self.latest[copies] = table
        # The table as it came, absent agents and all, since picking out the others would copy it.
        seats = self.seat_numbers.take(copies, 0).ravel()
        Rows(self.layout, seats, table.reshape(len(seats), -1), self.match_ids.take(seats)).check(self._place)

    def _share_rewards(self, table: np.ndarray) -> None:
        """Move each reward towards its team's mean, in place."""
        rewards = table[..., self.layout.columns["reward"].start]
        status = table[..., self.layout.columns["status"].start]
        for team in (0, 1):
            members = (self.teams == team) & (status != FIRST) & (status != ABSENT)
            total = np.where(members, rewards, 0).sum(1, keepdims=True)
            mean = total / members.sum(1, keepdims=True).clip(min=1)
            rewards += np.where(members, self.team_spirit * (mean - rewards), 0)

    def _report(self, copies: np.ndarray) -> Rows:
        seats = self.seat_numbers.take(copies, 0)[self.status.take(copies, 0) != ABSENT]
        return Rows(self.layout, seats, self.latest.reshape(self.seats, -1).take(seats, 0), self.match_ids.take(seats))

    def _place(self, seat: int) -> str:
        copy, agent = divmod(seat, len(self.agents))
        who = f", agent {self.agents[agent]}" if len(self.agents) > 1 else ""
        return f"Copy {copy} of the game{who}, step {self.lengths[copy]} of the episode with seed {self.seeds[copy]}"
