import json
import signal
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import torch
from conftest import SMALL, train_small
from games import Game, Gamepad, TwoRoutes
from safetensors.numpy import load_file

from duplex_sdk import Cast, ConfigError, DuplexError
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.training.monitor import Monitor


def interrupt_at(monkeypatch, share, kind=signal.SIGINT):
    tick = Monitor.tick

    def tick_then_ctrl_c(monitor, progress, seconds, is_open):
        tick(monitor, progress, seconds, is_open)
        if progress >= share:
            signal.raise_signal(kind)

    monkeypatch.setattr(Monitor, "tick", tick_then_ctrl_c)


def weights(run):
    return {name: array.tolist() for name, array in load_file(run / "cast.safetensors").items()}


@pytest.mark.parametrize(
    ("env", "steps", "overrides"),
    [
        ("CartPole-v1", 2000, ["env.workers=2"]),
        ("duplex/Racer-v0", 14_000, ["algorithm.replay_size=10000", "algorithm.steps_per_update=32"]),
    ],
    ids=["uneven episodes in workers", "vectorised with full replay"],
)
def test_a_run_resumed_in_a_new_process_ends_as_an_unbroken_one(tmp_path, monkeypatch, capsys, env, steps, overrides):
    train_small(env, tmp_path / "unbroken", *overrides, steps=steps)
    train_small(env, tmp_path / "other", *overrides, "seed=1", steps=steps)
    interrupt_at(monkeypatch, 0.83)
    with pytest.raises(KeyboardInterrupt):
        train_small(env, run := tmp_path / "broken", *overrides, steps=steps, quiet=False)
    assert "--resume" in capsys.readouterr().out
    with pytest.raises(DuplexError, match="has not finished"):
        Cast.load(run)
    subprocess.run(
        [sys.executable, "-m", "duplex_sdk", "train", run / "config.yaml", "--out", run, "--resume"], check=True
    )
    assert weights(run) == weights(tmp_path / "unbroken") != weights(tmp_path / "other")


@pytest.mark.parametrize("game", [Game, Gamepad], ids=["other observations", "other masks"])
def test_a_game_that_does_not_repeat_still_resumes(run, monkeypatch, game):
    class Moody(game):
        def reset(self, seed):
            self.length = 50
            return super().reset(seed=None)

        def observe(self):
            return super().observe() if game is Gamepad else self.np_random.random(1, np.float32)

    with monkeypatch.context() as patch:
        interrupt_at(patch, 0.5)
        with pytest.raises(KeyboardInterrupt):
            train_small(Moody, run)
    assert train_small(Moody, run, resume=True).figures.characters[0].episode_length == 50


def test_a_run_that_failed_before_it_saved_can_be_begun_again(run):
    with pytest.raises(ConfigError, match="no 'typo'"):
        train_small(Game, run, "traits.x.info=typo")
    assert train_small(Game, run).figures.best_return == 5


def test_the_games_arguments_are_stored_as_they_are_or_asked_for_again(run):
    def game(levels, limit, painter):
        assert (levels, limit, painter) == ({1: "cave"}, np.inf, print)
        return Game()

    train_small(game, run, env={"kwargs": {"levels": {1: "cave"}, "limit": np.inf, "painter": print}})
    with pytest.raises(ConfigError, match=r"env\.kwargs\.painter was a Python object"):
        Cast.load(run, env=game).evaluate()
    assert Cast.load(run, env={"id": game, "kwargs": {"painter": print}}).evaluate(2).best_return == 5


def test_resume_starts_a_new_run_leaves_a_finished_one_and_extends_it(run, capsys):
    train_small(TwoRoutes, run, resume=True)
    first = weights(run)
    train_small(TwoRoutes, run, resume=True, quiet=False)
    assert "already finished" in capsys.readouterr().out
    assert weights(run) == first
    train_small(TwoRoutes, run, resume=True, steps=800)
    assert weights(run) != first
    assert load_file(run / "checkpoint.safetensors")["learner.updates"] == (800 - 200) // 16 * 4


def test_nothing_is_overwritten(run, tmp_path):
    train_small(Game, run)
    before = weights(run), (run / "config.yaml").read_text()
    with pytest.raises(ConfigError, match="already holds a run"):
        train_small(Game, run)
    with pytest.raises(ConfigError, match="changes to cast"):
        train_small(Game, run, "cast.size=2", resume=True)
    with pytest.raises(ConfigError, match="not a run"):
        train_small(Game, tmp_path, resume=True)
    with RunFolder(run).claimed(resume=True), pytest.raises(ConfigError, match="Another trainer"):
        train_small(Game, run, resume=True)
    assert (weights(run), (run / "config.yaml").read_text()) == before


def test_a_time_budget_ends_the_run(run):
    from duplex_sdk import train

    assert train(Game, run, overrides=SMALL, budget={"minutes": 0.01}, quiet=True).figures.best_return == 5


def test_training_leaves_the_callers_torch_alone(run):
    before = torch.get_rng_state()
    train_small(Game, run).export(run / "cast.onnx")
    assert torch.equal(torch.get_rng_state(), before)


def test_a_run_holds_only_data_and_exports_without_its_game(run, tmp_path):
    (tmp_path / "game.py").write_text("from games import Game")
    train_small(f"{tmp_path / 'game.py'}:Game", run)
    kinds = {path.suffix for path in run.rglob("*.*") if not path.name.startswith(("events.", ".lock"))}
    assert kinds == {".json", ".yaml", ".safetensors"}
    description = json.loads((run / "run.json").read_text())
    assert description["versions"]["torch"] == version("torch")
    assert (description["tuning"]["policy_delay"], description["tuning"]["lr_decay"]["values"]) == (2, [1, 0.05])
    assert b"return/lead" in next((run / "events").iterdir()).read_bytes()
    (tmp_path / "game.py").write_text("raise SystemExit('imported')")
    subprocess.run([sys.executable, "-m", "duplex_sdk", "export", run, "--out", tmp_path / "cast.onnx"], check=True)


def test_python_objects_are_handed_over_again_to_evaluate(run):
    train_small(lambda: Game(), run)
    with pytest.raises(ConfigError, match=r"Cast\.load\(run, env="):
        Cast.load(run).evaluate()
    assert Cast.load(run, env=Game).evaluate(2).best_return == 5


@pytest.mark.parametrize("name", ["cast.safetensors", "run.json"])
def test_a_half_written_file_is_refused_clearly(run, name):
    train_small(Game, run)
    (run / name).write_bytes((run / name).read_bytes()[:100])
    with pytest.raises(DuplexError, match=f"{name} is damaged"):
        Cast.load(run)


def test_a_newer_format_asks_for_an_upgrade(run):
    run.mkdir()
    (run / "run.json").write_text('{"format": 99}')
    with pytest.raises(DuplexError, match="Upgrade"):
        Cast.load(run)


@pytest.mark.parametrize("edit", [lambda layout: layout.pop("masked"), lambda layout: layout.update(mood=1)])
def test_a_missing_or_unknown_key_of_a_run_is_an_error(run, edit):
    train_small(Game, run, "cast.size=1", steps=20)
    description = json.loads((run / "run.json").read_text())
    edit(description["layout"])
    (run / "run.json").write_text(json.dumps(description))
    with pytest.raises(DuplexError, match="damaged"):
        Cast.load(run)
