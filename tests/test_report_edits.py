"""The report of a cast whose characters.yaml was edited, and what a report may replace."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from browser import browse, needs_chromium
from conftest import train_small
from playwright.sync_api import expect

from duplex_sdk import Cast
from duplex_sdk.errors import ConfigError, GameError

TIMID = {"blend": {"lead": 1}, "difficulty": 0.3}
HALFWAY = {"blend": {"lead": 1, "character-1": 1}}
FIRST_RELEASE = """<!doctype html>
<html lang="en">
<head>
<title>run · Cast report</title>
</head>
<body>
<header>
  <div>
    <p class="kind">Duplex · Cast report</p>
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    run = tmp_path_factory.mktemp("edits") / "run"
    settings = ("cast.size=2", "cast.quality_floor=0.5", "cast.calibrate=true")
    train_small("painted:Painted", run, *settings, steps=3000, traits={"lane": {"observation": 0, "dial": True}})
    return run


@pytest.fixture
def cast(trained, run):
    return Cast.load(shutil.copytree(trained, run))


def ship(cast, **characters):
    (cast.run / "characters.yaml").write_text(json.dumps({"characters": characters}))


def faulty(cast, fault):
    return Cast.load(cast.run, {"kwargs": {"fault": fault}})


def cards(report):
    """Each card's text, without its tags."""
    found = re.findall(r"<article.*?</article>", report.read_text("utf-8"), re.DOTALL)
    return [" ".join(re.sub("<[^>]*>", " ", card).split()) for card in found]


@needs_chromium
def test_the_report_shows_the_file_as_it_is_and_agrees_with_evaluate(cast):
    ship(cast, Timid=TIMID, Bob="character-1", Twin="character-1", Halfway=HALFWAY)
    with browse(cast.report().as_uri()) as page:
        figures = Cast.load(cast.run).evaluate()
        for part in (".card h3", ".replay", "#map table"):
            expect(page.locator(f"{part} .who")).to_have_text(["0Timid", "1Bob", "2Twin", "3Halfway"])
        expect(page.locator(".card .result p:first-child span:last-child")).to_have_text(
            [f"Quality {character.quality:z.0%}" for character in figures.characters]
        )
        expect(page.locator("#diagnoses li")).to_have_text([problem.replace("`", "") for problem in figures.problems])
        expect(page.locator(".card").nth(2)).to_contain_text("It plays like Bob")
        expect(page.locator(".card").first).to_contain_text("Its difficulty is 30%")
        expect(page.locator(".card").first.locator(".bad")).to_have_count(0)
        expect(page.locator("#dials [id=who-1-band]")).to_have_count(2)
        expect(page.locator("#dials [id^=who-0], #dials [id^=who-3]")).to_have_count(0)


def test_made_characters_alone_get_their_cards_and_one_that_cannot_be_played_says_so(cast):
    ship(cast, Timid=TIMID, Halfway=HALFWAY)
    unplayable = Cast.load(cast.run, "unity:editor")
    first, second = cards(unplayable.report())
    assert first.startswith("0 Timid Not measured")
    assert second.startswith("1 Halfway Not measured")
    assert "No problems found" not in (cast.run / "report.html").read_text("utf-8")
    first, second = cards(cast.report())
    assert first.startswith("0 Timid Return")
    assert second.startswith("1 Halfway Return")


def test_a_cast_that_learned_nothing_is_shown_without_qualities(run):
    cast = train_small("painted:Painted", run, "cast.size=2", steps=100)
    report = cast.report()
    assert [("Return" in card, "%" in card) for card in cards(report)] == [(True, False)] * 2
    assert "Worst quality" not in report.read_text("utf-8")


def test_a_good_report_outlives_ctrl_c_and_a_game_that_cannot_be_filmed(cast):
    with pytest.raises(KeyboardInterrupt):
        faulty(cast, "Ctrl-C").report()
    assert "If it was interrupted" in (cast.run / "report.html").read_text("utf-8")
    good = cast.report().read_bytes()
    ship(cast, Ann="lead")
    with pytest.raises(KeyboardInterrupt):
        faulty(cast, "Ctrl-C").report()
    with pytest.raises(GameError, match=r"no paint left.*\n.*left as it is"):
        faulty(cast, "raise").report()
    assert (cast.run / "report.html").read_bytes() == good


def test_a_first_report_outlives_a_game_that_ends_the_process_while_being_filmed(cast):
    script = "import sys, duplex_sdk; duplex_sdk.Cast.load(sys.argv[1], {'kwargs': {'fault': 'crash later'}}).report()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", script, cast.run], env=environment).returncode == 134
    assert len(cards(cast.run / "report.html")) == 2
    assert "filming did not finish" in (cast.run / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "mine", r"end in \.html"),
        ("index.html", "<!doctype html><title>Duplex · Cast report</title>", "not a cast report"),
        ("both.html", "<!doctype html>\n<body>\n<h1>Notes</h1>" + FIRST_RELEASE, "not a cast report"),
    ],
)
def test_a_report_replaces_no_other_file(cast, name, text, message):
    (cast.run / name).write_text(text, "utf-8")
    with pytest.raises(ConfigError, match=message):
        cast.report(cast.run / name)
    assert (cast.run / name).read_text("utf-8") == text


def test_a_report_of_the_first_release_is_replaced(cast):
    (cast.run / "report.html").write_text(FIRST_RELEASE, "utf-8", newline="\r\n")
    assert len(cards(Cast.load(cast.run, "unity:editor").report())) == 2
