"""What the trainer asks of Unity's engine, and what it makes of each release of ML-Agents."""

import numpy as np
import pytest
from stand_in_build import Build, reports
from stand_in_scenes import planes_of

from duplex_sdk import GameError

UNITYS_TRAINER = {"width": 84, "height": 84, "quality_level": 5, "time_scale": 20}
UNITYS_TRAINER |= {"target_frame_rate": -1, "capture_frame_rate": 60}


def test_by_default_a_replicator_makes_several_areas_and_the_engine_is_set_as_by_unitys_trainer(tmp_path, caplog):
    build = Build(tmp_path, "replicated")
    with build.open() as world:
        assert len(reports(world, 0)[0]) == 8
    assert UNITYS_TRAINER.items() <= build.events("reset")[0].items()
    [notice] = caplog.messages
    assert "makes 8 areas" in notice


def test_the_areas_and_the_engines_settings_reach_every_player(tmp_path, caplog):
    build, engine = Build(tmp_path, "replicated"), {name: i + 2 for i, name in enumerate(UNITYS_TRAINER)}
    with build.open("env.workers=2", env={"unity": {"areas": 3, **engine}}) as world:
        assert len(reports(world, 0)[0]) == 6
    assert all(engine.items() <= reset.items() for reset in build.events("reset"))
    assert not caplog.messages


def test_a_time_scale_that_unity_will_not_take_is_named(tmp_path, caplog):
    build = Build(tmp_path, "clocks")
    with build.open("env.unity.time_scale=0.5"):
        assert build.events("reset")[0]["time_scale"] == 1
    assert "so it plays at 1" in caplog.text


def grid_seen(build):
    with build.open() as world:
        return world.layout.observations_in(reports(world, 1)[-1].table)["grid"]


def test_a_release_that_cannot_import_the_model_is_named_and_its_images_are_left_alone(tmp_path, caplog):
    seen = grid_seen(Build(tmp_path, "grid", version="2.3.0-exp.3", shape=[3, 8, 9]))
    assert seen[1] == pytest.approx(np.moveaxis(planes_of([3, 8, 9]), 0, 2) / 255)
    assert "ML-Agents 2.3.0-exp.3, which cannot import" in caplog.text


@pytest.mark.parametrize(
    ("version", "shape", "png"),
    [
        ("3.0.0-exp.1", [2, 3, 4], False),
        ("3.0.0", [3, 8, 9], False),
        ("4.0.0", [3, 8, 9], True),
        ("4.0.0", [1, 8, 9], False),
        ("4.0.1", [3, 8, 9], False),
    ],
)
def test_an_image_is_learned_in_the_order_that_the_game_will_show_it(tmp_path, caplog, version, shape, png):
    seen = grid_seen(Build(tmp_path, "grid", version=version, shape=shape, png=png))
    assert seen == pytest.approx(np.stack([planes_of(shape) / 255] * 2))
    assert "cannot import" not in caplog.text


def test_channels_whose_order_the_version_does_not_tell_are_refused(tmp_path):
    build = Build(tmp_path, "grid", version="4.0.0", shape=[3, 8, 9])
    with pytest.raises(GameError, match=r"grid sends several channels uncompressed.*Compression to PNG"):
        build.open()
    assert not build.survivors()


@pytest.mark.parametrize(("version", "png"), [("2.3.0-exp.3", True), ("3.0.0", False), ("4.0.0", True)])
def test_a_grid_with_more_channels_than_cells_across_is_read_by_its_channels(tmp_path, version, png):
    with Build(tmp_path, "grid", version=version, shape=[20, 10, 10], png=png).open() as world:
        [grid] = world.layout.fields("image")
    assert (grid.channels, grid.channels_last) == (20, version < "3")
