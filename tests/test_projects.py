"""A run knows its game: it finds it when the project moves, and tells when it has been edited."""

import json
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import SMALL

from duplex_sdk import Cast, ConfigError, train
from duplex_sdk.config import load_config, parse_config, to_yaml
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.rollouts import play
from duplex_sdk.storage.folder import RunFolder

GAME = """
from games import Game
import rules

class Paid(Game):
    def earn(self, action):
        return rules.PAY
"""
CONFIG = "env: {id: 'game.py:Paid', workers: 0}\ncast: {size: 1}\nbudget: {steps: 300}\n"


def write_project(folder, pay=1):
    folder.mkdir(exist_ok=True)
    for name, text in {"game.py": GAME, "rules.py": f"PAY = {pay}\n", "cast.yaml": CONFIG}.items():
        (folder / name).write_bytes(text.encode())
    return folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("original"))
    train(project / "cast.yaml", project / "runs/first", overrides=SMALL, quiet=True)
    return project


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def game_of(run):
    return Path(Cast.load(run).config.env.id.removesuffix(":Paid"))


def changed(run):
    return RunFolder(run).changed_game_files(RunFolder(run).read_config())


def test_a_copied_project_plays_its_own_game(project, original):
    assert game_of(project / "runs/first") == project / "game.py"
    assert "../../game.py:Paid" in (project / "runs/first/config.yaml").read_text()
    assert changed(project / "runs/first") == []


def test_a_run_moved_alone_finds_its_game_and_says_where(original, run, caplog):
    assert game_of(shutil.copytree(original / "runs/first", run)) == original / "game.py"
    assert str(original / "game.py") in caplog.text


def test_every_kind_of_file_is_stored_relative_to_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env = {"id": "unity:builds/game", "opponent": "bots.py:rush"}
    config = parse_config({"env": env, "traits": {"risk": {"function": "ai/traits.py:risk"}}})
    for name in ("unity:../builds/game", "../bots.py:rush", "../ai/traits.py:risk"):
        assert name in to_yaml(config, Path("run"))


def test_a_game_on_another_drive_keeps_its_full_path(tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    config = parse_config({"env": {"id": f"{tmp_path}/game.py:make"}})
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        text = to_yaml(config, tmp_path / "run")
    assert f"{tmp_path.as_posix()}/game.py:make" in text


def as_format_1(run, game):
    description = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps({key: description[key] for key in ("versions", "layout")} | {"format": 1}))
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("../../game.py", str(game)))


def test_format_1_follows_a_project_that_is_copied_or_moved(project, tmp_path, caplog):
    as_format_1(project / "runs/first", project / "game.py")
    assert game_of(project / "runs/first") == project / "game.py"
    assert game_of(shutil.copytree(project / "runs/first", tmp_path / "alone")) == project / "game.py"
    assert not caplog.text
    second = shutil.copytree(project, tmp_path / "second")
    assert game_of(second / "runs/first") == second / "game.py"
    third = project.rename(tmp_path / "third")
    assert game_of(third / "runs/first") == third / "game.py"


def test_format_1_names_both_games_where_it_cannot_tell(project, tmp_path, caplog):
    other = write_project(tmp_path / "other")
    as_format_1(project / "runs/first", other / "game.py")
    assert game_of(project / "runs/first") == other / "game.py"
    assert f"plays {other / 'game.py'}, and not {project / 'game.py'}" in caplog.text


def test_an_edit_is_named_but_line_ends_and_absent_files_are_none(project):
    folder = RunFolder(run := project / "runs/first")
    digest = folder.game_digest(config := folder.read_config())
    (project / "game.py").write_bytes(GAME.replace("\n", "\r\n").encode())
    assert (changed(run), folder.game_digest(config)) == ([], digest)
    (project / "rules.py").write_text("raise SystemExit('imported')")
    assert changed(run) == ["rules.py"]
    assert folder.game_digest(config) != digest
    (project / "game.py").unlink()
    assert (folder.changed_game_files(config), folder.game_digest(config)) == ([], None)


@pytest.mark.parametrize("name", ["dungeon.levels.first:make", "dungeon.levels.first:Dungeon-v0"])
def test_a_package_in_the_project_is_followed_without_being_imported(tmp_path, monkeypatch, name):
    (tmp_path / "dungeon/levels").mkdir(parents=True)
    (tmp_path / "dungeon/__init__.py").write_text("raise SystemExit('imported')")
    (tmp_path / "dungeon/levels/first.py").write_text("import numpy\ndef make():\n    from .. import loot")
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for file, text in [("loot.py", "GOLD = 1"), ("loot.py", "GOLD = 2"), ("unused.py", "GOLD = 3")]:
        (tmp_path / "dungeon" / file).write_text(text)
        digests.add(RunFolder(tmp_path).game_digest(parse_config({"env": {"id": name}})))
    assert len(digests) == 2
    assert "dungeon" not in sys.modules


