"""A crowd that scores in full only by splitting four ways, vectorised in numpy. docs/games.md gives the rules."""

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
        self.rules, self.dice, self.centre = rules, Dice(matches), rules.size // 2
        self.agents, self.teams = [f"walker_{i}" for i in range(rules.agents)], [0] * rules.agents
        self.action_space: Space = spaces.Discrete(len(MOVES))
        self.observation_space: Space = spaces.Box(0, 1, (2 * rules.size,), np.float32)
        self.goals, self.one_hot = rules.goal_offset * CORNERS, np.eye(rules.size, dtype=np.float32)
        self.place, self.room = np.zeros((matches, rules.agents, 2), int), np.zeros((matches, len(CORNERS)), int)
        self.playing, self.steps = np.zeros((matches, rules.agents), bool), np.zeros(matches, int)

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self.dice.seed(matches, seeds)
        self.place[matches], self.room[matches] = 0, self.rules.capacity
        self.playing[matches], self.steps[matches] = True, 0

    def step(self, actions: np.ndarray) -> Outcome:
        moved = self.place + MOVES[actions] * self.playing[..., None]
        self.place = moved.clip(-self.centre, self.rules.size - 1 - self.centre)
        x, y = self.place[..., 0], self.place[..., 1]
        luck, taken = self.dice.roll(self.rules.agents), np.zeros_like(x)
        for goal, (goal_x, goal_y) in enumerate(self.goals):
            if (there := self.playing & (x == goal_x) & (y == goal_y)).any():
                queue = np.where(there, luck, 1).argsort(1).argsort(1)
                paid = there & (queue < self.room[:, goal, None])
                self.room[:, goal] -= paid.sum(1)
                taken[paid] = goal + 1
        self.steps += 1
        done = taken > 0
        late = ~done & (self.steps >= self.rules.steps)[:, None]
        self.playing &= ~(done | late)
        return Outcome(1.0 * done, done, late, {"goal": taken, "x": 1.0 * x, "y": 1.0 * y})

    def observe(self, matches: np.ndarray, agents: np.ndarray) -> np.ndarray:
        return self.one_hot.take(self.place[matches, agents] + self.centre, 0).reshape(-1, 2 * self.rules.size)


def parallel_env(**changes: Any) -> OneMatch:
    rules = GoalRules.read(changes)
    if rules.size <= 2 * rules.goal_offset:
        raise ConfigError(f"env.kwargs: the goals are off the grid. Raise size to {2 * rules.goal_offset + 1} or more.")
    return OneMatch(partial(MultiGoal, rules=rules))
