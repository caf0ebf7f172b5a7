"""Littman's two-player Markov soccer, vectorised in numpy. docs/games.md gives the rules."""

from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field

from duplex_sdk.games.batched import Dice, OneMatch, Outcome, Rules

COLUMNS, ROWS, GOAL_ROWS = 5, 4, (1, 2)
UP, FORWARD, DOWN, BACK, STAND = range(5)
COLUMN_STEPS, ROW_STEPS = np.array([[0, 1, 0, -1, 0], [-1, 0, 1, 0, 0]])
CELLS = COLUMNS * ROWS
# An observation is the player's cell, then its rival's, each one-hot, then these two.
HAS_BALL, COIN = 2 * CELLS, 2 * CELLS + 1


class SoccerRules(Rules, frozen=True):
    draw_chance: float = Field(default=0.05, gt=0, le=1)  # on each step


class Soccer:
    """Many separate matches. Each player counts columns from its own goal, so both see and play the same game."""

    def __init__(self, matches: int, rules: SoccerRules) -> None:
        self.rules, self.dice, self.agents = rules, Dice(matches), ["left", "right"]
        self.teams = [0, 1]
        self.action_space: Space = spaces.Discrete(5)
        self.observation_space: Space = spaces.Box(0, 1, (COIN + 1,), np.float32)
        self.column, self.row = np.zeros((2, matches, 2), int)
        self.holder, self.coins = np.zeros(matches, int), np.zeros((matches, 2))
        self.playing, self.matches = np.zeros((matches, 2), bool), np.arange(matches)

    def reset(self, matches: np.ndarray, seeds: np.ndarray) -> None:
        self.dice.seed(matches, seeds)
        rolls = self.dice.roll(5, matches)
        self.column[matches], self.row[matches] = 1, np.where(rolls[:, :2] < 0.5, *GOAL_ROWS)
        self.coins[matches], self.holder[matches], self.playing[matches] = rolls[:, 2:4], rolls[:, 4] < 0.5, True

    def step(self, actions: np.ndarray) -> Outcome:
        rolls = self.dice.roll(4)
        first, self.coins = (rolls[:, 0] < 0.5).astype(int), rolls[:, 2:]
        scored = np.zeros_like(self.playing)
        for player in (first, 1 - first):
            scored[self.matches, player] = self._move(player, actions[self.matches, player], scored.sum(1) == 0)
        over = (scored.any(1) | (rolls[:, 1] < self.rules.draw_chance))[:, None].repeat(2, 1)
        self.playing &= ~over
        info = {
            "has_ball": 1.0 * (self.holder[:, None] == [0, 1]),
            "row": 1.0 * self.row,
            "advance": 1.0 * self.column,
            "stood": 1.0 * (actions == STAND),
            "won": 1.0 * scored,
        }
        return Outcome(1.0 * scored - scored[:, ::-1], over, np.zeros_like(over), info)

    def observe(self, matches: np.ndarray, agents: np.ndarray) -> np.ndarray:
        own, rival, each = (matches, agents), (matches, 1 - agents), np.arange(len(matches))
        seen = np.zeros((len(matches), COIN + 1), np.float32)
        seen[each, self.row[own] * COLUMNS + self.column[own]] = 1
        seen[each, CELLS + self.row[rival] * COLUMNS + mirrored(self.column[rival])] = 1
        seen[:, HAS_BALL], seen[:, COIN] = self.holder[matches] == agents, self.coins[own]
        return seen

    def _move(self, player: np.ndarray, action: np.ndarray, in_play: np.ndarray) -> np.ndarray:
        """One player's turn in each match. Returns whether it scored."""
        own, rival = (self.matches, player), (self.matches, 1 - player)
        column, row = self.column[own] + COLUMN_STEPS[action], self.row[own] + ROW_STEPS[action]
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
