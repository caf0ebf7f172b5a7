import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from conftest import new_policy, small_config, train_small
from games import Gamepad, Odd, box, with_spaces
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from duplex_sdk import Cast, ConfigError, DuplexError
from duplex_sdk.envs.python.probe import probe_game
from duplex_sdk.export.graph import Graph, trace
from duplex_sdk.export.verify import probes, verified_graph
from duplex_sdk.runtime import Model


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    return train_small("games:Odd", tmp_path_factory.mktemp("odd"), steps=4000)


@pytest.fixture(scope="module")
def gamepad(tmp_path_factory):
    traits = {"side": {"observation": "side", "dial": True}}
    cast = train_small(Gamepad, tmp_path_factory.mktemp("gamepad"), traits=traits)
    return cast.export(cast.run / "gamepad.onnx")


@pytest.mark.parametrize("count", [1, 7])
def test_raw_observations_give_the_torch_policys_actions(odd, tmp_path, count):
    session = onnxruntime.InferenceSession(odd.export(tmp_path / "odd.onnx"))
    observation = (1000 + np.random.default_rng(0).normal(size=(count, 3)) * [2, 1, 0]).astype(np.float32)
    personality = odd.policy.personalities()[np.arange(count) % 4]
    action = session.run(["action"], {"observation": observation, "personality": personality})[0]
    expected = odd.policy(torch.tensor(observation), torch.tensor(personality), *torch.zeros(2, count, 0))[0]
    assert action == pytest.approx(expected.numpy(), abs=1e-4)
    assert odd.policy.normaliser.mean.tolist() == pytest.approx([1002.5, 1000, 1000], abs=0.2)
    assert action[:, 0] == pytest.approx(7, abs=1.5)
    assert action[:, 2] == pytest.approx(0.1)


def test_a_policy_that_changes_is_traced_once_and_plays_as_it_ships(monkeypatch):
    config = small_config(Gamepad, traits={"side": {"observation": "side", "dial": True}})
    policy = new_policy(probe_game(config).translator.layout, config).requires_grad_(False)
    inputs = probes(policy, 32)
    first = verified_graph(policy, folded=False)
    for tensor in (*policy.parameters(), *policy.personality.buffers()):
        tensor += 0.1 * torch.rand_like(tensor)
    shipped = verified_graph(policy).act(inputs, "action")[0]
    monkeypatch.delattr(torch.onnx, "export")
    assert verified_graph(policy, folded=False).act(inputs, "action")[0] == pytest.approx(shipped, abs=1e-6)
    assert first.act(inputs, "action")[0] != pytest.approx(shipped, abs=1e-3)


def test_evaluation_repeats_and_leaves_the_normaliser_unmoved(odd):
    before = odd.policy.normaliser.mean.clone(), odd.policy.normaliser.scale.clone()
    assert odd.evaluate(5) == Cast.load(odd.run).evaluate(5) != odd.evaluate(5, seed=7)
    assert torch.equal(before[0], odd.policy.normaliser.mean)
    assert torch.equal(before[1], odd.policy.normaliser.scale)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("side", [-100.0, 100.0])
def test_a_saturated_action_stays_inside_its_bounds(dtype, side):
    space = box(-0.1, 0.1, 2, dtype)
    config = small_config(lambda: with_spaces(box(0, 1), space))
    translator = probe_game(config).translator
    policy = new_policy(translator.layout, config).requires_grad_(False)
    policy.actor.head.bias.fill_(side)
    action = Graph(policy).act(probes(policy, 1), "action")[0]
    assert np.abs(action) == pytest.approx(0.1)
    assert space.contains(action[0])
    assert translator.game_actions(action)[()].dtype == dtype


