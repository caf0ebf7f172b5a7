"""The exported model playing one copy of the game, a frame at a time. The replays and the studio both watch this."""

import math
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from duplex_sdk.config import Config
from duplex_sdk.envs.open import as_trained
from duplex_sdk.envs.python.probe import copies_of, match_world, probe_game
from duplex_sdk.envs.python.vector_scene import VectorScene
from duplex_sdk.envs.scenes import SceneWorld
from duplex_sdk.envs.world import FIRST, Rows, World
from duplex_sdk.report.camera import Camera
from duplex_sdk.report.cast_protocol import CastLike
from duplex_sdk.runtime import Model
from duplex_sdk.spec.contexts import Setting

ROUNDING = 1e-5  # saving a personality changes it by less than this

Frame = dict[str, Any]
"""What the camera saw, with the episode's `return` so far and whether it is `over`."""


class Playback:
    """Every agent plays the same personality. A game that steps faster than `most_rate` takes several steps a frame."""

    def __init__(self, cast: CastLike, model: Model, camera: Camera, most_rate: float) -> None:
        self.model = model
        self.camera = camera
        self.game = getattr(camera.env, "unwrapped", camera.env)
        self.world = _world_around(camera.env, as_trained(cast.config, cast.policy.layout))
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            cast.policy.layout.require_same(self.world.layout)
            on_failure.pop_all()
        self.stride = math.ceil(self.camera.rate / most_rate)
        self.rate = self.camera.rate / self.stride  # frames a second

    def start(self, seed: int, context: Setting) -> Frame:
        self.rows = self.world.start([seed], restart=False, context=context)
        self.rewards = 0.0  # summed over the agents and the steps so far
        self.players = set[int]()
        self.changed = False  # more than one personality has played this episode
        self._personality: np.ndarray | None = None
        self._steps = 0
        self._sums: dict[int, np.ndarray] = {}  # each agent's steps and traits, since the personality last changed
        return self._frame()

    def advance(self, personality: np.ndarray) -> Frame:
        if self._personality is not None and not np.allclose(personality, self._personality, atol=ROUNDING):
            self.changed = True
            self._steps = 0
            self._sums.clear()
        self._personality = personality
        for _ in range(self.stride):
            if not self.world.playing:
                break
            self.world.send(self._act(self.rows.where(self.rows.deciding), personality))
            self.rows = self.world.receive()
            self._count(self.rows.where((self.rows.match == 0) & (self.rows.status != FIRST)))
        return self._frame()

    def readings(self) -> Frame:
        """The `traits`' means, as evaluation takes them, over the `seconds` that this personality has played."""
        means = [sums[1:] / sums[0] for sums in self._sums.values()]
        traits = np.mean(means, 0).tolist() if means else []
        return {"traits": traits, "seconds": self._steps / self.camera.rate, "changed": self.changed}

    def close(self) -> None:
        self.world.close()

    def _count(self, watched: Rows) -> None:
        self._steps += 1
        self.rewards += watched["reward"].sum()
        self.players.update(watched.seat.tolist())
        for seat, traits in zip(watched.seat.tolist(), watched["traits"], strict=True):
            self._sums[seat] = self._sums.get(seat, 0) + np.append(1.0, traits)

    def _frame(self) -> Frame:
        each = self.rewards / max(len(self.players), 1)
        return self.camera.look() | {"return": float(f"{each:.5g}"), "over": not self.world.playing}

    def _act(self, rows: Rows, personality: np.ndarray) -> np.ndarray:
        layout = rows.layout
        model = self.model
        if not len(rows):
            return np.empty((0, layout.action_size))
        for seat in rows.seat[rows.status == FIRST].tolist():
            model.reset((self, seat))
        chosen = model.act(
            layout.observations_in(rows.table),
            personality,
            context=rows["context"] if layout.context_size else None,
            action_mask=rows["mask"] if layout.masked else None,
            npc=[(self, seat) for seat in rows.seat.tolist()],  # apart from any NPCs of the caller's own
        )
        return layout.flat_actions(chosen, len(rows))


def usual_context(config: Config) -> Setting:
    """The middle of each range, and the first of each list of choices."""
    drawn = config.context_space.drawn
    return {entry["name"]: entry["choices"][0] if "choices" in entry else sum(entry["range"]) / 2 for entry in drawn}


def _world_around(env: Any, config: Config) -> World:
    if isinstance(env, VectorEnv):
        scene = VectorScene(config, env)
        return SceneWorld(config, scene.translator.layout, [scene])
    game = probe_game(config)
    alone = config.model_copy(update={"env": config.env.model_copy(update={"copies": 1})})
    return match_world(alone, game, lambda: copies_of([env], game))
