"""Making a game once, to learn its kind and its spaces."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from pettingzoo import ParallelEnv

from duplex_sdk.config import Config
from duplex_sdk.envs.code.loading import blaming_the_game, is_gymnasium_id
from duplex_sdk.envs.python import calls as results
from duplex_sdk.envs.python.copies import Copies, ParallelCopies, SeparateCopies
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.python.masks import mask_method
from duplex_sdk.envs.translator import Translator, given_mask
from duplex_sdk.errors import ConfigError
from duplex_sdk.games.batched import Crowd, OneMatch


class GameInfo(NamedTuple):
    translator: Translator
    agents: list[Any]  # all that a match can have
    parallel: bool = False  # PettingZoo's
    time_limit: int | None = None
    registration: EnvSpec | None = None
    crowd: Callable[[int], Crowd] | None = None  # makes any number of its matches in one set of arrays
    teams: list[int] | None = None  # each agent's, if the game says
    ask_masks: bool = False  # whether they come from action_masks()


def probe_game(config: Config, env: Any = None) -> GameInfo:
    """Uses up `env`, or else a new one."""
    with blaming_the_game(), closing(make_env(config.env) if env is None else env) as env:
        if isinstance(env, ParallelEnv):
            return _try_parallel(config, env)
        registration = None
        if env.spec and is_gymnasium_id(config.env.id):
            registration = replace(gym.spec(env.spec.id), kwargs=env.spec.kwargs)
        masked = given_mask(*first_reset(config, env)) is not None
        translator, ask_masks = translator_for(config, env, _spaces(env), masked)
        time_limit = env.spec.max_episode_steps if env.spec else None
        return GameInfo(translator, ["agent"], False, time_limit, registration, ask_masks=ask_masks)


def first_reset(config: Config, env: Any) -> tuple[Any, dict]:
    context = config.context_space.draw(0)
    return results.reset(env, seed=0, **({"options": context} if context else {}))


def translator_for(config: Config, env: Any, spaces: list[gym.Space], masked: bool) -> tuple[Translator, bool]:
    """`masked` says that the observation or the info holds a mask. If not, action_masks() may have to be asked."""
    has_method = not masked and mask_method(env) is not None
    translator = Translator(config, spaces[0], spaces[1], masked or has_method)
    return translator, has_method and translator.layout.masked


def separate_copies(config: Config, game: GameInfo, count: int) -> Copies:
    with blaming_the_game():
        envs: list[Any] = [make_env(config.env) for _ in range(count)]
    if len({id(env.unwrapped) for env in envs}) < count:
        raise ConfigError("env.id returned the same environment twice. It should make a new one on each call.")
    return copies_of(envs, game)


def copies_of(envs: list[Any], game: GameInfo) -> Copies:
    return (ParallelCopies if game.parallel else SeparateCopies)(envs, game.translator, game.ask_masks)


def _spaces(env: gym.Env) -> list[gym.Space]:
    for name in ("observation_space", "action_space"):
        if getattr(env, name, None) is None:
            raise ConfigError(f"The game has no {name}. Set it in __init__, to one of gymnasium.spaces.")
    return [env.observation_space, env.action_space]


def _try_parallel(config: Config, env: ParallelEnv) -> GameInfo:
    observations, infos = first_reset(config, env)
    masked = any(
        given_mask(observation, results.as_info(infos.get(agent, {}))) is not None
        for agent, observation in results.by_agent("reset()'s observations", observations).items()
    )
    agents = list(getattr(env, "possible_agents", []))
    if not agents:
        raise ConfigError("The game has no possible_agents. List there every agent that a match can have.")
    for kind, space_of in (("observation", env.observation_space), ("action", env.action_space)):
        if odd := [agent for agent in agents if space_of(agent) != space_of(agents[0])]:
            raise ConfigError(
                f"The {kind} space of {odd[0]} is {space_of(odd[0])}, but that of {agents[0]} is "
                f"{space_of(agents[0])}. One network plays them all, so pad the smaller one to match."
            )
    spaces = [env.observation_space(agents[0]), env.action_space(agents[0])]
    translator, ask_masks = translator_for(config, env, spaces, masked)
    inner = env.unwrapped
    teams = inner.game.teams if isinstance(inner, OneMatch) and inner.possible_agents == agents else None
    # A wrapper or a subclass may change the game, and so has to be stepped itself.
    crowd = env.make if type(env) is OneMatch else None
    return GameInfo(translator, agents, True, crowd=crowd, teams=teams, ask_masks=ask_masks)