def test_the_file_alone_runs_without_torch_or_the_sdk(odd, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    model = shutil.copy(odd.export(tmp_path / "odd.onnx"), tmp_path / "elsewhere")
    script = """
import sys; sys.modules.update(torch=None, duplex_sdk=None)
import numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
for n in (1, 64):
    outputs = session.run(None, {i.name: numpy.zeros((n, *i.shape[1:]), "f") for i in session.get_inputs()})
    assert [output.shape for output in outputs] == [(n, 4)] * 2 and numpy.isfinite(outputs).all()
"""
    subprocess.run([sys.executable, "-c", script, model], check=True)
    assert [(entry.domain, entry.version) for entry in onnx.load(model).opset_import] == [("", 15)]


def test_the_runtime_needs_only_numpy_and_onnxruntime(gamepad):
    script = """
import sys; sys.modules.update(dict.fromkeys(["torch", "gymnasium", "pydantic", "onnx", "rich"]))
from duplex_sdk.runtime import Model
action = Model.load(sys.argv[1]).act({"side": [[0.5]] * 1000, "lamp": [2] * 1000}, "lead", action_mask=[0, 1, 0, 0])
assert action["jump"].tolist() == [2] * 1000
"""
    subprocess.run([sys.executable, "-c", script, gamepad], check=True)


def test_the_manifest_describes_the_graph(gamepad):
    manifest, session = json.loads(gamepad.with_suffix(".json").read_text()), onnxruntime.InferenceSession(gamepad)
    assert {port.name: (port.shape, port.type) for port in session.get_inputs() + session.get_outputs()} == {
        "observation.side": (["N", 1], "tensor(float)"),
        "observation.lamp": (["N"], "tensor(float)"),
        "personality": (["N", 6], "tensor(float)"),
        "action_mask": (["N", 4], "tensor(float)"),
        "action.move": (["N", 1], "tensor(float)"),
        "action.jump": (["N"], "tensor(int64)"),
        "sampled_action.move": (["N", 1], "tensor(float)"),
        "sampled_action.jump": (["N"], "tensor(int64)"),
    }
    assert [port["name"] for port in manifest["outputs"]] == [port.name for port in session.get_outputs()]
    assert (manifest["format"], manifest["plays"], manifest["handicap_index"]) == (2, "action", 5)
    assert manifest["dials"] == [{"name": "side", "index": 4, "works": None, "settings": [-1, -0.5, 0, 0.5, 1]}]
    assert manifest["characters"][1]["personality"] == [0, 1, 0, 0, 0, 0]


def test_buttons_declared_before_the_stick_keep_their_own_values():
    pad = spaces.Dict([("jump", spaces.Discrete(2, start=5)), ("move", box(10, 11)), ("aim", box(-3, -2))])
    config = small_config(lambda: with_spaces(box(0, 1), pad))
    graph = verified_graph(new_policy(probe_game(config).translator.layout, config))
    jump, move, aim = graph.session.run(
        ["action.jump", "action.move", "action.aim"], graph.feed(probes(graph.policy, 1))
    )
    assert pad.contains({"jump": jump[0], "move": move[0], "aim": aim[0]})


def test_sampled_actions_follow_the_policy_and_the_mask(gamepad):
    policy, count = Cast.load(gamepad.parent).policy, 20_000
    seen, mask = {"side": np.zeros((count, 1)), "lamp": np.ones(count)}, torch.tensor([[1.0, 0, 1, 1]])
    action = Model.load(gamepad).act(seen, "lead", action_mask=mask[0], sampled=True)
    output = policy.actor(policy.normaliser(torch.tensor([[0.0, 1]])), policy.personality.reins[:1])
    chances = policy.actor.logits(output, mask)[0].softmax(1)[0]
    assert np.bincount(action["jump"], minlength=5)[1:] / count == pytest.approx(chances.numpy(), abs=0.02)
    assert 2 not in action["jump"]
    assert np.arctanh(action["move"] / 2).std() == pytest.approx(
        policy.actor.gaussian(output)[1].exp().item(), rel=0.05
    )


def test_a_mismatch_is_an_error_and_leaves_the_old_file(odd, tmp_path, monkeypatch):
    path = odd.export(tmp_path / "odd.onnx")
    before = path.read_bytes()

    def trace_a_different_network(ported, *ports):
        ported.policy.actor.head.bias += 0.01
        model = trace(ported, *ports)
        ported.policy.actor.head.bias -= 0.01
        return model

    monkeypatch.setattr("duplex_sdk.export.graph.trace", trace_a_different_network)
    with pytest.raises(DuplexError, match="differs from the trained policy"):
        Cast.load(odd.run).export(path)
    assert path.read_bytes() == before


def test_export_does_not_replace_someone_elses_json(odd, tmp_path):
    (tmp_path / "package.json").write_text("{}")
    with pytest.raises(ConfigError, match=r"package\.json"):
        odd.export(tmp_path / "package.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["package.json"]


def test_a_manifest_from_another_run_is_noticed(odd, tmp_path):
    train_small(Odd, tmp_path / "other").export(tmp_path / "other.onnx")
    odd.export(tmp_path / "odd.onnx")
    (tmp_path / "other.json").replace(tmp_path / "odd.json")
    with pytest.raises(DuplexError, match="not what its manifest expects"):
        Model.load(tmp_path / "odd.onnx")


def test_the_runtime_takes_one_npc_or_many_by_name_number_or_vector(odd):
    model, seen = odd.model, np.full((3, 3), 1000.0)
    together = model.act(seen, ["character-2", "lead", "character-2"])
    assert together.tolist() == model.act(seen, [2, 0, 2]).tolist()
    assert model.act(seen[0], model.personality(2)) == pytest.approx(together[0], abs=1e-5)
    assert together[0].tolist() != together[1].tolist()
    assert model.personality({"lead": 1, "character-2": 3}, difficulty=0.5).tolist() == [0.25, 0, 0.75, 0, 0.5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.act([1, 2], "lead"), r"shape \[2\].*\[3\]"),
        (lambda model: model.act([1, 2, np.nan], "lead"), "NaN"),
        (lambda model: model.act([1, 2, 3], "Bob"), "no character 'Bob'.*lead"),
        (lambda model: model.act(np.ones((3, 3)), [0, 1]), "2 rows"),
        (lambda model: model.act([1, 2, 3], [0, 0, 1, 0, 0]), "as floats"),
        (lambda model: model.act([1, 2, 3], "lead", action_mask=[1, 0]), "no action_mask input"),
        (lambda model: model.personality("lead", {"speed": 1}), "no dial"),
        (lambda model: model.personality("lead", difficulty=2), "0 to 1"),
        (lambda model: model.personality({"lead": 0}), "not all 0"),
    ],
)
def test_the_runtime_names_what_is_wrong(odd, call, message):
    with pytest.raises(ConfigError, match=message):
        call(odd.model)