def pay(project, **env):
    with closing(open_world(load_config(project / "cast.yaml", ["env.copies=1"], {"env": env}))) as world:
        return play(world, lambda rows, _: np.zeros((len(rows), 1)), [0])[0].score / 5


@pytest.mark.parametrize(
    ("imports", "file"),
    [
        ("import rules", "rules.py"),
        ("from parts import rules", "parts/rules.py"),
        ("rules = __import__('rul' + 'es')", "rules.py"),
    ],
)
def test_each_project_in_a_process_gets_its_own_modules_as_they_are_now(tmp_path, imports, file):
    easy, hard = write_project(tmp_path / "easy"), write_project(tmp_path / "hard")
    for project, amount in ((easy, 1), (hard, 2)):
        (project / "game.py").write_text(GAME.replace("import rules", imports))
        (project / file).parent.mkdir(exist_ok=True)
        (project / file).write_text(f"PAY = {amount}")
    assert [pay(easy), pay(hard), pay(easy), pay(easy)] == [1, 2, 1, 1]
    (easy / file).write_text("PAY = 3")
    assert pay(easy) == 3
    (easy / "game.py").write_text((easy / "game.py").read_text().replace("rules.PAY", "2 * rules.PAY"))
    assert pay(easy) == 6


def test_a_games_neighbour_wins_over_the_scripts_but_hides_no_library(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_project(tmp_path / "scripts", pay=1))
    project = write_project(tmp_path / "game", pay=2)
    for library in ("random", "numpy"):
        (project / f"{library}.py").write_text("raise SystemExit('hidden')")
    (project / "game.py").write_text(f"import random, numpy\n{GAME}")
    assert [pay(project), pay(project, workers=1)] == [2, 2]


def test_an_edited_package_is_read_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(project := write_project(tmp_path))
    (project / "game.py").rename(project / "paid_game.py")
    assert pay(project, id="paid_game:Paid") == 1
    write_project(project, pay=2)
    assert pay(project, id="paid_game:Paid") == 2


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize("entry_point", ["'paid_game:Paid'", "__import__('paid_game').Paid"])
def test_an_edited_game_that_a_module_registers_is_read_again(tmp_path, monkeypatch, entry_point):
    monkeypatch.syspath_prepend(project := write_project(tmp_path))
    (project / "game.py").rename(project / "paid_game.py")
    (project / "catalogue.py").write_text(f"import gymnasium\ngymnasium.register('Paid-v0', {entry_point})")
    assert pay(project, id="catalogue:Paid-v0") == 1
    write_project(project, pay=2)
    assert pay(project, id="catalogue:Paid-v0") == 2


def test_the_module_of_an_entry_point_is_part_of_the_game(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "catalogue.py").write_text("import gymnasium\ngymnasium.register('Maze-v0', 'maze_rules:Maze')")
    digests = set()
    for walls in (1, 2):
        (tmp_path / "maze_rules.py").write_text(f"WALLS = {walls}")
        digests.add(RunFolder(tmp_path).game_digest(parse_config({"env": {"id": "catalogue:Maze-v0"}})))
    assert len(digests) == 2


def test_a_missing_module_before_a_registered_game_is_named(tmp_path):
    with pytest.raises(ConfigError, match="cannot import no_catalogue"):
        pay(write_project(tmp_path), id="no_catalogue:Paid-v0")


def test_a_resume_says_that_the_game_changed_and_learns_the_new_one(project, caplog):
    run = project / "runs/first"
    write_project(project, pay=2)
    assert train(project / "cast.yaml", run, overrides=SMALL, resume=True, quiet=True).figures.best_return == 5
    assert "rules.py changed" in caplog.text
    assert "figures are those of the earlier game" in caplog.text
    assert changed(run) == ["rules.py"]
    further = train(project / "cast.yaml", run, overrides=[*SMALL, "budget.steps=340"], resume=True, quiet=True)
    assert further.figures.best_return == 10
    assert changed(run) == []


def test_a_game_that_moved_within_its_project_resumes_but_another_does_not(project):
    run, settings = project / "runs/first", {"overrides": SMALL, "resume": True, "quiet": True}
    assert train(write_project(project / "moved") / "cast.yaml", run, **settings).figures.best_return == 5
    with pytest.raises(ConfigError, match=r"changes to env\.id"):
        train(write_project(project / "other", pay=2) / "cast.yaml", run, **settings)
