"""An ADAP cast outside its network: characters.yaml, the runtime, the exports, the search and the pages."""

import json
import re
import shutil

import numpy as np
import pytest
from games import Game, box
from gymnasium import spaces

import duplex_sdk
from duplex_sdk import Cast, ConfigError
from duplex_sdk.runtime import Model, open_session
from duplex_sdk.storage.folder import RunFolder

LATENTS = [[1, 0, 0], [0, 1, 0], [-1, 0, 0]]
SEEN = {"knack": np.array([0, 0, 2], np.float32)}


class Knack(Game):
    """Has three sticks, and shows three numbers that could serve as a latent."""

    observation_space, action_space = spaces.Dict({"knack": box(-2, 2, 3)}), box(-1, 1, 3)

    def observe(self):
        return SEEN

    def earn(self, action):
        self.action = action
        return 1.0 + action[0]

    def report(self):
        return dict(zip("xyz", self.action, strict=True)) if self.steps else {}


def train_echo(run, latents, **algorithm):
    """A cast whose actor is rewired to answer with about a tenth of its latent."""
    config = {
        "env": {"id": "test_sphere:Knack", "kwargs": {"length": 2}, "workers": 0},
        "traits": {axis: {"info": axis} for axis in "xyz"},
        "cast": {"size": len(latents), "calibrate": False},
        "algorithm": {"name": "adap", "model": "concatenation", "width": 8, "rollout_steps": 64, **algorithm},
    }
    duplex_sdk.train(config, run, budget={"steps": 200}, quiet=True)
    weights, outcome = RunFolder(run).load_cast()
    weights |= {name: np.zeros_like(array) for name, array in weights.items() if name.startswith("actor.")}
    for layer, gain in {"mixer": 0.1, "second": 1, "head": 1}.items():
        np.fill_diagonal(weights[f"actor.{layer}.weight"], gain)
    RunFolder(run).save_cast(weights | {"personality.latents": np.float32(latents)}, outcome)
    RunFolder(run).characters.unlink()
    return run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train_echo(tmp_path_factory.mktemp("sphere"), LATENTS)


@pytest.fixture
def cast(trained, run):
    shutil.copytree(trained, run)
    (run / "characters.yaml").write_text("characters:\n  East: lead\n  North: character-1\n  West: character-2\n")
    return Cast.load(run)


def write_line(cast, line):
    with (cast.run / "characters.yaml").open("a") as file:
        file.write(f"  {line}\n")


def about(latent, within=0.02):
    return pytest.approx(latent, abs=within)


def test_blends_and_latents_ship_on_the_sphere(cast):
    write_line(cast, "Mixed: {blend: {lead: 3, character-1: 4}}")
    write_line(cast, "Free: {latent: [0, -3, 4], difficulty: 0.5}")
    cast.save_character("Saved", {"Free": 1, "North": 0.6})
    model = Model.load(cast.export(cast.run / "cast.onnx"))
    assert (model.manifest["format"], model.manifest["latent_size"], model.manifest["handicap_index"]) == (2, 3, 3)
    shipped = [character["personality"] for character in model.manifest["characters"][3:]]
    assert np.array(shipped) == about(np.array([[0.6, 0.8, 0, 0], [0, -0.6, 0.8, 0.5], [0, 0, 1, 0]]), 1e-6)
    assert model.personality({"Free": 5, "North": 3}) == about([0, 0, 1, 0.3125], 1e-6)
    assert 10 * model.act(SEEN, "Mixed") == about([0.6, 0.8, 0])


def test_opposites_cannot_be_blended_evenly(cast):
    for blend in (cast.model.personality, lambda blend: cast.save_character("Nobody", blend)):
        with pytest.raises(ConfigError, match="opposites"):
            blend({"East": 1, "West": 1})
    assert cast.model.personality({"East": 1, "West": 2}).tolist() == [-1, 0, 0, 0]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("{blend: {lead: 1, character-2: 1}}", "'Odd': the characters of this blend are opposites"),
        ("{latent: [0, 0, 0]}", "3 numbers, not all 0"),
        ("{latent: [1, 0]}", "3 numbers"),
        ("{latent: [1, 0, 0], blend: {lead: 1}}", "either"),
        ("{difficulty: 0.5}", "needs weights"),
    ],
)
def test_a_faulty_recipe_is_explained(cast, recipe, message):
    write_line(cast, f"Odd: {recipe}")
    with pytest.raises(ConfigError, match=message):
        Cast.load(cast.run)


