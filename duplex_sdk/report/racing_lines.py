"""A picture of how each character of a racer cast drives the same race."""

import math
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from duplex_sdk.evaluation.rollouts import EVALUATION_SEED
from duplex_sdk.games import racer, track
from duplex_sdk.games.sketches import BRAKING
from duplex_sdk.runtime import Model

GRASS = "#f3f5ef"
TARMAC = "#33373d"
INK = "#1c1e21"
BRAKE = "#ff3b30"
COLOURS = ("#ffffff", "#35c4f0", "#ffc933", "#7be36a", "#e58cff", "#ff9a5c")


def draw_racing_lines(model: Model, path: Path) -> None:
    count = len(model.characters)
    race = _race(model)
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(6 * columns, 4.1 * rows + 0.5), dpi=100, facecolor=GRASS, layout="constrained")
    for i, character in enumerate(model.manifest["characters"]):
        axes = figure.add_subplot(rows, columns, i + 1)
        colour = COLOURS[i] if count <= len(COLOURS) else colormaps["hsv"](i / count)
        _draw_track(axes)
        _draw_lap(axes, {name: values[:, i] for name, values in race.items()}, colour)
        traits = "   ".join(f"{name} {value:.2f}" for name, value in character["traits"].items())
        result = f"{character['mean_return']:.0f} m, quality {character['quality']:.2f}"
        axes.set_title(f"{character['name']}: {result}\n", color=INK, size=14, weight="bold", parse_math=False)
        axes.text(0.5, 1.02, traits, transform=axes.transAxes, ha="center", color=INK, size=11, parse_math=False)
    legend = {
        "the car, every half second": Line2D([], [], color=TARMAC, linewidth=5),
        "braking": Line2D([], [], color=BRAKE, marker="o", linestyle=""),
        "touching traffic": Line2D([], [], color="white", marker="*", markersize=14, markeredgecolor=INK, linestyle=""),
    }
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False, fontsize=11)
    figure.savefig(path)


def _race(model: Model) -> dict[str, np.ndarray]:
    """What each character did, as [step, character]."""
    game = racer.Racer(len(model.characters))
    observations, _ = game.reset(seed=[EVALUATION_SEED] * game.num_envs)
    start = game.along.copy()
    steps = []
    for _ in range(racer.STEPS):
        observations, *_, info = game.step(model.act(observations, model.characters))
        place = track.position(game.along, game.offset)
        left = track.position(game.along, game.offset + 1) - place
        nose = left * -1j * np.exp(1j * game.heading)
        steps.append(info | {"place": place, "nose": nose, "first_lap": game.along - start < track.LAP})
    return {name: np.array([step[name] for step in steps]) for name in steps[0]}


def _draw_track(axes: Axes) -> None:
    along = np.linspace(0, track.LAP, 400)
    for side, colour in ((-1, TARMAC), (1, GRASS)):
        edge = track.position(along, side * track.HALF_WIDTH)
        axes.fill(edge.real, edge.imag, color=colour)
    centre = track.position(along, 0)
    axes.plot(centre.real, centre.imag, color="#6b7078", linewidth=0.7, dashes=(6, 6))
    axes.set_aspect("equal")
    axes.margins(0.02)
    axes.set_axis_off()


def _draw_lap(axes: Axes, race: dict[str, np.ndarray], colour: object) -> None:
    lap = {name: values[race["first_lap"]] for name, values in race.items()}
    place = lap["place"]
    half_car = lap["nose"] * racer.CAR_LENGTH / 2
    axes.plot(place.real, place.imag, color=colour, linewidth=1.2)
    cars = np.stack([place - half_car, place + half_car])[:, ::5]
    axes.plot(cars.real, cars.imag, color=colour, linewidth=4.5, solid_capstyle="butt")
    braking = place[lap["braking"] > BRAKING]
    touching = place[lap["contact"] > 0]
    axes.scatter(braking.real, braking.imag, s=14, color=BRAKE, zorder=3)
    axes.scatter(
        touching.real, touching.imag, s=110, marker="*", color="white", edgecolors=INK, linewidths=0.6, zorder=4
    )
