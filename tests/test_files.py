"""Nothing that the SDK did not write is replaced, and a file that Windows holds open costs nothing."""

import shutil
import sys
from pathlib import Path

import pytest
from conftest import train_small
from games import Game
from tenacity import stop_after_attempt
from test_runs import interrupt_at, weights

from duplex_sdk import ConfigError, DuplexError
from duplex_sdk.demo import run_demo
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.system import files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def held(monkeypatch):
    """Patterns of the files that, as on Windows, can be read but neither moved, replaced nor deleted."""
    patterns = []

    def refusing(change):
        def refuse_or_change(*paths, **options):
            if any(path.exists() and path.match(pattern) for path in paths for pattern in patterns):
                raise PermissionError(13, "Sharing violation")
            return change(*paths, **options)

        return refuse_or_change

    monkeypatch.setattr(Path, "replace", refusing(Path.replace))
    monkeypatch.setattr(Path, "unlink", refusing(Path.unlink))
    monkeypatch.setattr(files._move.retry, "stop", stop_after_attempt(1))
    return patterns


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train_small(Game, tmp_path_factory.mktemp("finished"), "cast.size=2").run


@pytest.mark.parametrize("present", [("a", "b", "c"), ("c",)])
def test_several_files_are_replaced_all_or_none(tmp_path, held, present):
    for name in present:
        (tmp_path / name).write_bytes(b"old")
    held.append("c")
    with pytest.raises(DuplexError, match="Close the program that has it open"):
        files.write_atomically({tmp_path / name: b"new" for name in "abc"})
    assert contents(tmp_path) == dict.fromkeys(present, b"old")


def test_a_draft_takes_no_name_that_is_in_use(tmp_path):
    (tmp_path / "cast.onnx.part").write_bytes(b"a download")
    files.write_atomically({tmp_path / "cast.onnx": b"new"})
    assert contents(tmp_path) == {"cast.onnx.part": b"a download", "cast.onnx": b"new"}


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege, and modes are Unix's")
def test_a_link_is_written_through_and_permissions_stay(tmp_path):
    (real := tmp_path / "real").write_bytes(b"old")
    real.chmod(0o600)
    (tmp_path / "link").symlink_to(real)
    files.write_atomically({tmp_path / "link": b"new"})
    assert ((tmp_path / "link").is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"new", 0o600)


@pytest.mark.parametrize(
    "own", [{"run.json": b'{"format": 1}', "config.yaml": b"mine: 1"}, {"run.json": b"[1]"}, {".lock": b"mine"}]
)
def test_a_folder_that_only_looks_like_a_run_is_left_alone(tmp_path, own):
    for name, text in own.items():
        (tmp_path / name).write_bytes(text)
    with pytest.raises(ConfigError, match="not a run"):
        train_small(Game, tmp_path, resume=True)
    assert contents(tmp_path) == own


def test_a_run_without_its_weights_keeps_what_was_typed(finished, run, caplog):
    shutil.copytree(finished, run, ignore=shutil.ignore_patterns("*.safetensors"))
    (run / "characters.yaml").write_bytes(names := b"characters:\n  Boss: lead\n  Rookie: character-1  # tuned\n")
    text = (run / "config.yaml").read_text().replace("steps: 400", "steps: 400  # enough")
    (run / "config.yaml").write_text(f"# For the demo\n{text}")
    with pytest.raises(ConfigError, match="Rookie"):
        train_small(Game, run, "cast.size=1")
    assert train_small(Game, run, "cast.size=2", steps=300).characters == ["Boss", "Rookie"]
    assert (run / "characters.yaml").read_bytes() == names
    assert "characters.yaml is kept" in caplog.text
    for kept in ("# For the demo", "steps: 300  # enough"):
        assert kept in (run / "config.yaml").read_text()


def test_the_demo_replaces_nothing(finished, run):
    shutil.copytree(finished, run, ignore=shutil.ignore_patterns("*.safetensors"))
    (run / "racer.png").write_bytes(b"mine")
    for out in (run, finished):
        with pytest.raises(ConfigError, match="another --out"):
            run_demo(out)
    assert (run / "racer.png").read_bytes() == b"mine"


@pytest.mark.parametrize("pattern", ["checkpoint.safetensors", "checkpoint.older.safetensors"])
def test_a_held_checkpoint_loses_no_training(finished, run, held, monkeypatch, pattern):
    held.append(pattern)
    with monkeypatch.context() as patch:
        interrupt_at(patch, 0.8)
        with pytest.raises(KeyboardInterrupt):
            train_small(Game, run, "cast.size=2")
    assert RunFolder(run).steps_saved() >= 320
    held.clear()
    assert weights(train_small(Game, run, "cast.size=2", resume=True).run) == weights(finished)


def test_training_outlives_having_every_checkpoint_and_chunk_held(finished, run, held, caplog):
    shutil.copytree(finished, run)
    (run / "replay/000000009000-000000009100.safetensors").touch()
    held += ["checkpoint*.safetensors", "replay/000000009*"]
    assert weights(train_small(Game, run, "cast.size=2", steps=500, resume=True).run) != weights(finished)
    assert "Close the program" in caplog.text
