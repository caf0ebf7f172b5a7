"""Calling a game's reset() and step(), and saying in one line what is malformed in their results."""

import traceback
from collections.abc import Mapping
from typing import Any

import numpy as np

from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.spec.inputs import shown

RESET = "The game's reset() should return (observation, info), as Gymnasium defines it"
STEP = "The game's step() should return five values, (observation, reward, terminated, truncated, info)"
STEP_PARTS = ("observations", "rewards", "terminations", "truncations", "infos")
# Made once, since making a union costs more than checking against it.
SEQUENCE = tuple | list
NUMBER = float | int | np.float32
BOOLEAN = bool | np.bool_
MAPPING = dict | Mapping  # a dict is much the quicker to recognise


def reset(env: Any, **arguments: Any) -> tuple[Any, dict]:
    try:
        result = env.reset(**arguments)
    except (TypeError, ValueError) as error:
        if any(f"reset() got an unexpected keyword argument '{name}'" in str(error) for name in ("seed", "options")):
            raise ConfigError("The game's reset() should be `def reset(self, *, seed=None, options=None)`.") from None
        _explain_library_failure(error, RESET)
        raise
    if not (isinstance(result, SEQUENCE) and len(result) == 2 and isinstance(result[1], MAPPING)):
        raise ConfigError(f"{RESET}, but returned {shown(result)}.")
    return result[0], as_info(result[1])


def step(env: Any, action: Any) -> tuple[Any, float, bool, bool, dict]:
    observation, reward, terminated, truncated, info = _five_values(env, action)
    return observation, one_reward(reward), flag("terminated", terminated), flag("truncated", truncated), as_info(info)


def step_parallel(env: Any, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
    result = _five_values(env, actions)
    for name, part in zip(STEP_PARTS, result, strict=True):
        by_agent(f"step()'s {name}", part)
    return result


def step_vector(env: Any, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict]:
    observations, rewards, terminations, truncations, info = _five_values(env, actions)
    rewards = _one_for_each("rewards", rewards, env.num_envs)
    terminations = _one_for_each("terminations", terminations, env.num_envs)
    truncations = _one_for_each("truncations", truncations, env.num_envs)
    return observations, rewards, terminations.astype(bool), truncations.astype(bool), as_info(info)


def by_agent(what: str, value: Any) -> Any:
    if not isinstance(value, MAPPING):
        raise GameError(f"In a PettingZoo game, {what} should be a dict by agent; got {shown(value)}.")
    return value


def one_reward(reward: Any) -> float:
    if isinstance(reward, NUMBER):
        return float(reward)
    array = _numbers(reward, 1)
    if array is None:
        raise GameError(f"The reward should be one number, but is {shown(reward)}. Return the sum of any parts.")
    return array.item()


def flag(name: str, value: Any) -> bool:
    if not (isinstance(value, BOOLEAN) or value is None or _numbers(value, 1) is not None):
        raise GameError(f"step()'s {name} should be True or False, but is {shown(value)}.")
    return bool(value)


def as_info(info: Any) -> Any:
    if not isinstance(info, MAPPING):
        raise GameError(f"The game's info should be a dict, even if an empty one, but is {shown(info)}.")
    return info


def _five_values(env: Any, action: Any) -> Any:
    try:
        result = env.step(action)
    except (TypeError, ValueError) as error:
        _explain_library_failure(error, STEP)
        raise
    if not isinstance(result, SEQUENCE):
        raise GameError(f"{STEP}, but returned {shown(result)}.")
    if len(result) != len(STEP_PARTS):
        raise GameError(f"{STEP}, but returned {len(result)}.")
    return result


def _one_for_each(name: str, values: Any, copies: int) -> np.ndarray:
    array = _numbers(values, copies)
    if array is None:
        raise GameError(f"step()'s {name} should hold one value for each of {copies} copies; got {shown(values)}.")
    return array


def _numbers(value: Any, count: int) -> np.ndarray | None:
    """None unless the value is that many numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.ravel() if array.size == count and array.dtype.kind in "biuf" else None


def _explain_library_failure(error: Exception, rule: str) -> None:
    """A library's wrapper may trip over a malformed result before it gets here."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    if modules[-1].startswith(("gymnasium.", "pettingzoo.")) and "unpack" in str(error):
        raise GameError(f"{rule}, but a wrapper found otherwise: {error}.") from None
    if "gymnasium.vector.utils.space_utils" in modules:
        raise GameError(f"A copy's observation does not have the shape and type of its space: {error}.") from None
