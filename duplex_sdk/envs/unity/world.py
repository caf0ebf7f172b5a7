"""From a config to a World of Unity players: the first one shows what the scene holds."""

import logging
from contextlib import ExitStack
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from duplex_sdk.config import Config
from duplex_sdk.config.schema import EDITOR
from duplex_sdk.config.unity import UnityConfig
from duplex_sdk.envs.scenes import SceneWorld
from duplex_sdk.envs.unity.behaviour import Behaviour
from duplex_sdk.envs.unity.builds import find_program
from duplex_sdk.envs.unity.player import Player, behaviour_name
from duplex_sdk.envs.unity.releases import Release
from duplex_sdk.envs.unity.scene import UnityScene, parameters
from duplex_sdk.envs.unity.server import PlayerLostError
from duplex_sdk.errors import ConfigError, GameError

logger = logging.getLogger(__name__)

EDITOR_PORT = 5004
ANY_PORT = 0
# Unity tells of a behaviour only when one of its agents first reports.
PATIENCE_STEPS = 1000  # to wait for the wanted one
SURVEY_STEPS = 30  # to wait after that for any others


def open_unity_world(config: Config) -> SceneWorld:
    _require_usable(config)
    settings = config.env.unity
    program = None if config.env.player == EDITOR else find_program(Path(str(config.env.player)))
    first_port = settings.port or (ANY_PORT if program else EDITOR_PORT)

    def launch(worker: int, graphics: bool, seed: int) -> Player:
        port = first_port + worker if first_port else ANY_PORT
        return Player(program, settings, port, graphics, seed)

    with ExitStack() as on_failure:
        scout = launch(0, bool(settings.graphics), config.seed)
        on_failure.callback(scout.stop, patient=True)
        name, keys = _survey(config, scout)
        behaviour = Behaviour(config, name, scout.env.behavior_specs[keys[0]], scout.env.release)
        on_failure.pop_all()

    rivals = keys[1] if len(keys) == 2 and config.env.teams != [] else None
    cameras = any(len(sensor.shape) == 3 for sensor in behaviour.layout.sensors)
    graphics = cameras if settings.graphics is None else settings.graphics
    workers = range(config.env.workers or 1)
    scenes = [UnityScene(config, behaviour, rivals, partial(launch, worker, graphics)) for worker in workers]
    if program and graphics and not settings.graphics:  # its cameras would see nothing
        scout.stop(patient=True)
    else:
        scenes[0].player = scout
    return SceneWorld(config, behaviour.layout, scenes, two_teams=rivals is not None)


def _require_usable(config: Config) -> None:
    env = config.env
    if env.player == EDITOR and (env.workers or 1) > 1:
        raise ConfigError("env.workers: the editor runs one scene. Remove the setting, or train on a built player.")
    if env.kwargs:
        raise ConfigError("env.kwargs cannot reach a Unity scene. Send numbers to it in env.unity.parameters.")
    drawn = [entry["name"] for entry in config.context_space.drawn]
    for name in [*env.unity.parameters, *drawn]:
        if not name.isascii():
            raise ConfigError(f"Unity takes only ASCII names for parameters and contexts. Rename {name}.")
        if name in drawn and name in env.unity.parameters:
            raise ConfigError(f"{name} is in both contexts and env.unity.parameters. Keep one: drawn, or fixed.")


def _survey(config: Config, player: Player) -> tuple[str, list[str]]:
    """Play with idle agents. Returns the behaviour to train, and the key of each of its teams."""
    wanted = config.env.unity.behaviour
    try:
        _say_what_unity_will_do(config.env.unity, player.env.release)
        player.reset(parameters(config, config.seed, config.context_space.draw(config.seed)))
        for _ in range(PATIENCE_STEPS):
            if wanted is None or player.keys_of(wanted):
                break
            player.step({})
        for _ in range(SURVEY_STEPS):
            player.step({})
    except PlayerLostError as loss:
        raise GameError(_failure_to_start(player, loss)) from None

    names = sorted(set(map(behaviour_name, player.env.behavior_specs)))
    if wanted is None and len(names) > 1:
        raise ConfigError(f"The scene has the behaviours {', '.join(names)}. Name one in env.unity.behaviour.")
    wanted = wanted or names[0]
    if not player.keys_of(wanted):
        close = get_close_matches(wanted, names, n=1)
        hint = f"Did you mean {close[0]}?" if close else "Use the Behavior Name of an agent whose type is Default."
        raise ConfigError(
            f"env.unity.behaviour: no {wanted} agent asked for a decision in {PATIENCE_STEPS:,} steps. "
            f"The scene has {', '.join(sorted(player.env.behavior_specs))}. {hint}"
        )
    return wanted, player.keys_of(wanted)


def _say_what_unity_will_do(settings: UnityConfig, release: Release) -> None:
    if not release.imports_models:
        logger.warning(
            "The scene uses ML-Agents %s, which cannot import a cast's model. To ship in Unity, upgrade the ML-Agents "
            "package to 3.0.0 or later before you train, since that also changes the shapes of cameras and grids.",
            release.version,
        )
    if "areas" not in settings.model_fields_set:  # nothing tells the trainer whether a scene has a replicator
        logger.warning(
            "If the scene has a Training Area Replicator, it makes %d areas, whatever its Num Areas. "
            "Set env.unity.areas to choose the number.",
            settings.areas,
        )
    if settings.time_scale < 1:
        logger.warning(
            "Unity takes no time scale under 1, so it plays at 1. To slow it down, set env.unity.target_frame_rate "
            "below env.unity.capture_frame_rate."
        )


def _failure_to_start(player: Player, loss: PlayerLostError) -> str:
    if player.build:
        who = "player"
        fix = "If it has cameras, set env.unity.graphics to true."
    else:
        who = "editor"
        fix = f"Press Play once the trainer listens, with ML-Agents set to port {player.server.port}."
    return (
        f"The Unity {who} {loss}. The scene needs an agent whose Behavior Type is Default, with a Decision Requester. "
        f"{fix} If it is only slow to start, raise env.unity.timeout.{player.stop(patient=False)}"
    )
