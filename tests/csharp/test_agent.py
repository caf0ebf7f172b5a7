import json

import numpy as np
import onnxruntime
import pytest

from csharp import Refusal
from csharp.conftest import NAMES, SENSORS
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.mlagents.graph import mlagents_export
from duplex_sdk.runtime import Model


def agent_of(mono, model, manifest, sensors=SENSORS, deterministic=True):
    """An enabled agent's Personality Sensor, and all its sensors."""
    owner = mono.GameObject.new()
    mono.add(owner, "BehaviorParameters", Model=mono.import_model(model)[0], DeterministicInference=deterministic)
    mono.add(owner, "Personality", manifest=mono.TextAsset.new(json.dumps(manifest)))
    component = mono.add(owner, "PersonalitySensor")
    mono.add(owner, "Traits", names=[name.removeprefix("zz_trait_") for name in sensors if "trait" in name])
    for name in (name for name in sensors if "trait" not in name):
        mono.add(owner, "GameSensor", name=name, shape=sensors[name])
    return component, mono.add(owner, "Agent").Enable()


def test_the_sensors_sort_as_the_model_reads_them_and_follow_the_controls(mono, agent_export):
    component, sensors = agent_of(mono, *agent_export)
    assert [sensor.GetName() for sensor in sensors] == [sensor["name"] for sensor in agent_export[1]["sensors"]]
    assert mono.Scene.Start(component) == []
    assert [mono.Scene.Read(sensor) for sensor in sensors[-3:-1]] == [[4, 1, 0], [1, 0, 0, 0, 0, 0]]
    controls = mono.Scene.Get(component, "Personality").Controls()
    controls.Play(NAMES[1])
    controls.SetContext("tool", "bow")
    assert [mono.Scene.Read(sensor) for sensor in sensors[-3:-1]] == [[4, 0, 1], [0, 1, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        (SENSORS | {"side": (2,)}, r"Sensor 1 should be side \[1\], but is side \[2\]"),
        (SENSORS | {"Eyes": (1,)}, r"Sensor 0 should be lamp \[1\], but is Eyes \[1\]"),
        ({"lamp": (1,), "side": (1,)}, r"Sensor 2 should be zz_trait_pace \[1\], but is zzz_context"),
    ],
)
def test_a_wrong_sensor_is_named(mono, agent_export, sensors, message):
    with pytest.raises(Refusal, match=message):
        mono.Scene.Start(agent_of(mono, *agent_export, sensors)[0])


def test_another_teams_name_for_a_sensor_is_accepted(mono, agent_export):
    renamed = {name.replace("lamp", "lantern"): shape for name, shape in SENSORS.items()}
    assert not list(mono.Scene.Start(agent_of(mono, *agent_export, renamed)[0]))


def test_a_wrong_export_or_checkbox_is_named(mono, export, agent_export):
    with pytest.raises(Refusal, match="--target mlagents"):
        mono.Scene.Start(agent_of(mono, *export)[0])
    with pytest.raises(Refusal, match="one export"):
        mono.Scene.Start(agent_of(mono, export[0], agent_export[1])[0])
    (warning,) = mono.Scene.Start(agent_of(mono, *agent_export, deterministic=False)[0])
    assert "Turn Deterministic Inference on" in warning


@pytest.mark.parametrize("baked", [False, True])
def test_a_new_episode_has_no_frames_from_an_old_one(mono, export, scene_policy, baked):
    constants = {"personality": export[1]["characters"][0]["personality"], "context": [4, 1, 0]}
    model, manifest = mlagents_export(Graph(scene_policy), export[1], constants if baked else None)
    component, sensors = agent_of(mono, model, manifest)
    assert mono.Scene.Start(component) == []
    agent, session, python = mono.Scene.Get(component, "Agent"), onnxruntime.InferenceSession(model), Model(*export)
    feed = {port.name: np.zeros((1, *port.shape[1:]), np.float32) for port in session.get_inputs()}
    feed["action_masks"] += 1
    for episode in ([0.9, 0.7], [-0.8], [0.1, -0.5, 0.6]):
        for side in episode:
            sensors[0].numbers([2])
            sensors[1].numbers([side])
            mono.Scene.Get(component, "PersonalitySensor").CreateSensors()  # as the Inspector does at any time
            feed |= {f"obs_{i}": np.float32([values]) for i, values in enumerate(agent.Report())}
            move, feed["recurrent_in"] = session.run(["deterministic_continuous_actions", "recurrent_out"], feed)
            seen = {"side": [side], "lamp": 2}
            expected = python.act(seen, 0, context={"wind": 4, "tool": "axe"}, action_mask=[1] * 4, npc=0)
            assert move[0] == pytest.approx(expected["move"], abs=1e-5)
        agent.EndEpisode()
        python.reset(0)
        # ML-Agents clears the memory, runs the model on the row as it was last written, and keeps the result.
        [feed["recurrent_in"]] = session.run(["recurrent_out"], feed | {"recurrent_in": 0 * feed["recurrent_in"]})


def test_a_model_that_remembers_but_reads_no_start_mark_is_named(mono, agent_export):
    model, manifest = agent_export
    inputs = [port | {"path": ["unused"]} if port["path"] == ["start"] else port for port in manifest["inputs"]]
    component, sensors = agent_of(mono, model, manifest | {"inputs": inputs, "sensors": manifest["sensors"][:-1]})
    assert sensors[-1].GetName() == "zzz_personality"
    (warning,) = mono.Scene.Start(component)
    assert "Export the run again" in warning


def test_a_trait_holds_a_level_and_counts_events_for_one_decision(mono):
    owner = mono.GameObject.new()
    traits = mono.add(owner, "Traits", names=["speed", "shots"])
    mono.add(owner, "Personality")
    mono.add(owner, "PersonalitySensor")  # before the first export
    sensors = mono.add(owner, "Agent").Enable()
    traits.Set("speed", 3)
    traits.Add("shots")
    traits.Add("shots")
    assert {s.GetName(): mono.Scene.Read(s) for s in sensors} == {"zz_trait_shots": [2], "zz_trait_speed": [3]}
    assert [mono.Scene.Read(sensor) for sensor in sensors] == [[0], [3]]
    with pytest.raises(Refusal, match="no trait 'pace'"):
        traits.Set("pace", 1)
