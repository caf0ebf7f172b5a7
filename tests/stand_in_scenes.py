"""Scenes for the stand-in player. Each yields {behaviour: rows} at every tick, and is sent {agent id: action}."""

import io
import itertools
from typing import NamedTuple

import numpy as np
from PIL import Image

import duplex_sdk.envs.unity  # noqa: F401  (makes the imports below work)

# isort: split
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto
from mlagents_envs.communicator_objects.observation_pb2 import PNG, ObservationProto

FIXED, SHIFTABLE, VARIABLE = 1, 2, 4  # what Unity says of each axis of a sensor


class Behaviour(NamedTuple):
    name: str
    sticks: int = 1
    branches: tuple = ()


def numbers(name, values, axes=()):
    values = np.atleast_1d(values)
    data = {"data": values.ravel().tolist()}
    return ObservationProto(name=name, shape=values.shape, dimension_properties=axes, float_data=data)


def buffer(name, entities):
    return numbers(name, entities, (VARIABLE, FIXED))


def uncompressed(name, planes, version):
    """Numbers [channels, height, width], declared and ordered as this version of ML-Agents does it."""
    pixels = np.moveaxis(planes, 0, 2)
    if version < "3":
        return numbers(name, pixels, (SHIFTABLE, SHIFTABLE, FIXED))
    sent = pixels.reshape(planes.shape) if version <= "4.0.0" else planes
    return numbers(name, sent, (FIXED, SHIFTABLE, SHIFTABLE))


