"""The benchmarks' result files, and the tables that are made from them. No benchmark runs here."""

import importlib
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
sys.path.append(str(BENCHMARKS))

cells, page, page_tables, records = map(importlib.import_module, ("cells", "page", "page_tables", "records"))


@pytest.fixture
def no_results(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "RESULTS", tmp_path)


def store(benchmark, name, seed, figures, **more):
    origin = {"command": "python x.py", "commit": "abc1234", "machine": "Box", "versions": {}, "date": None}
    records.store(benchmark, records.Row(name=name, seed=seed, figures=figures, **origin | more))


def store_peer(game, candidate, seed, seconds, passed=True):
    figures = {"goal": 7, "passed": passed, "cpu_seconds": seconds}
    store("peers", f"{game}: {candidate}", seed, figures, details={"game": game, "candidate": candidate})


def test_the_page_shows_what_the_result_files_hold():
    text = page.PAGE.read_text("utf-8")
    assert page.with_tables(text, page_tables.TABLES) == text, "Run python benchmarks/page.py"
    assert sorted(page.MARKED.findall(text)) == sorted(page_tables.TABLES)


@pytest.mark.usefixtures("no_results")
def test_a_table_replaces_only_what_lies_between_its_markers():
    store("walks", "ant", 2, {"low: spread": 0.304, "high: spread": 0.5, "seconds": None})
    store("walks", "ant", 0, {"low: spread": 0.4, "high: spread": 0.716, "seconds": 11.6})
    store("walks", "cat", 0, {"low: spread": 0.25}, commit="0ld0ld0", transcribed=True)
    columns = {"Seconds": cells.listed("seconds"), "Spread": cells.ranged("*: spread", ".2f")}
    table = page_tables.grid("walks", "Body", {"Ant": "ant", "Cat": "cat", "Dog": "dog"}, columns)

    written = page.with_tables("Before.\n<!-- table: walks -->\nstale <!-- end -->\nAfter.", {"walks": lambda: table})

    assert written.splitlines() == [
        "Before.",
        "<!-- table: walks -->",
        "| Body | Seconds | Spread |",
        "| --- | --- | --- |",
        "| Ant | 12, –, did not pass | 0.30 to 0.72 |",
        "| Cat | – | 0.25 |",
        "| Dog | not measured | – |",
        "",
        "*Measured at commit abc1234 (Box), and at commit 0ld0ld0 (Box; transcribed).* <!-- end -->",
        "After.",
    ]


def test_a_missing_end_marker_loses_no_text():
    with pytest.raises(ValueError, match="casts lacks its"):
        page.with_tables("<!-- table: casts -->\nProse.\n<!-- table: arena --><!-- end -->", page_tables.TABLES)


@pytest.mark.usefixtures("no_results")
def test_a_games_peer_is_the_fastest_that_passed_on_each_seed():
    store_peer("Maze", "PPO", 0, 30)
    store_peer("Maze", "DQN", 0, 10)
    store_peer("Maze", "DQN", 1, 50)
    store_peer("Maze", "PPO", 1, 50, passed=False)
    store_peer("Maze", "DQN", 2, 600, passed=False)
    store_peer("Cliff", "PPO", 0, 100)
    store_peer("Cliff", "PPO", 1, 600, passed=False)

    lines = cells.markdown(page_tables.peers()).splitlines()

    assert "| Maze, 7 | 50 | 10, 50, over 600 | DQN | 5 |" in lines
    assert "| Cliff, 7 | over 350 | 100, over 600 | PPO | 2 |" in lines
    assert "| Ant, 5000 | not measured | – | – | – |" in lines


@pytest.mark.usefixtures("no_results")
def test_a_casts_time_is_set_against_its_games_peer():
    store_peer("CartPole", "PPO", 0, 10)
    store_peer("Ant", "SAC", 0, 600, passed=False)
    for seed, seconds in enumerate([10, 20, 90]):
        store("suite", "CartPole", seed, {"seconds": seconds})
    store("suite", "Ant", 0, {"seconds": 75})
    store("suite", "Swimmer", 0, {"seconds": 1})

    ratios = {game: line[-1].text for game, line in page_tables.suite().lines.items() if line[-1].rows}

    assert ratios == {"CartPole": "2.00", "Ant": "0.12", "Swimmer": "–", "Geometric mean": "0.50"}


def test_characters_are_recognised_only_if_their_traits_differ():
    recognised = importlib.import_module("suite_casts").recognised
    noise = np.random.default_rng(0).standard_normal((4, 200, 2)) * [1, 1000]
    apart = noise + np.array([[0, 0], [20, 0], [0, 20_000], [20, 20_000]])[:, None]
    with_twins = noise + np.array([[0, 0], [0, 0], [0, 20_000], [20, 20_000]])[:, None]

    assert recognised(apart) == 1
    assert recognised(with_twins) == pytest.approx(0.75, abs=0.06)
    assert recognised(noise) == pytest.approx(0.25, abs=0.06)


@pytest.mark.usefixtures("no_results")
def test_running_a_row_again_replaces_it_and_says_where_it_came_from(tmp_path, monkeypatch):
    store("floor", "racer", 0, {"spread": 1, "stale": 1}, transcribed=True)
    store("floor", "racer", 1, {"spread": 2})
    arguments = [BENCHMARKS / "floor.py", records.ROOT / "samples/racer.yaml", tmp_path / "boss.yaml", "--seeds", 0]
    monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
    monkeypatch.setattr(records, "commit", lambda: "fed4321")

    records.record("floor", "racer", {"spread": 3}, 0)

    again, other = records.load("floor")
    assert (again.figures, other.figures) == ({"spread": 3}, {"spread": 2})
    assert again.command == "python benchmarks/floor.py samples/racer.yaml boss.yaml --seeds 0"
    assert (again.commit, again.date, again.transcribed) == ("fed4321", date.today(), False)
    assert " cores, " in again.machine


def test_only_a_confirmed_character_can_be_wrongly_confirmed():
    characters = [
        {"meets_floor": True, "episodes": 16, "quality": 0.9, "fresh_quality": 0.79},
        {"meets_floor": True, "episodes": 64, "quality": 0.85, "fresh_quality": 0.84},
        {"meets_floor": False, "episodes": 512, "quality": 0.7, "fresh_quality": 0.6},
    ]
    assert importlib.import_module("floor").verdicts(characters, 0.8) == {
        "characters": 3,
        "confirmed": 2,
        "most_episodes": 512,
        "wrongly_confirmed": 1,
        "worst_claimed": 0.85,
        "worst_fresh": 0.79,
    }


def test_every_script_imports():
    """Except for the peers' scripts, which need an environment of their own."""
    for script in BENCHMARKS.glob("*.py"):
        if not script.stem.startswith("peer"):
            assert importlib.import_module(script.stem).__file__ == str(script)
