import json

import pytest

from csharp import Refusal
from csharp.conftest import NAMES, SENSORS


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
    assert [mono.Scene.Read(sensor) for sensor in sensors[-2:]] == [[4, 1, 0], [1, 0, 0, 0, 0, 0]]
    controls = mono.Scene.Get(component, "Personality").Controls()
    controls.Play(NAMES[1])
    controls.SetContext("tool", "bow")
    assert [mono.Scene.Read(sensor) for sensor in sensors[-2:]] == [[4, 0, 1], [0, 1, 0, 0, 0, 0]]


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
