import json
import re
from copy import deepcopy

import numpy as np
import pytest
from conftest import train_small
from csharp import CAN_COMPILE, INFERENCE_ENGINE, ML_AGENTS, PACKAGE, SENTIS, Mono, Refusal, compile_package
from games import Gamepad, box, with_spaces

from duplex_sdk.export.baking import bake
from duplex_sdk.export.mlagents import mlagents_export
from duplex_sdk.runtime import Model
from duplex_sdk.spaces import Sensor

needs_mono = pytest.mark.skipif(
    not CAN_COMPILE, reason="the C# is not tested: install mono-mcs and libnewtonsoft-json5.0-cil"
)
ALWAYS = {"Duplex.Core", "Duplex", "Duplex.Editor"}
RUNNER = {"Duplex.Inference", "Duplex.Samples.Escort"}
NAMES = ["Bruiser", "Ängste / 臆病", "2027-01-01T00:00:00", '"Quoted"']
SENSORS = {"lamp": (1,), "side": (1,), "zz_trait_pace": (1,)}


@pytest.fixture(scope="module")
def mono(tmp_path_factory):
    folder = tmp_path_factory.mktemp("csharp")
    assert compile_package(folder, [INFERENCE_ENGINE, ML_AGENTS]) == ALWAYS | RUNNER | {"Duplex.MLAgents"}
    mono = Mono(folder)
    with mono.process:
        yield mono


@pytest.fixture(scope="module")
def cast(tmp_path_factory):
    overrides = ["observation.history=2", "contexts.wind.range=[2, 6]", "contexts.tool.choices=[axe, bow]"]
    traits = {"side": {"observation": "side", "dial": True}}
    return train_small(Gamepad, tmp_path_factory.mktemp("run"), *overrides, "env.workers=0", traits=traits, steps=240)


@pytest.fixture(scope="module")
def export(cast):
    """A real export, after a designer has renamed its characters and saved a setting as the last."""
    path = cast.export(cast.run / "cast.onnx")
    manifest = json.loads(path.with_suffix(".json").read_bytes())
    for character, name in zip(manifest["characters"], NAMES, strict=True):
        character["name"] = name
    manifest["characters"][3]["personality"] = [0.5, 0, 0, 0.5, 0.25, 0.25]
    return path.read_bytes(), manifest


@pytest.fixture(scope="module")
def agent_export(cast, export):
    """The same for ML-Agents, as if it had been trained in a scene with these sensors."""
    policy, sensors = deepcopy(cast.policy), [Sensor(name=name, shape=shape) for name, shape in SENSORS.items()]
    policy.layout = policy.layout.model_copy(update={"sensors": sensors})
    return mlagents_export(policy, export[1], None)


def controls_of(mono, manifest):
    return mono.Controls.new(mono.Manifest.Parse(json.dumps(manifest)))


def add(mono, owner, component, **fields):
    added = mono.Scene.Add(owner, component)
    for name, value in fields.items():
        getattr(added, name)(value)
    return added


def runner_of(mono, model, manifest):
    asset, batches = mono.import_model(model)
    text = mono.TextAsset.new(json.dumps(manifest))
    return add(mono, mono.GameObject.new(), "CastRunner", model=asset, manifest=text), batches


def agent_of(mono, model, manifest, sensors=SENSORS, deterministic=True):
    """An enabled agent's Personality Sensor, and all its sensors."""
    owner = mono.GameObject.new()
    add(mono, owner, "BehaviorParameters", Model=mono.import_model(model)[0], DeterministicInference=deterministic)
    add(mono, owner, "Personality", manifest=mono.TextAsset.new(json.dumps(manifest)))
    component = add(mono, owner, "PersonalitySensor")
    add(mono, owner, "Traits", names=[name.removeprefix("zz_trait_") for name in sensors if "trait" in name])
    for name in (name for name in sensors if "trait" not in name):
        add(mono, owner, "GameSensor", name=name, shape=sensors[name])
    return component, add(mono, owner, "Agent").Enable()


