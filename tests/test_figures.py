import numpy as np
import pytest
import torch
from conftest import small_config
from games import Game

from duplex_sdk.analysis.diagnoses import diagnose
from duplex_sdk.analysis.evaluation import Evaluator
from duplex_sdk.analysis.figures import summarise
from duplex_sdk.analysis.reins import confirm
from duplex_sdk.envs.episodes import Episode
from duplex_sdk.envs.opening import open_world
from duplex_sdk.policy import Policy


def episodes(score, *traits):
    return [Episode(0, 0, score, 1, np.array(trait, float), np.zeros(0), False) for trait in traits]


def figures(*cast):
    return summarise(cast, episodes(-100, [0, 0], [0, 0]), {"x": 1, "y": 1}, floor=0.8, seed=0, reins={})


def test_figures_on_worked_numbers_with_negative_returns():
    result = figures(episodes(-20, [-1, 0], [1, 0]), episodes(-28, [3, 4], [3, 4]), episodes(-60, [3, 3], [3, 7]))
    assert [character.quality for character in result.characters] == pytest.approx([1, 0.9, 0.5])
    assert (result.spread, result.closest_pair, result.scatter) == pytest.approx((7 / 3, 1, 1))
    assert [character.duplicate_of for character in result.characters] == [None, None, "character-1"]
    assert [problem.split(".")[0] for problem in diagnose(result)] == [
        "character-2 is under the quality floor: 0",
        "character-2 duplicates character-1",
    ]


def test_a_cast_no_better_than_random_play_does_not_pass():
    result = figures(episodes(-101, [0, 0], [0, 0]))
    assert (result.worst_quality, result.spread) == (0, 0)
    assert "beats random play" in diagnose(result)[0]


def test_a_character_under_the_floor_is_reined_in_no_further_than_needed():
    class Throttle(Game):
        def earn(self, action):
            return float(action[0])

    config = small_config(Throttle, "cast.size=3")
    world = open_world(config)
    policy = Policy(world.layout, config).requires_grad_(False)
    for parameter in policy.parameters():
        parameter.zero_()
    policy.actor.first.weight[0, 1:] = torch.tensor([0.2, 0.19, 0.1])  # each character's throttle
    policy.actor.second.weight[0, 0] = policy.actor.head.weight[0, 0] = 1
    evaluator = Evaluator(world, policy, config, {"count": 1})
    assert evaluator.measure(200, 0).worst_quality < 0.6
    confirmed = confirm(evaluator)
    assert evaluator.measure(200, 0).worst_quality == pytest.approx(0.85, abs=0.07)
    assert policy.styles[:2].tolist() == [[1, 0, 0], [0, 1, 0]]
    reins = [character.reined_in for character in confirmed.characters]
    assert (reins[:2], reins[2].towards, reins[2].own_share) == ([None, None], "lead", policy.styles[2, 2])
    assert confirmed == evaluator.measure(confirmed.episodes, confirmed.seed)


def test_a_character_is_reined_in_only_in_the_context_where_it_misses_the_floor():
    class Throttle(Game):
        """Where it is flat, half a throttle is as good as a full one."""

        def reset(self, seed, options):
            self.most = 0.09 if options["road"] == "flat" else 1
            return super().reset(seed=seed)

        def earn(self, action):
            return float(np.clip(action[0], -self.most, self.most))

    config = small_config(Throttle, "cast.size=2", "contexts.road.choices=[flat, steep]")
    world = open_world(config)
    policy = Policy(world.layout, config).requires_grad_(False)
    for parameter in policy.parameters():
        parameter.zero_()
    policy.actor.first.weight[0, -2:] = torch.tensor([0.2, 0.1])
    policy.actor.second.weight[0, 0] = policy.actor.head.weight[0, 0] = 1
    confirmed = confirm(Evaluator(world, policy, config, {"count": 1}))
    rein = confirmed.characters[1].reined_in
    assert rein.where == [{"road": "steep"}]
    assert policy.styles[:, 1].tolist() == pytest.approx([0, 1, 0, rein.own_share])
    assert confirmed.worst_quality > 0.75
