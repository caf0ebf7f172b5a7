"""A World of agents that come, go and restart by themselves, in scenes that can only be reset as a whole."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple, Protocol

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.restarts import MOST_LOSSES
from duplex_sdk.envs.world import FIRST, OPPONENT, RUNNING, TRUNCATED, UNRATED, Rows
from duplex_sdk.errors import GameError
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.spaces import Layout

SEATS = 8192
FREE = -1
SILENT_EPISODES, LEAST_SILENCE = 10, 1000  # how long to wait for an agent: in longest episodes, and in steps


class Report(NamedTuple):
    """Finished rows come first. Every deciding row is RUNNING, since only the World knows which begin an episode."""

    agent: np.ndarray  # unique within the scene, while the agent lives
    group: np.ndarray  # shared by agents that are rewarded together; 0 for one that is alone
    team: np.ndarray  # 0 or 1
    table: np.ndarray


class Scene(Protocol):
    def reset(self, seed: int, context: Setting) -> None:
        """Restart every agent, without reporting the open episodes as finished. A `receive` follows."""

    def send(self, actions: np.ndarray) -> None:
        """One flat action for each deciding row of the last report."""

    def receive(self) -> Report | None:
        """None if the scene was lost, and needs a `reset`."""

    def close(self) -> None: ...


class Stage:
    """What the World knows of one scene since it was last reset."""

    def __init__(self, seed: int, context: np.ndarray, opponent: int | None, rated: bool) -> None:
        self.seed, self.context, self.opponent, self.rated = seed, context, opponent, rated
        self.seats: dict[int, int] = {}  # by agent, for the open episodes
        self.first_wave: set[int] = set()  # the open seats that began before any episode ended
        self.groups: dict[int, set[int]] = {}  # the open seats of each group's match
        self.thinned: set[int] = set()  # the groups whose match has lost an agent
        self.cut = False  # whether an episode has overrun
        self.endings = self.deciding = 0


class SceneWorld:
    """A context and an opponent hold for a whole scene, so they change by a reset, once its first episodes are over."""

    def __init__(
        self,
        config: Config,
        layout: Layout,
        scenes: Sequence[Scene],
        two_teams: bool = False,
        time_limit: int | None = None,
    ) -> None:
        self.layout, self.scenes, self.two_teams, self.time_limit = layout, scenes, two_teams, time_limit
        self.contexts, self.max_steps = config.context_space, config.env.max_episode_steps
        self.seats = self.matches = SEATS
        self.changing = two_teams or bool(self.contexts.drawn)
        self.stage_of, self.group, self.match, self.lengths = np.full((4, SEATS), FREE)

    @property
    def playing(self) -> bool:
        return self.restart or bool(self.waiting) or bool((self.match[self.stage_of != FREE] >= 0).any())

    def start(self, seeds: Sequence[int], restart: bool, context: Setting | None = None) -> Rows:
        self.restart, self.context, self.next_match = restart, context, seeds[0]
        self.waiting = [] if restart else list(range(len(seeds)))[::-1]  # matches that no agent has begun yet
        self.stage_of[:], self.silence, self.losses = FREE, 0, 0
        self.stages: dict[int, Stage] = {}
        for number in range(len(self.scenes)):
            self._reset(number, seeds[number % len(seeds)] + number // len(seeds))
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        first = 0
        for number, stage in self.stages.items():
            spent = stage.cut and not (self.match[self.stage_of == number] >= 0).any()
            if spent or (self.restart and self.changing and stage.endings and not stage.first_wave):
                self._reset(number, stage.seed + 1)
            else:
                self.scenes[number].send(actions[first : first + stage.deciding])
            first += stage.deciding

    def receive(self) -> Rows:
        self.vacated: list[int] = []  # kept apart until the next report, so that no two agents share a seat in one
        rows = reduce(add, map(self._hear, range(len(self.scenes))))
        rows.check(lambda seat: f"Scene {self.stage_of[seat]}, step {self.lengths[seat]} of an agent's episode")
        self.stage_of[self.vacated] = FREE
        self._require_progress(rows)
        return rows

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        return False

    def close(self) -> None:
        for scene in self.scenes:
            scene.close()

    def _require_progress(self, rows: Rows) -> None:
        """A scene can run on for ever without the agents that training or a match is waiting for."""
        heard = len(rows) if self.restart else (rows.match >= 0).any()
        self.silence = 0 if heard else self.silence + 1
        if self.silence > max(SILENT_EPISODES * self.max_steps, LEAST_SILENCE):
            raise GameError(
                f"The scene ran {self.silence:,} steps without a word from the agents in play. An agent must ask for "
                "decisions until it ends its episode, and then begin another or be replaced."
            )

    def _reset(self, number: int, seed: int) -> None:
        """Open episodes are dropped, so that no transition spans the change."""
        dropped = self.stage_of == number
        if not self.restart:  # a match that was lost with its scene is played again
            self.waiting += sorted(set(self.match[dropped & (self.match >= 0)].tolist()))
        self.stage_of[dropped] = FREE
        context = self.context or self.contexts.draw(seed)
        rated = not (self.two_teams and self.restart and seed % 4 > 1)  # in half of training, the cast plays itself
        opponent = seed % 2 if self.two_teams and rated else None
        self.stages[number] = Stage(seed, self.contexts.encode(context, self.contexts.drawn), opponent, rated)
        self.scenes[number].reset(seed, context)

    def _hear(self, number: int) -> Rows:
        while (report := self.scenes[number].receive()) is None:
            self.losses += not self.restart
            if self.losses > MOST_LOSSES:
                raise GameError("The scene keeps being lost before its episodes end. Fix it, and try again.")
            self._reset(number, self.stages[number].seed + 1)
        stage, columns, table = self.stages[number], self.layout.columns, report.table
        table[:, columns["context"]] += stage.context
        status, agents = table[:, columns["status"].start], report.agent.tolist()
        finished = int(np.count_nonzero(status > RUNNING))
        stage.deciding = len(agents) - finished
        # Finished rows go first, since the same agent may also begin again in this report.
        known = [self._leave(stage, agent) for agent in agents[:finished]]
        seats = np.array(known + [stage.seats.get(agent, FREE) for agent in agents[finished:]], int)
        stepped = seats != FREE
        self.lengths[seats[stepped]] += 1

        # An endless episode is cut in two where it stands, since one agent cannot be reset. The rest is not rated.
        late = finished + np.flatnonzero(stepped[finished:] & (self.lengths[seats[finished:]] >= self.max_steps))
        cut = Rows(self.layout, seats[late], table[late], self.match[seats[late]])
        cut.status[:] = TRUNCATED
        for row in late:
            stage.cut = True
            stepped[row] = self._leave(stage, agents[row]) == FREE

        if len(beginning := finished + np.flatnonzero(~stepped[finished:])):
            free = np.flatnonzero(self.stage_of == FREE)
            if len(free) < len(beginning):
                raise GameError(f"The game has over {SEATS:,} agents at once. Use fewer agents or fewer workers.")
            seats[beginning] = free[: len(beginning)]
            for row in beginning:
                self._seat(number, int(seats[row]), agents[row], report.group[row], report.team[row], row in late)
            table[beginning, : columns["traits"].stop] = 0
            status[beginning] = FIRST
        rows = Rows(self.layout, seats, table, self.match[seats])
        if FREE in known:  # the end of an episode that began before the reset
            rows = rows.where(seats != FREE)
        return cut + rows if len(cut) else rows

    def _leave(self, stage: Stage, agent: int) -> int:
        seat = stage.seats.pop(agent, FREE)
        if seat != FREE:
            stage.endings += 1
            stage.first_wave.discard(seat)
            if seat in (mates := stage.groups.get(self.group[seat], set())):
                mates.remove(seat)
                stage.thinned.add(self.group[seat])
            self.vacated.append(seat)
        return seat

    def _seat(self, number: int, seat: int, agent: int, group: int, team: int, overrun: bool) -> None:
        stage = self.stages[number]
        mates = stage.groups.setdefault(group, set()) if group else set()
        if not mates:
            stage.thinned.discard(group)
        if team == stage.opponent:
            match = OPPONENT
        elif overrun:
            match = UNRATED
        elif mates:  # a match that has lost an agent takes no more, or it might never end
            match = UNRATED if group in stage.thinned else self.match[next(iter(mates))]
        elif not self.restart:
            match = self.waiting.pop() if self.waiting else UNRATED
        elif stage.rated and not (self.changing and stage.endings):  # a later episode may be cut short by the reset
            match = self.next_match = self.next_match + 1
        else:
            match = UNRATED
        self.stage_of[seat], self.group[seat], self.match[seat], self.lengths[seat] = number, group, match, 0
        stage.seats[agent] = seat
        if match >= 0:
            mates.add(seat)
        if not stage.endings:
            stage.first_wave.add(seat)