def test_every_asset_has_a_meta_file_with_a_guid_of_its_own():
    metas = set(PACKAGE.rglob("*.meta"))
    samples = {PACKAGE / sample["path"] for sample in json.loads((PACKAGE / "package.json").read_text())["samples"]}
    assets = set(PACKAGE.rglob("*")) - metas - samples - {PACKAGE / "Samples~"}
    assert metas == {path.with_name(f"{path.name}.meta") for path in assets}
    assert len({re.findall(r"guid: (\w{32})\n", path.read_text())[0] for path in metas}) == len(metas)
    assert all(path.is_dir() for path in samples)


@needs_mono
@pytest.mark.parametrize(
    ("installed", "built"),
    [
        ([], set()),
        ([SENTIS], RUNNER),
        ([INFERENCE_ENGINE], RUNNER),
        ([SENTIS, ML_AGENTS], {*RUNNER, "Duplex.MLAgents"}),
    ],
)
def test_the_package_compiles_beside_any_of_unitys(tmp_path, installed, built):
    assert compile_package(tmp_path, installed) == ALWAYS | built


@needs_mono
class TestControls:
    def test_characters_blends_dials_and_difficulty_make_the_vector(self, mono, export):
        controls = controls_of(mono, export[1])
        for character in export[1]["characters"]:
            controls.Play(character["name"])
            assert mono.Scene.Vector(controls) == character["personality"]
        assert (controls.GetDial("side"), controls.Difficulty()) == (0.25, 0.75)
        controls.Blend([{"name": NAMES[1], "value": 2}, {"name": NAMES[3], "value": 2}])
        assert mono.Scene.Vector(controls) == [0.25, 0.5, 0, 0.25, 0.125, 0.125]
        controls.SetDial("side", -0.5)
        controls.Difficulty(0.25)
        controls.Blend(NAMES[0], NAMES[2], 0.25)
        assert mono.Scene.Vector(controls) == [0.75, 0, 0.25, 0, -0.5, 0.75]
        controls.Clear()
        assert mono.Scene.Vector(controls) == [1, 0, 0, 0, 0, 0]

    @pytest.mark.parametrize("seed", [0, 7, -3, 2**31 - 1])
    def test_a_crowd_is_the_same_as_in_python(self, mono, export, seed):
        controls, characters = (
            controls_of(mono, export[1]),
            np.array([c["personality"] for c in export[1]["characters"]]),
        )
        for number in range(50):
            draws = (0.5 + (seed * 7919 + number + 1) * (np.sqrt([2, 3, 5, 7]) % 1)) % 1
            own = int(draws[0] * 4)
            partner = (own + 1 + int(draws[1] * 3)) % 4
            expected = (1 - draws[2] / 2) * characters[own] + draws[2] / 2 * characters[partner]
            expected[4] = draws[3] - 0.5
            mono.Crowd.JoinCrowd(controls, number, seed)
            assert mono.Scene.Vector(controls) == pytest.approx(expected, abs=1e-6)

    @pytest.mark.parametrize(("trait", "setting"), [(0, -1), (2.5, -0.75), (4, 0), (7, 0.75), (99, 1)])
    def test_a_dial_is_set_in_the_games_units(self, mono, export, trait, setting):
        manifest = deepcopy(export[1])
        manifest["dials"][0]["settings"] = [-1, -0.5, 0, 0.5, 1]
        for character, values in zip(manifest["characters"], ([1, 2, 3, 5, 7], [3, 4, 5, 7, 9]), strict=False):
            character["dial_values"] = {"side": values}
        controls = controls_of(mono, manifest)
        controls.Blend(NAMES[0], NAMES[1], 0.5)
        controls.SetDialInGameUnits("side", trait)
        assert (controls.GetDial("side"), controls.GetDialInGameUnits("side")) == (setting, np.clip(trait, 2, 8))

    @pytest.mark.parametrize(
        ("member", "arguments", "message"),
        [
            ("Play", ["Bob"], "no character 'Bob'.*Bruiser"),
            ("Blend", [[{"name": "Bruiser", "value": 0}]], "not all 0"),
            ("Blend", [[{"name": "Bruiser", "value": 2}, {"name": NAMES[1], "value": -1}]], "0 or more"),
            ("SetDial", ["speed", 0], "no dial 'speed'.*side"),
            ("SetDial", ["side", 1.5], "-1 to 1"),
            ("Difficulty", [np.nan], "0 to 1"),
            ("SetContext", ["wind", np.inf], "finite"),
            ("SetContext", ["wind", "axe"], "takes a number"),
            ("SetContext", ["tool", 1], "takes a choice: axe, bow"),
            ("SetContext", ["tool", "club"], "no tool 'club'"),
        ],
    )
    def test_a_wrong_setting_is_named(self, mono, export, member, arguments, message):
        with pytest.raises(Refusal, match=message):
            getattr(controls_of(mono, export[1]), member)(*arguments)

    @pytest.mark.parametrize(
        ("text", "message"), [("[", "not a cast's"), ('{"format": 1}', "no plays"), ('{"format": 2}', "Upgrade")]
    )
    def test_a_wrong_manifest_is_named(self, mono, text, message):
        with pytest.raises(Refusal, match=message):
            mono.Manifest.Parse(text)

    def test_the_inspector_steers_the_personality(self, mono, export):
        personality = add(
            mono, mono.GameObject.new(), "Personality", manifest=mono.TextAsset.new(json.dumps(export[1]))
        )

        def inspect(**chosen):
            shown = {}
            mono.Scene.Inspect(
                personality, lambda label, value: shown.update({label: value}) or chosen.get(label.split()[0])
            )
            return shown

        inspect(Character=NAMES[2], side=0.5, Difficulty=0.75, tool="bow")
        inspect(Blend=True)
        assert mono.Scene.Vector(personality.Controls()) == [0.5, 0, 0.5, 0, 0.5, 0.25]
        assert {"wind": 4, "tool": "bow"}.items() <= inspect().items()
        personality.manifest(mono.TextAsset.new(json.dumps(export[1] | {"characters": export[1]["characters"][:2]})))
        assert f"no character '{NAMES[2]}'" in inspect()["Warning"]
        assert "Warning" not in inspect(Reset=True)


