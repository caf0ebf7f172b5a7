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


def named_teams(agents: Sequence[object], teams: list[list[str]]) -> np.ndarray:
    """Each agent's team, from names or patterns such as `red_*`."""
    members = np.array([[any(fnmatchcase(str(a), name) for name in team) for a in agents] for team in teams])
    if (members.sum(0) != 1).any() or not members.any(1).all():
        raise ConfigError(
            f"env.teams should put each agent in one of two teams. The agents are {some(list(map(str, agents)), 12)}."
        )
    return members.argmax(0)


def observed_teams(world: MatchWorld) -> np.ndarray:
    """Two teams if one side's gain is the other's loss in random play, and otherwise one."""
    if world.declared_teams:  # random play may never score
        return np.array(world.declared_teams)
    random, steps, spirit = np.random.default_rng(0), [], world.team_spirit
    world.team_spirit = 0
    for first in range(0, PROBE_MATCHES, world.matches):
        rows = world.start(range(first, min(first + world.matches, PROBE_MATCHES)), restart=False)
        while world.playing:
            world.send(random_actions(world.layout, rows["mask"][rows.deciding], random))
            rows = world.receive()
            rewards = np.bincount(rows.seat, rows["reward"][:, 0], world.seats).reshape(world.matches, -1)
            steps.append(rewards[np.unique(rows.match)])
    world.team_spirit, rewards = spirit, np.concatenate(steps)
    sides = np.linalg.eigh(np.cov(rewards.T))[1][:, -1] > 0
    between = np.cov(rewards[:, sides].sum(1), rewards[:, ~sides].sum(1))
    rivals = between[0, 1] < RIVALRY * np.sqrt(between[0, 0] * between[1, 1]) - 1e-12
    return rivals * (sides != sides[0]).astype(int)


def random_actions(layout: Layout, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    low, high = layout.action_bounds
    actions = random.uniform(low, high, (len(mask), len(low)))
    draws = np.split(mask + random.random(mask.shape), np.cumsum(layout.branches), 1)[:-1]
    for column, branch in enumerate(draws, layout.sticks):
        actions[:, column] = low[column] + branch.argmax(1)
    return actions


class AgainstOpponent:
    """A World that plays the fixed opponent's agents itself, and reports only the others."""

    def __init__(self, world: World, opponent: Reference | None) -> None:
        self.world, self.layout, self.time_limit = world, world.layout, world.time_limit
        self.seats, self.matches = world.seats, world.matches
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
        everyone[~self.theirs], everyone[self.theirs] = actions, self._play(self.facing)
        self.world.send(everyone)

    def receive(self) -> Rows:
        return self._hide(self.world.receive())

    def state(self) -> dict[str, np.ndarray]:
        return self.world.state() | {"turn": self.turn, "theirs": self.theirs, "facing": self.facing}

    def restore(self, state: dict[str, np.ndarray]) -> bool:
        self.turn, self.theirs, self.facing = state["turn"].copy(), state["theirs"], state["facing"]
        return self.world.restore(state)

    def close(self) -> None:
        self.world.close()

    def _hide(self, rows: Rows) -> Rows:
        theirs = rows.match == OPPONENT
        self.theirs, self.facing = theirs[rows.deciding], rows.table[theirs & rows.deciding]
        return rows.where(~theirs)

    def _play(self, table: np.ndarray) -> np.ndarray:
        layout, masks = self.layout, table[:, self.layout.columns["mask"]]
        self.turn[1] += 1
        if self.script is None:
            return random_actions(layout, masks, np.random.default_rng(self.turn))
        actions, chosen = np.empty((len(table), layout.action_size)), []
        with blaming_the_game():
            for row, mask, flat in zip(table, masks.astype(np.int8), actions, strict=True):
                chosen.append(self.script(layout.observations_in(row), mask))
                flat[:] = layout.flat_actions(chosen[-1], 1)[0]
        picks, allowed = (actions - layout.action_bounds[0])[:, layout.sticks :], np.ones(len(table), bool)
        for pick, own in zip(picks.T, np.split(masks, np.cumsum(layout.branches), 1), strict=False):
            allowed &= (own * (pick[:, None] == np.arange(own.shape[1]))).any(1)
        if not allowed.all():
            raise ConfigError(
                f"env.opponent chose {chosen[allowed.argmin()]!r}, which the action space or its mask forbids."
            )
        return actions