SHAPES = st.lists(st.integers(1, 3), max_size=2).map(tuple)
LEAVES = st.one_of(
    st.builds(lambda low, shape: spaces.Box(low, low + 2.5, shape), st.integers(-5, 5), SHAPES),
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-2, 2)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 4), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from(["z", "a", "m"]), inner, min_size=1).map(
            lambda d: spaces.Dict(list(d.items()))
        )
    ),
    max_leaves=3,
)


PICTURES = st.builds(
    lambda sides, order, high: spaces.Box(0, high, order(sides), np.uint8 if high > 1 else np.float32),
    st.tuples(st.integers(8, 30), st.integers(8, 30)),
    st.sampled_from([lambda sides: (*sides, 3), lambda sides: (2, *sides), lambda sides: (*sides, 1)]),
    st.sampled_from([1, 255]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=12)
@given(PICTURES, st.tuples(st.integers(1, 4), st.integers(1, 3)), st.none() | LEAVES, st.integers(1, 3))
def test_any_images_lists_and_history_export(picture, entities, plain, history):
    seen = spaces.Dict(eye=picture, foes=spaces.Box(-1, 1, entities), **{"own": plain} if plain else {})
    observation = {"entities": ["foes"], "history": history}
    config = small_config(lambda: with_spaces(seen, spaces.Discrete(3)), observation=observation)
    graph = verified_graph(new_policy(probe_game(config).translator.layout, config))
    assert [field.kind for field in graph.layout.observations[:2]] == ["image", "entities"]


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(SPACES, SPACES)
def test_any_fixed_size_spaces_train_and_export(tmp_path_factory, observations, actions):
    cast = train_small(
        lambda: with_spaces(observations, actions), tmp_path_factory.mktemp("run"), "cast.size=2", steps=240
    )
    for sampled in (False, True):
        assert actions.contains(cast.act(observations.sample(), "lead", sampled=sampled))
