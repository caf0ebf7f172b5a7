"""Dials, blends, difficulty, names, warm starts and expectations, on a game whose answers are known."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from conftest import train_small
from games import Game, TwoRoutes, box
from typer.testing import CliRunner

from duplex_sdk import Cast, ConfigError
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.cli import app
from duplex_sdk.evaluation.calibration.difficulty import impairments_for
from duplex_sdk.runtime import Model


class Aim(Game):
    """Pays for copying a cue with one stick. `free` costs nothing, `costly` much, and `weather` is nobody's doing."""

    action_space = box(-1, 1, 3)

    def __init__(self):
        super().__init__(10)

    def observe(self):
        self.cue = self.np_random.uniform(-1, 1)
        return np.array([self.cue], np.float32)

    def earn(self, action):
        self.action, self.miss = action, abs(action[0] - self.cue)
        return -self.miss - 0.5 * action[2] ** 2

    def report(self):
        if not self.steps:
            return {}
        won = self.steps == self.length and self.miss < 0.3
        return {"free": 10 * self.action[1], "costly": self.action[2], "weather": 3.0, "won": float(won)}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    traits = {name: {"info": name, "dial": True} for name in ("free", "costly", "weather")}
    settings = "cast.size=3", "cast.calibrate=true", "algorithm.diversity=0.2"
    return train_small("test_controls:Aim", tmp_path_factory.mktemp("aim"), *settings, traits=traits, steps=20_000).run


@pytest.fixture
def cast(trained, run):
    return Cast.load(shutil.copytree(trained, run))


def played(cast, personality):
    """Quality and the free stick's mean, worked out here from the game's rules."""
    cues = np.linspace(-1, 1, 201)[:, None]
    actions = cast.act(cues, personality)
    score = -10 * (np.abs(actions[:, :1] - cues).mean() + 0.5 * np.square(actions[:, 2]).mean())
    random = -10 * (2 / 3 + 1 / 6)
    return (score - random) / (cast.figures.best_return - random), 10 * actions[:, 1].mean()


def test_a_dial_asks_for_a_distance_and_no_more():
    successors, turns = torch.tensor([[1.0], [9.0], [-9.0], [9.0]]), torch.tensor([[1.0], [0.25], [-1.0], [0.0]])
    values = equations.dial_value(successors, turns, 2 * turns.abs(), torch.tensor([4.0]))
    assert values.tolist() == pytest.approx([2 * 1, 2 * 0.5 * 1, 2 * 4, 0])


def test_a_noisy_curve_is_inverted():
    lapses = impairments_for(np.array([0.9, 0.5, 0.1]), np.array([0.6, 0.2, 0.4]), np.array([0.0, 1.1, 0.5]))
    assert lapses == pytest.approx([0.2 + 0.2 / 3, 0.4, 0.56], abs=0.005)


def test_a_dial_is_calibrated_in_the_games_units(cast):
    model, lead = cast.model, cast.controls.dials[0].values[0]
    assert lead == sorted(lead)
    assert lead[-1] - lead[0] > 5
    wanted = (lead[0] + 3 * lead[-1]) / 4
    turned = model.personality("lead", {"free": model.dial_for("lead", "free", wanted)})
    assert played(cast, turned)[1] == pytest.approx(wanted, abs=1)


def test_quality_stays_near_the_floor_over_every_dial_and_blend_only_because_they_are_calibrated(cast):
    def worst(cast):
        turned = (cast.model.personality(i, {"costly": x}) for i in range(3) for x in (-1, -0.5, 0.5, 1))
        return min(played(cast, personality)[0] for personality in (*turned, *cast.model.crowd(9)))

    overdone = Cast.load(cast.run)
    overdone.policy.personality.dial_curves[:] = torch.linspace(-4, 4, 5)
    assert worst(overdone) < 0.75 <= worst(cast)


def test_a_dial_that_does_nothing_is_reported(cast):
    assert [(dial["name"], dial["works"]) for dial in cast.model.manifest["dials"]][::2] == [
        ("free", True),
        ("weather", False),
    ]
    assert "The dial weather does nothing" in str(cast.figures.problems)
    assert "ever changed weather" in str(cast.figures.problems)
    assert "dial free" not in str(cast.figures.problems)


@pytest.mark.parametrize("difficulty", [0.5, 0.7, 0.85])  # idling keeps 0.4 in this game
def test_a_difficulty_keeps_that_share_of_the_score(cast, difficulty):
    for name in cast.characters:
        full, eased = (played(cast, cast.model.personality(name, difficulty=d))[0] for d in (1, difficulty))
        assert eased / full == pytest.approx(difficulty, abs=0.1)


def test_a_crowd_repeats_from_its_seed_and_has_no_twins(cast):
    crowd = cast.model.crowd(500, seed=3)
    assert np.array_equal(crowd[:20], cast.model.crowd(20, seed=3))
    assert len(np.unique(np.vstack([crowd, cast.model.crowd(500, seed=4)]), axis=0)) == 1000
    assert crowd[:, :3].sum(1) == pytest.approx(1)
    assert np.bincount(crowd[:, :3].argmax(1)) == pytest.approx([167] * 3, abs=10)


