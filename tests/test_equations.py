"""Each equation on numbers worked by hand."""

import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pytest import approx  # noqa: PT013
from torch import tensor

from duplex_sdk.algorithms.common.game_stats import GameStats
from duplex_sdk.algorithms.common.statistics import Events, Moments
from duplex_sdk.algorithms.duplex import equations
from duplex_sdk.algorithms.duplex.networks import Critic
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.translation.fields import action_fields, observation_fields
from duplex_sdk.networks.inputs import ObsNormaliser
from duplex_sdk.spec.spaces import Layout

MEANS = np.array([[0.0, 0.0], [3.0, 4.0], [3.0, 5.0]])


def test_the_gap_is_to_the_nearest_other_character():
    assert equations.nearest_gap(MEANS).tolist() == [[-3, -4], [0, -1], [0, 1]]


def test_neighbours_are_found_within_each_context():
    gaps = equations.nearest_gap(np.stack([MEANS, MEANS[::-1]]))
    assert gaps[1].tolist() == [[0, 1], [0, -1], [-3, -4]]


def test_diversity_is_half_the_mean_squared_gap():
    assert equations.diversity(MEANS) == approx((25 + 1 + 1) / 6)
    assert equations.diversity(MEANS[:1]) == 0


def test_diversity_value_weighs_successors_and_entropy_by_the_push():
    value = equations.diversity_value(tensor([[2.0, -1.0]]), tensor([0.5]), tensor([[3.0, -4.0]]), reach=tensor(9))
    assert value.item() == approx(2 * 3 + 1 * 4 + 0.5 * 5)


def test_diversity_value_caps_gains_at_the_reach_but_not_losses():
    successors, push = tensor([[30.0, -40.0], [-30.0, 40.0]]), tensor([[3.0, -4.0]])
    assert equations.diversity_value(successors, tensor([0, 0]), push, reach=tensor(9)).tolist() == [9 * 5, -250]


@pytest.mark.parametrize(("game", "diverse", "scale"), [(10, 4, 0.5), (-10, 4, 0.5), (10, -4, 0.5), (10, 0, 20)])
def test_intrinsic_scale(game, diverse, scale):
    assert equations.intrinsic_scale(np.array(game), np.array(diverse), rho=0.8, least=0.1) == approx(scale)


def test_soft_lower_bound_is_half_on_at_its_share_of_the_best():
    freedom = equations.soft_lower_bound(np.array([160, 180, 120]), np.array(200), np.array(0.8), steepness=10)
    assert freedom == approx([0.5, 1 / (1 + math.exp(-1)), 1 / (1 + math.exp(2))])


def test_the_domino_multiplier_rises_under_the_floor():
    gradient = equations.multiplier_gradient(np.array([0, math.log(3)]), np.array([0.6, 1.0]), 0.8)
    assert gradient == approx([0.25 * -0.2, 0.75 * 0.25 * 0.2])


def test_twins_give_the_lesser_game_value_and_the_mean_of_the_rest():
    twins = tensor([[[5.0, 1.0, -2.0]], [[3.0, 2.0, 4.0]]])
    assert equations.merge_twins(twins).tolist() == [[3, 1.5, 1]]
    assert equations.merge_twins(twins, successor_mean=False).tolist() == [[3, 1, -2]]


def test_successor_target_is_equation_five():
    trait, discount, bonus, twin_successors = 2.0, 0.9, 0.3, (10.0, 14.0)
    following = equations.merge_twins(tensor([[[7.0, 0.0, successor]] for successor in twin_successors]))
    target = equations.bootstrapped_target(tensor([[1, 0, trait]]), tensor([[discount]]), following, tensor([bonus]))
    game, entropy, successor = target[0].tolist()
    assert game == approx(1 + 0.9 * (7 + 0.3))
    assert successor + entropy == approx(2 + 0.9 * (12 + 0.3))
    assert successor == approx(2 + 0.9 * 12)


