"""Littman's two-player Markov soccer, vectorised in numpy. docs/games.md gives the rules."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from duplex_sdk.games.batched import Dice, OneMatch, Outcome, Rules

COLUMNS = 5
ROWS = 4
GOAL_ROWS = (1, 2)
UP, FORWARD, DOWN, BACK, STAND = range(5)
COLUMN_STEPS = np.array([0, 1, 0, -1, 0])  # by action
ROW_STEPS = np.array([-1, 0, 1, 0, 0])
CELLS = COLUMNS * ROWS
# An observation is the player's cell, then its rival's, each one-hot, then these two.
HAS_BALL = 2 * CELLS
COIN = 2 * CELLS + 1


class SoccerRules(Rules, frozen=True):
    draw_chance: float = Field(default=0.05, gt=0, le=1)  # on each step


class Soccer:
    """Many separate matches. Each player counts columns from its own goal, so both see and play the same game."""

    def __init__(self, matches: int, rules: SoccerRules) -> None:
        self.rules = rules
        self.dice = Dice(matches)
        self.agents = ["left", "right"]
        self.teams = [0, 1]
        self.action_space: Space = spaces.Discrete(5)
        self.observation_space: Space = spaces.Box(0, 1, (COIN + 1,), np.float32)
        self.column = np.zeros((matches, 2), int)
        self.row = np.zeros((matches, 2), int)
        self.holder = np.zeros(matches, int)
        self.coins = np.zeros((matches, 2))
        self.playing = np.zeros((matches, 2), bool)
        self.matches = np.arange(matches)

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self.dice.seed(matches, seeds)
        rolls = self.dice.roll(5, matches)
        self.column[matches] = 1
        self.row[matches] = np.where(rolls[:, :2] < 0.5, *GOAL_ROWS)
        self.coins[matches] = rolls[:, 2:4]
        self.holder[matches] = rolls[:, 4] < 0.5
        self.playing[matches] = True

    def step(self, actions: np.ndarray) -> Outcome:
        rolls = self.dice.roll(4)
        first = (rolls[:, 0] < 0.5).astype(int)
        self.coins = rolls[:, 2:]
        scored = np.zeros_like(self.playing)
        for player in (first, 1 - first):
            scored[self.matches, player] = self._move(player, actions[self.matches, player], scored.sum(1) == 0)
        over = (scored.any(1) | (rolls[:, 1] < self.rules.draw_chance))[:, None].repeat(2, 1)
        self.playing &= ~over
        info = {
            "has_ball": (self.holder[:, None] == [0, 1]).astype(float),
            "row": self.row.astype(float),
            "advance": self.column.astype(float),
            "stood": (actions == STAND).astype(float),
            "won": scored.astype(float),
        }
        return Outcome(scored.astype(float) - scored[:, ::-1], over, np.zeros_like(over), info)

    def observe(self, matches: np.ndarray, agents: np.ndarray) -> np.ndarray:
        own = (matches, agents)
        rival = (matches, 1 - agents)
        each = np.arange(len(matches))
        seen = np.zeros((len(matches), COIN + 1), np.float32)
        seen[each, self.row[own] * COLUMNS + self.column[own]] = 1
        seen[each, CELLS + self.row[rival] * COLUMNS + mirrored(self.column[rival])] = 1
        seen[:, HAS_BALL] = self.holder[matches] == agents
        seen[:, COIN] = self.coins[own]
        return seen

    def _move(self, player: np.ndarray, action: np.ndarray, in_play: np.ndarray) -> np.ndarray:
        """One player's turn in each match. Returns whether it scored."""
        own = (self.matches, player)
        rival = (self.matches, 1 - player)
        column = self.column[own] + COLUMN_STEPS[action]
        row = self.row[own] + ROW_STEPS[action]
        in_mouth = (row >= GOAL_ROWS[0]) & (row <= GOAL_ROWS[1])
        scores = in_play & (self.holder == player) & (column == COLUMNS) & in_mouth
        bumps = in_play & (column == mirrored(self.column[rival])) & (row == self.row[rival])
        moves = in_play & ~bumps
        self.holder = np.where(bumps, 1 - player, self.holder)
        self.column[own] = np.where(moves & (column >= 0) & (column < COLUMNS), column, self.column[own])
        self.row[own] = np.where(moves & (row >= 0) & (row < ROWS), row, self.row[own])
        return scores


def mirrored(column: Any) -> Any:
    """A column as the other player counts it."""
    return COLUMNS - 1 - column


def parallel_env(**rules: Any) -> OneMatch:
    return OneMatch(partial(Soccer, rules=SoccerRules.read(rules)))
