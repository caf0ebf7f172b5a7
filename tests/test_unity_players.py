"""Launching, losing and ending Unity players, and what the user is told."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import reduce
from operator import add

import psutil
import pytest
from stand_in_build import Build, free_port, reports
from test_unity import idle, npc, transitions

from duplex_sdk import ConfigError, GameError
from duplex_sdk.config import parse_config
from duplex_sdk.envs import restarts
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.unity.world import SURVEY_STEPS
from duplex_sdk.envs.world import FIRST
from duplex_sdk.evaluation.rollouts import play

LATER = SURVEY_STEPS + 2  # a step that only training reaches


@pytest.mark.parametrize("fate", ["crash", "quit", "hang"])
def test_a_lost_player_is_started_again_without_a_false_transition(tmp_path, caplog, fate):
    build = Build(tmp_path, "clocks", fates=[(fate, LATER)], lengths=[1000, 1000])
    with build.open() as world:
        heard = reports(world, LATER - 1)
        world.scenes[0].player.server.timeout = 0.3  # only for the fatal step, so that a busy machine does no harm
        heard = reports(world, 3, after=heard)
    assert heard[LATER].status.tolist() == [FIRST, FIRST]
    assert len(transitions(heard)) == 2 * (LATER + 1)
    assert all(after == seen + 1 for seen, _, after, _ in transitions(heard))
    assert "starts again" in caplog.text
    assert len(build.events("launch")) == 2
    assert not build.survivors()


def test_losing_one_worker_leaves_the_others_episodes_alone(tmp_path):
    build = Build(tmp_path, "clocks", fates=[("crash", LATER)], lengths=[1000])
    with build.open("env.workers=2") as world:
        assert reports(world, LATER + 1)[-1]["observation"][:, 0].tolist() == [1, LATER + 1]


def test_a_match_that_is_lost_with_its_player_is_played_again(tmp_path):
    with Build(tmp_path, "clocks", fates=[("crash", LATER)], lengths=[LATER + 5]).open() as world:
        assert [match.length for match in play(world, idle, [0])] == [LATER + 5]


def test_a_player_that_keeps_dying_stops_the_run_with_its_log(tmp_path):
    build = Build(tmp_path, "clocks", fates=[("crash", LATER), ("crash", -1), ("crash", 1)])
    message = r"(?s)lost 3 times in a row.*exited with code 7.*--resume.*about to crash"
    with build.open() as world, pytest.raises(GameError, match=message):
        reports(world, 100)
    assert not build.survivors()


def test_rare_deaths_are_forgiven(tmp_path, monkeypatch):
    monkeypatch.setattr(restarts, "STEADY_STEPS", LATER - 1)
    build = Build(tmp_path, "clocks", fates=[("crash", LATER)] * 3, lengths=[1000])
    with build.open() as world:
        assert (reduce(add, reports(world, 3 * LATER)).status == FIRST).sum() == 4


@pytest.mark.parametrize(
    ("fate", "timeout", "message"),
    [
        ("crash", 60, r"(?s)exited with code 7.*env.unity.graphics.*log ends.*about to crash"),
        ("hang", 0.5, r"did not answer within 0.5 seconds.*Behavior Type is Default.*raise env.unity.timeout"),
    ],
)
def test_a_player_that_does_not_start_is_explained_and_ended(tmp_path, fate, timeout, message):
    build, before = Build(tmp_path, "clocks", fates=[(fate, -1)]), set(psutil.Process().children())
    with pytest.raises(GameError, match=message):
        build.open(f"env.unity.timeout={timeout}")
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "behaviours Guard, Thief. Name one in env.unity.behaviour"),
        (["env.unity.behaviour=guard"], r"no guard agent.*Guard\?team=0, Thief\?team=1. Did you mean Guard\?"),
    ],
)
def test_a_missing_or_wrong_behaviour_name_lists_the_scenes(tmp_path, overrides, message):
    ticks = [[npc(1, 0, behaviour="Guard?team=0")], [npc(2, 0, behaviour="Thief?team=1")]]
    build = Build(tmp_path, "script", ticks=ticks)
    with pytest.raises(ConfigError, match=message):
        build.open(*overrides)
    assert not build.survivors()


@pytest.mark.parametrize(
    ("env", "contexts", "message"),
    [
        ({"id": "unity:/no/such/Game"}, {}, "no Unity player at"),
        ({"workers": 2}, {}, "the editor runs one scene"),
        ({"kwargs": {"wind": 1}}, {}, "env.unity.parameters"),
        ({"unity": {"parameters": {"höhe": 1}}}, {}, "ASCII.*höhe"),
        ({"unity": {"parameters": {"wind": 1}}}, {"wind": {"range": [0, 1]}}, "wind is in both"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_launch(env, contexts, message):
    with pytest.raises(ConfigError, match=message):
        open_world(parse_config({"env": {"id": "unity:editor"} | env, "contexts": contexts}))


def test_the_editor_is_waited_for_and_may_be_stopped_and_played_again(tmp_path, caplog):
    build, port, editors = Build(tmp_path, "clocks", fates=[("quit", LATER)]), free_port(), []

    def press_play(record):
        if "Press Play" in record.getMessage():
            editors.append(subprocess.Popen([build.path, "--mlagents-port", str(port)]))
        return True

    caplog.handler.addFilter(press_play)
    try:
        with build.open("env.id=unity:editor", f"env.unity.port={port}") as world:
            assert reports(world, LATER)[-1].status.tolist() == [FIRST, FIRST]
    finally:
        caplog.handler.removeFilter(press_play)
    assert [editor.wait(60) for editor in editors] == [7, 0]


def test_an_editor_that_never_plays_is_explained():
    port = free_port()
    with pytest.raises(GameError, match=f"editor did not answer.*Press Play.*port {port}"):
        open_world(parse_config({"env": {"id": "unity:editor", "unity": {"port": port, "timeout": 0.1}}}))


@pytest.mark.parametrize(
    ("cameras", "overrides", "shown"),
    [(False, [], [False]), (True, [], [False, True]), (True, ["env.unity.graphics=false"], [False])],
)
def test_a_build_gets_graphics_only_for_cameras(tmp_path, cameras, overrides, shown):
    build = Build(tmp_path / "My Game.app files", "clocks", lavish=cameras)
    with build.open(*overrides) as world:
        reports(world, 1)
    assert ["-nographics" not in launch["flags"] for launch in build.events("launch")] == shown
    assert not build.survivors()


def test_closing_in_the_middle_of_a_step_leaves_no_process_or_thread(tmp_path):
    build, threads = Build(tmp_path, "clocks", helper=True), set(threading.enumerate())
    with build.open() as world:
        world.send(reports(world, 0)[0]["reward"])
        left = psutil.Process(build.events("helper")[0]["helper"])
    assert not build.survivors()
    with suppress(psutil.NoSuchProcess):
        while left.status() == psutil.STATUS_RUNNING:  # on its way out
            time.sleep(0.01)
        assert left.status() in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    for thread in set(threading.enumerate()) - threads:
        thread.join(60)
        assert not thread.is_alive()


def test_a_missing_extra_names_the_install_command():
    code = "import sys; sys.modules['mlagents_envs'] = None; import duplex_sdk.config as c, duplex_sdk.envs.open as o"
    code += "; o.open_world(c.parse_config({'env': {'id': 'unity:editor'}}))"
    assert "duplex-sdk[unity]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
