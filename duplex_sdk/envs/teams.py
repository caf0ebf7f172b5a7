"""Two-team games. Returns against one's own kind average zero, so skill is measured against a fixed opponent."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from duplex_sdk.config import Reference
from duplex_sdk.envs.code.loading import blaming_the_game, find_function
from duplex_sdk.envs.matches import MatchWorld
from duplex_sdk.envs.world import OPPONENT, Rows, World
from duplex_sdk.errors import ConfigError, some
from duplex_sdk.spec.contexts import Setting
from duplex_sdk.spec.spaces import Layout

PROBE_MATCHES = 16
RIVALRY = -0.7  # the correlation between two sides' rewards, under which they are rivals
ROUNDING = 1e-12


def named_teams(agents: Sequence[object], teams: list[list[str]]) -> np.ndarray:
    """Each agent's team, from names or patterns such as `red_*`."""
    names = [str(agent) for agent in agents]
    members = np.array([[_is_member(name, team) for name in names] for team in teams])  # [team, agent]
    if (members.sum(0) != 1).any() or not members.any(1).all():
        raise ConfigError(f"env.teams should put each agent in one of two teams. The agents are {some(names, 12)}.")
    return members.argmax(0)


def _is_member(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def observed_teams(world: MatchWorld) -> np.ndarray:
    """Two teams if one side's gain is the other's loss in random play, and otherwise one."""
    if world.declared_teams:  # random play may never earn a reward
        return np.array(world.declared_teams)
    rewards = _rewards_of_random_play(world)
    # The direction in which rewards vary most has one sign for each side.
    sides = np.linalg.eigh(np.cov(rewards.T)).eigenvectors[:, -1] > 0
    covariance = np.cov(rewards[:, sides].sum(1), rewards[:, ~sides].sum(1))
    if covariance[0, 1] < RIVALRY * np.sqrt(covariance[0, 0] * covariance[1, 1]) - ROUNDING:
        return (sides != sides[0]).astype(int)
    return np.zeros(len(sides), int)


def _rewards_of_random_play(world: MatchWorld) -> np.ndarray:
    """[step, agent], as the game gives them, before any are shared."""
    random = np.random.default_rng(0)
    steps = []
    team_spirit = world.team_spirit
    world.team_spirit = 0
    for first in range(0, PROBE_MATCHES, world.matches):
        rows = world.start(range(first, min(first + world.matches, PROBE_MATCHES)), restart=False)
        while world.playing:
            world.send(random_actions(world.layout, rows["mask"][rows.deciding], random))
            rows = world.receive()
            rewards = np.bincount(rows.seat, rows["reward"][:, 0], world.seats).reshape(world.matches, -1)
            steps.append(rewards[np.unique(rows.match)])
    world.team_spirit = team_spirit
    return np.concatenate(steps)


def random_actions(layout: Layout, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    low, high = layout.action_bounds
    actions = random.uniform(low, high, (len(mask), len(low)))
    draws = _by_branch(layout, mask + random.random(mask.shape))  # an allowed choice always draws the higher number
    for column, branch in enumerate(draws, layout.sticks):
        actions[:, column] = low[column] + branch.argmax(1)
    return actions


def _by_branch(layout: Layout, masks: np.ndarray) -> list[np.ndarray]:
    return np.split(masks, np.cumsum(layout.branches), 1)[:-1]


def _allowed(layout: Layout, actions: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Which flat actions make, in every branch, a choice that exists and that the mask allows."""
    choices = (actions - layout.action_bounds[0])[:, layout.sticks :]
    allowed = np.ones(len(actions), bool)
    for choice, mask in zip(choices.T, _by_branch(layout, masks), strict=True):
        chosen = choice[:, None] == np.arange(mask.shape[1])
        allowed &= (chosen & (mask != 0)).any(1)
    return allowed


class AgainstOpponent:
    """A World that plays the fixed opponent's agents itself, and reports only the others."""

    def __init__(self, world: World, opponent: Reference | None) -> None:
        self.world = world
        self.layout = world.layout
        self.time_limit = world.time_limit
        self.seats = world.seats
        self.matches = world.matches
        # In a scene, the opponent keeps the side that the scene's first seed gave it.
        self.one_side_at_a_time = not isinstance(world, MatchWorld)
        with blaming_the_game():
            self.script = None if opponent is None else find_function(opponent)

    @property
    def playing(self) -> bool:
        return self.world.playing

    def start(self, seeds: Sequence[int], restart: bool, context: Setting | None = None) -> Rows:
        self.turn = np.array([seeds[0], 0])  # seeds the opponent's next move
        return self._hide(self.world.start(seeds, restart, context))

    def send(self, actions: np.ndarray) -> None:
        everyone = np.empty((len(self.theirs), self.layout.action_size), np.float32)
        everyone[~self.theirs] = actions
        everyone[self.theirs] = self._play(self.facing)
        self.world.send(everyone)

    def receive(self) -> Rows:
        return self._hide(self.world.receive())

    def state(self) -> dict[str, np.ndarray]:
        return self.world.state() | {"turn": self.turn, "theirs": self.theirs, "facing": self.facing}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        self.turn = state["turn"].copy()
        self.theirs = state["theirs"]
        self.facing = state["facing"]
        return self.world.restore(state)

    def close(self) -> None:
        self.world.close()

    def _hide(self, rows: Rows) -> Rows:
        theirs = rows.match == OPPONENT
        self.theirs = theirs[rows.deciding]  # which of the deciding rows are the opponent's
        self.facing = rows.table[theirs & rows.deciding]  # those rows
        return rows.where(~theirs)

    def _play(self, table: np.ndarray) -> np.ndarray:
        layout = self.layout
        masks = table[:, layout.columns["mask"]]
        self.turn[1] += 1
        if self.script is None:
            return random_actions(layout, masks, np.random.default_rng(self.turn))
        actions = np.empty((len(table), layout.action_size))
        chosen = []
        with blaming_the_game():
            for i, mask in enumerate(masks.astype(np.int8)):
                action = self.script(layout.observations_in(table[i]), mask)
                chosen.append(action)
                actions[i] = layout.flat_actions(action, 1)[0]
        allowed = _allowed(layout, actions, masks)
        if not allowed.all():
            raise ConfigError(
                f"env.opponent chose {chosen[allowed.argmin()]!r}, which the action space or its mask forbids."
            )
        return actions
