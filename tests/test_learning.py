"""Tasks with known answers, each beside a control that must come out otherwise."""

from functools import partial

import numpy as np
import pytest
import torch
from conftest import small_config, train_small
from games import Game, Gamepad, TwoRoutes, box

from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.rollouts import play_at_random
from duplex_sdk.training.run import new_learner


def routes(run, *overrides, **game):
    settings = {"traits": {"lane": {"observation": 0}}, "steps": 10_000}
    return train_small(partial(TwoRoutes, **game), run, "cast.size=2", *overrides, **settings)


def lanes(cast):
    return [character.traits["lane"] for character in cast.figures.characters]


@pytest.mark.parametrize("algorithm", ["duplex", "domino"])
def test_two_good_routes_are_both_taken(run, algorithm):
    cast = routes(run, "cast.quality_floor=0.6", f"algorithm.name={algorithm}")
    assert lanes(cast) == pytest.approx([1, -1], abs=0.15)
    assert cast.figures.problems == []


def test_only_the_better_route_is_taken_without_diversity(run):
    cast = routes(run, "cast.quality_floor=0.6", "algorithm.diversity=0")
    assert lanes(cast) == pytest.approx([1, 1], abs=0.1)
    assert cast.figures.characters[1].duplicate_of == "lead"


def test_only_the_better_route_is_taken_once_the_floor_excludes_the_worse(run):
    cast = routes(run, "cast.quality_floor=0.9", worse=0.6)
    assert min(lanes(cast)) > 0.7
    assert cast.figures.worst_quality >= 0.9


@pytest.mark.parametrize("ending", ["truncated", "terminated"])
def test_shifting_rewards_changes_nothing_in_fixed_length_episodes(tmp_path, ending):
    plain, shifted = (routes(tmp_path / str(s), "cast.quality_floor=0.6", shift=s, ending=ending) for s in (0, -1000))
    assert lanes(shifted) == pytest.approx([1, -1], abs=0.15)
    assert lanes(shifted) == pytest.approx(lanes(plain), abs=0.05)
    assert shifted.figures.worst_quality == pytest.approx(plain.figures.worst_quality, abs=0.05)
    assert shifted.figures.best_return == pytest.approx(plain.figures.best_return - 8000, abs=0.3)


@pytest.mark.parametrize(("wage", "length"), [(1.0, 6), (-1.0, 1)])
def test_a_constant_reward_still_counts_where_the_agent_can_end_the_episode(run, wage, length):
    class Job(Game):
        def step(self, action):
            observation, _, _, truncated, info = super().step(action)
            return observation, wage, action[0] > 0, truncated, info

    cast = train_small(partial(Job, 6), run, "cast.size=1", steps=3000)
    assert cast.figures.characters[0].episode_length == length


def test_a_cast_of_32_fans_out_where_a_stick_is_free(tmp_path):
    class Free(Game):
        action_space = box(-1, 1, 3)

        def earn(self, action):
            return action[0]

    traits = {f"stick {i}": lambda observation, action, info, i=i: action[i] for i in (1, 2)}
    wide, narrow = (
        train_small(Free, tmp_path / str(d), "cast.size=32", f"algorithm.diversity={d}", traits=traits, steps=6000)
        for d in (1, 0)
    )
    extents = [np.std([list(c.traits.values()) for c in cast.figures.characters], 0).mean() for cast in (wide, narrow)]
    assert extents[0] > 3 * extents[1]
    assert wide.figures.spread > 2 * narrow.figures.spread
    assert wide.figures.worst_quality >= 0.8


def test_each_ablation_changes_what_is_learned(tmp_path):
    def learned(*overrides):
        cast = train_small(TwoRoutes, tmp_path / str(overrides), "cast.size=2", *overrides, steps=2000)
        return cast.policy.actor.head.weight.numpy().tobytes()

    parts = ("dynamic_scale", "soft_bound", "successor_entropy", "successor_mean")
    assert learned() == learned("algorithm.soft_bound=true")
    assert len({learned("seed=0"), *(learned(f"algorithm.{part}=false") for part in parts)}) == 5


def test_successor_features_converge_to_the_discounted_sum_of_traits():
    """The trait is 1, 2, 3, 4 on the four steps, so ψ at the start is 1 + 2/2 + 3/4 + 4/8."""
    overrides = "cast.size=1", "algorithm.discount=0.5", "algorithm.return_steps=1", "algorithm.steps_per_update=2"
    config = small_config(partial(Game, 4, "terminated"), *overrides)
    torch.manual_seed(0)
    world = open_world(config)
    learner = new_learner(config, world)
    learner.set_baseline(play_at_random(world, learner.policy, range(4)), world.time_limit)

    hyper = learner.update.state.hyper

    def successors():
        situations = torch.cat([learner.policy.normaliser(torch.arange(4.0)[:, None]), torch.ones(4, 1)], 1)
        output = learner.update.critic(situations, torch.zeros(4, 1), torch.zeros(4, 0))[..., 2].mean(0)
        learned = hyper.value_centre[2] + hyper.value_scale[2] * output
        centre, scale = hyper.cumulant_centres[0, 1], hyper.cumulant_scale[1]
        return (learned * scale + centre * torch.tensor([1.875, 1.75, 1.5, 1])).tolist()

    known = pytest.approx([3.25, 4.5, 5, 4], abs=0.05)
    assert successors() != known
    rows = world.start(range(world.matches), restart=True)
    while learner.collector.steps < 4000:
        learner.observe(rows)
        world.send(learner.act())
        learner.learn(learner.collector.steps / 4000)
        rows = world.receive()
    assert successors() == known


def test_stick_buttons_and_masks_are_learned_together(run):
    cast = train_small(Gamepad, run, "cast.size=1", steps=10_000)
    seen = {"side": np.array([[-0.6], [0.0], [0.6]]), "lamp": np.array([1, 2, 3])}
    action = cast.act(seen, "lead", action_mask=[1, 1, 1, 0])
    assert action["jump"].tolist() == [1, 2, 3]
    assert action["move"].ravel() == pytest.approx([-0.6, 0, 0.6], abs=0.2)
    assert cast.act(seen, "lead", action_mask=[1, 1, 1, 1])["jump"].tolist() == [4, 4, 4]
