"""Nothing is lost: not to a kill, a full disk, a damaged file, or a worker that crashes or hangs."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import small_config, train_small
from games import Game, TwoRoutes
from tensorboardX import record_writer
from test_agents import collect, transitions
from test_runs import interrupt_at, weights

from duplex_sdk import Cast, ConfigError, DuplexError
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.world import TRUNCATED
from duplex_sdk.evaluation.rollouts import play
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.system import files


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return weights(train_small(TwoRoutes, tmp_path_factory.mktemp("unbroken"), steps=800).run)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    run = tmp_path_factory.mktemp("stopped")
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 0.7)
        with pytest.raises(KeyboardInterrupt):
            train_small(TwoRoutes, run, steps=800)
    return run


def resumed(run):
    return weights(train_small(TwoRoutes, run, steps=800, resume=True).run)


def truncate(file):
    file.write_bytes(file.read_bytes()[:-10])


def test_a_kill_between_any_two_changes_on_disk_leaves_a_run_that_ends_the_same(run, tmp_path, unbroken):
    """A kill leaves the folder as it is at that moment, so copies stand in. benchmarks/kills.py sends real ones."""
    copies, move = [], files._move

    def copy_then_move(source, target):
        copies.append(shutil.copytree(run, tmp_path / f"killed-{len(copies)}"))
        move(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_move", copy_then_move)
        train_small(TwoRoutes, run, steps=800)
    for killed in copies[:4] + copies[-5:]:
        assert resumed(killed) == unbroken
        assert (killed / "characters.yaml").exists()


def test_a_full_disk_is_named_and_the_run_resumes(run, stopped, unbroken):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(stopped, run)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: full(file) if list(run.glob("checkpoint*.part")) else None)
        with pytest.raises(DuplexError, match=r"No space left.*--resume"):
            resumed(run)
    assert not list(run.rglob("*.part"))
    assert resumed(run) == unbroken


def zero_some(file):
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2] + bytes(4096) + whole[len(whole) // 2 + 4096 :])


@pytest.mark.parametrize("damage", [truncate, zero_some])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, stopped, unbroken, caplog, damage):
    damage(shutil.copytree(stopped, run) / "checkpoint.safetensors")
    assert resumed(run) == unbroken
    assert "checkpoint.safetensors is damaged" in caplog.text


def test_a_truncated_first_checkpoint_gives_way_to_the_start(run, unbroken):
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 0.05)
        with pytest.raises(KeyboardInterrupt):
            train_small(TwoRoutes, run, steps=800)
    truncate(run / "checkpoint.safetensors")
    assert resumed(run) == unbroken


@pytest.mark.parametrize("chunk", [1, -1])
def test_a_truncated_replay_costs_only_remembered_steps(run, stopped, caplog, chunk):
    truncate(sorted((shutil.copytree(stopped, run) / "replay").iterdir())[chunk])
    assert np.isfinite(resumed(run)["actor.head.weight"]).all()
    assert "fewer remembered steps" in caplog.text


def test_sigterm_saves_and_a_cast_that_training_has_passed_says_so(run, caplog):
    train_small(TwoRoutes, run)
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 0.7, signal.SIGTERM)
        with pytest.raises(KeyboardInterrupt):
            resumed(run)
    assert RunFolder(run).steps_saved() == pytest.approx(0.7 * 800, abs=16)
    Cast.load(run)
    assert "This is the cast of step 400" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="/dev/full is Linux's")
def test_training_outlives_events_that_cannot_be_written(run, monkeypatch):
    monkeypatch.setattr(record_writer, "open", lambda *_: Path("/dev/full").open("wb"), raising=False)  # noqa: SIM115
    assert train_small(Game, run).figures.best_return == 5
    assert not list((run / "events").iterdir())


def test_a_config_that_a_run_could_not_read_back_is_refused_before_training(run):
    with pytest.raises(ConfigError, match="file of its own"):
        train_small(lambda level: Game(), run, env={"kwargs": {"level": ["x" * 1000] * 250}})
    assert not (run / "checkpoint.safetensors").exists()


def test_a_file_that_windows_holds_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    refusals, replace = [PermissionError] * 2, Path.replace

    def held(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(Path, "replace", held)
    files.write_atomically({tmp_path / "cast.onnx": b"new"})
    assert (tmp_path / "cast.onnx").read_bytes() == b"new"


class Fragile(Game):
    """The first copy to reach step 3 makes the file `fuse`, and crashes or hangs."""

    def __init__(self, fuse, fault):
        super().__init__()
        self.fuse, self.fault = Path(fuse), fault

    def earn(self, action):
        if self.steps == 3:
            try:
                self.fuse.touch(exist_ok=False)  # on Windows, two processes can both delete one file
            except FileExistsError:
                return 1.0
            os._exit(9) if self.fault == "crash" else time.sleep(600)
        return 1.0


def fragile(tmp_path, fault, *overrides):
    kwargs = {"fuse": str(tmp_path / "fuse"), "fault": fault}
    return small_config("test_safety:Fragile", "env.workers=2", "env.copies=4", *overrides, env={"kwargs": kwargs})


def require_one_loss_and_no_false_step(config, caplog, words):
    learner = collect(config, 14)
    assert transitions(learner, 0) == {(0, 1, 1), (1, 2, 1), (2, 3, 1), (3, 4, 1), (4, 5, TRUNCATED)}
    assert learner.collector.steps == 4 * 13 - 2  # the lost worker had two copies
    assert [words in record.message for record in caplog.records if "worker" in record.message] == [True]


@pytest.mark.parametrize(("fault", "words"), [("crash", "exit code 9"), ("hang", "no answer in 3 s")])
def test_a_lost_worker_is_reported_and_replaced(tmp_path, caplog, fault, words):
    require_one_loss_and_no_false_step(fragile(tmp_path, fault, "env.timeout=3"), caplog, words)


def test_an_evaluation_plays_a_lost_episode_again(tmp_path):
    with closing(open_world(fragile(tmp_path, "crash"))) as world:
        episodes = play(world, lambda rows, _: np.zeros((len(rows), 1)), range(6))
    assert [episode.score for episode in episodes] == [5] * 6
    assert (tmp_path / "fuse").exists()


class Launcher(Game):
    """Starts a program that reads whatever input it is left, and then stays."""

    def earn(self, action):
        if not hasattr(self, "engine"):
            self.engine = subprocess.Popen([sys.executable, "-c", "import sys, time; sys.stdin.read(); time.sleep(60)"])
        return float(self.engine.pid)


def test_a_games_own_program_takes_no_orders_and_ends_with_its_worker():
    with closing(open_world(small_config("test_safety:Launcher", "env.workers=1", "env.copies=1"))) as world:
        engine = psutil.Process(int(play(world, lambda rows, _: np.zeros((len(rows), 1)), [0])[0].score / 5))
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        engine.wait(2)
    assert not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE


BOMB = "env:\n  id: CartPole-v1\n  kwargs:\n    a0: &a0 [1]\n" + "".join(
    f"    a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 15)
)
PAST_THE_LIMITS = {
    BOMB: "expands to over",
    "env: &env {id: CartPole-v1, kwargs: {me: *env}}": "expands to over",
    "env: " + "[" * 90_000: "nested over 20 deep",
    "# padding\n" * 10**6: "too large for a config",
    "env: {id: CartPole-v1}\ncast: {size: 1e9}": "less than or equal to 64",
    "env: {id: 'test_safety:vast'}": "are supported",
    "env: {id: CartPole-v1, workers: 0}\nalgorithm: {replay_size: 1e12}": "of memory is free",
}


def vast():
    from games import box, with_spaces

    return with_spaces(box(0, 1, 3 * 10**6), box(0, 1))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_input_past_the_limits_is_refused_within_a_memory_and_a_cpu_cap(tmp_path):
    for i, text in enumerate(PAST_THE_LIMITS):
        (tmp_path / f"{i}.yaml").write_text(text)
    program = f"""
import resource, duplex_sdk.api, test_safety
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for i in range({len(PAST_THE_LIMITS)}):
    try:
        duplex_sdk.check(f"{{i}}.yaml")
    except duplex_sdk.ConfigError as error:
        print(error)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True)
    for line, words in zip(said.splitlines(), PAST_THE_LIMITS.values(), strict=True):
        assert words in line
