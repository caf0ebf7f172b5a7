"""The terminal, the API, `test` and the manifest all tell of the same cast, however characters.yaml is edited."""

import json
import re
import shlex
import shutil

import pytest
from conftest import SMALL, train_adap, train_small
from games import Game, TwoRoutes, box
from typer.testing import CliRunner

import duplex_sdk
from duplex_sdk import Cast, ConfigError
from duplex_sdk.cli import app
from duplex_sdk.runtime import Model

GAME = """
from games import Game, box

PAY = 1

class Lean(Game):
    '''Pays for the first stick. The second is a style that costs little, and nobody ever trespasses.'''
    action_space = box(-1, 1, 2)

    def earn(self, action):
        self.lean = float(action[1])
        return PAY * float(action[0])

    def report(self):
        return {"lean": self.lean, "trespass": 0, "left": self.lean < -0.5} if self.steps else {}
"""


def train_lean(project, steps):
    project.mkdir(exist_ok=True)
    (project / "lean.py").write_text(GAME)
    (project / "cast.yaml").write_text("env: {id: 'lean.py:Lean', workers: 0}\ntraits: {lean: {info: lean}}\n")
    settings = [*SMALL, "cast.size=3", f"budget.steps={steps}"]
    return duplex_sdk.train(project / "cast.yaml", project / "run", overrides=settings, quiet=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train_lean(tmp_path_factory.mktemp("lean"), 5000).run.parent


@pytest.fixture
def cast(trained, tmp_path):
    return Cast.load(shutil.copytree(trained, tmp_path / "project") / "run")


def write_characters(cast, *lines):
    (cast.run / "characters.yaml").write_text("characters:\n" + "".join(f"  {line}\n" for line in lines))


def manifest_of(cast):
    return json.loads(Cast.load(cast.run).export(cast.run / "cast.onnx").with_suffix(".json").read_bytes())


def run_remedy(problem):
    words = shlex.split(re.search(r"`duplex ([^`]*)`", problem)[1].replace("\\", "/"))
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_evaluating_repeats_the_figures_that_training_gave(cast):
    before = cast.figures
    assert before.learned
    assert cast.evaluate() == before


def test_an_edit_is_followed_and_nothing_is_claimed_of_a_character_until_it_is_measured(cast):
    write_characters(cast, "Twin: lead", "Mix: {blend: {lead: 1, character-1: 1}}", "Ace: lead")
    assert [(c.name, c.duplicate_of) for c in cast.figures.characters] == [("Twin", None), ("Ace", "Twin")]
    unmeasured = manifest_of(cast)
    assert "meets_floor" not in unmeasured["characters"][1]
    assert "how Mix would play" in unmeasured["figures"]["problems"][0]

    measured = cast.measure()
    assert [character.name for character in measured.characters] == ["Twin", "Mix", "Ace"]
    assert Cast.load(cast.run).figures == measured == cast.evaluate()
    assert [entry["quality"] for entry in manifest_of(cast)["characters"]] == [c.quality for c in measured.characters]


def test_more_episodes_are_kept_but_other_seeds_are_not(cast):
    before = cast.figures
    assert cast.evaluate(300, seed=5).episodes == 300
    assert Cast.load(cast.run).figures == before
    cast.evaluate(300)
    assert manifest_of(cast)["figures"]["episodes"] == 300


def test_an_edited_game_is_named_and_measured_again(cast):
    best, game = cast.figures.best_return, cast.run.parent / "lean.py"
    game.write_text(GAME.replace("PAY = 1", "PAY = 100"))
    assert re.search(r"lean\.py.*as it was", manifest_of(cast)["figures"]["problems"][0])
    figures = cast.measure()
    assert figures.best_return == pytest.approx(100 * best, rel=0.01)
    assert re.search(r"lean\.py.*as it is now", figures.problems[0])
    game.write_text(GAME)
    assert Cast.load(cast.run).figures.best_return == best


def test_figures_of_another_game_or_cast_do_not_stand_for_the_run(cast):
    best = cast.figures.best_return
    assert Cast.load(cast.run, env={"kwargs": {"length": 50}}).evaluate().best_return > 5 * best
    assert Cast.load(cast.run).figures.best_return == best
    (cast.run / "figures.json").write_text("my own notes")
    assert cast.evaluate().best_return == best
    assert (cast.run / "figures.json").read_text() == "my own notes"


def test_never_holds_with_how_rare_it_could_be_and_one_exception_breaks_it(cast):
    (file := cast.run / "expect.yaml").write_text("expect: [{total: trespass, at_most: 0}, {total: left, at_most: 0}]")
    verdicts = cast.test(file)
    assert [verdict.outcome for verdict in verdicts[:3]] == ["holds"] * 3
    assert "None of 50 episodes broke it, though up to 7.1%" in str(verdicts[0])
    leaning_left = [character.traits["lean"] < -0.5 for character in cast.figures.characters]
    assert any(leaning_left)
    assert [verdict.outcome == "fails" for verdict in verdicts[3:]] == leaning_left


def test_the_figures_follow_also_evaluate(run):
    class Levels(Game):
        def reset(self, seed, options):
            return super().reset(seed=seed)

    def levels(figures):
        return [part.context["level"] for part in figures.by_context]

    settings = {"contexts": {"level": {"range": [0, 2]}}, "steps": 20, "resume": True}
    assert levels(train_small(Levels, run, "cast.size=1", "also_evaluate=[{level: 9}]", **settings).figures)[3:] == [9]
    cast = train_small(Levels, run, "cast.size=1", "also_evaluate=[{level: 7}]", **settings)
    assert levels(cast.figures) == [0, 1, 2]
    assert levels(cast.evaluate(20)) == levels(Cast.load(run).figures) == [0, 1, 2, 7]


def test_an_expectation_of_quality_is_for_the_worst_context_that_the_game_chooses(run):
    class Ice(Game):
        """On ice, which is one episode in two, only a gentle stick pays."""

        def earn(self, action):
            return float(action[0] if self.np_random_seed % 2 else -abs(action[0] - 0.3))

        def report(self):
            return {"ground": "road" if self.np_random_seed % 2 else "ice"}

    contexts = {"ground": {"choices": ["road", "ice"], "info": "ground"}}
    cast = train_small(Ice, run, "cast.size=1", contexts=contexts, steps=2500)
    cast.save_character("Rookie", {"lead": 1}, difficulty=0)
    (file := run / "expect.yaml").write_text("episodes: 256\nexpect: [{who: Rookie, mean: quality, at_least: 0}]")
    by_context = [part.characters[1].quality for part in cast.evaluate(256).by_context]
    assert max(by_context) - min(by_context) > 0.3
    assert cast.test(file)[0].measured == pytest.approx(min(by_context), abs=0.1)


def test_a_search_that_misses_its_aim_saves_nothing_unasked(cast):
    before, quick = cast.characters, {"evaluations": 50, "episodes": 1}
    found = cast.adapt(traits={"lean": 5}, **quick)
    assert (found.missed, found.saved, cast.characters) == (True, False, before)
    assert "The aim was missed: lean is" in str(found)
    assert cast.adapt("Kept", traits={"lean": 5}, keep=True, **quick).saved
    assert cast.adapt("Upright", traits={"lean": 0}, **quick).saved
    assert cast.characters == [*before, "Kept", "Upright"]


def test_training_on_corrects_its_own_names_and_no_others(cast):
    leans = {character.name: character.traits["lean"] for character in cast.figures.characters}
    ids = {own: name for name, own in cast.shipped.ids.items()}
    assert {ids["character-1"], ids["character-2"]} == {"high-lean", "low-lean"}, leans
    write_characters(cast, "Boss: lead", f"{ids['character-2']}: character-1  # mine", "Mine: character-2")
    again = duplex_sdk.train(cast.run / "config.yaml", cast.run, resume=True, budget={"steps": 5100}, quiet=True)
    assert again.characters == ["Boss", ids["character-1"], "Mine"]
    assert "# mine" in (cast.run / "characters.yaml").read_text()


def test_a_name_that_cannot_be_corrected_does_not_cost_the_run(cast, monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr("duplex_sdk.results.roster.Roster.rename", refuse)
    first, second = cast.characters[1:]
    write_characters(cast, f"{first}: character-2", f"{second}: character-1")
    again = duplex_sdk.train(cast.run / "config.yaml", cast.run, resume=True, budget={"steps": 5100}, quiet=True)
    assert (again.characters, again.shipped.diagnosis.steps >= 5100) == ([first, second], True)
    assert f"Change {first} to {second}" in caplog.text or f"{second} to {first}" in caplog.text


def test_a_network_that_had_no_update_is_said_to_have_learned_nothing_and_the_remedy_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("duplex_sdk.results.diagnoses.LEAST_USEFUL_STEPS", 2000)
    cast = train_lean(tmp_path / "my game", 100)
    assert not any(character.meets_floor for character in cast.figures.characters)
    (file := cast.run / "expect.yaml").write_text("expect: [{mean: quality, at_least: 0}]")
    assert {verdict.outcome for verdict in cast.test(file)} == {"fails"}
    shown = CliRunner().invoke(app, ["evaluate", str(cast.run)]).output
    assert "before the network's first update" in shown
    assert "Nothing was learned" not in run_remedy(shown)


def test_a_duplicate_with_quality_to_spare_is_not_blamed_on_the_floor(run):
    cast = train_small("games:TwoRoutes", run, "cast.size=2", "algorithm.diversity=0", steps=3000)
    (problem,) = (problem for problem in cast.figures.problems if "duplicates" in problem)
    assert "algorithm.diversity=1" in problem
    assert "quality_floor" not in problem


def test_a_character_that_stalls_is_named(cast):
    class Errand(Game):
        """Ends in a win, but one episode in five runs out of time for whoever leans left."""

        action_space = box(-1, 1, 2)

        def step(self, action):
            observation, _, _, over, _ = super().step(action)
            stuck = action[1] < -0.5 and self.np_random_seed % 5 == 0
            reward = float(action[0]) - 0.1 * stuck
            return observation, reward, over and not stuck, over and stuck, {"lean": float(action[1])}

    figures = Cast.load(cast.run, env=Errand).evaluate()
    stalling = [problem.split()[0] for problem in figures.problems if " stalls" in problem]
    assert stalling == ["low-lean"]


def test_an_unmeasured_dial_is_not_said_to_work(run):
    cast = train_small(TwoRoutes, run, "cast.size=2", traits={"lane": {"observation": 0, "dial": True}})
    assert (cast.model.manifest["calibrated"], cast.model.manifest["dials"][0]["works"]) == (False, None)


def test_a_model_that_the_tool_did_not_write_is_not_replaced(cast):
    theirs, ours = cast.run / "theirs.onnx", cast.export(cast.run / "ours.onnx")
    theirs.write_bytes(b"a week of someone's work")
    with pytest.raises(ConfigError, match="not a model that `duplex export` wrote"):
        cast.export(theirs)
    ours.with_suffix(".json").unlink()
    assert Model.load(cast.export(ours)).characters == cast.characters


class Ridges(Game):
    """Pays for a stick at either end, and nothing between them."""

    def earn(self, action):
        self.side = float(action[0])
        return float(abs(self.side) > 0.7)

    def report(self):
        return {"side": self.side} if self.steps else {}


def test_a_weak_adap_blend_is_reported_where_it_is_saved(run):
    settings = "cast.size=2", "algorithm.diversity=3"
    cast = train_adap("test_shipping:Ridges", run, *settings, traits={"side": {"info": "side"}}, steps=5000)
    assert [character.meets_floor for character in cast.figures.characters] == [True, True]
    latents = Model(cast._graph.model, cast.model.manifest | {"crowd_reach": 1}).crowd(500)
    between = latents[abs(cast.act([[2.0]] * 500, latents)).argmin()]
    assert "Fence is under the quality floor" in cast.save_personality("Fence", between)[0]
