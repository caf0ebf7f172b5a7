from contextlib import closing

import numpy as np
import psutil
import pytest
from conftest import small_config

from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.teams import random_actions
from duplex_sdk.envs.workers.pipes import spare_workers
from duplex_sdk.envs.workers.sizing import workers_for
from duplex_sdk.evaluation.rollouts import play


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("duplex_sdk.envs.open.cores", lambda: 2)


def workers():
    return {child.pid for child in psutil.Process().children() if "duplex_sdk.envs.workers.pipes" in child.cmdline()}


def random_rows(*overrides):
    random = np.random.default_rng(0)
    with closing(open_world(small_config("CartPole-v1", "env.copies=5", *overrides))) as world:
        rows = world.start(range(5), restart=True)
        tables = []
        for _ in range(60):
            world.send(random_actions(world.layout, rows["mask"][rows.deciding], random))
            rows = world.receive()
            tables.append(rows.table)
    return np.concatenate(tables)


def test_the_number_of_workers_changes_nothing():
    here = random_rows("env.workers=0")
    assert np.array_equal(random_rows(), here)
    assert np.array_equal(random_rows("env.workers=2"), here)


def test_workers_follow_the_cost_of_a_step():
    assert [workers_for(seconds, 16, 8) for seconds in (0, 90e-6, 230e-6, 0.01)] == [1, 1, 6, 8]


def test_a_slow_game_gets_a_worker_for_each_core():
    with closing(open_world(small_config("games:Slow"))):
        assert len(workers()) == 2
    assert workers() == set()


def test_a_crash_while_the_game_is_timed_is_reported_and_survived(tmp_path, caplog):
    kwargs = {"fuse": str(tmp_path / "fuse")}
    with closing(open_world(small_config("games:CrashesOnce", env={"kwargs": kwargs}))) as world:
        assert "exit code 9" in caplog.text
        episodes = play(world, lambda rows, _: np.zeros((len(rows), 1)), range(20))
    assert [episode.length for episode in episodes] == [5] * 20


def test_a_spare_worker_is_used_and_the_others_end():
    with spare_workers(2):
        spares = workers()
        with closing(open_world(small_config("CartPole-v1", "env.workers=1"))):
            assert len(workers()) == 1
            assert workers() < spares
    with spare_workers(1):
        pass
    assert workers() == set()
