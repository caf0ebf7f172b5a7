"""ADAP's equations and its choice of characters, on worked numbers."""

import math

import numpy as np
import pytest
import torch
from conftest import adap_config, new_policy
from games import Game

from duplex_sdk.algorithms.adap import equations
from duplex_sdk.algorithms.adap.selection import pick_cast
from duplex_sdk.envs.open import open_world
from duplex_sdk.networks.actor import Distribution


def test_advantages_follow_each_agent_through_steps_in_any_order():
    # One agent takes steps 2, 0 and 3, whose δ are 1, 2 and 4. Another takes step 1 alone.
    rewards, following, zeros = np.array([2.0, 7, 1, 4]), np.array([3, 1, 0, 3]), np.zeros(4)
    found = equations.gae(rewards, zeros, zeros, zeros > 0, following, gamma=0.5, gae_lambda=0.2)
    assert found == pytest.approx([2 + 0.4, 7, 1 + 0.2 + 0.04, 4])


def test_a_time_limit_keeps_the_last_value_and_a_death_drops_it():
    ends = np.array([False, True])
    found = equations.gae(np.ones(2), np.full(2, 3), np.full(2, 10), ends, np.arange(2), 0.9, 0.95)
    assert found + 3 == pytest.approx([10, 1])


def test_the_likelihood_adds_sticks_and_branches():
    branches = [torch.tensor([[0.25, 0.75]]).log(), torch.tensor([[0.1, 0.2, 0.7]]).log()]
    mean, log_std, drawn = torch.tensor([[1.0]]), torch.tensor([[2.0]]).log(), torch.tensor([[5.0, 1, 0]])
    assert Distribution(mean, log_std, branches).log_prob(drawn).item() == pytest.approx(-2 + math.log(0.75 * 0.1 / 2))
    assert Distribution(mean, log_std, [torch.full((1, 4), 0.25).log()]).entropy().item() == pytest.approx(
        math.log(2 * 4)
    )


@pytest.mark.parametrize(("ratio", "advantage", "value"), [(2, 1, 1.2), (2, -1, -2), (0.5, 1, 0.5), (0.5, -1, -0.8)])
def test_the_objective_is_clipped_only_where_that_lowers_it(ratio, advantage, value):
    found = equations.clipped_objective(torch.tensor([ratio]).log(), torch.tensor([advantage]), clip_range=0.2)
    assert found.item() == pytest.approx(value)


def test_ppos_diagnostics_on_worked_numbers():
    log_ratio = torch.tensor([1.0, 1.1, 2, 0.5]).log()
    assert equations.approx_kl(log_ratio).item() == pytest.approx((0.6 - math.log(1.1)) / 4)
    assert equations.clip_fraction(log_ratio, clip_range=0.2) == 0.5
    assert equations.explained_variance(np.array([-1, 1]), np.array([-2, 2])) == 0.75


def sameness(mean, std, probs):
    return equations.sameness(Distribution(mean, std.log(), [branch.log() for branch in probs]), smoothing=0.05)


def test_sameness_smooths_before_it_compares():
    none, opposite = torch.zeros(2, 1, 0), torch.tensor([[[1.0, 0]], [[0, 1.0]]])
    # Smoothed, the chances are 21/22 and 1/22, so that each way KL = 20/22 ln 21.
    assert sameness(none, none, [opposite]).item() == pytest.approx(21 ** (-20 / 22), rel=1e-4)
    assert sameness(none, none, [opposite[[0, 0]]]).item() == pytest.approx(1)
    # Smoothed, σ is 1 and 2, and the means are 2 apart.
    mean, std = torch.tensor([[[0.0]], [[2.0]]]), torch.tensor([[[0.95]], [[1.95]]])
    each_way = math.log(2) + 5 / 8 - 0.5, -math.log(2) + 8 / 2 - 0.5
    assert sameness(mean, std, []).item() == pytest.approx(np.exp(np.negative(each_way)).mean(), rel=1e-4)


@pytest.mark.parametrize("model", ["multiplicative", "concatenation"])
def test_many_latents_at_once_give_what_each_gives_alone(model):
    config = adap_config(Game, f"algorithm.model={model}")
    actor, states, latents = (
        new_policy(open_world(config).layout, config).actor,
        torch.randn(5, 1),
        torch.randn(4, 1, 3),
    )
    alone = torch.stack([actor(states, latent.expand(5, 3)) for latent in latents])
    assert torch.allclose(actor(states, latents), alone, atol=1e-6)
    assert not torch.allclose(alone[0], alone[1], atol=1e-6)


def test_the_cast_is_the_best_and_then_the_farthest_that_pass():
    returns, traits = np.array([8, 10, 9, 1, 8.5, 5]), np.array([[0.0], [1], [1.05], [9], [4], [7]])
    assert pick_cast(returns, returns > 7, traits, 3) == [1, 4, 0]
    assert pick_cast(returns, returns > 7, traits, 5) == [1, 4, 0, 2, 5]  # then the best of those that fail
    assert pick_cast(returns, returns > 7, traits, 4, kept=4) == [0, 1, 4, 2]  # the third was the second's twin
