"""Making a game once, to learn its kind and its spaces."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from pettingzoo import ParallelEnv

from duplex_sdk.config import Config
from duplex_sdk.envs.copies import Copies, ParallelCopies, SeparateCopies
from duplex_sdk.envs.making import make_env
from duplex_sdk.envs.references import blaming_the_game, is_gymnasium_id
from duplex_sdk.envs.translator import Translator
from duplex_sdk.errors import ConfigError
from duplex_sdk.games.crowds import Crowd, OneMatch
from duplex_sdk.spaces import MASK


class Tryout(NamedTuple):
    translator: Translator
    agents: list[Any]  # all that a match can have
    parallel: bool = False  # PettingZoo's
    time_limit: int | None = None
    registration: EnvSpec | None = None
    crowd: Callable[[int], Crowd] | None = None  # makes any number of its matches in one set of arrays
    teams: list[int] | None = None  # each agent's, if the game says


def try_out(config: Config, env: Any = None) -> Tryout:
    """Uses up `env`, or else a new one."""
    with blaming_the_game(), closing(make_env(config.env) if env is None else env) as env:
        if isinstance(env, ParallelEnv):
            return _try_parallel(config, env)
        registration = None
        if env.spec and is_gymnasium_id(config.env.id):
            registration = replace(gym.spec(env.spec.id), kwargs=env.spec.kwargs)
        masked = MASK in first_info(config, env)
        translator = Translator(config, env.observation_space, env.action_space, masked)
        return Tryout(translator, ["agent"], False, env.spec.max_episode_steps if env.spec else None, registration)


def first_info(config: Config, env: Any) -> dict:
    context = config.situations.draw(0)
    first = env.reset(seed=0, **({"options": context} if context else {}))
    if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
        raise ConfigError("The game's reset() should return (observation, info), as Gymnasium defines it.")
    return first[1]


def separate_copies(config: Config, game: Tryout, count: int) -> Copies:
    with blaming_the_game():
        envs: list[Any] = [make_env(config.env) for _ in range(count)]
    if len({id(env.unwrapped) for env in envs}) < count:
        raise ConfigError("env.id returned the same environment twice. It should make a new one on each call.")
    return (ParallelCopies if game.parallel else SeparateCopies)(envs, game.translator)


def _try_parallel(config: Config, env: ParallelEnv) -> Tryout:
    masked = any(MASK in info for info in first_info(config, env).values() if isinstance(info, dict))
    agents = list(getattr(env, "possible_agents", []))
    if not agents:
        raise ConfigError("The game has no possible_agents. List there every agent that a match can have.")
    for kind, space_of in (("observation", env.observation_space), ("action", env.action_space)):
        if odd := [agent for agent in agents if space_of(agent) != space_of(agents[0])]:
            raise ConfigError(
                f"The {kind} space of {odd[0]} is {space_of(odd[0])}, but that of {agents[0]} is "
                f"{space_of(agents[0])}. One network plays them all, so pad the smaller one to match."
            )
    translator = Translator(config, env.observation_space(agents[0]), env.action_space(agents[0]), masked)
    inner = env.unwrapped
    teams = inner.game.teams if isinstance(inner, OneMatch) and inner.possible_agents == agents else None
    # A wrapper or a subclass may change the game, and so has to be stepped itself.
    return Tryout(translator, agents, True, crowd=env.make if type(env) is OneMatch else None, teams=teams)
