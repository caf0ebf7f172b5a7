import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SMALL, load_config, parse_config
from matplotlib.image import imread

import duplex_sdk
from duplex_sdk.config import load_document
from duplex_sdk.demo import CONFIG
from duplex_sdk.evaluation.expectations import Expectations
from duplex_sdk.export.targets import TARGETS, exporter_for
from duplex_sdk.runtime import Model

SAMPLES = Path(__file__).parents[1] / "samples"
QUICK = [word for setting in [*SMALL, "budget.steps=400"] for word in ("--set", setting)]


@pytest.fixture
def duplex(tmp_path):
    def duplex(*arguments, code=0, **environment):
        command = [sys.executable, "-m", "duplex_sdk", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, env=os.environ | environment)
        assert done.returncode == code, done.stderr
        assert b"Traceback" not in done.stderr
        return (done.stderr if code else done.stdout).decode(errors="replace")

    return duplex


def test_from_init_to_export_with_a_run_that_learned_nothing(duplex, tmp_path):
    duplex("init")
    assert "already exists" in duplex("init", code=2)
    assert "ready to train" in duplex("check", "cast.yaml")
    names = ["--set", "traits.[/b]速={info: slip}", "--set", "cast.quality_floor=0.999"]
    trained = duplex("train", "cast.yaml", "--out", "my run", *QUICK, *names, PYTHONIOENCODING="cp1252")
    for shown in ("freedom", "steps/s", "left", "[/b]", "Nothing was learned"):
        assert shown in trained
    figures = json.loads(duplex("evaluate", "my run", "--json", "--episodes", "3"))
    assert list(figures["characters"][3]["traits"]) == ["line", "speed", "[/b]速"]
    assert "Nothing was learned" in duplex("export", "my run", "--out", "out/cast.onnx")
    assert not all(c["meets_floor"] for c in Model.load(tmp_path / "out/cast.onnx").manifest["characters"])


def test_bad_usage_exits_with_2(duplex):
    assert "duplex init" in duplex("check", "missing.yaml", code=2)
    assert "not a run" in duplex("evaluate", ".", code=2)
    duplex("train", code=2)


def test_the_demo_leaves_a_picture_and_a_model_and_spares_an_earlier_demo(duplex, tmp_path):
    (tmp_path / "duplex-demo").mkdir()
    assert "character-3" in duplex("demo", *QUICK, DISPLAY="")
    assert imread(tmp_path / "duplex-demo-2/racer.png").std() > 0.1
    assert len(Model.load(tmp_path / "duplex-demo-2/racer.onnx").characters) == 4
    assert list((tmp_path / "duplex-demo").iterdir()) == []


def test_help_does_not_load_torch():
    script = "import sys; sys.modules['torch'] = None; from duplex_sdk.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "--help"], check=True)


def test_training_loads_no_slow_module_that_it_can_do_without(tmp_path):
    (tmp_path / "cast.yaml").write_text("env: {id: CartPole-v1}\ncompile: false")
    slow = ["aiohttp", "jinja2", "matplotlib", "ray", "sympy", "torch._dynamo", "torch._inductor"]
    script = f"import sys; sys.modules.update(dict.fromkeys({slow})); from duplex_sdk.cli import main; main()"
    command = [sys.executable, "-c", script, "train", "cast.yaml", "--out", "run", *QUICK]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_a_worker_loads_no_network_library():
    script = "import sys; sys.modules.update(torch=None, onnx=None, onnxruntime=None)"
    subprocess.run([sys.executable, "-c", f"{script}; import duplex_sdk.envs.workers.pipes"], check=True)


def test_the_demo_is_the_racer_sample():
    assert parse_config(CONFIG) == load_config(SAMPLES / "racer.yaml")


@pytest.mark.parametrize(
    "sample", [SAMPLES / f"{name}.yaml" for name in ("ant", "arena", "racer", "walker")], ids=lambda path: path.name
)
def test_samples_pass_their_check(sample):
    assert duplex_sdk.check(sample).warnings == []


def test_the_other_samples_are_read():
    assert load_config(SAMPLES / "unity.yaml").env.player
    assert len(load_document(SAMPLES / "arena_expectations.yaml", Expectations).expect) == 3


def test_the_python_sample_trains_a_cast_that_differs(tmp_path):
    subprocess.run([sys.executable, SAMPLES / "own_game.py"], cwd=tmp_path, check=True)
    figures = Model.load(tmp_path / "guards.onnx").manifest["figures"]
    assert figures["problems"] == []


def test_every_target_has_an_exporter_and_others_are_refused():
    assert all(callable(exporter_for(target)) for target in TARGETS)
    with pytest.raises(duplex_sdk.ConfigError, match="should be onnx or mlagents; got 'godot'"):
        exporter_for("godot")
