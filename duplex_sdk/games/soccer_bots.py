"""Six scripted soccer players, in the form that `env.opponent` takes. They see what a trained player sees."""

import numpy as np

from duplex_sdk.games.soccer import BACK, CELLS, COIN, COLUMNS, DOWN, FORWARD, GOAL_ROWS, HAS_BALL, STAND, UP


def straight(observation: np.ndarray, mask: np.ndarray) -> int:
    return FORWARD


def stand(observation: np.ndarray, mask: np.ndarray) -> int:
    return STAND


def oscillate_0(observation: np.ndarray, mask: np.ndarray) -> int:
    """Up and down on its goal line."""
    return _oscillate(observation, 0)


def oscillate_1(observation: np.ndarray, mask: np.ndarray) -> int:
    """Up and down, one column out from its goal line."""
    return _oscillate(observation, 1)


def random(observation: np.ndarray, mask: np.ndarray) -> int:
    """Chooses by the observation's coin, so that a match still repeats from its seed."""
    return min(int(5 * observation[COIN]), STAND)


def rule_based(observation: np.ndarray, mask: np.ndarray) -> int:
    """With the ball, runs for the goal and steps round its rival. Without, stands in its rival's way."""
    row, column = _place(observation[:CELLS])
    rival_row, rival_column = _place(observation[CELLS:HAS_BALL])
    if observation[HAS_BALL]:
        blocked = (rival_row, rival_column) == (row, column + 1)
        return _across(row) if blocked or row not in GOAL_ROWS else FORWARD
    if column >= rival_column and column > 0:
        return BACK
    guarded = min(max(rival_row, GOAL_ROWS[0]), GOAL_ROWS[1])
    if row == guarded:
        return STAND
    return DOWN if row < guarded else UP


BOTS = {bot.__name__: bot for bot in (straight, stand, oscillate_0, oscillate_1, rule_based, random)}


def _oscillate(observation: np.ndarray, post: int) -> int:
    row, column = _place(observation[:CELLS])
    return BACK if column > post else _across(row)


def _across(row: int) -> int:
    """Towards the farther of the goal's two rows."""
    return DOWN if row <= GOAL_ROWS[0] else UP


def _place(one_hot: np.ndarray) -> tuple[int, int]:
    return divmod(int(one_hot.argmax()), COLUMNS)