@needs_mono
class TestRunner:
    def test_it_plays_as_the_python_runtime_does(self, mono, export):
        """NPCs join, decide at different times, switch character, respawn and leave, each with its own history."""
        undisposed, (runner, batches) = mono.Tensor.Undisposed(), runner_of(mono, *export)
        model, random, npcs = Model(*export), np.random.default_rng(0), {}
        for step in range(8):
            npcs[step], expected = runner.Add(), {}
            if step == 4:
                npcs[0].Reset(), model.reset(0), runner.Remove(npcs.pop(1))
            for i in (i for i in npcs if i in (0, step) or random.random() < 0.6):
                who, wind, allowed = NAMES[random.integers(4)], random.uniform(2, 6), np.arange(4) != random.integers(4)
                seen = {"side": [random.uniform(-1, 1)], "lamp": random.integers(1, 4)}
                controls = npcs[i].Controls()
                controls.Play(who), controls.SetContext("wind", wind), controls.SetContext("tool", "bow")
                npcs[i].Observe("observation.side", seen["side"]), npcs[i].Observe("observation.lamp", [seen["lamp"]])
                npcs[i].Allow(allowed)
                expected[i] = model.act(seen, who, context={"wind": wind, "tool": "bow"}, action_mask=allowed, npc=i)
            batches.clear()
            assert (runner.Decide(), runner.Decide(), batches) == (len(expected), 0, [len(expected)])
            for i, action in expected.items():
                assert npcs[i].Action("action.move") == pytest.approx(action["move"], abs=1e-5)
                assert npcs[i].Choice("action.jump") == action["jump"]
        runner.OnDestroy()
        assert mono.Tensor.Undisposed() == undisposed

    def test_it_plays_a_baked_model_by_sampling(self, mono, export):
        baked = {"personality": export[1]["characters"][1]["personality"], "context": [3, 1, 0]}
        runner, _ = runner_of(mono, *bake(export[0], export[1] | {"plays": "sampled_action"}, baked))
        npcs = [runner.Add(), runner.Add()]
        for npc in npcs:
            npc.Observe("observation.side", [0]), npc.Observe("observation.lamp", [1])
        runner.Decide()
        assert npcs[0].Action("action.move") != npcs[1].Action("action.move")
        with pytest.raises(Refusal, match="baked"):
            npcs[0].Controls().Difficulty(0.5)

    def test_the_sample_walks_each_guard_as_the_model_says(self, mono, tmp_path):
        cast = train_small(lambda: with_spaces(box(-1, 1, 2), box(-1, 1, 2)), tmp_path, "cast.size=2", steps=240)
        path = cast.export(tmp_path / "guards.onnx")
        runner, batches = runner_of(mono, path, cast.model.manifest)
        escort = add(mono, runner.gameObject(), "Escort", secondsPerDecision=0.04)
        escort.Start(), escort.FixedUpdate(), escort.FixedUpdate()
        assert batches[-2:] == [1, 12]  # the self-check, then one inference for all
        for guard in escort.guards():
            step, place = (
                cast.act([0, 0], np.float32(mono.Scene.Vector(guard.Npc().Controls()))),
                guard.Body().position(),
            )
            assert [place.x(), place.z()] == pytest.approx(step, abs=1e-5)

    def test_deciding_allocates_nothing(self, mono, export):
        runner, _ = runner_of(mono, *export)
        assert mono.Scene.AllocatedInPlay(runner, runner.model()) == 0

    def test_a_model_and_a_manifest_that_differ_are_noticed(self, mono, export, agent_export):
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
            ("Allow", [[True]], "takes 4 flags"),
            ("Action", [], "no action 'action'.*action.move"),
        ],
    )
    def test_a_wrong_call_is_named(self, mono, export, member, arguments, message):
        runner, _ = runner_of(mono, *export)
        with pytest.raises(Refusal, match=message):
            _ = getattr(runner.Add(), member)(*arguments), runner.Decide()


