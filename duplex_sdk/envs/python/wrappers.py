"""The wrappers around a game. None of them ships with the model, and some make it or its figures wrong."""

from contextlib import closing
from typing import Any

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from pettingzoo import AECEnv, ParallelEnv

# These leave observations, actions and rewards as they are.
HARMLESS = frozenset(
    """ActionMasker AssertOutOfBoundsWrapper Autoreset CaptureStdoutWrapper ClipOutOfBoundsWrapper HumanRendering
    Monitor OrderEnforcing OrderEnforcingWrapper PassiveEnvChecker RecordEpisodeStatistics RecordVideo RenderCollection
    TimeLimit aec_to_parallel_wrapper parallel_to_aec_wrapper""".split()  # noqa: SIM905
)


def layers(env: Any) -> list[Any]:
    """The game and all that it wraps, outermost first."""
    found = [env]
    for attribute in ("env", "aec_env"):
        inner = vars(env).get(attribute)
        if isinstance(inner, gym.Env | VectorEnv | ParallelEnv | AECEnv) and inner is not env:
            found += layers(inner)
    return found


def harmful(env: Any) -> list[str]:
    """Why some of the game's wrappers have to go."""
    reasons = [_harm(layer) for layer in _with_one_copy(env)]
    return [reason for reason in reasons if reason]


def left_behind(env: Any) -> list[str]:
    """The names of the wrappers whose work the shipped game may have to do itself."""
    names = (type(layer).__name__ for layer in _with_one_copy(env) if layer.unwrapped is not layer)
    return [name for name in dict.fromkeys(names) if name not in HARMLESS]


def _with_one_copy(env: Any) -> list[Any]:
    found = layers(env)
    if isinstance(found[-1], SyncVectorEnv):
        return found + layers(found[-1].envs[0])
    if isinstance(found[-1], AsyncVectorEnv):  # its own copies are in other processes
        with closing(found[-1].env_fns[0]()) as copy:
            return found + layers(copy)
    return found


def _harm(layer: Any) -> str | None:
    """Running statistics go by the attributes that Gymnasium, Stable-Baselines3 and their many copies share."""
    name = type(layer).__name__
    own = vars(layer)
    drifting = own.get("_update_running_mean", True)
    if "obs_rms" in own and drifting:
        return (
            f"{name} rescales observations by running statistics that are not exported, so the model would play badly "
            "in the shipped game. Remove the wrapper: the model standardises its observations itself."
        )
    if own.keys() & {"return_rms", "ret_rms"} and drifting:
        return (
            f"{name} rescales rewards by running statistics, so characters' returns could not be compared with one "
            "another or with random play. Remove the wrapper: training scales rewards itself."
        )
    if isinstance(layer, gym.wrappers.ClipAction | gym.wrappers.vector.ClipAction):
        return f"{name} hides the bounds of the actions. Remove the wrapper: the model keeps within the game's bounds."
    return None
