import base64
import gzip
import json
import re
import shutil

import numpy as np
import pytest
from browser import CENTRE_PIXEL, browse, needs_chromium
from conftest import train_small
from painted import SCRIPT
from playwright.sync_api import expect
from tensorboardX import SummaryWriter

from duplex_sdk import Cast
from duplex_sdk.report.curves import read_curves
from duplex_sdk.report.films import film_replays
from duplex_sdk.report.page import write_report
from duplex_sdk.report.plots import plot_map
from duplex_sdk.results.contrasts import Contrasts
from duplex_sdk.results.figures import CharacterFigures, Figures

QUICK = ("cast.size=2", "algorithm.steps_per_update=20")


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    """A cast of three, of which the designer dropped one, renamed one, and added one."""
    trained = train_small(
        "painted:Painted",
        tmp_path_factory.mktemp("painted") / "run",
        *QUICK,
        *("cast.size=3", "cast.quality_floor=0.999", "cast.calibrate=true"),
        traits={SCRIPT: {"observation": 0, "dial": True}, "lane": {"observation": 0}},
        contexts={"wind": {"range": [10, 30]}},
        observation={"history": 2},
    )
    characters = {"lead": "lead", SCRIPT: "character-2", "Rookie": {"blend": {"lead": 1}, "difficulty": 0.5}}
    (trained.run / "characters.yaml").write_text(json.dumps({"characters": characters}))
    return Cast.load(trained.run)


def films_of(cast):
    return json.loads(gzip.decompress(base64.b64decode(film_replays(cast, cast.shipped).packed)))["films"]


def contrasts_of(means, noise=0.01):
    """Of a cast whose traits are named a, b, c... and have these means, as [character, trait]."""
    names = [chr(ord("a") + i) for i in range(len(means[0]))]
    errors = dict(zip(names, np.broadcast_to(noise, len(names)) / np.sqrt(19), strict=True))
    traits = [dict(zip(names, map(float, own), strict=True)) for own in means]
    cast = [CharacterFigures.model_construct(episodes=20, quality=1, traits=own, trait_errors=errors) for own in traits]
    return Contrasts(Figures.model_construct(characters=cast))


def test_a_character_is_set_apart_by_clear_differences_whatever_their_units():
    contrasts = contrasts_of([[0.1, 500, 7], [0.1, 510, 7], [0.4, 490, 7], [0.1, 500, 7]], noise=[0.01, 100, 0])
    assert [tuple(found) for found in contrasts.distinctions(2)] == [
        ("a", "Highest", pytest.approx(0.4), pytest.approx(0.1))
    ]
    assert contrasts.telling(1) == [0]
    assert contrasts.margins[0] == pytest.approx(2 * np.array([0.01, 100, 0]) / np.sqrt(19))


def test_the_map_keeps_distances_and_names_its_axes():
    cast = contrasts_of([[0, 0, 9], [4, 0, 1], [0, 1, 9], [4, 1, 1]], noise=0).map()
    distances = np.linalg.norm(cast.places - cast.places[0], axis=1)
    assert distances == pytest.approx([0, np.sqrt(8), 2, np.sqrt(12)])
    assert cast.kept == pytest.approx(1)
    assert cast.up.startswith("higher b")


def test_a_crowded_map_numbers_everyone_and_names_those_with_room():
    means = np.vstack([np.random.default_rng(0).normal(size=(31, 100)) / 20, np.full(100, 3)])
    svg = plot_map(contrasts_of(means).map(), {i: f"<name {i}>" for i in range(32)})
    assert svg.count("-number") == 32
    assert "&lt;name 31&gt;" in svg
    assert svg.count("&lt;name") < 32


def test_curves_drop_what_a_crash_lost_and_a_half_written_event(tmp_path):
    for part, points in enumerate([{1: 10, 2: 20, 3: 99}, {3: 30, 4: 40, 5: 50}]):
        with SummaryWriter(str(tmp_path), filename_suffix=f".{part}") as writer:
            for step, value in points.items():
                writer.add_scalar("return/lead", value, step)
    last = max(tmp_path.iterdir())
    last.write_bytes(last.read_bytes()[:-6])
    assert read_curves(tmp_path)["return/lead"].tolist() == [[1, 2, 3, 4], [10, 20, 30, 40]]


