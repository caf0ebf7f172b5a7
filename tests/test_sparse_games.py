"""Games in which random play finds nothing: knowing one, and finding its prize."""

from functools import partial

import numpy as np
import pytest
import torch
from conftest import small_config
from games import Game
from gymnasium import spaces
from test_self_tuning import episode_of, saved, train

from duplex_sdk.algorithms.common.game_stats import are_alike
from duplex_sdk.algorithms.common.schedule import Linear
from duplex_sdk.algorithms.duplex.search import novelty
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


def test_a_game_with_no_prize_but_a_rare_cost_is_learned_all_the_same(tmp_path, monkeypatch):
    class Edge(Corridor):
        """Random play seldom strays this far, but a player that seeks novelty does."""

        def step(self, action):
            observation, _, _, truncated, info = super().step(action)
            return observation, -float(abs(self.x) > 11), False, truncated, info

    settings = "cast.size=1", "budget.steps=5000"
    assert train(Edge, tmp_path / "patient", *settings).figures.best_return == 0
    monkeypatch.setitem(vars(TUNING), "search_patience", Linear((0, 1), (1, 1)))
    assert train(Edge, tmp_path / "endless", *settings).figures.best_return < -5


def test_a_team_makes_one_find_and_a_fluke_does_not_keep_the_search_going():
    config = small_config(Game)
    search = new_learner(config, open_world(config)).search
    search.game.is_sparse[...] = True
    search.game.cumulants.add(np.array([[0, 0], [1, 0]]))
    for seat in range(4):
        search.note(episode_of(1, 5)._replace(seat=seat, match=7))
    curiosities = []
    for spent in (0.4, 0.6, 0.1):  # a run without a budget can fall back
        search.follow(spent)
        curiosities.append(search.curiosity)
    assert curiosities == [0.75, 0, 0]


def test_novelty_is_the_log_distance_to_the_nearest_visited_states(monkeypatch):
    monkeypatch.setitem(vars(TUNING), "novelty_neighbours", 2)
    starts = torch.tensor([[0.0], [0], [100]])
    assert novelty(starts, torch.tensor([[0.0], [1], [2]]).expm1()).tolist() == pytest.approx([-1, 0, 1], abs=1e-5)


def test_standing_at_a_rare_sight_is_no_novelty():
    states = torch.tensor([[0.0], [0], [100]])
    assert novelty(states, states).tolist() == [0, 0, 0]


def test_the_steps_before_a_find_are_replayed_until_they_are_gone():
    config = small_config(partial(Game, 3), "env.copies=1")
    world = open_world(config)
    collector = new_learner(config, world).collector
    replay = collector.replay
    rows = world.start([0], restart=True)
    for _ in range(6):
        collector.add(rows)
        world.send(np.zeros((1, 1)))
        rows = world.receive()
    trail = replay.trail(0, 4)
    assert trail.tolist() == [6, 5, 4, 6]  # the first episode has rows 0 to 3
    assert replay.sample(8, 1, favoured=np.full(8, 5)).obs[0].ravel().tolist() == [1] * 8
    replay.first = 2
    assert replay.sample(64, 1, favoured=np.full(64, 1)).obs[0].unique().tolist() == [0, 1, 2]


@pytest.mark.parametrize(("is_novelty", "value_scale"), [(False, 100), (True, 1)])
def test_a_first_prize_rescales_the_games_values_but_not_those_of_novelty(is_novelty, value_scale):
    config = small_config(Game)
    hyper = new_learner(config, open_world(config)).update.state.hyper
    convert_values(hyper, 0, torch.tensor([0.01, 1]), is_novelty)
    assert hyper.value_scale.tolist() == pytest.approx([value_scale, value_scale, 1])