@needs_mono
class TestMLAgents:
    def test_the_sensors_sort_as_the_model_reads_them_and_follow_the_controls(self, mono, agent_export):
        component, sensors = agent_of(mono, *agent_export)
        assert [sensor.GetName() for sensor in sensors] == [sensor["name"] for sensor in agent_export[1]["sensors"]]
        assert mono.Scene.Start(component) == []
        assert [mono.Scene.Read(sensor) for sensor in sensors[-2:]] == [[4, 1, 0], [1, 0, 0, 0, 0, 0]]
        controls = mono.Scene.Get(component, "Personality").Controls()
        controls.Play(NAMES[1]), controls.SetContext("tool", "bow")
        assert [mono.Scene.Read(sensor) for sensor in sensors[-2:]] == [[4, 0, 1], [0, 1, 0, 0, 0, 0]]

    @pytest.mark.parametrize(
        ("sensors", "message"),
        [
            (SENSORS | {"side": (2,)}, r"Sensor 1 should be side \[1\], but is side \[2\]"),
            (SENSORS | {"Eyes": (1,)}, r"Sensor 0 should be lamp \[1\], but is Eyes \[1\]"),
            ({"lamp": (1,), "side": (1,)}, r"Sensor 2 should be zz_trait_pace \[1\], but is zzz_context"),
        ],
    )
    def test_a_wrong_sensor_is_named(self, mono, agent_export, sensors, message):
        with pytest.raises(Refusal, match=message):
            mono.Scene.Start(agent_of(mono, *agent_export, sensors)[0])

    def test_a_wrong_export_or_checkbox_is_named(self, mono, export, agent_export):
        with pytest.raises(Refusal, match="--target mlagents"):
            mono.Scene.Start(agent_of(mono, *export)[0])
        with pytest.raises(Refusal, match="one export"):
            mono.Scene.Start(agent_of(mono, export[0], agent_export[1])[0])
        (warning,) = mono.Scene.Start(agent_of(mono, *agent_export, deterministic=False)[0])
        assert "Turn Deterministic Inference on" in warning

    def test_a_trait_holds_a_level_and_counts_events_for_one_decision(self, mono):
        owner = mono.GameObject.new()
        traits = add(mono, owner, "Traits", names=["speed", "shots"])
        add(mono, owner, "Personality"), add(mono, owner, "PersonalitySensor")  # before the first export
        sensors = add(mono, owner, "Agent").Enable()
        traits.Set("speed", 3), traits.Add("shots"), traits.Add("shots")
        assert {s.GetName(): mono.Scene.Read(s) for s in sensors} == {"zz_trait_shots": [2], "zz_trait_speed": [3]}
        assert [mono.Scene.Read(sensor) for sensor in sensors] == [[0], [3]]
        with pytest.raises(Refusal, match="no trait 'pace'"):
            traits.Set("pace", 1)
