"""A World of matches that each begin from a seed of their own: a Gymnasium or a PettingZoo game."""

from collections.abc import Callable, Sequence

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.python.copies import Copies
from duplex_sdk.envs.python.probe import GameInfo
from duplex_sdk.envs.restarts import MOST_LOSSES
from duplex_sdk.envs.world import ABSENT, FIRST, OPPONENT, RUNNING, TRAINING_SEEDS, TRUNCATED, UNRATED, Rows
from duplex_sdk.errors import GameError
from duplex_sdk.spec.contexts import Setting

OTHER_SEED = 1_000_003


class MatchWorld:
    """Each copy of the game has a seat for every agent that it can hold."""

    def __init__(self, config: Config, game: GameInfo, open_copies: Callable[[], Copies]) -> None:
        self.layout, self.contexts, self.time_limit = game.translator.layout, config.context_space, game.time_limit
        self.agents, self.matches = game.agents, config.env.copies
        self.seats = self.matches * len(self.agents)
        self.max_steps, self.team_spirit = config.env.max_episode_steps, config.env.team_spirit
        self.teams = np.zeros(len(self.agents), int)  # each agent's, 0 or 1
        self.declared_teams = game.teams
        self._open, self.copies = open_copies, open_copies()
        self.seeds, self.lengths = np.zeros((2, self.matches), np.int64)
        self.drawn = np.zeros((self.matches, self.layout.context_size))
        self.match_ids = np.zeros((self.matches, len(self.agents)), np.int64)  # what Rows.match gives for each seat
        # Each open match's actions: with its seed, they bring it back without pickling the game.
        self.journal = np.zeros((self.matches, 256, len(self.agents) * self.layout.action_size), np.float32)
        self.latest = np.zeros((self.matches, len(self.agents), self.layout.row_size))
        self.status = self.latest[..., self.layout.columns["status"].start]

    @property
    def playing(self) -> bool:
        return len(self.running) > 0

    @property
    def two_teams(self) -> bool:
        return bool(self.teams.any())

    def start(self, seeds: Sequence[int], restart: bool, context: Setting | None = None) -> Rows:
        self.restart, self.context, self.running = restart, context, np.arange(len(seeds))
        self.seeds[self.running], self.losses = seeds, 0
        self._reset(self.running)
        return self._report(self.running)

    def send(self, actions: np.ndarray) -> None:
        seated = np.zeros((len(self.running), len(self.agents), self.layout.action_size), actions.dtype)
        seated[self.status[self.running] <= RUNNING] = actions
        self.copies.send(self.running, seated)
        if self.restart:
            if self.lengths.max() == self.journal.shape[1]:
                self.journal = np.concatenate([self.journal, np.zeros_like(self.journal)], 1)
            self.journal[self.running, self.lengths[self.running]] = seated.reshape(len(seated), -1)
        self.lengths[self.running] += 1

    def receive(self) -> Rows:
        self._take(self.running, self.copies.receive())
        if self.lengths.max() >= self.max_steps:
            late = self.lengths[:, None] >= self.max_steps
            self.status[late & (self.status == RUNNING)], self.status[late & (self.status == FIRST)] = TRUNCATED, ABSENT
        over = (self.status[self.running] > RUNNING).all(1)
        if not (over.any() and self.restart):
            if over.any() and len(lost := self.running[(self.status[self.running] == ABSENT).all(1)]):
                self._play_instead(lost)
                over &= ~np.isin(self.running, lost)
            rows, self.running = self._report(self.running), self.running[~over]
            return rows
        finished = self.running[over]
        ended = self._report(finished)
        self.seeds[finished] += 1
        self._reset(finished)
        return ended + self._report(self.running)

    def state(self) -> dict[str, np.ndarray]:
        journal, latest = self.journal[:, : self.lengths.max() + 1], np.concatenate(self.latest)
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

    def _play_instead(self, lost: np.ndarray) -> None:
        """On other seeds, in case it was a seed that brought the worker down."""
        self.losses += 1
        if self.losses > MOST_LOSSES:
            raise GameError(
                f"Workers keep being lost before their episodes end, last with seeds {self.seeds[lost]}. Fix the game."
            )
        self.seeds[lost] = (self.seeds[lost] + OTHER_SEED) % TRAINING_SEEDS
        self._reset(lost)

    def _play_again(self, state: dict[str, np.ndarray]) -> bool:
        seeds, lengths = state["seeds"].tolist(), state["lengths"]
        self.start(seeds, restart=True)
        # Matches rejoin one by one and arrive together, since a vectorised game cannot leave a copy waiting.
        for left in range(lengths.max(), -1, -1):
            if len(joining := np.flatnonzero(lengths == left)):
                self._reset(joining)
            if left:
                copies = np.flatnonzero(lengths >= left)
                actions = state["journal"][copies, lengths[copies] - left]
                self.copies.send(copies, actions.reshape(len(copies), len(self.agents), -1))
                self._take(copies, self.copies.receive())
                if (self.status[copies] > RUNNING).all(1).any():
                    return False
        self.lengths, self.journal = lengths.copy(), state["journal"].copy()
        return np.array_equal(np.concatenate(self.latest), state["latest"])

    def _reset(self, copies: np.ndarray) -> None:
        seeds = self.seeds[copies]
        self.lengths[copies], self.match_ids[copies] = 0, (seeds if self.restart else copies)[:, None]
        if self.two_teams:
            # The fixed opponent takes each side in turn. In half of training's matches the cast plays itself.
            match_ids = np.where(self.teams == seeds[:, None] % 2, OPPONENT, self.match_ids[copies])
            self.match_ids[copies] = np.where(self.restart & (seeds[:, None] % 4 > 1), UNRATED, match_ids)
        for copy, seed in zip(copies, seeds.tolist(), strict=True) if self.contexts.drawn else ():
            self.drawn[copy] = self.contexts.encode(self.context or self.contexts.draw(seed), self.contexts.drawn)
        self._take(copies, self.copies.reset(copies, seeds, self.drawn[copies]))
        if (self.status[copies] == ABSENT).all(1).any():
            raise GameError("The game's reset() left no agents in play. List those that begin in `agents`.")

    def _take(self, copies: np.ndarray, table: np.ndarray) -> None:
        columns = self.layout.columns
        table[..., columns["context"]] += self.drawn[copies, None]
        rewards, status = table[..., columns["reward"].start], table[..., columns["status"].start]
        for team in (0, 1) if self.team_spirit else ():
            members = (self.teams == team) & (status != FIRST) & (status != ABSENT)
            mean = (rewards * members).sum(1, keepdims=True) / members.sum(1, keepdims=True).clip(min=1)
            rewards += self.team_spirit * members * (mean - rewards)
        self.latest[copies] = table
        # The table as it came, absent agents and all, since picking out the others would copy it.
        seats = (copies[:, None] * len(self.agents) + np.arange(len(self.agents))).ravel()
        Rows(self.layout, seats, table.reshape(len(seats), -1), self.match_ids[copies].ravel()).check(self._place)

    def _report(self, copies: np.ndarray) -> Rows:
        index, agent = np.nonzero(self.status[copies] != ABSENT)
        seats = copies[index] * len(self.agents) + agent
        return Rows(self.layout, seats, self.latest.reshape(self.seats, -1).take(seats, 0), self.match_ids.take(seats))

    def _place(self, seat: int) -> str:
        copy, agent = divmod(seat, len(self.agents))
        who = f", agent {self.agents[agent]}" * (len(self.agents) > 1)
        return f"Environment {copy}{who}, step {self.lengths[copy]} of the episode with seed {self.seeds[copy]}"
