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
from duplex_sdk.envs.matches import Copies, MatchWorld
from duplex_sdk.envs.python import calls
from duplex_sdk.envs.python.copies import ParallelCopies, SeparateCopies
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.python.masks import mask_method
from duplex_sdk.envs.translation.translator import Translator, given_mask
from duplex_sdk.errors import ConfigError
from duplex_sdk.games.batched import BatchedGame, OneMatch


class GameInfo(NamedTuple):
    """What one reset of a game shows."""

    translator: Translator
    agents: list[Any]  # all that a match can have
    parallel: bool = False  # PettingZoo's
    time_limit: int | None = None
    registration: EnvSpec | None = None
    make_batched: Callable[[int], BatchedGame] | None = None  # makes any number of its matches in one set of arrays
    teams: list[int] | None = None  # each agent's, if the game says
    ask_masks: bool = False  # whether they come from action_masks()


def probe_game(config: Config, env: Any = None) -> GameInfo:
    """Uses up `env`, or else a new one."""
    with blaming_the_game():
        if env is None:
            env = make_env(config.env)
        with closing(env):
            return _probe_parallel(config, env) if isinstance(env, ParallelEnv) else _probe_single(config, env)


def match_world(config: Config, game: GameInfo, open_copies: Callable[[], Copies]) -> MatchWorld:
    return MatchWorld(config, game.translator.layout, game.agents, open_copies, game.teams, game.time_limit)


def first_reset(config: Config, env: Any) -> tuple[Any, dict]:
    context = config.context_space.draw(0)
    return calls.reset(env, seed=0, options=context) if context else calls.reset(env, seed=0)


def translator_for(config: Config, env: Any, spaces: list[gym.Space], masked: bool) -> tuple[Translator, bool]:
    """`masked` says that the observation or the info holds a mask. If not, action_masks() may have to be asked."""
    has_method = not masked and mask_method(env) is not None
    translator = Translator(config, spaces[0], spaces[1], masked or has_method)
    return translator, has_method and translator.layout.masked


def separate_copies(config: Config, game: GameInfo, count: int) -> Copies:
    with blaming_the_game():
        envs: list[Any] = [make_env(config.env) for _ in range(count)]
    if len({id(env.unwrapped) for env in envs}) < count:
        raise ConfigError("env.id returned the same game twice. It should make a new one on each call.")
    return copies_of(envs, game)


def copies_of(envs: list[Any], game: GameInfo) -> Copies:
    kind = ParallelCopies if game.parallel else SeparateCopies
    return kind(envs, game.translator, game.ask_masks)


def _probe_single(config: Config, env: gym.Env) -> GameInfo:
    registration = None
    if env.spec and is_gymnasium_id(config.env.id):
        registration = replace(gym.spec(env.spec.id), kwargs=env.spec.kwargs)
    masked = given_mask(*first_reset(config, env)) is not None
    translator, ask_masks = translator_for(config, env, _spaces(env), masked)
    time_limit = env.spec.max_episode_steps if env.spec else None
    return GameInfo(translator, ["agent"], time_limit=time_limit, registration=registration, ask_masks=ask_masks)


def _spaces(env: gym.Env) -> list[gym.Space]:
    for name in ("observation_space", "action_space"):
        if getattr(env, name, None) is None:
            raise ConfigError(f"The game has no {name}. Set it in __init__, to one of gymnasium.spaces.")
    return [env.observation_space, env.action_space]


def _probe_parallel(config: Config, env: ParallelEnv) -> GameInfo:
    observations, infos = first_reset(config, env)
    masked = any(
        given_mask(observation, calls.as_info(infos.get(agent, {}))) is not None
        for agent, observation in calls.by_agent("reset()'s observations", observations).items()
    )
    agents = list(getattr(env, "possible_agents", []))
    if not agents:
        raise ConfigError("The game has no possible_agents. List there every agent that a match can have.")
    spaces = [
        _shared_space("observation", env.observation_space, agents),
        _shared_space("action", env.action_space, agents),
    ]
    translator, ask_masks = translator_for(config, env, spaces, masked)
    inner = env.unwrapped
    teams = inner.game.teams if isinstance(inner, OneMatch) and inner.possible_agents == agents else None
    # A wrapper or a subclass may change the game, and so has to be stepped itself.
    make_batched = env.make if type(env) is OneMatch else None
    return GameInfo(translator, agents, parallel=True, make_batched=make_batched, teams=teams, ask_masks=ask_masks)


def _shared_space(kind: str, space_of: Callable[[Any], gym.Space], agents: list[Any]) -> gym.Space:
    space = space_of(agents[0])
    for agent in agents:
        if space_of(agent) != space:
            raise ConfigError(
                f"The {kind} space of {agent} is {space_of(agent)}, but that of {agents[0]} is {space}. "
                "One network plays them all, so pad the smaller one to match."
            )
    return space
