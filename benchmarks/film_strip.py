"""Draw each character of a multitask run walking and jumping, as strips of moments. Needs no display.

python benchmarks/film_strip.py RUN PICTURE.png
"""

import sys

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from suite import UNSEEN_SEEDS

from duplex_sdk import Cast
from duplex_sdk.games.locomotion import TASKS
from duplex_sdk.games.sketches.locomotion import LocomotionSketch
from duplex_sdk.games.sketches.strokes import OWN, OWN_FAINT

FIRST, MOMENTS, SECONDS_APART = 150, 7, 0.1
ROOM = {"walker": (1.4, 2.1), "ant": (2.1, 2.1)}  # metres for each moment, across and up
INCHES = 5.5


def draw_strip(axes: Axes, cast: Cast, name: str, context: dict, colour: str, room: tuple[float, float]) -> None:
    env = gym.make(cast.config.env.id)
    sketch = LocomotionSketch(env.unwrapped.game)
    observation, info = env.reset(seed=UNSEEN_SEEDS[0], options=context)
    moments = list(FIRST + round(SECONDS_APART * sketch.rate) * np.arange(MOMENTS))
    for step in range(moments[-1] + 1):
        observation, *_, info = env.step(cast.act(observation, name, context=context))
        for limb in sketch.draw(info).shapes if step in moments else ():
            if limb.colour in (OWN, OWN_FAINT):
                x, z = np.reshape(limb.points, (-1, 2)).T
                style = {"lw": 72 * INCHES * limb.width / (MOMENTS * room[0]), "solid_capstyle": "round", "snap": False}
                x += room[0] * moments.index(step) + np.array([0, 0.02])  # a line of no length is not drawn
                axes.plot(x, z, color=colour, alpha=1 if limb.colour == OWN else 0.4, **style)
    axes.axhline(0, color="0.5", lw=0.8)
    axes.set(xlim=(-room[0] / 2, room[0] * (MOMENTS - 0.5)), ylim=(-0.05, room[1]), aspect=1, xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def main(run: str, picture: str) -> None:
    cast = Cast.load(run)
    middle = {name: np.mean(kind.range) for name, kind in cast.config.contexts.items() if kind.range}
    room, names = ROOM[gym.spec(cast.config.env.id).kwargs["body"]], cast.characters
    height = len(names) * INCHES * room[1] / (MOMENTS * room[0]) + 0.4
    figure = Figure(figsize=(2 * INCHES + 0.6, height), layout="constrained")
    for row, (name, strips) in enumerate(zip(names, figure.subplots(len(names), len(TASKS)), strict=True)):
        for task, axes in zip(TASKS, strips, strict=True):
            draw_strip(axes, cast, name, middle | {"task": task}, f"C{row}", room)
            axes.set_title(task if row == 0 else "")
        strips[0].set_ylabel(name, rotation=0, ha="right", va="center", parse_math=False)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
