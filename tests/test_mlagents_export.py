import json

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import new_policy, parse_config, train_small
from games import Gamepad
from gymnasium import spaces

from duplex_sdk import ConfigError, DuplexError
from duplex_sdk.envs.translation.fields import action_fields, observation_fields
from duplex_sdk.export.baking import bake
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.mlagents import graph as mlagents
from duplex_sdk.export.mlagents.contract import Contract, read_contract
from duplex_sdk.export.mlagents.graph import mlagents_export
from duplex_sdk.export.mlagents.sensors import sensor_slots
from duplex_sdk.export.verify import reference_pairs
from duplex_sdk.runtime import Model
from duplex_sdk.spec.spaces import Layout, Sensor

PAD = spaces.Dict([("jump", spaces.Discrete(3, start=5)), ("move", spaces.Box(10, 14, (2,)))])
CONTROLS = {"personality": 5, "context": 2}
random = np.random.default_rng(0)


def vector(*shape):
    return spaces.Box(-np.inf, np.inf, shape)


def layout_of(observations, actions=PAD, entities=(), sensors=None, **settings):
    sensors = [Sensor(name=name, shape=shape) for name, shape in (sensors or {}).items()]
    fields = observation_fields(observations, entities)
    return Layout(observations=fields, actions=action_fields(actions), traits=(), sensors=sensors, **settings)


def default_export(layout, history=1):
    """An untrained policy, whose random weights heed every input, and its default export."""
    config = parse_config({"env": {"id": "any"}, "observation": {"history": history}}, ["algorithm.width=16"], {})
    torch.manual_seed(0)
    graph = Graph(new_policy(layout, config).requires_grad_(False))
    characters = [{"name": f"c{i}", "personality": row.tolist()} for i, row in enumerate(graph.policy.personalities())]
    manifest = {"format": 1, "plays": "action", "tolerance": 1e-4, "characters": characters, "dials": []}
    manifest |= graph.policy.space.described() | {"handicap_index": graph.policy.style_size, "contexts": []}
    manifest |= {"inputs": [p.describe() for p in graph.inputs], "outputs": [p.describe() for p in graph.outputs]}
    return graph, manifest | {"references": reference_pairs(graph)}


def run(model, **feed):
    session = onnxruntime.InferenceSession(model)
    outputs = session.run(None, {name: np.float32(array) for name, array in feed.items()})
    return {port.name: output for port, output in zip(session.get_outputs(), outputs, strict=True)}


@pytest.fixture(scope="module")
def scene():
    """Trained in Unity with a hidden sensor, a trait, a context, and a personality sensor of an older cast's size."""
    sensors = {"Hidden": (4,), "rays": (3,), "VectorSensor_size2": (2,), "zz_trait_pace": (1,), "zzz_personality": (9,)}
    seen = spaces.Dict({"VectorSensor_size2": vector(2), "rays": vector(3)})
    return default_export(layout_of(seen, sensors=sensors, masked=True, contexts=((0, 1), (1, 0))))


def test_a_scene_is_fed_in_unitys_order_with_the_controls_last(scene):
    graph, manifest = scene
    model, manifest = mlagents_export(graph, manifest, None)
    names = ["Hidden", "rays", "VectorSensor_size2", "zz_trait_pace", "zzz_context", "zzz_personality"]
    assert [sensor["name"] for sensor in manifest["sensors"]] == names
    assert read_contract(model) == (Contract(((4,), (3,), (2,), (1,), (2,), (5,)), 2, (3,), 0), [])

    fed = [random.normal(size=(50, *sensor["shape"])) for sensor in manifest["sensors"]]
    fed[5][:, -1], mask = 0, random.integers(2, size=(50, 3))
    ours = run(model, action_masks=mask, **{f"obs_{i}": array for i, array in enumerate(fed)})
    seen = {"observation.rays": fed[1], "observation.VectorSensor_size2": fed[2]}
    theirs = run(graph.model, context=fed[4], personality=fed[5], action_mask=mask, **seen)
    assert ours["deterministic_continuous_actions"] == pytest.approx(theirs["action.move"], abs=1e-5)
    assert ours["deterministic_discrete_actions"][:, 0].tolist() == (theirs["action.jump"] - 5).tolist()
    assert ours["continuous_actions"] != pytest.approx(theirs["action.move"], abs=1e-2)
    assert manifest["actions"] == [
        {"name": "action.move", "kind": "continuous", "index": 0, "low": [10, 10], "high": [14, 14]},
        {"name": "action.jump", "kind": "discrete", "index": 0, "low": [5], "high": [7]},
    ]


