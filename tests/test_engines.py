import pytest
import torch
from conftest import small_config, train_small
from games import Gamepad
from test_replay import play

from duplex_sdk import ConfigError
from duplex_sdk.algorithms.common import compiled
from duplex_sdk.algorithms.common.backend import choose_backend
from duplex_sdk.algorithms.common.state import named_tensors


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "user_cache_path", lambda *_, **__: tmp_path)


def after_three_rounds(*overrides):
    torch.manual_seed(0)
    learner = play(small_config(Gamepad, "precision=float32", *overrides), 14)
    learner.compile()
    params, hyper = learner.update.state
    first = params.actor.weights.clone()
    hyper.lr.fill_(1e-3)
    hyper.discounts.fill_(0.9)
    hyper.relabel_share.fill_(0.5)
    for table in (hyper.objective_weights, hyper.cumulant_centres, hyper.terminal_values):
        table.normal_()
    for _ in range(3):
        learner.learn_round()
    assert (params.actor.weights - first).abs().max() > 1e-3
    return named_tensors(params)


@pytest.mark.skipif(not compiled.has_compiler(), reason="no C++ compiler")
def test_compiled_and_eager_updates_agree_and_compiling_happens_once(run, tmp_path, monkeypatch, caplog):
    eager, native = after_three_rounds("compile=false"), after_three_rounds("compile=true")
    assert len(list(tmp_path.glob("*.pt2"))) == 3
    for name, tensor in eager.items():
        assert torch.allclose(tensor, native[name], rtol=1e-3, atol=1e-4), name
    monkeypatch.delattr(compiled.NativeStep, "_compile")
    assert torch.equal(after_three_rounds("compile=true")["critic.weights"], native["critic.weights"])
    assert train_small(Gamepad, run, "compile=true", "precision=float32", steps=10_000).figures.best_return > 5
    assert "without compiling" not in caplog.text


def test_without_a_compiler_training_is_eager_unless_compiling_was_demanded(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert not choose_backend(small_config(Gamepad)).native
    with pytest.raises(ConfigError, match=r"no C\+\+ compiler"):
        choose_backend(small_config(Gamepad, "compile=true"))


def test_a_compiler_that_fails_does_not_cost_the_run(monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("cannot find Python.h")

    monkeypatch.setattr(compiled.NativeStep, "_compile", fail)
    monkeypatch.setattr("duplex_sdk.algorithms.common.backend.has_compiler", lambda: True)
    assert torch.equal(
        after_three_rounds("compile=true")["actor.weights"], after_three_rounds("compile=false")["actor.weights"]
    )
    assert "cannot find Python.h" in caplog.text


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
def test_cuda_graphs_learn(run):
    assert train_small(Gamepad, run, "device=cuda", "cast.size=1", steps=10_000).figures.best_return > 5
