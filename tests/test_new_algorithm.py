"""An algorithm from outside the package needs only a line in the registry, as docs/architecture.md promises."""

import numpy as np
import pytest
from test_runs import interrupt_at, weights
from toy_algorithm import TOY

import duplex_sdk
from duplex_sdk.algorithms.registry import ALGORITHMS
from duplex_sdk.runtime import Model

CONFIG = {
    "env": {"id": "games:Gamepad", "workers": 0},
    "algorithm": {"name": "toy", "learning_rate": 0.03},
    "cast": {"size": 2, "calibrate": False},
    "budget": {"steps": 3000},
}
GOOD_RETURN = 3  # random play gets about -3, and perfect play 6.5


def train(out, *overrides, resume=False):
    return duplex_sdk.train(CONFIG, out, overrides=overrides, resume=resume, quiet=True)


@pytest.fixture(scope="module", autouse=True)
def registered():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ALGORITHMS, "toy", TOY)
        yield


@pytest.fixture(scope="module")
def cast(registered, tmp_path_factory):
    return train(tmp_path_factory.mktemp("toy"))


def test_its_own_setting_is_validated():
    duplex_sdk.check(CONFIG, overrides=["algorithm.rollout_steps=2"])
    with pytest.raises(duplex_sdk.ConfigError, match=r"algorithm\.rollout_steps.* 2"):
        duplex_sdk.check(CONFIG, overrides=["algorithm.rollout_steps=1"])


def test_it_learns(cast):
    assert cast.figures.best_return > GOOD_RETURN


def test_it_does_not_with_a_learning_rate_near_zero(run):
    assert train(run, "algorithm.learning_rate=1e-9").figures.best_return < 0


def test_it_resumes_to_the_weights_of_an_unbroken_run(cast, run):
    with pytest.MonkeyPatch.context() as patch:
        interrupt_at(patch, 0.55)
        with pytest.raises(KeyboardInterrupt):
            train(run)
    assert weights(train(run, resume=True).run) == weights(cast.run)


def test_its_export_plays_what_was_learned(cast, tmp_path):
    model = Model.load(cast.export(tmp_path / "toy.onnx"))
    seen = {"side": np.array([[-0.6], [0.0], [0.6]]), "lamp": np.array([1, 2, 3])}
    action = model.act(seen, "lead", action_mask=[1, 1, 1, 0])
    assert action["jump"].tolist() == [1, 2, 3]
    assert (np.diff(action["move"].ravel()) > 0).all()