def test_a_baked_model_reads_only_the_games_own_sensors(scene):
    graph, manifest = scene
    baked = {"personality": graph.policy.personalities()[2], "context": np.array([0.0, 1.0])}
    model, manifest = mlagents_export(graph, manifest, baked)
    assert read_contract(model) == (Contract(((4,), (3,), (2,)), 2, (3,), 0), [])
    assert [character["name"] for character in manifest["characters"]] == ["c2"]

    rays, place, mask = random.normal(size=(7, 3)), random.normal(size=(7, 2)), np.ones((7, 3))
    ours = run(model, obs_0=np.ones((7, 4)), obs_1=rays, obs_2=place, action_masks=mask)
    seen = {"observation.rays": rays, "observation.VectorSensor_size2": place}
    theirs = run(graph.model, action_mask=mask, **seen, **{name: [row] * 7 for name, row in baked.items()})
    assert ours["deterministic_continuous_actions"] == pytest.approx(theirs["action.move"], abs=1e-5)


def test_a_baked_default_export_plays_in_the_runtime(scene):
    graph, manifest = scene
    baked = Model(*bake(graph.model, manifest, {"personality": graph.policy.personalities()[1], "context": [1, 0]}))
    assert not {"personality", "context"} & {port.name for port in baked.session.get_inputs()}
    seen = {"rays": random.normal(size=(4, 3)), "VectorSensor_size2": random.normal(size=(4, 2))}
    moves = [
        Model(graph.model, manifest).act(seen, who, context=np.array([1, 0]), action_mask=[1, 1, 1])["move"]
        for who in ("c1", "c0")
    ]
    assert moves[0] == pytest.approx(baked.act(seen, "c1", action_mask=[1, 1, 1])["move"], abs=1e-5) != moves[1]


@pytest.mark.parametrize(
    ("space", "unity_shape", "from_unity"),
    [
        (spaces.Box(0, 255, (8, 10, 3), np.uint8), (3, 8, 10), lambda image: 255 * image.transpose(0, 2, 3, 1)),
        (spaces.Box(0, 255, (8, 10), np.uint8), (1, 8, 10), lambda image: 255 * image[:, 0]),
        (spaces.Box(0, 1, (3, 8, 10)), (3, 8, 10), lambda image: image),
        (vector(2, 3), (6,), lambda numbers: numbers.reshape(-1, 2, 3)),
    ],
)
def test_an_observation_from_outside_unity_is_taken_as_unity_gives_it(space, unity_shape, from_unity):
    graph, manifest = default_export(layout_of(space, spaces.Box(-1, 1, (1,))))
    model, manifest = mlagents_export(graph, manifest, None)
    assert manifest["sensors"][0] == {"name": None, "shape": list(unity_shape)}
    seen, who = random.random((4, *unity_shape)), graph.policy.personalities()
    expected = run(graph.model, observation=from_unity(seen), personality=who)["action"]
    assert run(model, obs_0=seen, obs_1=who)["deterministic_continuous_actions"] == pytest.approx(expected, abs=1e-5)


def test_a_camera_with_more_channels_than_pixels_across_stays_as_unity_sent_it():
    seen = spaces.Dict({"Grid": spaces.Box(0, 1, (12, 8, 9))})
    graph, manifest = default_export(layout_of(seen, spaces.Box(-1, 1, (1,)), sensors={"Grid": (12, 8, 9)}))
    grid, who = random.random((4, 12, 8, 9)), graph.policy.personalities()
    ours = run(mlagents_export(graph, manifest, None)[0], obs_0=grid, obs_1=who)
    theirs = run(graph.model, personality=who, **{"observation.Grid": grid})
    assert ours["deterministic_continuous_actions"] == pytest.approx(theirs["action"], abs=1e-5)


def test_stacked_frames_of_entities_travel_in_the_recurrent_memory():
    seen = spaces.Dict({"foes": vector(3, 2), "lamp": spaces.Discrete(3)})
    graph, manifest = default_export(layout_of(seen, spaces.Box(-1, 1, (1,)), entities=["foes"]), history=3)
    model, _ = mlagents_export(graph, manifest, None)
    assert read_contract(model)[0] == Contract(((3, 2), (1,), (5,), (1,)), 1, (), 15)
    who, history, memory = graph.policy.personalities(), np.zeros((4, 15)), np.zeros((4, 1, 15))
    for _ in range(4):
        foes, lamp = random.normal(size=(4, 3, 2)), random.integers(3, size=4)
        ours = run(model, obs_0=foes, obs_1=lamp[:, None], obs_2=who, obs_3=np.zeros((4, 1)), recurrent_in=memory)
        seen = {"observation.foes": foes, "observation.lamp": lamp}
        theirs = run(graph.model, personality=who, history=history, **seen)
        assert ours["deterministic_continuous_actions"] == pytest.approx(theirs["action"], abs=1e-5)
        history, memory = theirs["next_history"], ours["recurrent_out"]


