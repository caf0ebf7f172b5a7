"""The Unity package as a whole. csharp/ holds the tests that play it."""

import json
import re

import pytest
from csharp import INFERENCE_ENGINE, ML_AGENTS, PACKAGE, SENTIS, compile_package

ALWAYS = {"Duplex.Core", "Duplex", "Duplex.Editor"}
RUNNER = {"Duplex.Inference", "Duplex.Samples.Escort"}


def test_every_asset_has_a_meta_file_with_a_guid_of_its_own():
    metas = set(PACKAGE.rglob("*.meta"))
    samples = {PACKAGE / sample["path"] for sample in json.loads((PACKAGE / "package.json").read_text())["samples"]}
    assets = set(PACKAGE.rglob("*")) - metas - samples - {PACKAGE / "Samples~"}
    assert metas == {path.with_name(f"{path.name}.meta") for path in assets}
    assert len({re.findall(r"guid: (\w{32})\n", path.read_text())[0] for path in metas}) == len(metas)
    assert all(path.is_dir() for path in samples)


@pytest.mark.parametrize(
    ("installed", "built"),
    [
        ([], set()),
        ([SENTIS], RUNNER),
        ([INFERENCE_ENGINE], RUNNER),
        ([INFERENCE_ENGINE, ML_AGENTS], {*RUNNER, "Duplex.MLAgents"}),
        ([SENTIS, ML_AGENTS], {*RUNNER, "Duplex.MLAgents"}),
    ],
)
def test_the_package_compiles_beside_any_of_unitys(tmp_path, installed, built):
    assert compile_package(tmp_path, installed) == ALWAYS | built
