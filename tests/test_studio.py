import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from browser import CENTRE_PIXEL, browse, needs_chromium
from conftest import train_small
from painted import SCRIPT, Painted
from playwright.sync_api import expect

from duplex_sdk import Cast
from duplex_sdk.errors import ConfigError
from duplex_sdk.report.studio import serve

SERVE = (
    "import sys; from duplex_sdk import Cast; from duplex_sdk.report.studio import serve;"
    "serve(Cast.load(sys.argv[1]), 0, False)"
)
CONTEXT = {"wind": 0, "side": SCRIPT}


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """A studio in a process of its own, which has to end cleanly on Ctrl-C."""
    cast = train_small(
        "painted:Painted",
        tmp_path_factory.mktemp("studio") / "run",
        *("cast.size=2", "env.workers=0", "algorithm.steps_per_update=20"),
        traits={SCRIPT: {"observation": 0, "dial": True}},
        contexts={"wind": {"range": [0, 100]}, "side": {"choices": [SCRIPT, 2]}},
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVE, cast.run], env=environment, **pipes) as process:
        try:
            url, port = re.search(r"(http://127.0.0.1:(\d+)/)", process.stdout.readline()).groups()
            yield SimpleNamespace(cast=cast, url=url, port=int(port))
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 0)


def ask(studio, path, order=None, **headers):
    body = json.dumps(order) if isinstance(order, dict) else order
    with closing(HTTPConnection("127.0.0.1", studio.port)) as connection:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"} | headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def play(studio, context=CONTEXT, **controls):
    assert ask(studio, "/start", {"seed": 5, "context": context})[0] == 200
    return json.loads(ask(studio, "/play", {"controls": controls, "frames": 16})[1])["frames"]


def test_the_studio_plays_the_export_with_the_controls_and_context_given(studio):
    (first, second), context = studio.cast.characters, {"wind": 40, "side": 2}
    controls = {"dials": {SCRIPT: -0.5}, "difficulty": 0.6}
    personality = studio.cast.model.personality({first: 1, second: 3}, **controls)
    game, places, score = Painted(), [], 0
    observation, over = game.reset(seed=5, options=context)[0], False
    while not over:
        observation, reward, _, over, _ = game.step(studio.cast.act(observation, personality, context=context))
        places, score = [*places, observation[0]], score + reward

    frames = play(studio, context, blend={first: 1, second: 3}, **controls)
    assert [frame["traits"][0] for frame in frames] == pytest.approx(places, abs=1e-5)
    assert (frames[-1]["score"], frames[-1]["over"]) == (pytest.approx(score, rel=1e-4), True)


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
    order = {"name": "intruder", "controls": {"blend": {studio.cast.characters[0]: 1}}}
    assert ask(studio, "/", **headers)[0] == ask(studio, "/save", order, **headers)[0] == 403
    assert "intruder" not in ask(studio, "/", Host=f"localhost:{studio.port}")[1]


@pytest.mark.parametrize(
    ("path", "order", "message"),
    [
        ("/start", "{", "Invalid JSON"),
        ("/start", {"seed": -1}, "seed: Input should be greater"),
        ("/start", {"seed": 1}, "should set wind, side"),
        ("/start", {"seed": 1, "context": CONTEXT | {"side": "up"}}, "no choice 'up'"),
        ("/play", {"controls": {"blend": {"nobody": 1}}, "frames": 1}, "no character 'nobody'"),
        ("/play", {"controls": {"blend": {"0": float("nan")}}, "frames": 1}, "finite"),
        ("/play", {"controls": {"blend": {}}, "frames": 1}, "blend needs weights"),
        ("/play", {"controls": {"blend": {"0": 1}, "dials": {SCRIPT: 2}}, "frames": 1}, "from -1 to 1"),
        ("/play", {"controls": {"blend": {"0": 1}}, "frames": 10**9}, "frames: Input should be less"),
        ("/save", {"name": "", "controls": {"blend": {"0": 1}}}, "name"),
    ],
)
def test_a_bad_request_is_explained_and_the_studio_carries_on(studio, path, order, message):
    status, text = ask(studio, path, order)
    assert (status, message in text) == (400, True), text
    assert len(play(studio, blend={"0": 1})) == 8


def test_a_form_cannot_stand_in_for_the_page(studio):
    status, text = ask(studio, "/start", {"seed": 1, "context": CONTEXT}, **{"Content-Type": "text/plain"})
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
        last_score = page.locator("#scores li").first
        expect(last_score).to_contain_text(f"20% {first}, 80% {second}, {SCRIPT} 0.5, difficulty 70%")
        expect(last_score.locator("b")).to_have_text(re.compile(r"^80\d$"))  # eight steps of that wind

        for answer in ("Saved", SCRIPT):  # the second time, the name is taken
            page.get_by_label("Name").fill(SCRIPT)
            page.get_by_role("button", name="Save").click()
            expect(page.locator("#saved")).to_contain_text(answer)
        expect(page.locator("#saved")).to_have_class("note bad")
        page.reload()
        expect(page.locator("#blend .who span")).to_have_text([first, second, SCRIPT])
        page.get_by_role("button", name=SCRIPT).last.click()
        expect(last_score.locator("span")).to_have_text(f"{SCRIPT}, {SCRIPT} 0.5, difficulty 70%")

    model = Cast.load(studio.cast.run).model
    wanted = model.personality({first: 0.25, second: 1}, {SCRIPT: 0.5}, difficulty=0.7)
    assert model.personality(SCRIPT) == pytest.approx(wanted)


def test_a_port_in_use_and_a_unity_game_are_refused_with_the_remedy(studio):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ConfigError, match="another --port"):
        serve(studio.cast, taken.getsockname()[1], False)
    with pytest.raises(ConfigError, match="Inspector"):
        serve(Cast.load(studio.cast.run, "unity:editor"), 0, False)