def camera(name, planes, channels_first, mapping=()):
    """Bytes [planes, height, width], sent as Unity does: three planes to a PNG file, the last file padded."""
    channels, data = max(mapping) + 1 if mapping else len(planes), io.BytesIO()
    padded = np.pad(np.uint8(planes), [(0, -len(planes) % 3), (0, 0), (0, 0)])
    for three in np.split(padded, len(padded) // 3):
        Image.fromarray(np.moveaxis(three, 0, 2)).save(data, "PNG")
    size = padded.shape[1:]
    return ObservationProto(
        name=name,
        shape=(channels, *size) if channels_first else (*size, channels),
        dimension_properties=(FIXED, SHIFTABLE, SHIFTABLE) if channels_first else (SHIFTABLE, SHIFTABLE, FIXED),
        compression_type=PNG,
        compressed_data=data.getvalue(),
        compressed_channel_mapping=mapping,
    )


def row(agent, sensors, end=None, forbidden=(), **fields):
    """`end` is "terminated" or "interrupted". `fields` are reward, group_id and group_reward."""
    ending = {"done": end is not None, "max_step_reached": end == "interrupted"}
    return AgentInfoProto(id=agent, observations=sensors, action_mask=forbidden, **ending, **fields)


def script(academy, ticks, sticks=1, branches=()):
    """Plays the given rows, then repeats the last tick's. A row's `sees` is one number, or [name, values] pairs."""
    for tick in itertools.chain(ticks, itertools.repeat(ticks[-1])):
        rows = {}
        for fields in map(dict, tick):
            behaviour, sees = (
                Behaviour(fields.pop("behaviour", "Npc?team=0"), sticks, tuple(branches)),
                fields.pop("sees"),
            )
            sensors = [numbers(*sensor) for sensor in (sees if isinstance(sees, list) else [("eye", sees)])]
            rows.setdefault(behaviour, []).append(row(sensors=sensors, **fields))
        academy.note("actions", actions=(yield rows))


def clocks(academy, lengths=(3, 5), teams=1, lavish=False):
    """Agents that count their episode's steps, and see that count, the parameter `wind` and their launch's seed.

    A step pays its action. `lavish` adds a camera, a buffer sensor and the components of the Unity package.
    """
    agents, wind = [next(academy.ids) for _ in lengths], academy.parameters.get("wind", 0)
    counts, rewards = dict.fromkeys(agents, 0), dict.fromkeys(agents, 0.0)

    def report(agent, **fields):
        count = counts[agent]
        sensors = [numbers("clock", [count, academy.parameters.get("wind", 0), academy.seed % 1000])]
        if lavish:
            sensors += [camera("Camera/front ä", np.full((3, 20, 24), 10 * count), channels_first=True)]
            sensors += [buffer("near.by", [[count, 1], [0, 0], [0, 0]]), numbers("clock", -count)]
            sensors += [numbers("zz_trait_effort", rewards[agent]), numbers("zzz_context", wind)]
            sensors += [numbers("zzz_personality", np.zeros(3))]
        return row(agent, sensors, reward=rewards[agent], **fields)

    while True:
        rows = {}
        for i, (agent, length) in enumerate(zip(agents, lengths, strict=True)):
            queue = rows.setdefault(Behaviour(f"Clock?team={i % teams}"), [])
            if counts[agent] == length:
                queue.append(report(agent, end="interrupted"))
                counts[agent], rewards[agent] = 0, 0.0
            queue.append(report(agent))
        for agent, action in (yield rows).items():
            counts[agent], rewards[agent] = counts[agent] + 1, action[0]


def replicated(academy):
    """One agent to an area. Whatever its own Num Areas, a Training Area Replicator makes what the trainer asks for."""
    yield from clocks(academy, lengths=[3] * max(academy.areas, 1))


def planes_of(shape):
    """Bytes that tell every channel, row and column apart."""
    return np.random.default_rng(0).integers(256, size=shape)


def grid(academy, shape, png=False):
    """Two agents that see `planes_of(shape)`, beside a vector sensor."""
    planes = planes_of(shape)
    seen = (
        camera("grid", planes, academy.version >= "3") if png else uncompressed("grid", planes / 255, academy.version)
    )
    while True:
        yield {Behaviour("Npc?team=0"): [row(agent, [numbers("eye", [1, 2]), seen]) for agent in (1, 2)]}


def crowd(academy, agents, size=100, length=100):
    """Costs almost nothing to run, so that a benchmark times the trainer. Every agent decides at every tick."""
    sensors = [numbers("VectorSensor", academy.random.random(size)), numbers("zz_trait_speed", 1)]
    ids = [next(academy.ids) for _ in range(agents)]
    deciding = [row(agent, sensors, forbidden=[False, False, True, False, False], reward=1) for agent in ids]
    finished = [row(agent, sensors, end="interrupted", reward=1) for agent in ids]
    for tick in itertools.count():
        yield {Behaviour("Crowd?team=0", 2, (3, 2)): finished[tick % length :: length] + deciding}


def arena(academy, agents=32, personality=0):
    """The built-in arena, one match to an agent. Two squads decide on different ticks, and nobody on the third.

    A match that runs out of time is reported between decisions, or with the agent's next decision if its id is even.
    A dead fighter is replaced by a new agent. `personality` is the size of that sensor, if the agents have it.
    """
    from duplex_sdk.games.arena import BUTTONS, Arena  # here, since Gymnasium would slow every other scene's launch

    fighter, size = Behaviour("Fighter?team=0", 2, (2,) * len(BUTTONS)), agents // 2
    random = np.random.default_rng(int(academy.parameters.get("duplex_seed", academy.seed)))

    def squad():
        game, ids = Arena(size), [next(academy.ids) for _ in range(size)]
        # Each place has its own run of matches, so that they do not depend on when the others end.
        seeds = random.integers(2**31, size=size)
        (seen, info), reward, late = game.reset(seed=seeds.tolist()), np.zeros(size), []
        traits = {"attacks": np.zeros(size), "loot": np.zeros(size)}

        def report(i, **fields):
            sensors = [buffer("Enemies", seen["enemies"][i]), numbers("loot", seen["loot"][i].ravel())]
            sensors += [numbers("VectorSensor_size10", seen["self"][i])]
            sensors += [numbers(f"zz_trait_{name}", values[i]) for name, values in traits.items()]
            sensors += [numbers("zzz_personality", np.zeros(personality))] if personality else []
            return row(ids[i], sensors, reward=reward[i], **fields)

        while True:
            forbidden = (info["action_mask"] == 0).tolist()
            given = yield late + [report(i, forbidden=forbidden[i] if any(forbidden[i]) else ()) for i in range(size)]
            actions = np.array([given[agent] for agent in ids])
            seen, reward, dead, over, info = game.step(
                {"move": actions[:, :2], **dict(zip(BUTTONS, actions[:, 2:].T, strict=True))}
            )
            traits = {name: info[name] for name in traits}
            ended = dead | over
            last = [report(i, end="terminated" if dead[i] else "interrupted") for i in np.flatnonzero(ended)]
            late = [last_row for last_row in last if last_row.id % 2 == 0]
            if last:
                seeds += ended
                ids = [next(academy.ids) if died else agent for agent, died in zip(ids, dead, strict=True)]
                (seen, info), reward = game.reset(seed=seeds.tolist(), options={"reset_mask": ended}), reward * ~ended
            yield [last_row for last_row in last if last_row.id % 2]
            yield []

    first, second = squad(), squad()
    actions = yield {fighter: next(first)}
    actions = yield {fighter: first.send(actions) + next(second)}
    while True:
        actions = yield {fighter: first.send(actions) + second.send(actions)}


SCENES = {scene.__name__: scene for scene in (script, clocks, replicated, grid, crowd, arena)}
