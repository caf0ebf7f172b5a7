"""A World of agents that come, go and restart by themselves, in scenes that can only be reset as a whole."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple, Protocol

import numpy as np

from duplex_sdk.config import Config
from duplex_sdk.envs.restarts import MAX_EVALUATION_RESTARTS
from duplex_sdk.envs.world import FIRST, OPPONENT, RUNNING, TRUNCATED, UNRATED, Rows, is_self_play, opponent_team
from duplex_sdk.errors import GameError
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.spaces import Layout

SEATS = 8192
FREE = -1  # in place of a seat, or of a seat's scene
# How long to wait for an agent: this many of the longest episodes, and at least this many steps.
SILENT_EPISODES = 10
LEAST_SILENCE = 1000


class SceneStep(NamedTuple):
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

    def receive(self) -> SceneStep | None:
        """None if the scene was lost, and needs a `reset`."""

    def close(self) -> None: ...


class Stage:
    """What the World knows of one scene since it was last reset."""

    def __init__(self, seed: int, context: np.ndarray, opponent: int | None, rated: bool) -> None:
        self.seed = seed
        self.context = context
        self.opponent = opponent  # the team that the fixed opponent plays
        self.rated = rated
        self.seats: dict[int, int] = {}  # by agent, for the open episodes
        self.first_wave: set[int] = set()  # the open seats that began before any episode ended
        self.groups: dict[int, set[int]] = {}  # the open seats of each group's match
        self.thinned: set[int] = set()  # the groups whose match has lost an agent
        self.cut = False  # whether an episode has overrun
        self.endings = 0
        self.deciding = 0  # how many agents wait for an action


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
        self.layout = layout
        self.scenes = scenes
        self.two_teams = two_teams
        self.time_limit = time_limit
        self.contexts = config.context_space
        self.max_steps = config.env.max_episode_steps
        self.seats = SEATS
        self.matches = SEATS
        self.changing = two_teams or bool(self.contexts.drawn)
        # By seat.
        self.stage_of = np.full(SEATS, FREE)
        self.group = np.full(SEATS, FREE)
        self.match = np.full(SEATS, FREE)
        self.lengths = np.full(SEATS, FREE)

    @property
    def playing(self) -> bool:
        return self.restart or bool(self.waiting) or bool((self.match[self.stage_of != FREE] >= 0).any())

    def start(self, seeds: Sequence[int], restart: bool, context: Setting | None = None) -> Rows:
        self.restart = restart
        self.context = context
        self.next_match = seeds[0]
        self.waiting = [] if restart else list(range(len(seeds)))[::-1]  # matches that no agent has begun yet
        self.stage_of[:] = FREE
        self.silence = 0
        self.restarts = 0
        self.stages: dict[int, Stage] = {}
        for number in range(len(self.scenes)):
            self._reset(number, seeds[number % len(seeds)] + number // len(seeds))
        return self.receive()

    def send(self, actions: np.ndarray) -> None:
        first = 0
        for number, stage in self.stages.items():
            if self._needs_reset(number):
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

    def _needs_reset(self, number: int) -> bool:
        stage = self.stages[number]
        if stage.cut and not (self.match[self.stage_of == number] >= 0).any():
            return True  # only the unrated remains of endless episodes are left
        first_wave_over = stage.endings > 0 and not stage.first_wave
        return self.restart and self.changing and first_wave_over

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
        rated = not (self.two_teams and self.restart and is_self_play(seed))
        opponent = opponent_team(seed) if self.two_teams and rated else None
        self.stages[number] = Stage(seed, self.contexts.encode(context, self.contexts.drawn), opponent, rated)
        self.scenes[number].reset(seed, context)

    def _hear(self, number: int) -> Rows:
        """One scene's next step, as rows with seats."""
        step = self._wait_for(number)
        stage = self.stages[number]
        step.table[:, self.layout.columns["context"]] += stage.context
        deciding = step.table[:, self.layout.columns["status"].start] <= RUNNING
        stage.deciding = int(np.count_nonzero(deciding))

        seats = self._find_seats(stage, step, deciding)
        self.lengths[seats[seats != FREE]] += 1
        overrun = deciding & (seats != FREE) & (self.lengths[seats] >= self.max_steps)
        cut = self._cut(stage, step, seats, overrun)
        beginning = deciding & ((seats == FREE) | overrun)
        if beginning.any():
            seats[beginning] = self._begin_episodes(number, step, beginning, overrun)

        rows = Rows(self.layout, seats, step.table, self.match[seats])
        if FREE in seats:  # the end of an episode that began before the reset
            rows = rows.where(seats != FREE)
        return cut + rows if len(cut) else rows

    def _wait_for(self, number: int) -> SceneStep:
        """A scene that is lost is reset, on its next seed."""
        while True:
            step = self.scenes[number].receive()
            if step is not None:
                return step
            if not self.restart:
                self.restarts += 1
            if self.restarts > MAX_EVALUATION_RESTARTS:
                raise GameError("The scene keeps being lost before its episodes end. Fix it, and try again.")
            self._reset(number, self.stages[number].seed + 1)

    def _find_seats(self, stage: Stage, step: SceneStep, deciding: np.ndarray) -> np.ndarray:
        """Each row's seat, or FREE. Finished agents leave theirs first, since they may begin again in this step."""
        seats = [self._leave(stage, agent) for agent in step.agent[~deciding].tolist()]
        seats += [stage.seats.get(agent, FREE) for agent in step.agent[deciding].tolist()]
        return np.array(seats, int)

    def _cut(self, stage: Stage, step: SceneStep, seats: np.ndarray, overrun: np.ndarray) -> Rows:
        """An endless episode is cut in two where it stands, since one agent cannot be reset. Gives its last row."""
        cut = Rows(self.layout, seats[overrun], step.table[overrun], self.match[seats[overrun]])
        cut.status[:] = TRUNCATED
        for agent in step.agent[overrun].tolist():
            stage.cut = True
            self._leave(stage, agent)
        return cut

    def _begin_episodes(self, number: int, step: SceneStep, beginning: np.ndarray, overrun: np.ndarray) -> np.ndarray:
        """Make these rows the FIRST of their episodes, and return their new seats."""
        rows = np.flatnonzero(beginning)
        seats = np.flatnonzero(self.stage_of == FREE)[: len(rows)]
        if len(seats) < len(rows):
            raise GameError(f"The game has over {SEATS:,} agents at once. Use fewer agents or fewer workers.")
        for row, seat in zip(rows, seats.tolist(), strict=True):
            self._seat(number, seat, int(step.agent[row]), step.group[row], step.team[row], overrun[row])
        step.table[rows, self.layout.cumulant_columns] = 0
        step.table[rows, self.layout.columns["status"]] = FIRST
        return seats

    def _leave(self, stage: Stage, agent: int) -> int:
        seat = stage.seats.pop(agent, FREE)
        if seat != FREE:
            stage.endings += 1
            stage.first_wave.discard(seat)
            mates = stage.groups.get(self.group[seat], set())
            if seat in mates:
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
        elif overrun:  # the second half of an episode that was cut
            match = UNRATED
        elif mates:  # a match that has lost an agent takes no more, or it might never end
            match = UNRATED if group in stage.thinned else self.match[next(iter(mates))]
        else:
            match = self._new_match(stage)
        self.stage_of[seat] = number
        self.group[seat] = group
        self.match[seat] = match
        self.lengths[seat] = 0
        stage.seats[agent] = seat
        if match >= 0:
            mates.add(seat)
        if not stage.endings:
            stage.first_wave.add(seat)

    def _new_match(self, stage: Stage) -> int:
        if not self.restart:
            return self.waiting.pop() if self.waiting else UNRATED
        may_be_cut_short = self.changing and stage.endings > 0  # by the reset that follows the first wave
        if may_be_cut_short or not stage.rated:
            return UNRATED
        self.next_match += 1
        return self.next_match
