"""What a budget covers. Time is that of a clock which only the game's steps move."""

import re
from functools import partial

import numpy as np
import pytest
from conftest import ADAP, IN_PROCESS, SMALL, small_config
from games import Game
from test_runs import interrupt_at, weights

import duplex_sdk
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.training.timekeeper import Spent, Timekeeper

LENGTH = 20


class Clock:
    def __init__(self, step_seconds=0.0):
        self.step_seconds = step_seconds
        self.now = 0.0
        self.steps = 0

    def __call__(self):
        return self.now


CLOCK = Clock()


class Slow(Game):
    def __init__(self):
        super().__init__(LENGTH)

    def earn(self, action):
        CLOCK.now += CLOCK.step_seconds
        CLOCK.steps += 1
        return float(action[0])


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    CLOCK.__init__(step_seconds=0.1)
    monkeypatch.setattr("duplex_sdk.training.run.Timekeeper", partial(Timekeeper, clock=CLOCK))
    monkeypatch.setattr(
        "duplex_sdk.training.checkup.Timekeeper", lambda config, spent, _: Timekeeper(config, spent, CLOCK(), CLOCK)
    )
    return CLOCK


def train(run, *overrides, launch=3, learner=SMALL):
    began = CLOCK()
    CLOCK.now += launch
    settings = [*learner, "cast.calibrate=true", "env.copies=4", "compile=false", *overrides]
    config = {"env": {"id": "test_budgets:Slow", **IN_PROCESS}}
    return duplex_sdk.train(config, run, resume=True, overrides=settings, began=began)


def outcome(run):
    return RunFolder(run).load_cast()[1]


@pytest.mark.parametrize("learner", [SMALL, ADAP], ids=["duplex", "adap"])
@pytest.mark.parametrize(("minutes", "trained"), [(1, 0.7), (3, 0.74)])
def test_minutes_cover_the_whole_command_and_go_mostly_to_training(run, clock, learner, minutes, trained):
    cast = train(run, f"budget.minutes={minutes}", learner=learner)
    assert clock() == pytest.approx(60 * minutes, rel=0.15)
    assert outcome(run).seconds > trained * 60 * minutes
    assert not any(character.meets_floor for character in cast.figures.characters)
    assert "too little time" in str(cast.figures.problems)
    assert "Nothing was learned" not in str(cast.figures.problems)


def test_a_hurried_run_is_finished_and_its_remedy_completes_it_without_training(run, clock, capsys):
    problem = train(run, "budget.minutes=3").figures.problems[0]
    assert re.search("confirm the quality floor for lead.*or to calibrate", problem)
    steps, played = outcome(run).steps, clock.steps
    train(run, "budget.minutes=3")
    assert ("already finished" in capsys.readouterr().out, clock.steps) == (True, played)

    remedy = re.findall(r"--set ([^ `]+)", problem)
    cast = duplex_sdk.train(run / "config.yaml", run, resume=True, overrides=remedy, began=clock())
    assert all(character.meets_floor for character in cast.figures.characters)
    assert (outcome(run).steps, outcome(run).calibrated, outcome(run).hurried) == (steps, True, False)


def test_the_floor_is_confirmed_before_anything_is_calibrated(run, clock):
    cast = train(run, "budget.minutes=3.5", "cast.size=1")
    assert cast.figures.characters[0].meets_floor
    assert not outcome(run).calibrated
    assert clock() == pytest.approx(210, rel=0.15)


def test_resumes_go_on_counting(run, clock, monkeypatch):
    with monkeypatch.context() as patch:
        interrupt_at(patch, 0.5)
        with pytest.raises(KeyboardInterrupt):
            train(run, "budget.minutes=2")
    train(run, "budget.minutes=2")
    assert clock() == pytest.approx(120, rel=0.15)
    first, steps = clock(), outcome(run).steps
    train(run, "budget.minutes=3")
    assert clock() - first == pytest.approx(60, rel=0.15)
    assert outcome(run).steps > steps + 300


def test_with_steps_alone_the_clock_changes_nothing(tmp_path, clock):
    slow = train(tmp_path / "slow", "budget.steps=600", "cast.size=2")
    clock.step_seconds = 1e-6
    quick = train(tmp_path / "quick", "budget.steps=600", "cast.size=2", launch=1e6)
    assert weights(slow.run) == weights(quick.run)
    assert outcome(slow.run).book == outcome(quick.run).book


def test_work_outside_training_takes_a_third_of_the_steps_where_the_verdicts_are_clear(run, clock):
    cast = train(run, "budget.steps=18000", "algorithm.steps_per_update=32", "algorithm.diversity=0", "env.copies=16")
    assert all(character.meets_floor for character in cast.figures.characters)
    assert outcome(run).calibrated
    assert clock.steps - outcome(run).steps == pytest.approx(6000, rel=0.05)


def timekeeper(step_seconds, episode_length):
    """Of a ten-minute run that took ten seconds to start."""
    keeper = Timekeeper(small_config(Slow, "budget.minutes=10"), Spent(), CLOCK(), CLOCK)
    keeper.step_seconds, keeper.episode_length = step_seconds, episode_length
    CLOCK.now += 10
    keeper.begin_training()
    return keeper


def test_the_reserve_follows_the_games_speed_and_the_length_of_its_episodes():
    quick = timekeeper(1e-4, 20)
    assert quick.for_training() == pytest.approx(600 - 10 - 1 - 480 * 20 * 1e-4)
    for _ in range(200):
        quick.note_episode(1000)
    assert quick.for_training() == pytest.approx(600 - 10 - 1 - 48, abs=0.1)
    assert timekeeper(0.01, 1000).for_training() == 450
    assert timekeeper(0.05, 1000).for_training() == 600 - 10 - 1 - 200  # for one episode of each character


def test_a_sleeping_computer_costs_no_time_but_a_game_that_is_always_slow_does(clock):
    keeper = timekeeper(1e-4, 20)
    counted = []
    for took in (1, 5000, 1, 70, 70):
        clock.now += took
        keeper.lap()
        counted.append(keeper.seconds)
    assert np.diff(counted).tolist() == [0, 1, 0, 70]


def test_check_foretells_what_training_gets_and_warns_of_too_little(run):
    check = partial(duplex_sdk.check, Slow, overrides=[*SMALL, "env.copies=4", "compile=false"])
    short = check(budget={"minutes": 3})
    train(run, "budget.minutes=3", launch=0)
    assert short.forecast.steps == pytest.approx(outcome(run).steps, rel=0.1)
    assert short.forecast.episodes == short.forecast.steps // LENGTH
    assert "in about 3 minutes, of which 2.25 go to training" in str(short)
    (warning,) = short.warnings
    assert check(budget={"minutes": int(re.search(r"Raise it to (\d+)", warning)[1])}).warnings == []
    assert check(budget={"steps": 60_000}).forecast.training_minutes == pytest.approx(100, rel=0.1)