def test_a_crowd_at_full_reach_covers_the_whole_sphere_evenly(cast):
    model = Model(cast._graph.model, cast.model.manifest | {"crowd_reach": 1})
    crowd = model.crowd(800, seed=3)
    assert np.array_equal(crowd[:10], model.crowd(10, seed=3))
    assert len(np.unique(np.vstack([crowd, model.crowd(800, seed=4)]), axis=0)) == 1600
    assert np.linalg.norm(crowd, axis=1) == pytest.approx(1)
    # On an even sphere, the heights along any axis are even too.
    for axis in ([0, 0, 1, 0], [0.6, -0.8, 0, 0]):
        assert np.histogram(crowd @ axis, 8, (-1, 1))[0] == about([100] * 8, 8)


@pytest.mark.parametrize(("target", "bake"), [("onnx", "North"), ("mlagents", "North"), ("mlagents", None)])
def test_each_target_plays_the_latent(cast, target, bake):
    path = cast.export(cast.run / "cast.onnx", target, bake)
    manifest = json.loads(path.with_suffix(".json").read_bytes())
    assert [c["name"] for c in manifest["characters"]] == ([bake] if bake else cast.characters)
    given = {"observation": SEEN["knack"], "personality": [0, 1, 0, 0]}
    feed = {port["name"]: np.float32([given[port["path"][0]]]) for port in manifest["inputs"]}
    outputs = [port["name"] for port in manifest["outputs"] if port["path"][0] == "action"]
    assert len(feed) == (1 if bake else 2)
    assert 10 * open_session(path.read_bytes()).run(outputs, feed)[0][0] == about([0, 1, 0])


def test_a_search_leaves_the_characters_behind_and_its_winner_can_be_tested(cast):
    found = cast.adapt("Deep", reward=lambda observation, action, info: -action[2], episodes=1)
    assert found.better
    assert found.personality == about([0, 0, -1, 0], 0.15)
    assert Cast.load(cast.run).model.personality("Deep") == about(found.personality, 1e-5)
    (file := cast.run / "expect.yaml").write_text("episodes: 10\nexpect: [{mean: z, at_most: -0.09}]")
    assert [verdict.outcome for verdict in cast.test(file)] == ["fails", "fails", "fails", "holds"]


def test_the_pages_speak_of_a_population(cast):
    write_line(cast, "Free: {latent: [0, 0, 1], difficulty: 0.5}")
    cast = Cast.load(cast.run)
    text = re.sub(r"<(script|style).*?</\1>", "", cast.report().read_text("utf-8"), flags=re.DOTALL)
    assert "The population&#39;s return" in text
    assert not re.search("[Dd]ials|How far apart|no learning curves", text)


def test_zeros_leave_the_latent_to_the_game(run):
    cast = Cast.load(train_echo(run, [[0, 0, 0]], latent="knack"))
    cast.save_character("Rookie", {"lead": 2}, difficulty=0.5)
    write_line(cast, "Fixed: {latent: [1, 0, 0]}")
    model = Model.load(cast.export(run / "cast.onnx"))
    assert model.personality({"lead": 1, "Rookie": 1}).tolist() == [0, 0, 0, 0.25]
    assert model.crowd(2).tolist() == [[0, 0, 0, 0]] * 2
    assert 10 * model.act(SEEN, "lead") == about([0, 0, 1])
    assert 10 * model.act(SEEN, "Fixed") == about([1, 0, 0])
    assert 10 * Model.load(cast.export(run / "lead.onnx", bake="lead")).act(SEEN, "lead") == about([0, 0, 1])
    assert cast.adapt(episodes=1).personality == about([1, 0, 0, 0], 0.15)
