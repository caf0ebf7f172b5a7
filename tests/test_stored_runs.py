"""Runs and exports that a release wrote. fixtures/format-1 comes from commit 1ee69a9, and is never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from duplex_sdk import Cast, DuplexError, train
from duplex_sdk.export.verify import probes
from duplex_sdk.runtime import Model
from duplex_sdk.storage.arrays import pack
from duplex_sdk.storage.folder import RunFolder

FIXTURES = Path(__file__).parent / "fixtures/format-1"


@pytest.fixture(params=["duplex", "adap"])
def stored(request, run):
    return shutil.copytree(FIXTURES / request.param, run)


def test_a_stored_run_exports_the_same_actions(stored, tmp_path):
    cast, old = Cast.load(stored), Model.load(stored / "cast.onnx")
    new = Model.load(cast.export(tmp_path / "new.onnx"))
    assert new.characters == old.characters
    feed = cast._graph.feed(probes(cast.policy, 64))
    actions = [port["name"] for port in old.manifest["outputs"] if port["path"][0] == "action"]
    for personality in (feed["personality"], *(np.tile(old.personality(name), (64, 1)) for name in old.characters)):
        before, now = (model.session.run(actions, feed | {"personality": personality}) for model in (old, new))
        for expected, action in zip(before, now, strict=True):
            assert action == pytest.approx(expected, abs=1e-5)
    for name in old.characters:
        assert new.personality(name) == pytest.approx(old.personality(name))
    assert new.crowd(20, seed=3) == pytest.approx(old.crowd(20, seed=3))


def test_a_stored_run_keeps_its_figures(stored):
    before = {entry["name"]: entry for entry in json.loads((stored / "cast.json").read_bytes())["characters"]}
    figures = Cast.load(stored).figures
    characters = figures.characters
    assert figures.crowd_return == json.loads((stored / "cast.json").read_bytes())["figures"]["crowd_return"]
    assert len(characters) == 3
    for character in characters:
        old = before[character.name]
        for figure in ("mean_return", "return_error", "quality", "traits", "trait_errors", "episode_length"):
            assert getattr(character, figure) == pytest.approx(old[figure])
        assert (character.reined_in and character.reined_in.model_dump()) == old["reined_in"]


def test_a_stored_run_trains_on(stored):
    before, made = RunFolder(stored).checkpoints.load(), Cast.load(stored).characters[-1]
    budget = {"steps": int(before["learner.steps"]) + 400}
    quick = ["cast.calibrate=false", "env.workers=0"]
    cast = train(stored / "config.yaml", stored, resume=True, overrides=quick, budget=budget, quiet=True)
    after = RunFolder(stored).checkpoints.load()
    moved = np.abs(after["learner.params.actor.weights"] - before["learner.params.actor.weights"])
    assert (
        0 < moved.mean() < 0.5 * np.abs(before["learner.params.actor.weights"]).mean()
    )  # a fresh network would be far off
    assert after["learner.params.actor.steps"] > before["learner.params.actor.steps"]
    assert cast.characters[-1] == made


def test_a_stored_run_gets_a_report(stored):
    cast = Cast.load(stored)
    page = cast.report().read_text("utf-8")
    assert page.count("panel card") == len(cast.figures.characters) >= 3
    assert "steps of training" in page


def test_migrating_a_checkpoint_loses_no_number(stored):
    old, new = load_file(stored / "checkpoint.safetensors"), RunFolder(stored).checkpoints.load()
    # The critic's offset stays in its reward's centre, and ADAP's two coefficients are kept apart.
    dropped = ("learner.level.recent", "learner.networks.endings", "learner.networks.coefficients")
    for name in old.keys() - dropped:
        assert any(np.array_equal(old[name], array) for array in new.values()), name


@pytest.fixture(scope="module")
def trained_on(tmp_path_factory):
    """A stored run whose checkpoint is in the present format."""
    run = shutil.copytree(FIXTURES / "adap", tmp_path_factory.mktemp("stored") / "run")
    quick = ["budget.steps=3100", "cast.calibrate=false", "env.workers=0"]
    train(run / "config.yaml", run, resume=True, overrides=quick, quiet=True)
    RunFolder(run).checkpoints.older.unlink()
    return run


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("learner.game.horizon"), "lacks game.horizon"),
        (lambda state: state.pop("loop.match"), "lacks 'loop.match'"),
        (lambda state: state.update({"learner.mood": np.zeros(1)}), "mood is unknown"),
        (lambda state: state.update({"learner.tally": np.zeros(1)}), "tally has shape"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(trained_on, run, change, message):
    checkpoints = RunFolder(shutil.copytree(trained_on, run)).checkpoints
    change(state := checkpoints.load())
    checkpoints.latest.write_bytes(pack(state))
    with pytest.raises(DuplexError, match=message):
        train(run / "config.yaml", run, resume=True, overrides=["budget.steps=9000", "env.workers=0"], quiet=True)
