import json
from copy import deepcopy

import numpy as np
import pytest
from conftest import train_small
from games import box, with_spaces

from csharp import Refusal
from csharp.conftest import NAMES
from duplex_sdk.export.baking import bake
from duplex_sdk.runtime import Model


def runner_of(mono, model, manifest):
    asset, batches = mono.import_model(model)
    text = mono.TextAsset.new(json.dumps(manifest))
    return mono.add(mono.GameObject.new(), "CastRunner", model=asset, manifest=text), batches


def test_it_plays_as_the_python_runtime_does(mono, export):
    """NPCs join, decide at different times, switch character, respawn and leave, each with its own history."""
    undisposed, (runner, batches) = mono.Tensor.Undisposed(), runner_of(mono, *export)
    model, random, npcs = Model(*export), np.random.default_rng(0), {}
    for step in range(8):
        npcs[step], expected = runner.Add(), {}
        if step == 4:
            npcs[0].Reset()
            model.reset(0)
            runner.Remove(npcs.pop(1))
        for i in (i for i in npcs if i in (0, step) or random.random() < 0.6):
            who, wind, allowed = NAMES[random.integers(4)], random.uniform(2, 6), np.arange(4) != random.integers(4)
            seen = {"side": [random.uniform(-1, 1)], "lamp": random.integers(1, 4)}
            controls = npcs[i].Controls()
            controls.Play(who)
            controls.SetContext("wind", wind)
            controls.SetContext("tool", "bow")
            npcs[i].Observe("observation.side", seen["side"])
            npcs[i].Observe("observation.lamp", [seen["lamp"]])
            npcs[i].Allow(allowed)
            expected[i] = model.act(seen, who, context={"wind": wind, "tool": "bow"}, action_mask=allowed, npc=i)
        batches.clear()
        assert (runner.Decide(), runner.Decide(), batches) == (len(expected), 0, [len(expected)])
        for i, action in expected.items():
            assert npcs[i].Action("action.move") == pytest.approx(action["move"], abs=1e-5)
            assert npcs[i].Choice("action.jump") == action["jump"]
    runner.OnDestroy()
    assert mono.Tensor.Undisposed() == undisposed


def test_it_plays_a_baked_model_by_sampling(mono, export):
    baked = {"personality": export[1]["characters"][1]["personality"], "context": [3, 1, 0]}
    runner, _ = runner_of(mono, *bake(export[0], export[1] | {"plays": "sampled_action"}, baked))
    npcs = [runner.Add(), runner.Add()]
    for npc in npcs:
        npc.Observe("observation.side", [0])
        npc.Observe("observation.lamp", [1])
    runner.Decide()
    assert npcs[0].Action("action.move") != npcs[1].Action("action.move")
    with pytest.raises(Refusal, match="baked"):
        npcs[0].Controls().Difficulty(0.5)


def test_the_sample_walks_each_guard_as_the_model_says(mono, tmp_path):
    cast = train_small(lambda: with_spaces(box(-1, 1, 2), box(-1, 1, 2)), tmp_path, "cast.size=2", steps=240)
    path = cast.export(tmp_path / "guards.onnx")
    runner, batches = runner_of(mono, path, cast.model.manifest)
    escort = mono.add(runner.gameObject(), "Escort", secondsPerDecision=0.04)
    escort.Start()
    escort.FixedUpdate()
    escort.FixedUpdate()
    assert batches[-2:] == [1, 12]  # the self-check, then one inference for all
    for guard in escort.guards():
        step, place = (
            cast.act([0, 0], np.float32(mono.Scene.Vector(guard.Npc().Controls()))),
            guard.Body().position(),
        )
        assert [place.x(), place.z()] == pytest.approx(step, abs=1e-5)


def test_deciding_allocates_nothing(mono, export):
    runner, _ = runner_of(mono, *export)
    assert mono.Scene.AllocatedInPlay(runner, runner.model()) == 0


def test_a_model_and_a_manifest_that_differ_are_noticed(mono, export, agent_export):
    drifted = deepcopy(export[1])
    drifted["references"][2]["outputs"]["action.move"][0][0] += 0.01
    for model, manifest, message in [
        (export[0], drifted, "action.move is .* where its manifest expects"),
        (agent_export[0], export[1], "model takes .*obs_0.* manifest says"),
        (*agent_export, "is for Behavior Parameters"),
    ]:
        with pytest.raises(Refusal, match=message):
            runner_of(mono, model, manifest)[0].Add()


@pytest.mark.parametrize(
    ("member", "arguments", "message"),
    [
        ("Observe", [[0]], "no observation 'observation'.*observation.side"),
        ("Observe", ["observation.side", [0, 0]], r"takes 1 numbers, in shape \[1\]; got 2"),
        ("Observe", ["observation.side", [np.nan]], "NaN"),
        ("Observe", ["observation.side", [0]], "has not observed observation.lamp"),
        ("Observe", ["observation.lamp", [0]], "whole numbers from 1 to 3"),
        ("Observe", ["observation.lamp", [4]], "whole numbers from 1 to 3"),
        ("Observe", ["observation.lamp", [1.5]], "whole numbers from 1 to 3"),
        ("Allow", [[True]], "takes 4 flags"),
        ("Allow", [[False] * 4], "forbids every choice"),
        ("Action", [], "no action 'action'.*action.move"),
    ],
)
def test_a_wrong_call_is_named(mono, export, member, arguments, message):
    runner, _ = runner_of(mono, *export)
    with pytest.raises(Refusal, match=message):
        _ = getattr(runner.Add(), member)(*arguments), runner.Decide()


def npc_with_limits(mono, export, name, limits):
    inputs = [port | {"limits": limits} if port["name"] == name else port for port in export[1]["inputs"]]
    return runner_of(mono, export[0], export[1] | {"inputs": inputs})[0].Add()


def test_a_mask_must_leave_a_choice_in_every_branch(mono, export):
    npc = npc_with_limits(mono, export, "action_mask", {"kind": "mask", "branches": [1, 3]})
    npc.Allow([True, False, False, True])
    for branch, allowed in enumerate([[False, True, True, True], [True, False, False, False]]):
        with pytest.raises(Refusal, match=f"every choice of branch {branch}"):
            npc.Allow(allowed)


def test_pixels_may_pass_their_range_only_by_rounding(mono, export):
    npc = npc_with_limits(mono, export, "observation.side", {"kind": "pixels", "low": [0], "high": [1]})
    npc.Observe("observation.side", [1.001])
    for value in (-0.01, 255):
        with pytest.raises(Refusal, match="declared as an image from 0 to 1"):
            npc.Observe("observation.side", [value])
