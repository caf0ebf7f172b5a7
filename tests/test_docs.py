"""The manual's examples, run as they are written. Only training is cut short."""

import re
import shlex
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


def run_shell(code):
    for line in code.splitlines():
        if line.startswith("duplex "):
            result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
            assert result.exit_code == 0, result.output


def run_python(code):
    game = gym.make("duplex/Arena-v0")
    observation, info = game.reset(seed=0)
    observation |= {"action_mask": info["action_mask"]}
    observations = {key: [part] * 3 for key, part in observation.items()}
    names = {"duplex_sdk": duplex_sdk, "MyGame": Game, "my_function": lambda *_: 1.0}
    exec(code, names | {"observation": observation, "observations": observations})


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if examples(page)])
def test_each_pages_examples_run(name, tmp_path, monkeypatch, request):
    request.addfinalizer(ray.shutdown)
    resolve = api._resolve
    monkeypatch.setattr(api, "_resolve", lambda source, overrides, more: resolve(source, [*TINY, *overrides], more))
    monkeypatch.chdir(tmp_path)
    arena = YAML(typ="safe").load(f"{ARENA}contexts: {CONTEXTS.get(name, '')}")
    Path("cast.yaml").write_text(to_yaml(parse_config(arena, TINY)))
    Path("guards.yaml").write_text(f"env: {{id: '{Build(tmp_path / 'build', 'clocks').id}'}}")
    if run := name in RUNS and Path(RUNS[name]):
        duplex_sdk.train("cast.yaml", run, overrides=[f"cast.calibrate={name == 'controls.md'}"]).export("cast.onnx")
        (run / "characters.yaml").write_text("characters: {lead: lead, Brawler: character-1}")
    for language, code in examples(PAGES[name]):
        {"yaml": lambda code: run_yaml(code, run), "sh": run_shell, "python": run_python}[language](code)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    links = re.findall(r'\]\((?!http|#)([^)#]+)|src="([^"]+)"', PAGES[name].read_text("utf-8"))
    assert [link for link in map("".join, links) if not (PAGES[name].parent / link).exists()] == []
