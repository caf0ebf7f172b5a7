"""Personalities and manifests, on the exports of the first release."""

import json
from pathlib import Path

import numpy as np
import pytest

from duplex_sdk import ConfigError, DuplexError
from duplex_sdk.runtime import FORMAT, Model
from duplex_sdk.spec.manifests import migrated

FIXTURES = Path(__file__).parent / "fixtures/format-1"


def load(name="duplex", **changes):
    manifest = json.loads((FIXTURES / name / "cast.json").read_bytes())
    return Model((FIXTURES / name / "cast.onnx").read_bytes(), migrated(manifest) | changes)


def move(model, who, npcs=None, **changes):
    """The stick that an arena fighter moves."""
    inputs = {name: np.array(rows[0]) for name, rows in model.manifest["references"][0]["inputs"].items()}
    seen = {key: inputs[f"observation.{key}"] for key in ("enemies", "loot", "self")}
    seen = {key: np.array([part] * npcs) for key, part in seen.items()} if npcs else seen
    return model.act(seen, who, **{"context": [1, 0], "action_mask": [1] * 6} | changes)["move"]


def test_a_blend_and_weights_of_any_sum_play_alike():
    model, blend = load(), {"lead": 1, "character-2": 3}
    expected = move(model, model.personality(blend))
    assert expected != pytest.approx(move(model, "lead"), abs=1e-4)
    for who in (blend, [1.0, 0, 3, 0, 0], np.array([0.01, 0, 0.03, 0, 0])):
        assert move(model, who) == pytest.approx(expected, abs=1e-6)
    mixed = move(model, ["lead", blend, [1, 0, 3, 0, 0]], npcs=3)
    assert mixed == pytest.approx(np.array([move(model, "lead"), expected, expected]), abs=1e-5)


@pytest.mark.parametrize(
    ("who", "message"),
    [
        ([-1.0, 2, 0, 0, 0], r"Weights are 0 or more.*got \[-1"),
        ([0.0] * 5, "not all 0"),
        ([np.nan, 1, 0, 0, 0], r"got \[nan"),
        ([1.0, 0, 0, 1.5, 0], "dial cover goes from -1 to 1"),
        ([1.0, 0, 0, 0, -0.1], "handicap goes from 0 to 1"),
        ([1.0, 0, 0], r"shape \[3\]"),
        ({"lead": -1, "character-1": 2}, "weights of 0 or more"),
        ({"lead": "much"}, "weights of 0 or more"),
        ({"Bob": 1}, "no character 'Bob'"),
        (["lead", "Bob"], "no character 'Bob'"),
        (None, "no character 'None'"),
    ],
)
def test_a_personality_out_of_range_is_refused(who, message):
    with pytest.raises(ConfigError, match=message):
        move(load(), who)


def test_a_latent_may_be_negative_but_not_all_zeros():
    model = load("adap")
    assert model.act(np.zeros(4), [-3.0, 0, 4, 0]) == model.act(np.zeros(4), [-0.6, 0, 0.8, 0])
    with pytest.raises(ConfigError, match="not all 0"):
        model.act(np.zeros(4), np.zeros(4))


@pytest.mark.parametrize("name", ["duplex", "adap"])
@pytest.mark.parametrize("seed", [1, 1798900097, 1798900097351, 1798900097351548149, -5871781006564002453])
def test_a_crowd_differs_whatever_its_seed(name, seed):
    assert len(np.unique(load(name).crowd(200, seed), axis=0)) == 200


def test_a_weak_blend_is_warned_of_once(caplog):
    first, second, third = load().characters[:3]
    model = load(weak_blends=[{"characters": [first, second], "quality": 0.25}])
    model.personality({first: 1, third: 1})
    model.personality({first: 19, second: 1})
    assert not caplog.records
    model.personality({"lead": 2, second: 1})
    model.personality({first: 1, second: 1})
    assert [f"{first} and {second} was measured at a quality of 25%" in line for line in caplog.messages] == [True]


def test_a_format_1_manifest_is_migrated_and_a_newer_one_refused():
    model = load()
    assert [model.manifest[key] for key in ("format", "crowd_reach", "weak_blends")] == [2, 1, []]
    assert move(model, "lead", action_mask=([1, 1], [1, 0], [1, 0])).shape == (2,)
    with pytest.raises(ConfigError, match="forbids a whole branch"):
        move(model, "lead", action_mask=[0] * 6)
    with pytest.raises(DuplexError, match="Upgrade"):
        load(format=FORMAT + 1)