@pytest.mark.parametrize(
    ("taken", "terminated", "expected"),
    [
        ([1, 0, 0], False, 10),
        ([1, 0, 0], True, 1),
        ([1, 1, 0], False, 1.9 + 8.1),
        ([1, 1, 0], True, 1.9),
        ([1, 1, 1], True, 2.71),
    ],
)
def test_a_time_limit_is_not_a_death(taken, terminated, expected):
    discount = torch.full((3,), 0.9)
    gained = equations.n_step_return(torch.ones(1, 3, 3), tensor([taken]), discount)
    span, weight = equations.window_weights(tensor([[sum(taken)]]), tensor([[terminated]]), discount)
    assert span[0].tolist() == approx(gained[0].tolist())
    target = equations.bootstrapped_target(gained, weight, torch.full((1, 3), 10.0), torch.zeros(1))
    assert target[0].tolist() == approx([expected] * 3)


def test_the_critic_looks_a_fifth_of_an_episode_ahead_unless_the_discount_was_chosen():
    survey = GameStats(Layout(observations=(), actions=(), traits=("height",)))
    for steps, chosen, wanted in [(200, None, 0.975), (1000, None, 0.99), (10, None, 0.95), (1000, 0.999, 0.999)]:
        survey.horizon[...] = steps
        assert survey.discount(chosen) == wanted


def test_squashed_gaussian_agrees_with_torch_and_survives_saturation():
    mean, log_std, noise = tensor([[0.3, -1.0]]), tensor([[-0.5, 0.2]]), tensor([[1.0, -0.4]])
    action, log_density = equations.squashed_gaussian(mean, log_std, noise)
    normal = torch.distributions.Normal(mean, log_std.exp())
    squashed = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    assert log_density.item() == approx(squashed.log_prob(action).sum().item(), abs=1e-4)
    assert equations.squashed_gaussian(mean + 50, log_std, noise)[1].isfinite()


def test_the_expectation_over_buttons_is_exact():
    pad = spaces.Tuple([spaces.Box(-1, 1), spaces.MultiDiscrete([2, 3])])
    layout = Layout(observations=observation_fields(spaces.Box(0, 1)), actions=action_fields(pad), traits=("a", "b"))
    critic, situation, stick = (
        Critic(ObsNormaliser(layout, 1), style_size=1, width=8),
        torch.randn(1, 2),
        torch.randn(1, 1),
    )
    first, second = tensor([0.2, 0.8]), tensor([0.5, 0.3, 0.2])
    each = sum(
        first[i] * second[j] * critic(situation, stick, torch.cat([torch.eye(2)[i], torch.eye(3)[j]])[None])
        for i in range(2)
        for j in range(3)
    )
    assert torch.allclose(critic(situation, stick, torch.cat([first, second])[None]), each, atol=1e-6)


def test_moments_in_pieces_equal_moments_at_once():
    rows = np.column_stack([np.random.default_rng(0).normal(1000, 2, 50), np.full(50, 1000.1)])
    moments = Moments(2)
    for piece in np.split(rows, [1, 1, 20]):
        moments.add(piece)
    assert moments.mean == approx(rows.mean(0))
    assert moments.scale() == approx([rows[:, 0].std(), 1])


def test_only_rare_and_brief_traits_count_as_events():
    steps = np.arange(1000)
    traits = np.column_stack([steps % 10 == 0, steps % 100 < 10, np.sin(steps) + 2])
    (events := Events(3)).add(traits[1:], traits[:-1])
    assert events.sharpness().tolist() == [4, 1, 1]


@pytest.mark.parametrize(("last_reward", "discount"), [(-100, 0.995), (-1, 0.99)])
def test_a_game_that_pays_at_its_end_is_looked_at_further_ahead(last_reward, discount):
    survey = GameStats(Layout(observations=(), actions=(), traits=()))
    crashes = [
        Episode(0, 0, last_reward - n, n, np.zeros(0), np.zeros(0), True, last_reward=last_reward) for n in (80, 90)
    ]
    survey.add_random_play(crashes, 1000)
    assert survey.discount(None) == discount
