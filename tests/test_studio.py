import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import pytest
from browser import CENTRE_PIXEL, browse, needs_chromium
from conftest import train_small
from gymnasium.vector import SyncVectorEnv
from painted import SCRIPT, Painted
from playwright.sync_api import expect

from duplex_sdk import Cast
from duplex_sdk.errors import ConfigError, GameError
from duplex_sdk.report.background import measure_saved
from duplex_sdk.report.studio import serve
from duplex_sdk.report.tabs import MOST_GAMES, Tabs
from duplex_sdk.system.files import write_atomically

# It raises Ctrl-C's signal itself once a file appears, since Windows cannot send that to one process alone.
SERVE = """
import os, signal, sys, threading, time
from duplex_sdk import Cast
from duplex_sdk.report.studio import serve

def interrupt():
    while not os.path.exists(sys.argv[2]):
        time.sleep(0.1)
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=interrupt, daemon=True).start()
serve(Cast.load(sys.argv[1]), 0, False)
"""
CONTEXT = {"wind": 0, "side": SCRIPT}
ANN_AND_BOB = ("Ann: lead", "Bob: character-1")
ROOKIE = f"Rookie: {{blend: {{character-1: 1}}, dials: {{'{SCRIPT}': -0.255}}, difficulty: 0.6}}"
LEAD = {"blend": [{"personality": [1, 0, 0, 0], "weight": 1}], "dials": [0], "difficulty": 1}
START = {"tab": "a", "seed": 1, "context": CONTEXT}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A studio in a process of its own, which has to end cleanly on Ctrl-C."""
    cast = train_small(
        "painted:Painted",
        tmp_path_factory.mktemp("studio") / "run",
        *("cast.size=2", "algorithm.steps_per_update=20"),
        traits={SCRIPT: {"observation": 0, "dial": True}},
        contexts={"wind": {"range": [0, 100]}, "side": {"choices": [SCRIPT, 2]}},
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    stop = cast.run.with_name("stop")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVE, cast.run, stop], env=environment, **pipes) as process:
        try:
            url, port = re.search(r"(http://127.0.0.1:(\d+)/)", process.stdout.readline()).groups()
            yield SimpleNamespace(cast=cast, url=url, port=int(port))
        finally:
            stop.touch()
        assert ("Traceback" in process.communicate()[1], process.returncode) == (False, 0)


@pytest.fixture
def studio(served):
    edit(served, *ANN_AND_BOB)
    return served


def edit(studio, *lines):
    text = "characters:\n" + "".join(f"  {line}\n" for line in lines)
    write_atomically({studio.cast.run / "characters.yaml": text.encode()})


def ask(studio, path, order=None, **headers):
    body = json.dumps(order) if isinstance(order, dict) else order
    with closing(HTTPConnection("127.0.0.1", studio.port)) as connection:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"} | headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def start(studio, tab="a", seed=5, context=CONTEXT):
    assert ask(studio, "/start", {"tab": tab, "seed": seed, "context": context})[0] == 200


def play(studio, tab="a", controls=LEAD, frames=16):
    return json.loads(ask(studio, "/play", {"tab": tab, "controls": controls, "frames": frames})[1])["frames"]


def episode(cast, personality, seed, context):
    """Where the character was after each step, and its return, played without the studio."""
    game, places, total = Painted(), [], 0
    observation, over = game.reset(seed=seed, options=context)[0], False
    while not over:
        observation, reward, _, over, _ = game.step(cast.act(observation, personality, context=context))
        places.append(observation[0])
        total += reward
    return places, total


def names(page):
    return page.locator("#blend .who span")


def expect_playing(page, name):
    expect(page.locator("#blend .playing .who span")).to_have_text([name])


def save(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_role("button", name="Save").click()
    return page.locator("#saved")


def test_the_studio_plays_the_export_with_the_controls_and_context_given(studio):
    context = {"wind": 40, "side": 2}
    personality = studio.cast.model.personality({"Ann": 1, "Bob": 3}, {SCRIPT: -0.5}, difficulty=0.6)
    places, total = episode(studio.cast, personality, 5, context)

    blend = [{"personality": [1, 0, 0, 0], "weight": 0.25}, {"personality": [0, 1, 0, 0], "weight": 0.75}]
    start(studio, context=context)
    frames = play(studio, controls={"blend": blend, "dials": [-0.5], "difficulty": 0.6})
    assert [frame["traits"][0] for frame in frames] == pytest.approx(np.cumsum(places) / np.arange(1, 9), abs=1e-5)
    assert (frames[-1]["return"], frames[-1]["over"]) == (pytest.approx(total, rel=1e-4), True)


def test_figures_belong_to_one_tab_one_episode_and_one_setting(studio):
    places, total = episode(studio.cast, "Ann", 5, CONTEXT)
    start(studio, seed=9)
    play(studio, controls=LEAD | {"difficulty": 0}, frames=3)
    start(studio)
    play(studio, frames=3)
    start(studio, "b", context=CONTEXT | {"wind": 100})
    play(studio, "b", frames=5)
    last = play(studio)[-1]
    assert (last["return"], *last["traits"], last["seconds"]) == pytest.approx((total, np.mean(places), 0.8), rel=1e-4)
    assert not last["changed"]
    last = play(studio, "b", LEAD | {"dials": [1]})[-1]
    assert (last["seconds"], last["changed"], last["return"] > 790) == (pytest.approx(0.3), True, True)


def test_a_tab_beyond_the_limit_takes_the_game_that_was_idle_longest(studio):
    for tab in map(str, range(MOST_GAMES)):
        start(studio, tab)
    play(studio, "0", frames=1)
    start(studio, "late")
    status, text = ask(studio, "/play", {"tab": "1", "controls": LEAD, "frames": 1})
    assert (status, "Press Play" in text) == (400, True)
    assert ask(studio, "/leave", {"tab": "late"})[0] == 200
    start(studio, "1")
    assert [len(play(studio, tab)) for tab in "0123"] == [7, 8, 8, 8]


def hold_port():
    raise GameError("The port is in use.")


@pytest.mark.parametrize("make", [hold_port, lambda: SimpleNamespace(game=Painted)])
def test_a_game_that_exists_only_once_goes_to_the_newest_tab(make):
    first = SimpleNamespace(game=Painted)
    tabs = Tabs(first, make)
    assert tabs.claim("a") is tabs.claim("b") is first
    with pytest.raises(ConfigError, match="more than 1 of its tabs"):
        tabs.game("a")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "elsewhere.example:{port}", "Origin": "http://elsewhere.example:{port}"},
        {"Host": "localhost.elsewhere.example:{port}"},
    ],
)
def test_other_origins_and_hosts_are_refused(studio, headers):
    headers = {name: value.format(port=studio.port) for name, value in headers.items()}
    order = {"name": "intruder", "controls": LEAD}
    assert ask(studio, "/", **headers)[0] == ask(studio, "/save", order, **headers)[0] == 403
    assert "intruder" not in ask(studio, "/", Host=f"localhost:{studio.port}")[1]


@pytest.mark.parametrize(
    ("path", "order", "message"),
    [
        ("/start", "{", "Invalid JSON"),
        ("/start", START | {"seed": -1}, "seed: Input should be greater"),
        ("/start", START | {"context": {}}, "should set wind, side"),
        ("/start", START | {"context": CONTEXT | {"side": "up"}}, "no choice 'up'"),
        ("/play", {"tab": "a", "controls": LEAD | {"difficulty": float("nan")}, "frames": 1}, "finite"),
        ("/play", {"tab": "a", "controls": LEAD | {"blend": []}, "frames": 1}, "at least 1"),
        ("/play", {"tab": "a", "controls": LEAD | {"dials": [2]}, "frames": 1}, "equal to 1"),
        ("/play", {"tab": "a", "controls": LEAD | {"dials": []}, "frames": 1}, "another cast"),
        ("/play", {"tab": "a", "controls": LEAD, "frames": 10**9}, "frames: Input should be less"),
        ("/save", {"name": "", "controls": LEAD}, "name"),
    ],
)
def test_a_bad_request_is_explained_and_the_studio_carries_on(studio, path, order, message):
    status, text = ask(studio, path, order)
    assert (status, message in text) == (400, True), text
    start(studio)
    assert len(play(studio)) == 8


def test_a_form_cannot_stand_in_for_the_page(studio):
    status, text = ask(studio, "/start", START, **{"Content-Type": "text/plain"})
    assert (status, "application/json" in text) == (400, True)


@needs_chromium
def test_a_designer_blends_turns_a_dial_and_saves_a_character(studio):
    first, second = studio.cast.characters
    with browse(studio.url) as page:
        page.wait_for_function(f"canvas => ({CENTRE_PIXEL})(canvas)[0] > 50", arg=page.query_selector("canvas"))
        page.get_by_role("button", name=second).click()
        page.get_by_label(f"Share of {first}").fill("0.25")
        page.locator("#dials input").fill("0.5")
        page.locator("#difficulty").fill("0.7")
        page.locator("#context input").fill("100")
        last_return = page.locator("#returns li").first
        expect(last_return).to_contain_text(f"20% {first}, 80% {second}, {SCRIPT} 0.5, difficulty 70%")
        expect(last_return.locator("b")).to_have_text(re.compile(r"^80\d$"))  # eight steps of that wind

        expect(save(page, SCRIPT)).to_contain_text("Saved")
        expect(save(page, SCRIPT)).to_contain_text("There already is")
        page.reload()
        expect(names(page)).to_have_text([first, second, SCRIPT])
        page.get_by_role("button", name=SCRIPT).last.click()
        expect(last_return.locator("span")).to_have_text(f"{SCRIPT}, {SCRIPT} 0.5, difficulty 70%")

    model = Cast.load(studio.cast.run).model
    wanted = model.personality({first: 0.25, second: 1}, {SCRIPT: 0.5}, difficulty=0.7)
    assert model.personality(SCRIPT) == pytest.approx(wanted)


@needs_chromium
@pytest.mark.parametrize(
    ("lines", "playing", "marks"),
    [
        (["Ann: lead", "Cy: character-1"], "Cy", ["Ann", "Cy"]),
        (["Bob: lead", "Ann: character-1"], "Ann", ["Bob", "Ann"]),
        (["Bob: character-1", "Ann: lead"], "Bob", ["Bob", "Ann"]),
        (["Ann: lead"], "Bob", ["Ann"]),
        (["Bob: lead"], "Bob", ["Bob"]),
    ],
    ids=["renamed", "swapped", "reordered", "deleted", "deleted, and its name taken"],
)
def test_what_is_saved_is_what_was_playing_whatever_becomes_of_its_line(studio, lines, playing, marks):
    with browse(studio.url) as page:
        page.get_by_role("button", name="Bob").click()
        page.locator("#difficulty").fill("0.7")
        edit(studio, *lines)
        page.evaluate("dispatchEvent(new Event('focus'))")
        page.wait_for_function(
            "marks => String([...document.querySelectorAll('.other')].map(mark => mark.title)) == String(marks)",
            arg=marks,
        )
        expect_playing(page, playing)
        expect(page.locator(".gone")).to_have_count(2 - len(lines))
        expect(save(page, "New")).to_contain_text("Saved")
        expect_playing(page, "New")
        expect(page.locator("#error")).to_be_hidden()
    assert Cast.load(studio.cast.run).model.personality("New") == pytest.approx([0, 1, 0, 0.3])


@needs_chromium
def test_the_page_plays_on_through_a_mistake_in_the_file_and_takes_back_a_restored_line(studio):
    with browse(studio.url) as page:
        page.get_by_role("button", name="Bob").click()
        edit(studio, "Ann: lead")
        expect(page.locator(".gone")).to_contain_text("Bob")
        edit(studio, "Ann: lead", "Bob: character-9")
        expect(page.locator("#unread")).to_contain_text("no trained character 'character-9'")
        expect(save(page, "New")).to_have_class("note bad")
        assert ask(studio, "/")[0] == 200
        start(studio, "another tab")
        assert len(play(studio, "another tab")) == 8
        edit(studio, *ANN_AND_BOB)
        expect(page.locator("#unread")).to_be_hidden()
        expect(names(page)).to_have_text(["Ann", "Bob"])
        expect(page.locator(".playing:not(.gone)")).to_contain_text("Bob")
        expect(page.locator("#error")).to_be_hidden()


@needs_chromium
def test_a_made_character_plays_as_it_ships_however_it_is_reached(studio):
    edit(studio, "Ann: lead", ROOKIE)
    context = {"wind": 50, "side": SCRIPT}
    places, total = episode(studio.cast, "Rookie", 7, context)
    with browse(studio.url) as page:
        expect(page.locator(".traits")).to_contain_text("Not measured yet, and so not marked: Rookie")
        page.locator("#keep").check()
        page.locator("#difficulty").fill("0.1")
        page.get_by_label("Share of Rookie").fill("0.5")
        page.get_by_label("Share of Ann").fill("0")
        page.locator("#seed").fill("7")
        page.get_by_role("button", name="Restart").click()
        expect(page.locator("#returns span").first).to_have_text(f"Rookie, {SCRIPT} -0.255, difficulty 60%")
        expect(page.locator("#returns b").first).to_have_text(f"{total:.0f}")
        expect(page.locator(".trait output")).to_have_text(f"{np.mean(places):.3g}")

        edit(studio, "Ann: lead", ROOKIE.replace("0.6", "0.4"))
        expect(page.locator("#difficulty")).to_have_value("0.4")
        page.get_by_role("button", name="Ann").click()
        expect(page.locator("#difficulty")).to_have_value("1")
        expect(save(page, SCRIPT)).to_contain_text("Saved")
        expect(page.locator("#problems")).to_contain_text(SCRIPT)


def test_the_game_plays_on_while_a_saved_character_is_measured(studio):
    assert ask(studio, "/save", {"name": "Fresh", "controls": LEAD | {"difficulty": 0.55}})[0] == 200
    assert Cast.load(studio.cast.run).figures.not_measured == ["Fresh"]
    with closing(HTTPConnection("127.0.0.1", studio.port)) as measuring:
        measuring.request("POST", "/measure", json.dumps({"name": "Fresh"}), {"Content-Type": "application/json"})
        start(studio)
        assert len(play(studio)) == 8
        assert "Not measured yet" in ask(studio, "/follow", {})[1]
        assert measuring.getresponse().status == 200
    assert "Not measured yet" not in ask(studio, "/follow", {})[1]


def test_the_runs_own_game_is_measured_without_this_process_playing_it(studio, tmp_path, monkeypatch):
    cast = Cast.load(shutil.copytree(studio.cast.run, tmp_path / "run"))
    cast.save_personality("Late", [1, 0, 0, 0.35], measure=False)
    monkeypatch.setattr(Painted, "step", lambda *_: pytest.fail("The studio's own process played."))
    asyncio.run(measure_saved(cast, "Late"))
    assert cast.figures.not_measured == []


@pytest.mark.parametrize("one_object", [False, True])
def test_a_game_in_this_process_is_measured_here_unless_it_is_the_only_copy(studio, one_object, tmp_path):
    game = SyncVectorEnv([Painted]) if one_object else lambda: Painted()
    cast = Cast.load(shutil.copytree(studio.cast.run, tmp_path / "run"), game)
    cast.save_personality("Late", [1, 0, 0, 0.35], measure=False)
    problems = asyncio.run(measure_saved(cast, "Late"))
    assert ("Late" in cast.figures.not_measured) == one_object
    assert ("only copy" in str(problems)) == one_object


def test_a_port_in_use_and_a_unity_game_are_refused_with_the_remedy(studio):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ConfigError, match="another --port"):
        serve(studio.cast, taken.getsockname()[1], False)
    with pytest.raises(ConfigError, match="Inspector"):
        serve(Cast.load(studio.cast.run, "unity:editor"), 0, False)
