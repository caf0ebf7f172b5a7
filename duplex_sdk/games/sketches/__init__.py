"""The built-in games as round-ended strokes, which a browser draws at any size with no OpenGL."""

from collections.abc import Callable
from typing import Any

from duplex_sdk.games.arena import Arena
from duplex_sdk.games.batched import OneMatch
from duplex_sdk.games.farmworld import Farmworld
from duplex_sdk.games.function_world import FunctionWorld
from duplex_sdk.games.locomotion import Locomotion
from duplex_sdk.games.multigoal import MultiGoal
from duplex_sdk.games.racer import Racer
from duplex_sdk.games.sketches.arena import ArenaSketch
from duplex_sdk.games.sketches.farmworld import FarmSketch
from duplex_sdk.games.sketches.function_world import FunctionSketch
from duplex_sdk.games.sketches.locomotion import LocomotionSketch
from duplex_sdk.games.sketches.multigoal import GoalSketch
from duplex_sdk.games.sketches.racer import BRAKING, RacerSketch
from duplex_sdk.games.sketches.soccer import SoccerSketch
from duplex_sdk.games.sketches.strokes import Scenery, Sketch
from duplex_sdk.games.soccer import Soccer
from duplex_sdk.games.vectorised import Solo

__all__ = ["BRAKING", "Scenery", "Sketched", "sketched"]

SKETCHES: dict[type, Callable[[Any], Sketch]] = {
    Racer: RacerSketch,
    Arena: ArenaSketch,
    Farmworld: FarmSketch,
    Soccer: SoccerSketch,
    MultiGoal: GoalSketch,
    FunctionWorld: FunctionSketch,
    Locomotion: LocomotionSketch,
}


class Sketched:
    """A built-in game, Gymnasium's or PettingZoo's, that keeps a `drawing` of its latest step."""

    def __init__(self, env: Any, game: Any) -> None:
        self.env = env
        self.game = game
        self.kind = SKETCHES[type(game)]
        blank = self.kind(game)
        self.scenery = blank.scenery
        self.metadata = {"render_fps": blank.rate}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self.sketch = self.kind(self.game)
        self.drawing = self.sketch.draw(info)
        return observation, info

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self.drawing = self.sketch.draw(outcome[-1])
        return outcome


def sketched(env: Any) -> Any:
    """The game with its sketch if it is a built-in one, and otherwise as it came."""
    inner = env.unwrapped
    return Sketched(env, inner.game) if isinstance(inner, Solo | OneMatch) and type(inner.game) in SKETCHES else env
