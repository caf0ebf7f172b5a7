import json
from copy import deepcopy

import pytest
from conftest import train_small
from games import Gamepad

from csharp import INFERENCE_ENGINE, ML_AGENTS, Mono, compile_package
from duplex_sdk.export.graph import Graph
from duplex_sdk.export.mlagents.graph import mlagents_export
from duplex_sdk.spec.spaces import Sensor

NAMES = ["Bruiser", "Ängste / 臆病", "2027-01-01T00:00:00", '"Quoted"']
SENSORS = {"lamp": (1,), "side": (1,), "zz_trait_pace": (1,)}


@pytest.fixture(scope="package")
def mono(tmp_path_factory):
    folder = tmp_path_factory.mktemp("csharp")
    compile_package(folder, [INFERENCE_ENGINE, ML_AGENTS])
    mono = Mono(folder)
    with mono.process:
        yield mono


@pytest.fixture(scope="package")
def cast(tmp_path_factory):
    overrides = ["observation.history=2", "contexts.wind.range=[2, 6]", "contexts.tool.choices=[axe, bow]"]
    overrides.append("cast.calibrate=true")
    traits = {"side": {"observation": "side", "dial": True}}
    return train_small(Gamepad, tmp_path_factory.mktemp("run"), *overrides, traits=traits, steps=240)


@pytest.fixture(scope="package")
def export(cast):
    """A real export, after a designer has renamed its characters and saved a setting as the last."""
    path = cast.export(cast.run / "cast.onnx")
    manifest = json.loads(path.with_suffix(".json").read_bytes())
    for character, name in zip(manifest["characters"], NAMES, strict=True):
        character["name"] = name
    manifest["characters"][3]["personality"] = [0.5, 0, 0, 0.5, 0.25, 0.25]
    return path.read_bytes(), manifest


@pytest.fixture(scope="package")
def scene_policy(cast):
    """As if it had been trained in a scene with these sensors."""
    policy, sensors = deepcopy(cast.policy), [Sensor(name=name, shape=shape) for name, shape in SENSORS.items()]
    policy.layout = policy.layout.model_copy(update={"sensors": sensors})
    return policy


@pytest.fixture(scope="package")
def agent_export(scene_policy, export):
    return mlagents_export(Graph(scene_policy), export[1], None)
