"""The manual's examples, run as they are written. Only training is cut short."""

import re
import runpy
import shlex
import sys
import textwrap
from pathlib import Path

import gymnasium as gym
import pytest
import ray
from conftest import SMALL
from games import Game
from ruamel.yaml import YAML
from stand_in_build import Build
from typer.testing import CliRunner

import duplex_sdk
from duplex_sdk import Cast, api
from duplex_sdk.cli import app
from duplex_sdk.config import parse_config, to_yaml

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
TINY = [*SMALL, "budget.steps=200", "env.max_episode_steps=10"]
ARENA = "env: {id: duplex/Arena-v0}\ntraits: {attacks: {info: attacks}, cover: {info: cover, dial: true}}\n"
CONTEXTS = {"contexts.md": "{enemy_damage: {range: [1, 2]}}", "unity.md": "{gravity: {range: [5, 15]}}"}
RUNS = {
    "adapt.md": "RUN",
    "contexts.md": "RUN",
    "controls.md": "runs/first",
    "export.md": "RUN",
    "unity.md": "runs/guard",
}


def examples(page):
    blocks = re.findall(r"^ *```(\w+)\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, textwrap.dedent(code)) for language, code in blocks if language != "csharp"]


def run_yaml(code, run):
    document = YAML(typ="safe").load(code)
    if "characters" in document:
        (run / "characters.yaml").write_text(code)
        assert Cast.load(run).characters == list(document["characters"])
    elif "expect" in document:
        Path("expectations.yaml").write_text(code)
        assert len(Cast.load(run).test("expectations.yaml")) >= len(document["expect"])
    else:
        parse_config({"env": {"id": "CartPole-v1"}} | document)


def run_duplex(line):
    return CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)


def run_shell(code):
    for line in code.splitlines():
        if line.startswith("duplex "):
            result = run_duplex(line)
            assert result.exit_code == 0, result.output


def run_python(code):
    game = gym.make("duplex/Arena-v0")
    observation, info = game.reset(seed=0)
    observation |= {"action_mask": info["action_mask"]}
    observations = {key: [part] * 3 for key, part in observation.items()}
    names = {"duplex_sdk": duplex_sdk, "MyGame": Game, "my_function": lambda *_: 1.0}
    exec(code, names | {"observation": observation, "observations": observations})


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """The working folder, in which training is cut short."""
    resolve = api._resolve
    monkeypatch.setattr(api, "_resolve", lambda source, overrides, more: resolve(source, [*TINY, *overrides], more))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("empty_folder")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page) and name != "tutorial.md"])
def test_each_pages_examples_run(name, tmp_path, request):
    request.addfinalizer(ray.shutdown)
    arena = YAML(typ="safe").load(f"{ARENA}contexts: {CONTEXTS.get(name, '')}")
    Path("cast.yaml").write_text(to_yaml(parse_config(arena, TINY)))
    Path("guards.yaml").write_text(f"env: {{id: '{Build(tmp_path / 'build', 'clocks').id}'}}")
    if run := name in RUNS and Path(RUNS[name]):
        duplex_sdk.train("cast.yaml", run, overrides=[f"cast.calibrate={name == 'controls.md'}"]).export("cast.onnx")
        (run / "characters.yaml").write_text("characters: {lead: lead, Brawler: character-1}")
    for language, code in examples(PAGES[name]):
        {"yaml": lambda code: run_yaml(code, run), "sh": run_shell, "python": run_python}[language](code)


def follow_tutorial(capsys):
    """Save each file under the name in its first line, and run each command. Returns what the commands printed."""
    printed = {}
    for language, code in examples(PAGES["tutorial.md"]):
        if language in ("python", "yaml"):
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code)
        elif code.startswith("duplex "):
            command = code.split()[1]
            result = run_duplex(code)
            allowed = (0, 1) if command == "test" else (0,)  # so short a training need not meet the expectations
            assert result.exit_code in allowed, result.output
            printed[command] = result.output
        elif language == "sh":
            script = code.removeprefix("python ").strip()
            runpy.run_path(script, run_name="__main__")
            printed[script] = capsys.readouterr().out
    return printed


def wording(output):
    """Its lines, less the numbers and verdicts that depend on training."""
    return {" ".join(re.sub(r"-?\d[\d.,e-]*|holds|fails|unsure|─", " ", line).split()) for line in output.splitlines()}


@pytest.mark.usefixtures("empty_folder")
def test_the_tutorial_runs_in_an_empty_folder(tmp_path, monkeypatch, capsys, request):
    served = []
    monkeypatch.setattr(Cast, "studio", lambda cast, *_: served.append(cast.characters))  # it would wait for Ctrl-C
    monkeypatch.syspath_prepend(tmp_path)  # as `python play.py` does
    request.addfinalizer(lambda: sys.modules.pop("game", None))  # other tests have a game.py of their own
    printed = follow_tutorial(capsys)

    assert served == [["Ace", "Rambler", "Smuggler", "Plodder", "Rookie"]]
    assert 'id="films"' in Path("runs/first/report.html").read_text("utf-8")
    shown = "".join(code for language, code in examples(PAGES["tutorial.md"]) if language == "text")
    for command in ("test", "play.py"):
        assert wording(printed[command]) <= wording(shown)
        assert "Rookie" in printed[command]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    page = PAGES[name]
    for link in map("".join, re.findall(r'\]\((?!http)([^)]+)|src="([^"]+)"', page.read_text("utf-8"))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