def test_characters_are_renamed_dropped_and_made_in_one_file(cast):
    dial = cast.controls.dials[0]
    (cast.run / "characters.yaml").write_text("characters:\n  no: character-2  # mine\n  Zoë 7: lead\n", "utf-8")
    edited = Cast.load(cast.run)
    edited.save_character("Rookie", {"no": 3, "Zoë 7": 1}, {"free": 0.5}, difficulty=0.5)
    assert "# mine" in (cast.run / "characters.yaml").read_text("utf-8")
    model = Model.load(Cast.load(cast.run).export(cast.run / "cast.onnx"))
    assert model.characters == ["no", "Zoë 7", "Rookie"]
    assert model.personality("Rookie").tolist() == [0.25, 0, 0.75, 0.5, 0, 0, 0.5]
    assert model.personality("no").tolist() == model.personality("character-2").tolist() == [0, 0, 1, 0, 0, 0, 0]
    assert model.manifest["characters"][0]["dial_values"]["free"] == dial.values[2]
    figures = edited.evaluate()
    assert [(c.name, c.quality < 0.7) for c in figures.characters] == [
        ("no", False),
        ("Zoë 7", False),
        ("Rookie", True),
    ]
    assert "under the quality floor" not in str(figures.problems)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a: character-9", "no trained character 'character-9'"),
        ("a: lead\n  a: character-1", "line 3"),
        ("a: {blend: {lead: 1}, dails: {}}", "line 2.*Did you mean dials"),
        ("a: {blend: {lead: 1}, dials: {free: 2}}", "from -1 to 1"),
        ("character-1: lead", "meaning of its own"),
        ("a: {latent: [1, 0, 0]}", "only an ADAP cast"),
    ],
)
def test_a_faulty_characters_file_is_explained(cast, line, message):
    (cast.run / "characters.yaml").write_text(f"characters:\n  {line}\n")
    with pytest.raises(ConfigError, match=message):
        Cast.load(cast.run)


def test_expectations_give_verdicts_and_an_exit_code(cast):
    cast.save_character("Rookie", {"lead": 1}, difficulty=0.2)
    file, runner = cast.run / "expect.yaml", CliRunner()
    holding = (
        "expect:\n- {who: lead, total: won, at_least: 70%}\n- {who: Rookie, mean: quality, at_most: 0.6, times: lead}\n"
    )
    file.write_text(holding)
    assert runner.invoke(app, ["test", str(cast.run), str(file)]).exit_code == 0
    file.write_text(holding + "- {mean: quality, at_least: 0.6}\n- {who: lead, total: won, at_least: 99%}\n")
    assert [verdict.outcome for verdict in cast.test(file)] == ["holds"] * 5 + ["fails", "unsure"]
    result = runner.invoke(app, ["test", str(cast.run), str(file)])
    assert (result.exit_code, "fails   Rookie: quality at least 0.6" in result.output) == (1, True)
    faults = {"who: Rooky, mean: free": "'Rooky'", "mean: wins": "no 'wins'", "who: lead": "line 2"}
    for text, message in (faults | {"mean: return, times: lead": "negative"}).items():
        file.write_text(f"expect:\n- {{{text}, at_most: 1}}")
        with pytest.raises(ConfigError, match=message):
            cast.test(file)


def test_quality_is_still_measured_against_a_best_character_that_was_dropped(cast):
    (cast.run / "characters.yaml").write_text("characters: {Rookie: {blend: {lead: 1}, difficulty: 0.5}}")
    (file := cast.run / "expect.yaml").write_text("expect: [{mean: quality, at_least: 0.9}]")
    assert [verdict.outcome for verdict in cast.test(file)] == ["fails"]
    assert [(c.name, c.quality < 0.7) for c in cast.evaluate().characters] == [("Rookie", True)]


def test_a_warm_start_keeps_names_and_styles_after_an_observation_is_added(tmp_path):
    class Sequel(TwoRoutes):
        observation_space = box(-np.inf, np.inf, 3)

        def observe(self):
            return np.append(super().observe(), np.float32(self.np_random.normal(500, 100)))

    train = partial(train_small, traits={"lane": {"observation": 0}}, cast={"size": 2, "quality_floor": 0.6})
    old = train(TwoRoutes, tmp_path / "old", steps=10_000)
    assert old.characters == ["lead", "low-lane"]
    (old.run / "characters.yaml").write_text("characters: {Ace: lead, Lefty: character-1}")
    warm, cold = (train(Sequel, tmp_path / str(i), steps=600, start_from=run) for i, run in enumerate((old.run, None)))
    assert {c.name: round(c.traits["lane"]) for c in warm.figures.characters} == {"Ace": 1, "Lefty": -1}
    assert warm.figures.best_return > 7.5 > cold.figures.best_return
    with pytest.raises(ConfigError, match="change to the actions"):
        train(Aim, tmp_path / "other", start_from=old.run)
