"""The traits of the suite's games that are more than one number of the observation."""

from typing import Any

import numpy as np


def effort(observation: Any, action: np.ndarray, info: dict) -> float:
    return float(np.abs(action).mean())


def car_speed(observation: np.ndarray, action: Any, info: dict) -> float:
    return abs(float(observation[1]))


def side_engines(observation: Any, action: int, info: dict) -> float:
    return float(action in (1, 3))


def chose_0(observation: Any, action: int, info: dict) -> float:
    return float(action == 0)


def chose_1(observation: Any, action: int, info: dict) -> float:
    return float(action == 1)


def chose_3(observation: Any, action: int, info: dict) -> float:
    return float(action == 3)


def chose_5(observation: Any, action: int, info: dict) -> float:
    return float(action == 5)


def moves_sideways(observation: Any, action: int, info: dict) -> float:
    return float(action in (1, 2))


def moves_up_or_down(observation: Any, action: int, info: dict) -> float:
    return float(action in (3, 4))
