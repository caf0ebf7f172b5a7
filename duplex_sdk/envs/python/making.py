"""Making one copy of the game that a config names."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import get_env_id
from gymnasium.vector import VectorEnv
from pettingzoo import AECEnv, ParallelEnv

from duplex_sdk.config import NOT_STORED, EnvConfig
from duplex_sdk.envs.code.importing import IMPORTER
from duplex_sdk.envs.code.loading import find_function, is_gymnasium_id
from duplex_sdk.errors import ConfigError
from duplex_sdk.games import PARALLEL_GAMES  # importing it also registers the others with Gymnasium


def make_env(config: EnvConfig) -> gym.Env | VectorEnv | ParallelEnv:
    if isinstance(config.id, VectorEnv):
        return config.id
    _require_stored(config.kwargs)
    if isinstance(config.id, str) and config.id in PARALLEL_GAMES:
        return find_function(PARALLEL_GAMES[config.id])(**config.kwargs)
    if isinstance(config.id, str) and is_gymnasium_id(config.id):
        return _make_registered(config.id, config.kwargs)
    env = find_function(config.id)(**config.kwargs)
    if not isinstance(env, gym.Env | VectorEnv | ParallelEnv):
        raise ConfigError(f"env.id returned {_why_unusable(env)}")
    return env


def _require_stored(kwargs: dict[str, Any]) -> None:
    for key, value in kwargs.items():
        if NOT_STORED in repr(value):
            raise ConfigError(
                f"env.kwargs.{key} was a Python object, which a run cannot store. "
                "Hand it over again: Cast.load(run, env={'kwargs': {...}})."
            )


def _make_registered(name: str, kwargs: dict[str, Any]) -> gym.Env:
    if ":" in name:
        _register_afresh(name)
    try:
        return gym.make(name, disable_env_checker=True, **kwargs)
    except gym.error.DependencyNotInstalled as error:
        raise ConfigError(f"{name} needs another package: {error}") from None
    except (gym.error.NameNotFound, gym.error.NamespaceNotFound) as error:
        raise ConfigError(
            f"env.id: {error} If another package registers it, put that package's module first, as in "
            "highway_env:highway-fast-v0. For your own game, write file.py:function."
        ) from None
    except (gym.error.Error, ModuleNotFoundError) as error:
        raise ConfigError(f"env.id: {error} For your own game, write file.py:function.") from None
    except TypeError as error:
        if "argument" not in str(error):
            raise
        raise ConfigError(f"env.kwargs: {error}") from None


def _register_afresh(name: str) -> None:
    """Gymnasium would import the module of `module:Game-v0`, and those of the game's entry points, only once."""
    module, _, game = name.partition(":")
    try:
        IMPORTER.module(module)
    except ModuleNotFoundError as error:
        raise ConfigError(f"env.id: cannot import {module}: {error}. Install it, or use file.py:function.") from None
    for spec in list(gym.registry.values()):
        if game in (spec.id, get_env_id(spec.namespace, spec.name, version=None)):
            entry_points = [entry for entry in (spec.entry_point, spec.vector_entry_point) if isinstance(entry, str)]
            IMPORTER.forget_edited(entry.partition(":")[0] for entry in entry_points)


def _why_unusable(env: object) -> str:
    """What an unusable game is, and how to make a usable one of it."""
    if isinstance(env, AECEnv):
        if getattr(env, "metadata", {}).get("is_parallelizable"):
            return (
                "a PettingZoo AECEnv. Name the game's parallel_env function instead, "
                "or return pettingzoo.utils.aec_to_parallel(env)."
            )
        return (
            "a turn-based PettingZoo game, and those are not supported. To train one seat, return a gymnasium.Env "
            "whose step() also makes the other players' moves. docs/agents.md has an example."
        )
    packages = {kind.__module__.partition(".")[0] for kind in type(env).__mro__}
    if "gym" in packages:
        return (
            "a game of the old gym package. Port it to Gymnasium, or install shimmy and return "
            "shimmy.GymV21CompatibilityV0(env=env) if its step() gives four values, "
            "or shimmy.GymV26CompatibilityV0(env=env) if five. Pass disable_env_checker=True to any gym.make."
        )
    if "stable_baselines3" in packages:
        return (
            f"a {type(env).__name__} of Stable-Baselines3. Return one plain gymnasium.Env, without VecNormalize: "
            "training makes its own copies, and scales observations and rewards itself."
        )
    return (
        f"a {type(env).__name__}. It should return a gymnasium.Env, a Gymnasium VectorEnv or a PettingZoo ParallelEnv."
    )
