import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from csharp import Refusal
from csharp.conftest import NAMES
from duplex_sdk.runtime import Model

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def controls_of(mono, manifest):
    return mono.Controls.new(mono.Manifest.Parse(json.dumps(manifest)))


def test_characters_blends_dials_and_difficulty_make_the_vector(mono, export):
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


@pytest.mark.parametrize(
    ("seed", "reach"), [(0, 1), (7, 0.4), (-3, 0), (2**31 - 1, 1), (1_800_000_000_123_456_789, 0.7), (-(2**63), 1)]
)
def test_a_crowd_is_the_same_as_in_python(mono, export, seed, reach):
    manifest = export[1] | {"crowd_reach": reach}
    controls = controls_of(mono, manifest)
    for number, expected in enumerate(Model(export[0], manifest).crowd(50, seed)):
        mono.Crowd.JoinCrowd(controls, number, seed)
        assert mono.Scene.Vector(controls) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("run", ["duplex", "adap"])
def test_a_manifest_of_format_1_gives_pythons_characters_and_crowd(mono, run):
    model = Model.load(FORMAT_1 / run / "cast.onnx")
    controls = mono.Controls.new(mono.Manifest.Parse((FORMAT_1 / run / "cast.json").read_text()))
    for name in model.characters:
        controls.Play(name)
        assert mono.Scene.Vector(controls) == pytest.approx(model.personality(name), abs=1e-6)
    for number, expected in enumerate(model.crowd(20, seed=3)):
        mono.Crowd.JoinCrowd(controls, number, 3)
        assert mono.Scene.Vector(controls) == pytest.approx(expected, abs=1e-6)


def on_sphere(export, latents, source=None):
    characters = [{"name": name, "personality": [*z, 0.25]} for name, z in zip(NAMES, latents, strict=False)]
    inputs = [port | {"shape": [4]} if port["name"] == "personality" else port for port in export[1]["inputs"]]
    changes = {"characters": characters, "inputs": inputs, "dials": [], "handicap_index": 3}
    return export[1] | changes | {"latent_size": 3, "latent_from": source}


@pytest.mark.parametrize(
    ("latents", "source"), [([[0, 0.6, 0.8], [1, 0, 0]], None), ([[0, 0, 0], [0, 0, 0]], "side")], ids=["own", "game's"]
)
@pytest.mark.parametrize("reach", [1, 0.3])
def test_latents_blend_and_crowd_as_in_python(mono, export, latents, source, reach):
    manifest = on_sphere(export, latents, source) | {"crowd_reach": reach}
    controls, model = controls_of(mono, manifest), Model(export[0], manifest)
    for number, expected in enumerate(model.crowd(20, seed=7)):
        mono.Crowd.JoinCrowd(controls, number, 7)
        assert mono.Scene.Vector(controls) == pytest.approx(expected, abs=1e-6)
    controls.Blend(NAMES[0], NAMES[1], 0.25)
    assert mono.Scene.Vector(controls) == pytest.approx(model.personality({NAMES[0]: 3, NAMES[1]: 1}), abs=1e-6)
    controls.SetLatent(0, -3, 4)
    assert mono.Scene.Vector(controls) == pytest.approx([0, -0.6, 0.8, 0])
    controls.Clear()
    assert mono.Scene.Vector(controls) == pytest.approx([*latents[0], 0.25])


def test_a_latent_without_a_direction_is_refused_and_changes_nothing(mono, export):
    controls = controls_of(mono, on_sphere(export, [[1, 0, 0], [-1, 0, 0]]))
    controls.Play(NAMES[1])
    with pytest.raises(Refusal, match="opposites"):
        controls.Blend(NAMES[0], NAMES[1], 0.5)
    with pytest.raises(Refusal, match="not all 0"):
        controls.SetLatent(0, 0, 0)
    assert mono.Scene.Vector(controls) == [-1, 0, 0, 0.25]


def test_the_inspector_moves_a_latent(mono, export):
    text = json.dumps(on_sphere(export, [[1, 0, 0], [0, 0, 1]]))
    personality = mono.add(mono.GameObject.new(), "Personality", manifest=mono.TextAsset.new(text))
    for chosen in ({"Move freely on the sphere": True}, {"Latent y": 0.75}):
        mono.Scene.Inspect(personality, lambda label, _, chosen=chosen: chosen.get(label))
    assert mono.Scene.Vector(personality.Controls()) == pytest.approx([0.8, 0.6, 0, 0])
    mono.Scene.Inspect(personality, lambda label, _: {"Character": NAMES[0]}.get(label))
    assert mono.Scene.Vector(personality.Controls()) == [1, 0, 0, 0.25]


@pytest.mark.parametrize("values", [None, [1, 3, 2, 2, 5]], ids=["measured", "with a dip"])
def test_game_units_give_the_same_setting_as_in_python(mono, export, values):
    manifest = deepcopy(export[1])
    measured = manifest["characters"][0]["dial_values"]
    measured["side"] = values or measured["side"]
    controls, model = controls_of(mono, manifest), Model(export[0], manifest)
    for trait in np.linspace(min(measured["side"]) - 0.3, max(measured["side"]) + 0.4, 12):
        controls.SetDialInGameUnits("side", trait)
        assert controls.GetDial("side") == pytest.approx(model.dial_for(0, "side", trait), abs=1e-3)