@needs_chromium
def test_the_report_shows_the_cast_offline_and_keeps_names_as_text(painted, tmp_path):
    first = painted.figures.characters[0]
    with browse(write_report(painted, tmp_path / "a cast.html").as_uri()) as page:
        expect(page.locator(".card h3 span span")).to_have_text(["lead", SCRIPT, "Rookie"])
        expect(page.locator(".replay .who span")).to_have_text(["lead", SCRIPT, "Rookie"])
        expect(page.locator("#dials figure:first-child [id$=-line]")).to_have_count(2)
        for part in (".card .trait", "#map svg", "#map table", "#dials h3", "#dials svg", "#contexts table"):
            expect(page.locator(part).first).to_contain_text(SCRIPT)
        expect(page.locator(".card .result").first).to_contain_text(f"Return {first.mean_return:.0f}")
        expect(page.locator("#diagnoses")).to_contain_text(painted.figures.problems[0].replace("`", ""))
        expect(page.locator("#contexts thead th")).to_have_text(["wind 10", "wind 20", "wind 30"])

        page.locator("#learning [data-who='1']").hover()
        expect(page.locator("#learning .faded")).to_have_id("who-0-line")

        canvas = page.locator(".replay canvas").first
        page.locator("#scrubber").fill("4")
        page.wait_for_function(
            f"canvas => Math.abs(({CENTRE_PIXEL})(canvas)[0] - 120) < 6", arg=canvas.element_handle()
        )
        page.get_by_role("button", name="Play").click()
        expect(page.locator("#clock")).to_have_text("0.8 s")


def test_a_renamed_character_keeps_its_own_learning_curve(painted, tmp_path):
    run = shutil.copytree(painted.run, tmp_path / "run", ignore=shutil.ignore_patterns("events"))
    with SummaryWriter(str(run / "events")) as writer:
        for tag in ("return/character-1", "return/character-2", "cast/spread"):
            writer.add_scalar(tag, 1, 1)
    html = write_report(Cast.load(run, "unity:editor")).read_text("utf-8")
    assert re.findall(r"who-(\d)-line", html.partition('id="learning"')[2]) == ["1"]


@needs_chromium
@pytest.mark.parametrize(("game", "size", "end"), [("duplex/Arena-v0", 2, "4.0 s"), ("duplex/Racer-v0", 1, "2.0 s")])
def test_built_in_games_are_drawn_in_each_characters_colour(game, size, end, run):
    cast = train_small(game, run, *QUICK, f"cast.size={size}", "env.max_episode_steps=20", "env.copies=32")
    shutil.rmtree(run / "events")
    with browse(write_report(cast).as_uri()) as page:
        expect(page.locator("#clock")).to_have_text(end)
        for replay in page.locator(".replay").all():
            own = list(bytes.fromhex(replay.get_attribute("data-colour")[1:]))
            pixels = replay.locator("canvas").evaluate(
                "(canvas, own) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data"
                ".filter((_, i, all) => i % 4 == 0 && own.every((part, j) => all[i + j] == part)).length",
                own,
            )
            assert pixels > 20
        expect(page.locator(".replay")).to_have_count(size)
        expect(page.locator("#map")).to_have_count(size - 1)
        expect(page.locator("#learning")).to_contain_text("no learning curves")
        assert page.locator("#all-traits th:not([scope])").count() == len(cast.figures.characters[0].traits)


@pytest.mark.parametrize(
    ("game", "settings"),
    [("mpe2.simple_spread_v4:parallel_env", ["env.kwargs.max_cycles=4"]), ("painted:painted_vector", [])],
)
def test_a_replay_is_the_episode_that_evaluation_plays(game, settings, run):
    cast = train_small(game, run, *QUICK, "env.copies=2", *settings)
    films, evaluated = films_of(cast), cast.evaluate(1, cast.figures.seed).characters
    assert [film[-1]["return"] for film in films] == pytest.approx([each.mean_return for each in evaluated], rel=1e-3)
    assert [len(film) - 1 for film in films] == [each.episode_length for each in evaluated]
    assert all(frame["picture"].startswith("data:image/webp") for frame in films[0])


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"kwargs": {"fault": "blank"}}, "gives no picture"),
        ({"kwargs": {"fault": "raise"}}, "RuntimeError: no paint left"),
        ({"kwargs": {"fault": "crash"}}, "crashes"),
        ({"kwargs": {"fault": "step"}}, "the bridge is out"),
        ({"id": "moved.py:Painted"}, "There is no file"),
        ({"id": "games:Game"}, "have changed"),
        ({"id": "unity:editor"}, "Unity game draws itself"),
    ],
)
def test_one_line_says_why_there_are_no_replays(painted, env, reason):
    cast = Cast.load(painted.run, env)
    line = film_replays(cast, cast.shipped)
    assert reason in line
    assert "\n" not in line
