"""Making one copy of the game that a config names."""

import gymnasium as gym
from gymnasium.vector import VectorEnv
from pettingzoo import AECEnv, ParallelEnv

from duplex_sdk.config import NOT_STORED, EnvConfig
from duplex_sdk.envs.references import find_function, is_gymnasium_id
from duplex_sdk.errors import ConfigError
from duplex_sdk.games import PARALLEL_GAMES  # importing it also registers the others with Gymnasium


def make_env(config: EnvConfig) -> gym.Env | VectorEnv | ParallelEnv:
    if isinstance(config.id, VectorEnv):
        return config.id
    if lost := [key for key, value in config.kwargs.items() if NOT_STORED in repr(value)]:
        raise ConfigError(
            f"env.kwargs.{lost[0]} was a Python object, which a run cannot store. "
            "Hand it over again: Cast.load(run, env={'kwargs': {...}})."
        )
    if isinstance(config.id, str) and config.id in PARALLEL_GAMES:
        return find_function(PARALLEL_GAMES[config.id])(**config.kwargs)
    if isinstance(config.id, str) and is_gymnasium_id(config.id):
        try:
            return gym.make(config.id, disable_env_checker=True, **config.kwargs)
        except gym.error.DependencyNotInstalled as error:
            raise ConfigError(f"{config.id} needs another package: {error}") from None
        except (gym.error.Error, ModuleNotFoundError) as error:
            raise ConfigError(f"env.id: {error} For your own game, write file.py:function.") from None
        except TypeError as error:
            if "argument" not in str(error):
                raise
            raise ConfigError(f"env.kwargs: {error}") from None
    env = find_function(config.id)(**config.kwargs)
    if isinstance(env, AECEnv):
        raise ConfigError("env.id returned a turn-based PettingZoo game. Name its parallel_env function instead.")
    if not isinstance(env, gym.Env | VectorEnv | ParallelEnv):
        raise ConfigError(
            f"env.id returned a {type(env).__name__}. "
            "It should return a gymnasium.Env, a Gymnasium VectorEnv or a PettingZoo ParallelEnv."
        )
    return env