@pytest.mark.parametrize(("trait", "setting"), [(0, -1), (2.5, -0.75), (4, 0), (7, 0.75), (99, 1)])
def test_a_dial_is_set_in_the_games_units(mono, export, trait, setting):
    manifest = deepcopy(export[1])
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
        ("SetLatent", [1, 0, 0], "Only an ADAP cast"),
        ("Difficulty", [np.nan], "0 to 1"),
        ("SetContext", ["wind", np.inf], "finite"),
        ("SetContext", ["wind", "axe"], "takes a number"),
        ("SetContext", ["tool", 1], "takes a choice: axe, bow"),
        ("SetContext", ["tool", "club"], "no tool 'club'"),
    ],
)
def test_a_wrong_setting_is_named(mono, export, member, arguments, message):
    with pytest.raises(Refusal, match=message):
        getattr(controls_of(mono, export[1]), member)(*arguments)


def weights(*values):
    return [{"name": name, "value": value} for name, value in zip(NAMES, values, strict=False)]


def saved_controls(mono, manifest, settings):
    return mono.Controls.new(mono.Manifest.Parse(json.dumps(manifest)), settings)


def test_saved_weights_need_not_sum_to_one(mono, export):
    assert mono.Scene.Vector(saved_controls(mono, export[1], {"blend": weights(6, 2)})) == [0.75, 0.25, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"blend": weights(2, -1)}, "0 or more"),
        ({"blend": weights(0, 0)}, "not all 0"),
        ({"dials": [{"name": "side", "value": 3}]}, "side goes from -1 to 1"),
        ({"hasDifficulty": True, "difficulty": -1}, "difficulty goes from 0 to 1"),
        ({"latent": [1, 0]}, "needs 3 numbers"),
        ({"latent": [0, 0, 0]}, "not all 0"),
    ],
)
def test_saved_settings_are_held_to_the_same_rules(mono, export, settings, message):
    manifest = on_sphere(export, [[1, 0, 0]]) if "latent" in settings else export[1]
    with pytest.raises(Refusal, match=message):
        mono.Scene.Vector(saved_controls(mono, manifest, settings))


def shown_for(mono, manifest, *blend):
    """The Inspector's labels and values."""
    personality = mono.add(mono.GameObject.new(), "Personality", manifest=mono.TextAsset.new(json.dumps(manifest)))
    personality.Controls().Blend(weights(*blend))
    shown = {}
    mono.Scene.Inspect(personality, lambda label, value: shown.update({label: value}))
    return shown


def judged(export, version, works, *verdicts):
    """A manifest whose first two characters were measured, with these verdicts on the dial, and whose third was not."""
    characters = [{key: each[key] for key in ("name", "personality")} for each in export[1]["characters"]]
    for character in characters[:2]:
        character |= {"id": None, "dial_values": {"side": [1, 2, 3, 4, 5]}}
    for character, verdict in zip(characters, verdicts, strict=False):
        character["dial_works"] = {"side": verdict}
    return export[1] | {
        "format": version,
        "characters": characters,
        "dials": [export[1]["dials"][0] | {"works": works}],
    }


@pytest.mark.parametrize(
    ("verdicts", "blend", "note"),
    [
        ((2, False, True, False), [1], "about 3"),
        ((2, False, True, False), [0, 1], "no effect"),
        ((2, False, True, False), [1, 1], "about 3"),
        ((2, False, True, False), [0, 1, 1], "not measured"),
        ((2, True, True, True), [0, 0, 1], "not measured"),
        ((2, None), [1], "not measured"),
        ((1, False), [1], "no effect"),
        ((1, True), [1], "about 3"),
        ((1, True), [0, 0, 1], "not measured"),
    ],
)
def test_the_inspector_judges_a_dial_by_the_characters_in_play(mono, export, verdicts, blend, note):
    assert f"side ({note})" in shown_for(mono, judged(export, *verdicts), *blend)


def test_the_inspector_names_a_blend_that_was_measured_under_the_floor(mono, export):
    manifest = export[1] | {"format": 2, "weak_blends": [{"characters": [NAMES[2], NAMES[0]], "quality": 0.25}]}
    assert f"{NAMES[2]} and {NAMES[0]} was measured at 25%" in shown_for(mono, manifest, 1, 0, 1)["Warning"]
    assert "Warning" not in shown_for(mono, manifest, 1, 1, 0)
    assert "Warning" in shown_for(mono, manifest, 4, 0, 1)  # a fifth is enough, as it is in Python
    assert "Warning" not in shown_for(mono, manifest, 5, 0, 1)


@pytest.mark.parametrize(
    ("text", "message"), [("[", "not a cast's"), ('{"format": 1}', "no plays"), ('{"format": 3}', "Upgrade")]
)
def test_a_wrong_manifest_is_named(mono, text, message):
    with pytest.raises(Refusal, match=message):
        mono.Manifest.Parse(text)


def test_the_inspector_steers_the_personality(mono, export):
    personality = mono.add(mono.GameObject.new(), "Personality", manifest=mono.TextAsset.new(json.dumps(export[1])))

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
