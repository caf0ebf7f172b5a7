"""`duplex adapt`, on a cast whose personality sets its stick, so that the right answers are known."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import train_small
from games import Game, box
from pettingzoo import ParallelEnv
from typer.testing import CliRunner

from duplex_sdk import Cast, ConfigError
from duplex_sdk.cli import app
from duplex_sdk.envs.world import TRAINING_SEEDS
from duplex_sdk.evaluation import adaptation
from duplex_sdk.runtime import Model
from duplex_sdk.storage.folder import RunFolder


class Mark(Game):
    """Pays for holding the stick at a mark that cannot be seen, with some luck on top."""

    def __init__(self, mark=0.0, seeds=None):
        super().__init__(2)
        self.mark, self.seeds = mark, [] if seeds is None else seeds

    def reset(self, *, seed=None, options=None):
        self.stick, self.wind = 0.0, (options or {}).get("wind", 0)
        self.seeds.append(seed)
        return super().reset(seed=seed)

    def observe(self):
        return np.zeros(1, np.float32)

    def earn(self, action):
        self.stick = float(action[0])
        return self.np_random.normal() - abs(self.stick - self.mark - self.wind)

    def report(self):
        return {"stick": self.stick}


class Guess(ParallelEnv):
    """Mark's spaces for two rivals: each is paid for holding its stick where the other does."""

    possible_agents = ("left", "right")

    def observation_space(self, agent):
        return Mark.observation_space

    def action_space(self, agent):
        return Mark.action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, np.zeros(1, np.float32)), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.agents, gap = [], abs(actions["left"][0] - actions["right"][0])
        infos = {agent: {"stick": float(action[0])} for agent, action in actions.items()}
        return *(dict.fromkeys(actions, value) for value in (np.zeros(1, np.float32), -gap, True, False)), infos


class Wider(Mark):
    action_space = box(-1, 1, 2)


def steered(run, gains):
    """Rewire the actor so that its stick is tanh(gains · personality)."""
    folder = RunFolder(run)
    weights, outcome = folder.load_cast()
    weights |= {name: np.zeros_like(array) for name, array in weights.items() if name.startswith("actor.")}
    weights["actor.first.weight"][0, -len(gains) :], weights["actor.first.bias"][0] = gains, 5
    weights["actor.second.weight"][0, 0] = weights["actor.head.weight"][0, 0] = 1
    weights["actor.head.bias"][0], weights["personality.reins"] = (
        -5,
        np.tile(np.eye(len(gains), dtype=np.float32), (2, 1)),
    )
    folder.save_cast(weights, outcome)
    folder.characters.write_text("characters: {lead: lead, Pusher: character-1, Puller: character-2}")
    return run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    settings = (
        "cast.size=3",
        "traits.stick={info: stick, dial: true}",
        "contexts.wind.choices=[0, 0.01]",
    )
    run = train_small("test_adapt:Mark", tmp_path_factory.mktemp("mark"), *settings, steps=100).run
    return steered(run, [0, 1, -1, 0.5])


@pytest.fixture
def cast(trained, run):
    return Cast.load(shutil.copytree(trained, run))


def stick(model, who):
    return model.act(np.zeros(1), who, context={"wind": 0})[0]


def test_a_changed_game_gets_a_character_that_ships_confirmed_on_seeds_of_its_own(cast, tmp_path):
    seeds = []
    env = {"kwargs": {"mark": 0.4, "seeds": seeds}, "workers": 0}  # a worker would fill a list of its own
    found = cast.adapt("Newcomer", env=env, contexts={"wind": 0})
    model = Model.load(cast.export(tmp_path / "cast.onnx"))
    assert stick(model, "Newcomer") == pytest.approx(0.4, abs=0.03)
    assert model.personality("Newcomer") == pytest.approx(found.personality, abs=1e-5)
    assert (found.traits["stick"], found.episode_length) == (pytest.approx(0.4, abs=0.03), 2)
    assert (found.best_trained.name, found.better) == ("Pusher", True)
    assert found.gain == pytest.approx(2 * (np.tanh(1) - 0.4), abs=0.06)
    assert found.gain_error < 1e-6 < 0.1 < found.error  # they met the same luck
    searched, confirmed = seeds[1 : -4 * found.episodes], seeds[-4 * found.episodes :]
    assert len(searched) == 4 * found.evaluations
    assert not {*searched} & {*confirmed}
    assert 10**6 < min(searched + confirmed) <= max(searched + confirmed) < TRAINING_SEEDS


