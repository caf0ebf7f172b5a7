"""Resuming with a larger budget or other settings."""

import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from conftest import train_adap, train_small
from test_runs import interrupt_at, weights

from duplex_sdk import ConfigError, train
from duplex_sdk.algorithms.common.stage import was_trial
from duplex_sdk.algorithms.common.tuning import SHARED
from duplex_sdk.storage.folder import RunFolder

GAME = "games:TwoRoutes"


def saved(run, name):
    return RunFolder(run).checkpoints.load()[f"learner.{name}"]


def resume(run, *overrides):
    return train(run / "config.yaml", run, resume=True, overrides=overrides)


def resume_until(run, share, *overrides):
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, share)
        with pytest.raises(KeyboardInterrupt):
            resume(run, *overrides)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train_small(GAME, tmp_path_factory.mktemp("trained"), "cast.size=2", steps=600).run


@pytest.fixture
def finished(trained, run):
    return shutil.copytree(trained, run)


@pytest.mark.parametrize("name", ["duplex", "adap"])
def test_a_larger_budget_rewinds_no_schedule_of_a_stored_run(name, run):
    shutil.copytree(Path(__file__).parent / "fixtures/format-1" / name, run)
    names = ["hyper.lr", *(["hyper.stick_target_entropy"] if name == "duplex" else [])]
    before, steps = {name: saved(run, name) for name in names}, int(saved(run, "steps"))
    updates = saved(run, "params.actor.steps")
    resume_until(run, 0.5, f"budget.steps={3 * steps}", "env.workers=0")
    assert saved(run, "params.actor.steps") > updates
    for name, values in before.items():
        assert saved(run, name) == pytest.approx(values)


@pytest.mark.parametrize("name", ["domino", "adap"])
def test_a_longer_run_stays_cool_and_still_resumes_exactly(name, tmp_path):
    trainer = train_adap if name == "adap" else train_small
    first = trainer(GAME, tmp_path / "first", f"algorithm.name={name}", "cast.size=2", steps=600).run
    rate, broken = saved(first, "hyper.lr"), shutil.copytree(first, tmp_path / "broken")
    resume_until(broken, 0.8, "budget.steps=1200")
    assert saved(broken, "hyper.lr") <= rate
    if name == "domino":
        assert np.array_equal(saved(broken, "controller.directions"), saved(first, "controller.directions"))
    assert weights(resume(broken).run) == weights(resume(first, "budget.steps=1200").run)


def test_a_trial_with_no_update_goes_on_to_a_good_and_varied_cast(run):
    settings = ["cast.size=2", "algorithm.warmup_steps=600", "traits.lane.observation=0"]
    train_small(GAME, run, *settings, "cast.quality_floor=0.6", steps=560)
    assert saved(run, "updates") == 0
    assert saved(run, "stage") > SHARED.settling
    resume_until(run, 0.1, "budget.steps=10000")
    assert (saved(run, "hyper.lr"), saved(run, "controller.ramp")) == (pytest.approx(3e-3), 0)
    assert sorted(round(character.traits["lane"]) for character in resume(run).figures.characters) == [-1, 1]


def test_only_a_small_part_of_the_new_budget_counts_as_a_trial():
    assert [was_trial(*run) for run in ((0.5, 0), (0.1, 100), (0.01, 50_000))] == [True] * 3
    assert [was_trial(*run) for run in ((0.5, 100), (0.1, 50_000))] == [False] * 2


def test_calibrating_later_trains_nothing(finished):
    actor = saved(finished, "params.actor.weights")
    resume(finished, "cast.calibrate=true")
    outcome = RunFolder(finished).load_cast()[1]
    assert (outcome.calibrated, outcome.steps) == (True, saved(finished, "steps"))
    assert np.array_equal(saved(finished, "params.actor.weights"), actor)


def test_minutes_extend_a_run_that_its_steps_ended(finished):
    before = RunFolder(finished).load_cast()[1]
    assert resume(finished, f"budget.minutes={(before.budget_seconds + 0.2) / 60}").config.budget.steps is None
    assert RunFolder(finished).load_cast()[1].steps > before.steps


def test_a_finished_run_names_its_limit_and_a_command_that_works(finished, capsys):
    train_small(GAME, finished, "cast.size=2", "budget.minutes=5", steps=600, resume=True, quiet=False)
    said = capsys.readouterr().out
    assert "reached budget.steps (600)" in said
    resume(finished, re.search(r"--resume --set (\S+)", said)[1])
    assert saved(finished, "steps") >= 1200


@pytest.mark.parametrize(
    ("change", "offered"), [("cast.size=3", False), ("algorithm.width=16", False), ("cast.quality_floor=0.5", True)]
)
def test_a_refusal_offers_a_warm_start_only_where_one_works(finished, tmp_path, change, offered):
    with pytest.raises(ConfigError, match=f"changes to {change.partition('=')[0]}") as refusal:
        resume(finished, change)
    assert ("--from" in str(refusal.value)) == offered
    with nullcontext() if offered else pytest.raises(ConfigError, match="Cannot start"):
        train(finished / "config.yaml", tmp_path / "new", start_from=finished, overrides=[change, "budget.steps=50"])
