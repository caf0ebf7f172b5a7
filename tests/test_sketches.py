import json

import numpy as np
import pytest
from conftest import small_config

from duplex_sdk.envs.teams import random_actions
from duplex_sdk.report.camera import Camera
from duplex_sdk.report.playback import _world_around


@pytest.mark.parametrize("name", ["Racer", "Arena", "Farmworld", "Soccer", "MultiGoal", "FunctionWorld"])
def test_a_built_in_game_is_drawn_inside_its_view_with_the_same_shapes_on_every_step(name):
    config, random = small_config(f"duplex/{name}-v0"), np.random.default_rng(0)
    camera = Camera(config, pixels=100)
    world = _world_around(camera.env, config)
    rows, frames = world.start([3], restart=False), [camera.look()]
    while world.playing and len(frames) < 25:
        world.send(random_actions(world.layout, rows["mask"][rows.deciding], random))
        rows = world.receive()
        frames.append(camera.look())

    films = json.loads(json.dumps([frame["shapes"] for frame in frames]))
    assert films[0] != films[-1]
    assert len({tuple(len(points) for _, _, points in shapes) for shapes in films}) == 1
    points = np.concatenate([points for shapes in films for _, _, points in shapes]).reshape(-1, 2)
    corner, size = np.reshape(camera.scenery.view, (2, 2))
    assert ((points >= corner) & (points <= corner + size)).all()