@pytest.mark.parametrize("baked", [False, True])
def test_an_episodes_first_decision_ignores_whatever_is_in_the_memory(baked, caplog):
    layout = layout_of(spaces.Dict({"eye": vector(2)}), spaces.Box(-1, 1, (1,)), sensors={"eye": (2,)})
    graph, manifest = default_export(layout, history=3)
    who = graph.policy.personalities()[[1, 1]]
    model, manifest = mlagents_export(graph, manifest, {"personality": who[0]} if baked else None)
    assert ("Personality Sensor" in caplog.text) == baked

    sensors = {"eye": random.normal(size=(2, 2)), "zzz_personality": who, "zzz_start": [[1], [0]]}
    fed = {f"obs_{i}": sensors[sensor["name"]] for i, sensor in enumerate(manifest["sensors"])}
    old = np.array([4, -3, 2, 5, 1])
    ours = run(model, recurrent_in=[[old], [old]], **fed)
    theirs = run(graph.model, personality=who, history=[0 * old, old], **{"observation.eye": sensors["eye"]})
    assert ours["deterministic_continuous_actions"] == pytest.approx(theirs["action"], abs=1e-5)
    assert ours["recurrent_out"][:, 0] == pytest.approx(theirs["next_history"])


def test_masks_are_obeyed_even_if_training_had_none():
    graph, manifest = default_export(layout_of(vector(2), spaces.MultiDiscrete([3, 2])))
    model, _ = mlagents_export(graph, manifest, {"personality": graph.policy.personalities()[0]})
    masks = [[1, 0, 0, 0, 1], [0, 0, 1, 1, 0]] * 20
    outputs = run(model, obs_0=np.zeros((40, 2)), action_masks=masks)
    assert outputs["discrete_actions"].tolist() == [[0, 1], [2, 0]] * 20
    assert outputs["deterministic_discrete_actions"].tolist() == [[0, 1], [2, 0]] * 20


def test_a_run_from_outside_unity_is_exported_baked_in_its_context(tmp_path):
    cast = train_small(Gamepad, tmp_path / "run", "contexts.wind.range=[2, 6]", steps=240)
    path = cast.export(tmp_path / "one.onnx", "mlagents", bake=cast.characters[2], context={"wind": 3})
    assert json.loads(path.with_suffix(".json").read_bytes())["sensors"] == [{"name": None, "shape": [1]}] * 2
    ours = run(path, obs_0=[[0.5]], obs_1=[[2]], action_masks=[[0, 1, 1, 0]])
    theirs = cast.act({"side": [0.5], "lamp": 2}, 2, context={"wind": 3}, action_mask=[0, 1, 1, 0])
    assert ours["deterministic_continuous_actions"][0] == pytest.approx(theirs["move"], abs=1e-5)
    assert ours["deterministic_discrete_actions"][0, 0] == theirs["jump"] - 1


def slots(names, controls):
    layout = layout_of(spaces.Dict({names[0]: vector(1)}), sensors=dict.fromkeys(names, (1,)))
    return [slot.name for slot in sensor_slots(layout, controls)]


@pytest.mark.parametrize("name", ["zzzz", "ZZTop", "z-z", "Žz", "Ωmega", "目"])
def test_a_sensor_that_may_sort_after_the_controls_is_refused_unless_they_are_baked(name):
    with pytest.raises(ConfigError, match=f"sensor '{name}'"):
        slots([name], CONTROLS)
    assert slots([name], {}) == [name]


@pytest.mark.parametrize("name", ["Zone", "~rays", "Öl", "3D"])
def test_a_sensor_that_sorts_before_the_controls_is_taken(name):
    assert slots([name], CONTROLS) == [name, "zzz_context", "zzz_personality"]


def test_a_sensor_behind_a_trait_cannot_be_baked():
    with pytest.raises(ConfigError, match="sensor 'zzzz'"):
        slots(["rays", "zz_trait_pace", "zzzz"], {})


def test_every_export_is_held_to_the_contract(scene, monkeypatch):
    monkeypatch.setattr(mlagents, "VERSION", 2)
    with pytest.raises(DuplexError, match="version_number is 2"):
        mlagents_export(scene[0], scene[1], None)


def test_every_export_is_compared_with_the_policy(scene, monkeypatch):
    forward = mlagents._Agent.forward
    monkeypatch.setattr(mlagents._Agent, "forward", lambda agent, *inputs: forward(agent, *(2 * x for x in inputs)))
    with pytest.raises(DuplexError, match="differs from the trained policy"):
        mlagents_export(scene[0], scene[1], None)
