"""A crowd that is paid in full only by splitting four ways, vectorised in numpy. docs/games.md gives the rules."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from pydantic import PositiveInt

from duplex_sdk.errors import ConfigError
from duplex_sdk.games.batched import Dice, OneMatch, Outcome, Rules

MOVES = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])  # up, right, down, left
CORNERS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])  # of goals 1 to 4


class GoalRules(Rules, frozen=True):
    size: PositiveInt = 20
    steps: PositiveInt = 20
    agents: PositiveInt = 40
    goal_offset: PositiveInt = 8  # from the centre, along each axis
    capacity: PositiveInt = 10  # agents that one goal pays


class MultiGoal:
    """Many separate grids. Places are (x, y) from the centre."""

    def __init__(self, matches: int, rules: GoalRules) -> None:
        self.rules = rules
        self.dice = Dice(matches)
        self.centre = rules.size // 2
        self.agents = [f"walker_{i}" for i in range(rules.agents)]
        self.teams = [0] * rules.agents
        self.action_space: Space = spaces.Discrete(len(MOVES))
        self.observation_space: Space = spaces.Box(0, 1, (2 * rules.size,), np.float32)
        self.goals = rules.goal_offset * CORNERS
        self.one_hot = np.eye(rules.size, dtype=np.float32)
        self.place = np.zeros((matches, rules.agents, 2), int)
        self.room = np.zeros((matches, len(CORNERS)), int)
        self.playing = np.zeros((matches, rules.agents), bool)
        self.steps = np.zeros(matches, int)

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self.dice.seed(matches, seeds)
        self.place[matches] = 0
        self.room[matches] = self.rules.capacity
        self.playing[matches] = True
        self.steps[matches] = 0

    def step(self, actions: np.ndarray) -> Outcome:
        moved = self.place + np.where(self.playing[..., None], MOVES[actions], 0)
        self.place = moved.clip(-self.centre, self.rules.size - 1 - self.centre)
        x = self.place[..., 0]
        y = self.place[..., 1]
        luck = self.dice.roll(self.rules.agents)
        taken = np.zeros_like(x)
        for goal, (goal_x, goal_y) in enumerate(self.goals):
            there = self.playing & (x == goal_x) & (y == goal_y)
            if there.any():
                queue = np.where(there, luck, 1).argsort(1).argsort(1)
                paid = there & (queue < self.room[:, goal, None])
                self.room[:, goal] -= paid.sum(1)
                taken[paid] = goal + 1
        self.steps += 1
        done = taken > 0
        late = ~done & (self.steps >= self.rules.steps)[:, None]
        self.playing &= ~(done | late)
        return Outcome(done.astype(float), done, late, {"goal": taken, "x": x.astype(float), "y": y.astype(float)})

    def observe(self, matches: np.ndarray, agents: np.ndarray) -> np.ndarray:
        return self.one_hot.take(self.place[matches, agents] + self.centre, 0).reshape(-1, 2 * self.rules.size)


def parallel_env(**changes: Any) -> OneMatch:
    rules = GoalRules.read(changes)
    if rules.size <= 2 * rules.goal_offset:
        raise ConfigError(f"env.kwargs: the goals are off the grid. Raise size to {2 * rules.goal_offset + 1} or more.")
    return OneMatch(partial(MultiGoal, rules=rules))
