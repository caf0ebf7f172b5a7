"""Games in which random play finds nothing: knowing one, finding its prize, and not dawdling once it is found."""

import numpy as np
import pytest
import torch
from conftest import small_config
from games import Game
from gymnasium import spaces
from test_self_tuning import episode_of, saved, train

from duplex_sdk.algorithms.common.game_stats import are_alike
from duplex_sdk.algorithms.common.schedule import Linear
from duplex_sdk.algorithms.duplex.dawdling import Dawdling, step_cost
from duplex_sdk.algorithms.duplex.novelty import novelty
from duplex_sdk.algorithms.duplex.state import convert_values
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.open import open_world
from duplex_sdk.training.run import new_learner

NO_CURIOSITY = Linear((0, 1), (0, 0))


@pytest.mark.parametrize(
    ("wage", "noise", "length", "is_sparse"), [(-1, 0, 200, True), (0, -0.1, 1000, True), (-1000, 1, 10, False)]
)
def test_a_game_is_sparse_if_random_returns_are_alike_and_not_because_of_a_wage(wage, noise, length, is_sparse):
    rewards = wage + noise * np.random.default_rng(0).random((32, length))
    assert are_alike([episode_of(own.sum(), len(own), last_reward=own[-1]) for own in rewards]) == is_sparse


def test_one_episode_does_not_show_that_a_game_is_sparse():
    assert not are_alike([episode_of(-1200, 200)])


class Corridor(Game):
    """Pays only at 25 steps to the right, which a random walk of 40 steps does not reach."""

    action_space = spaces.Discrete(3)

    def __init__(self):
        super().__init__(40)

    def reset(self, **options):
        self.x = 0
        return super().reset(**options)

    def step(self, action):
        self.x += int(action) - 1
        observation, _, _, truncated, info = super().step(action)
        return observation, float(self.x == 25), self.x == 25, truncated, info

    def observe(self):
        return np.array([self.x], np.float32)


def test_held_actions_find_a_reward_that_noise_does_not(tmp_path, monkeypatch):
    monkeypatch.setitem(vars(TUNING), "curiosity", NO_CURIOSITY)
    settings = "cast.size=1", "budget.steps=6000"
    assert train(Corridor, tmp_path / "held", *settings).figures.best_return == 1
    assert 25 <= saved(tmp_path / "held", "horizon.goal_length") < 35  # explorers take longer than the lead
    monkeypatch.setitem(vars(TUNING), "longest_hold", 1)
    train(Corridor, tmp_path / "noise", *settings)
    assert saved(tmp_path / "noise", "game.cumulants.mean")[0] == 0


class Stairs(Corridor):
    """Only one button climbs each of the 12 stairs, another on each, and any other button goes down one."""

    def step(self, action):
        self.x = self.x + 1 if action == self.x % 3 else max(self.x - 1, 0)
        observation, _, _, truncated, info = Game.step(self, action)
        return observation, float(self.x == 12), self.x == 12, truncated, info

    observation_space = spaces.Discrete(13)

    def observe(self):
        return self.x


def test_novelty_leads_to_a_prize_that_held_actions_miss(tmp_path, monkeypatch):
    settings = "cast.size=1", "budget.steps=10000"
    assert train(Stairs, tmp_path / "curious", *settings).figures.best_return == 1
    monkeypatch.setitem(vars(TUNING), "curiosity", NO_CURIOSITY)
    train(Stairs, tmp_path / "dull", *settings)
    assert saved(tmp_path / "dull", "search.finds") == 0


def test_novelty_is_the_log_distance_to_the_nearest_visited_states(monkeypatch):
    monkeypatch.setitem(vars(TUNING), "novelty_neighbours", 2)
    visited = torch.tensor([[0.0], [0], [100]])
    states = torch.tensor([[0.0], [1], [2]]).expm1()
    assert novelty(states, visited).tolist() == pytest.approx([-1, 0, 1], abs=1e-5)
    assert novelty(torch.zeros(3, 1), visited).tolist() == [0, 0, 0]


@pytest.mark.parametrize(("is_novelty", "value_scale"), [(False, 100), (True, 1)])
def test_a_first_prize_rescales_the_games_values_but_not_those_of_novelty(is_novelty, value_scale):
    config = small_config(Game)
    hyper = new_learner(config, open_world(config)).update.state.hyper
    convert_values(hyper, 0, torch.tensor([0.01, 1]), is_novelty)
    assert hyper.value_scale.tolist() == pytest.approx([value_scale, value_scale, 1])


def test_a_wasted_step_costs_its_wage_and_the_interest_on_what_is_to_come():
    assert step_cost(value=-40, idle_reward=-1, discount=0.99) == pytest.approx(0.6)
    assert step_cost(value=50, idle_reward=0, discount=0.9) == pytest.approx(5)


def test_only_a_style_that_could_be_kept_up_for_ever_is_held_back():
    common, rare = np.arange(100) < 25, np.arange(100) < 2
    dawdling = Dawdling(step_cost=3, traits=np.column_stack([common, rare]).astype(float))
    more, less, rarer = dawdling.strongest_pushes(np.array([[1, 0], [-1, 0], [0, 1]]), np.array([0.25, 0.02]))
    assert [more, less] == pytest.approx([TUNING.dawdling_wage * 3 / 0.75, TUNING.dawdling_wage * 3 / 0.25])
    assert rarer > 100 * more


def test_a_character_is_not_paid_for_standing_still(tmp_path, monkeypatch):
    def push(run):
        traits = {"resting": lambda observation, action, info: action == 1}
        train(Corridor, run, "cast.size=2", "budget.steps=8000", "algorithm.diversity=30", traits=traits)
        return abs(saved(run, "hyper.objective_weights")[1, 1])

    held = push(tmp_path / "held")
    monkeypatch.setitem(vars(TUNING), "dawdling_wage", 1e6)
    assert push(tmp_path / "free") > 3 * held