def test_a_search_that_gains_nothing_says_so_and_takes_a_free_name(cast):
    for name in ("adapted", "adapted-2"):
        found = cast.adapt(contexts={"wind": 0}, evaluations=50, episodes=1)
        assert not found.better
        assert f"{name} is no better than the best trained character, lead" in str(found)
    assert Cast.load(cast.run).characters[-2:] == ["adapted", "adapted-2"]


def test_another_reward_counts_instead_of_the_games(cast):
    found = cast.adapt(reward=lambda observation, action, info: -abs(info["stick"] + 0.5), episodes=1)
    assert found.traits == {"stick": pytest.approx(-0.5, abs=0.03)}
    assert found.score == pytest.approx(-2 * abs(found.traits["stick"] + 0.5), abs=1e-6)


def test_a_reward_reaches_workers_and_keeps_the_observation_as_the_traits(run):
    cast = train_small("games:TwoRoutes", run, "cast.size=2", steps=100)
    (run / "aims.py").write_text("def clock(observation, action, info):\n    return observation[1]")
    found = cast.adapt(reward=f"{run}/aims.py:clock", overrides=["env.workers=1"], evaluations=50, episodes=1)
    assert (found.score, found.traits["observation.1"]) == (36, 4.5)


def test_an_opponent_in_a_game_with_more_agents(cast):
    env = {"id": Guess, "teams": [["left"], ["right"]]}
    cast.adapt("Mimic", env=env, opponent=lambda observation, mask: [-0.3], episodes=2)
    assert stick(cast.model, "Mimic") == pytest.approx(-0.3, abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--trait", "stick=0.85"], 0.85),  # further than any blend goes without the dial
        (["--set", "env.kwargs.mark=-0.4", "--context", "wind=0"], -0.4),
        (["games/other.yaml"], 0.5),
        (["--reward", "aims.py:gentle"], 0.2),
    ],
)
def test_the_command(cast, tmp_path, monkeypatch, arguments, expected):
    monkeypatch.chdir(tmp_path)
    Path("games").mkdir()
    Path("games/other.yaml").write_text("env: {id: 'test_adapt:Mark', kwargs: {mark: 0.5}, workers: 0}")
    Path("aims.py").write_text(
        "def gentle(observation, action, info):\n    print('hm')\n    return -abs(action[0] - 0.2)"
    )
    result = CliRunner().invoke(app, ["adapt", "run", *arguments, "--episodes", "1", "--json"], catch_exceptions=False)
    assert json.loads(result.stdout)["traits"]["stick"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "Pusher"}, "already is a character"),
        ({"name": "character-1"}, "meaning of its own"),
        ({"name": " "}, "needs letters"),
        ({"traits": {"stik": 1}}, "no trait 'stik'.*stick"),
        ({"traits": {"stick": "nan"}}, "finite number"),
        ({"traits": {"stick": 1}, "reward": max}, "either"),
        ({"reward": "nowhere.py:pay"}, "no file"),
        ({"env": Wider}, "observations or actions"),
        ({"opponent": max}, "two teams"),
        ({"overrides": ["cast.size=5"]}, "only the game"),
        ({"overrides": ["env.kwarg.mark=1"]}, "Did you mean kwargs"),
        ({"contexts": {"rain": 1}}, "no context 'rain'"),
        ({"evaluations": 3}, "from 50"),
        ({"episodes": 0}, "from 1"),
    ],
)
def test_bad_input_is_refused_before_the_search(cast, monkeypatch, options, message):
    monkeypatch.delattr(adaptation, "search")
    with pytest.raises(ConfigError, match=message):
        cast.adapt(**options)
    assert Cast.load(cast.run).characters == ["lead", "Pusher", "Puller"]
