"""From a config to a World, whatever kind of game it names."""

import json
import logging
from contextlib import ExitStack
from functools import partial

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv

from duplex_sdk.config import Config
from duplex_sdk.config.schema import EDITOR
from duplex_sdk.envs.code.loading import blaming_the_game
from duplex_sdk.envs.matches import MatchWorld
from duplex_sdk.envs.python.batched import BatchedCopies
from duplex_sdk.envs.python.copies import Copies, VectorCopies
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.python.probe import GameInfo, probe_game, separate_copies
from duplex_sdk.envs.python.vector_scene import VectorScene
from duplex_sdk.envs.python.wrappers import harmful
from duplex_sdk.envs.scenes import SceneWorld
from duplex_sdk.envs.teams import AgainstOpponent, named_teams, observed_teams
from duplex_sdk.envs.translator import Translator
from duplex_sdk.envs.workers.cluster import RayLink
from duplex_sdk.envs.workers.pipes import PipeLink
from duplex_sdk.envs.workers.pool import WorkerCopies, WorkerScene
from duplex_sdk.envs.world import World
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.system.processes import cores

logger = logging.getLogger(__name__)

MAX_DEFAULT_WORKERS = 8


def open_world(config: Config, trained: Layout | None = None) -> World:
    """`trained` is the layout of the run that is to be played or resumed. Without it, the game is for a new run."""
    config = config if trained is None else as_trained(config, trained)
    world = _open_unity(config) if config.env.player else _open_python(config, is_new=trained is None)
    with ExitStack() as on_failure:
        on_failure.callback(world.close)
        if isinstance(world, MatchWorld) and len(world.agents) > 1:
            if config.env.teams != []:
                world.teams = named_teams(world.agents, config.env.teams) if config.env.teams else observed_teams(world)
        elif config.env.teams or config.env.team_spirit:
            raise ConfigError(
                "env.teams and env.team_spirit are for PettingZoo games with several agents. Remove them."
            )
        if config.env.opponent and not world.two_teams:
            raise ConfigError("env.opponent needs a game with two teams. Name them in env.teams, or remove it.")
        opened = AgainstOpponent(world, config.env.opponent) if world.two_teams else world
        on_failure.pop_all()
    return opened


def as_trained(config: Config, trained: Layout) -> Config:
    """The config under which a game's images and masks are read as they were for training."""
    images = [field for field in trained.fields("image") if len(field.shape) == 3]
    reading = {"channels": {f.name: "last" if f.channels_last else "first" for f in images}, "masks": trained.masked}
    return config.model_copy(update={"observation": config.observation.model_copy(update=reading)})


def _open_unity(config: Config) -> SceneWorld:
    if not config.env.cluster:
        from duplex_sdk.envs.unity.world import open_unity_world

        return open_unity_world(config)
    if config.env.player == EDITOR or config.env.unity.port:
        raise ConfigError("env.cluster runs built players, each on a free port. Name a build, and no unity.port.")
    scenes = [WorkerScene(config, partial(RayLink, config.env.cluster)) for _ in range(config.env.workers or 1)]
    with ExitStack() as on_failure:
        for scene in scenes:
            on_failure.callback(scene.close)
        (layout, two_teams), *others = (scene.describe() for scene in scenes)
        if any(other != layout for other, _ in others):
            raise ConfigError(
                "The cluster's players have different sensors or actions. Copy one build to every machine."
            )
        on_failure.pop_all()
    return SceneWorld(config, layout, scenes, two_teams)


def _open_python(config: Config, is_new: bool) -> MatchWorld | SceneWorld:
    with blaming_the_game():
        env = make_env(config.env)
        reasons = harmful(env)
    if reasons and is_new:
        if env is not config.env.id:
            env.close()
        raise ConfigError(" ".join(reasons))
    for reason in reasons:
        logger.warning("%s Then train a new run.", reason)
    if isinstance(env, VectorEnv):
        if config.env.cluster:
            raise ConfigError("env.cluster cannot spread a vector environment. Name a function that makes one copy.")
        scene = VectorScene(config, env)
        _warn_of_ignored_mask(scene.translator)
        limit = env.spec.max_episode_steps if env.spec else None
        return SceneWorld(config, scene.translator.layout, [scene], time_limit=limit)
    game = probe_game(config, env)
    _warn_of_ignored_mask(game.translator)
    return MatchWorld(config, game, partial(_open_copies, config, game))


def _warn_of_ignored_mask(translator: Translator) -> None:
    if translator.ignores_mask:
        logger.warning(
            "The game has an action mask, but this cast is trained without it, and may make forbidden moves. "
            "A new run heeds the mask, unless observation.masks is false."
        )


def _open_copies(config: Config, game: GameInfo) -> Copies:
    cluster = config.env.cluster
    workers = config.env.workers or config.env.copies if cluster else config.env.workers
    if not workers and game.crowd:
        return BatchedCopies(game.crowd(config.env.copies), game.translator)
    if not workers and not game.ask_masks and _is_vectorised(game):
        return VectorCopies(gym.make_vec(str(config.env.id), config.env.copies, **config.env.kwargs), game.translator)
    portable = _workers_can_find(config, game)
    if workers is None:
        workers = min(cores(), MAX_DEFAULT_WORKERS) if portable and cores() > 1 else 0
    elif workers and not portable:
        raise ConfigError(
            "env.workers: a worker cannot reach an environment or trait that exists only in this process. "
            "Name them as file.py:function with plain kwargs, or leave env.workers and env.cluster out."
        )
    if workers:
        return WorkerCopies(
            config, game, min(workers, config.env.copies), partial(RayLink, cluster) if cluster else PipeLink
        )
    return separate_copies(config, game, config.env.copies)


def _is_vectorised(game: GameInfo) -> bool:
    """Whether the id registers a vector environment whose copies can be reset, and seeded, one by one."""
    entry = game.registration and game.registration.vector_entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    return getattr(creator, "metadata", {}).get("autoreset_mode") == AutoresetMode.DISABLED


def _workers_can_find(config: Config, game: GameInfo) -> bool:
    """Whether a fresh interpreter would build the same game from the config's text alone."""
    references = [config.env.id, *(trait.function for trait in config.traits.values() if trait.function)]
    if any(callable(reference) or reference.startswith("__main__:") for reference in references):
        return False
    spec = game.registration
    if spec and (not isinstance(spec.entry_point, str) or spec.entry_point.startswith("__main__:")):
        return False
    if spec and spec.additional_wrappers:
        return False
    kwargs = spec.kwargs if spec else config.env.kwargs
    try:
        return json.loads(json.dumps(kwargs)) == kwargs
    except TypeError:
        return False
