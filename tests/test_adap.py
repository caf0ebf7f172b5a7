"""ADAP on tasks with known answers, beside controls that must come out otherwise."""

from functools import partial

import numpy as np
import pytest
import torch
from conftest import adap_config, train_adap
from games import Game, Gamepad, Odd, box
from gymnasium import spaces
from test_agents import Relay
from test_runs import interrupt_at, weights
from test_spaces import ACTIONS, OBSERVATIONS, Echo, Quiz, squad

from duplex_sdk import ConfigError
from duplex_sdk.algorithms.common.state import named_tensors
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.rollouts import play_at_random
from duplex_sdk.storage.folder import RunFolder
from duplex_sdk.training.run import new_learner


class Doors(Game):
    """One choice of six doors. The first three are about as good as each other, and the rest are bad."""

    action_space = spaces.Discrete(6)

    def __init__(self):
        super().__init__(1, "terminated")
        self.door = 0

    def earn(self, action):
        self.door = action
        return (1, 0.99, 0.98, 0, 0, 0)[action]

    def report(self):
        return {"door": self.door}


def test_the_regulariser_fills_every_good_door_and_plain_ppo_only_the_best(tmp_path):
    def doors(diversity, entropy):
        overrides = "cast.size=3", f"algorithm.diversity={diversity}", f"algorithm.entropy={entropy}"
        cast = train_adap(Doors, tmp_path / str(diversity), *overrides, steps=6000, traits={"door": {"info": "door"}})
        whole_sphere = cast.policy.space.crowd(cast.policy.personalities(), reach=1, count=100, seed=0)
        chosen = (cast.act(np.zeros((100, 1)), crowd) for crowd in (whole_sphere, cast.model.crowd(100)))
        counts = [np.bincount(each, minlength=6) for each in chosen]
        return {character.traits["door"] for character in cast.figures.characters}, *counts

    cast, population, _ = doors(30, 0.3)
    assert cast == {0, 1, 2}
    assert population[:3].min() > 12 > population[3:].max()
    assert doors(0, 0.3)[1][0] > 95
    # Overdone, it also fills bad doors. The floor keeps those out of the cast, and out of the crowd that ships.
    cast, population, crowd = doors(1000, 1)
    assert population[3:].sum() > 15 > crowd[3:].sum()
    assert cast <= {0, 1, 2}


def right_answers(run, game, *overrides, steps=3000):
    return train_adap(game, run, "cast.size=1", *overrides, steps=steps).figures.crowd_return / 4


@pytest.mark.parametrize("kind", ["nested", "image"])
def test_observations_are_read(run, kind):
    assert right_answers(run, partial(Quiz, *OBSERVATIONS[kind])) > 0.9


@pytest.mark.parametrize("kind", ["MultiDiscrete", "Tuple"])
def test_actions_are_used(run, kind):
    assert right_answers(run, partial(Quiz, None, None, *ACTIONS[kind])) > 0.9


def test_an_entity_list_is_read(run):
    game = partial(Quiz, spaces.Dict(foes=spaces.Box(-1, 1, (4, 2))), lambda *shown: {"foes": squad(*shown)})
    assert right_answers(run, game, "observation.entities=[foes]", steps=6000) > 0.9


def test_history_is_learned(tmp_path):
    assert right_answers(tmp_path / "run", Echo, "observation.history=3", steps=5000) > 0.95
    assert right_answers(tmp_path / "blind", Echo, steps=5000) < 0.8


def test_a_mask_is_kept_and_odd_ranges_are_respected(tmp_path):
    """Both games assert on any action that they forbid."""
    assert train_adap(Gamepad, tmp_path / "pad", "cast.plays=sampled_action", steps=8000).figures.crowd_return > 4
    assert train_adap(Odd, tmp_path / "odd", "cast.size=1", steps=4000).figures.crowd_return > 0


@pytest.mark.parametrize(("ending", "value"), [("truncated", 2), ("terminated", 1)])
def test_the_value_network_takes_a_time_limit_for_no_death(ending, value):
    class Wage(Game):
        def observe(self):
            return np.zeros(1, np.float32)

    learner = play(adap_config(partial(Wage, 1, ending), "algorithm.discount=0.5", "compile=false"), 400)
    estimate = learner.update.value(learner.policy.normaliser(torch.zeros(3, 1)), torch.eye(3)).numpy()
    assert learner.returns.mean + learner.returns.scale() * estimate == pytest.approx([value] * 3, abs=0.1)


