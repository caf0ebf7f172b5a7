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
from duplex_sdk.envs.matches import Copies, MatchWorld
from duplex_sdk.envs.python.batched import BatchedCopies
from duplex_sdk.envs.python.copies import VectorCopies
from duplex_sdk.envs.python.making import make_env
from duplex_sdk.envs.python.probe import GameInfo, match_world, probe_game, separate_copies
from duplex_sdk.envs.python.vector_scene import VectorScene
from duplex_sdk.envs.python.wrappers import harmful
from duplex_sdk.envs.scenes import SceneWorld
from duplex_sdk.envs.teams import AgainstOpponent, named_teams, observed_teams
from duplex_sdk.envs.translation.translator import Translator
from duplex_sdk.envs.workers.cluster import RayLink
from duplex_sdk.envs.workers.pipes import dismiss_spares, local_link
from duplex_sdk.envs.workers.pool import WorkerCopies, WorkerScene
from duplex_sdk.envs.workers.sizing import sized_for_game
from duplex_sdk.envs.world import World
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.system.processes import cores

logger = logging.getLogger(__name__)

MAX_DEFAULT_WORKERS = 8


def open_world(config: Config, trained: Layout | None = None) -> World:
    """`trained` is the layout of the run that is to be played or resumed. Without it, the game is for a new run."""
    if trained is not None:
        config = as_trained(config, trained)
    world = _open_unity(config) if config.env.player else _open_python(config, is_new=trained is None)
    with ExitStack() as on_failure:
        on_failure.callback(world.close)
        dismiss_spares()
        _form_teams(config, world)
        opened = AgainstOpponent(world, config.env.opponent) if world.two_teams else world
        on_failure.pop_all()
    return opened


def as_trained(config: Config, trained: Layout) -> Config:
    """The config under which a game's images and masks are read as they were for training."""
    images = [field for field in trained.fields("image") if len(field.shape) == 3]
    channels = {field.name: "last" if field.channels_last else "first" for field in images}
    observation = config.observation.model_copy(update={"channels": channels, "masks": trained.masked})
    return config.model_copy(update={"observation": observation})


def _form_teams(config: Config, world: MatchWorld | SceneWorld) -> None:
    env = config.env
    if isinstance(world, MatchWorld) and len(world.agents) > 1:
        if env.teams is None:
            world.teams = observed_teams(world)
        elif env.teams:  # an empty list says that all are on one team
            world.teams = named_teams(world.agents, env.teams)
    elif env.teams or env.team_spirit:
        raise ConfigError("env.teams and env.team_spirit are for PettingZoo games with several agents. Remove them.")
    if env.opponent and not world.two_teams:
        raise ConfigError("env.opponent needs a game with two teams. Name them in env.teams, or remove it.")


def _open_unity(config: Config) -> SceneWorld:
    if config.env.cluster:
        return _open_unity_on_cluster(config, config.env.cluster)
    from duplex_sdk.envs.unity.world import open_unity_world  # it needs the unity extra

    return open_unity_world(config)


def _open_unity_on_cluster(config: Config, cluster: str) -> SceneWorld:
    if config.env.player == EDITOR or config.env.unity.port:
        raise ConfigError(
            "env.cluster runs built players, each on a free port. Name a build in env.id, and remove env.unity.port."
        )
    scenes = [WorkerScene(config, partial(RayLink, cluster)) for _ in range(config.env.workers or 1)]
    with ExitStack() as on_failure:
        for scene in scenes:
            on_failure.callback(scene.close)
        descriptions = [scene.describe() for scene in scenes]
        layout, two_teams = descriptions[0]
        if any(other != layout for other, _ in descriptions):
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
            raise ConfigError("env.cluster cannot spread a VectorEnv. Name a function that makes one copy.")
        scene = VectorScene(config, env)
        _warn_of_ignored_mask(scene.translator)
        limit = env.spec.max_episode_steps if env.spec else None
        return SceneWorld(config, scene.translator.layout, [scene], time_limit=limit)
    game = probe_game(config, env)
    _warn_of_ignored_mask(game.translator)
    return match_world(config, game, partial(_open_copies, config, game))


def _warn_of_ignored_mask(translator: Translator) -> None:
    if translator.ignores_mask:
        logger.warning(
            "The game has an action mask, but this cast is trained without it, and may make forbidden moves. "
            "A new run heeds the mask, unless observation.masks is false."
        )


def _open_copies(config: Config, game: GameInfo) -> Copies:
    """The quickest way to step the copies, unless the config asks for workers."""
    env = config.env
    if not (env.workers or env.cluster):
        if game.make_batched:
            return BatchedCopies(game.make_batched(env.copies), game.translator)
        if not game.ask_masks and _is_vectorised(game):
            return VectorCopies(gym.make_vec(str(env.id), env.copies, **env.kwargs), game.translator)
    workers = min(_count_workers(config, game), env.copies)
    if not workers:
        return separate_copies(config, game, env.copies)
    if env.cluster:
        return WorkerCopies(config, game, workers, partial(RayLink, env.cluster))
    if env.workers is None and workers > 1:
        return sized_for_game(config, game, most=workers)
    return WorkerCopies(config, game, workers, local_link)


def _count_workers(config: Config, game: GameInfo) -> int:
    """As many as the config asks for, or else the most that are worth having on this computer."""
    workers = config.env.workers
    if config.env.cluster and not workers:
        workers = config.env.copies
    portable = _workers_can_find(config, game)
    if workers is None:
        return min(cores(), MAX_DEFAULT_WORKERS) if portable and cores() > 1 else 0
    if workers and not portable:
        raise ConfigError(
            "env.workers: a worker cannot reach a game or a trait that exists only in this process. "
            "Name them as file.py:function with plain kwargs, or leave env.workers and env.cluster out."
        )
    return workers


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