class Calling(Game):
    """Pays for pressing the button that the agent's calling favours."""

    observation_space, action_space = spaces.Dict(calling=box(0, 5, 3), clock=box(0, 9)), spaces.Discrete(3)

    def observe(self):
        if not self.steps:
            self.calling = self.np_random.integers(3)
        return {"calling": 5 * np.eye(3, dtype=np.float32)[self.calling], "clock": np.float32([self.steps])}

    def earn(self, action):
        return float(action == self.calling)


def test_the_game_may_supply_the_latent_which_the_network_sees_in_no_other_way(run):
    cast = train_adap(Calling, run, "cast.size=1", "algorithm.latent=calling", steps=4000)
    seen = {"calling": 5 * np.eye(3), "clock": np.zeros((3, 1))}
    assert cast.act(seen, "lead").tolist() == [0, 1, 2]
    assert cast.act(seen, np.float32([0, 1, 0, 0])).tolist() == [1, 1, 1]


def test_agents_that_come_and_go_learn_and_resume_exactly(tmp_path, monkeypatch):
    unbroken = train_adap(Relay, tmp_path / "unbroken", steps=4000).figures
    assert unbroken.crowd_return > 1.8 * unbroken.random_return
    with monkeypatch.context() as patch:
        interrupt_at(patch, 0.6)
        with pytest.raises(KeyboardInterrupt):
            train_adap(Relay, tmp_path / "broken", steps=4000)
    cast = train_adap(Relay, tmp_path / "broken", steps=4000, resume=True)
    assert weights(tmp_path / "broken") == weights(tmp_path / "unbroken")
    further = train_adap(Relay, tmp_path / "broken", steps=5000, resume=True)
    assert further.policy.personality.latents.tolist() == cast.policy.personality.latents.tolist()


def play(config, rounds):
    torch.manual_seed(0)
    world = open_world(config)
    learner = new_learner(config, world)
    learner.set_baseline(play_at_random(world, learner.policy, range(4)), world.time_limit)
    rows = world.start(range(world.matches), restart=True)
    for _ in range(rounds):
        learner.observe(rows)
        world.send(learner.act())
        learner.learn(0)
        rows = world.receive()
    return learner


def test_an_agent_keeps_the_latent_of_its_birth():
    learner = play(adap_config(partial(Game, 3), "env.copies=1", "compile=false"), 7)
    latents = learner.collector.replay.table[:9, learner.columns["latent"]]
    assert latents.unique_consecutive(dim=0, return_counts=True)[1].tolist() == [4, 4, 1]
    assert latents.norm(dim=1).tolist() == pytest.approx([1] * 9)


def test_learning_sees_whole_histories_however_many_agents_share_a_rollout():
    config = adap_config(partial(Game, 99), "observation.history=8", "env.copies=128", "env.workers=0", "compile=false")
    replay = play(config, 21).collector.replay
    starts, _ = replay.steps_since(int(replay.count) - 256)
    assert replay.obs(starts[:1])[0].tolist() == list(range(11, 19))


def test_a_budget_of_less_than_a_rollout_still_learns(run):
    train_adap(Game, run, "algorithm.rollout_steps=4096")
    assert RunFolder(run).checkpoints.load()["learner.params.actor.steps"] > 0


@pytest.mark.parametrize("model", ["multiplicative", "concatenation"])
def test_compiled_and_eager_steps_agree(model):
    configs = (adap_config(Gamepad, f"algorithm.model={model}", f"compile={each}") for each in ("false", "true"))
    eager, native = (play(config, 20) for config in configs)
    assert native.update.state.params.actor.steps > 0
    for name, tensor in named_tensors(eager.update.state).items():
        assert torch.allclose(tensor, named_tensors(native.update.state)[name], rtol=1e-3, atol=1e-4), name


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["algorithm.replay_size=20000"], "only duplex has replay_size, and this is adap"),
        (["algorithm.name=ADAP"], "algorithm.name: Input should be 'duplex', 'domino' or 'adap'"),
        (["traits.a={observation: 0, dial: true}"], "adap has no dials"),
        (["algorithm.latent=calling"], "Set cast.size to 1"),
        (["algorithm.latent=clock", "cast.size=1"], "Box of 3 numbers; got 'clock'. This game has calling"),
    ],
)
def test_settings_that_do_not_fit_adap_are_explained(run, overrides, message):
    with pytest.raises(ConfigError, match=message):
        train_adap(Calling, run, *overrides)


def test_a_warm_start_is_refused_and_loses_nothing(tmp_path):
    first = train_adap(Game, tmp_path / "first")
    with pytest.raises(ConfigError, match="duplex adapt"):
        train_adap(Game, tmp_path / "second", start_from=first.run)
    assert train_adap(Game, tmp_path / "second").characters
