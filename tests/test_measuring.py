"""How many episodes a verdict gets, and reining in, with networks that are wired by hand."""

import numpy as np
import pytest
import torch
from conftest import adap_config, new_policy, small_config
from games import Game, box

from duplex_sdk.algorithms.common.floor import enforce_floor
from duplex_sdk.envs.open import open_world
from duplex_sdk.evaluation.allowance import Allowance
from duplex_sdk.evaluation.calibration import Calibrator
from duplex_sdk.evaluation.calibration.difficulty import Point, fitted_impairments
from duplex_sdk.evaluation.crowds import fit_crowd
from duplex_sdk.evaluation.evaluator import Evaluator
from duplex_sdk.evaluation.measuring import Measurer, pages_for
from duplex_sdk.results.lineup import Lineup
from duplex_sdk.results.scorebook import RANDOM, UNTRAINED, Scorebook
from duplex_sdk.results.summary import summarise
from duplex_sdk.spec.sphere import Sphere


class Throttle(Game):
    def earn(self, action):
        return float(action[0])


def wired(game, throttles, *overrides):
    """A measurer for characters that each hold one throttle."""
    config = small_config(game, f"cast.size={len(throttles)}", *overrides)
    world = open_world(config)
    policy = new_policy(world.layout, config).requires_grad_(False)
    for parameter in policy.parameters():
        parameter.zero_()
    policy.actor.first.weight[0, -len(throttles) :] = torch.tensor(throttles).atanh()
    policy.actor.second.weight[0, 0] = policy.actor.head.weight[0, 0] = 1
    return measurer_of(world, policy, config)


def measurer_of(world, policy, config):
    book = Scorebook(seed=0, pages=pages_for(config, config.context_space.drawn_grid()))
    return Measurer(Evaluator(world, policy, config), book, training_steps=10**6)


def figures_of(measurer, reins=None):
    lineup = Lineup.of_trained(measurer.evaluator.policy.personalities())
    measurer.settle(lineup)
    return summarise(measurer.book, lineup, 0.8, {"count": 1}, reins or {})


def test_close_calls_get_more_episodes_and_clear_ones_fewer():
    figures = figures_of(wired(Throttle, [0.9, 0.4, 0.9 * 0.83, 0.9 * 0.95]))
    verdicts = [(character.episodes, character.meets_floor) for character in figures.characters[1:]]
    assert verdicts == [(16, False), (pytest.approx(128, abs=32), True), (20, True)]


def test_random_play_goes_on_until_the_qualities_can_rest_on_it():
    rough, fine = (wired(Throttle, [throttle]) for throttle in (0.95, 0.5))
    for measurer in (rough, fine):
        figures = figures_of(measurer)
        assert figures.random_error < 0.025 * (figures.best_return - figures.random_return)
    assert rough.book.pages[0].samples[RANDOM].episodes < fine.book.pages[0].samples[RANDOM].episodes


def test_random_play_stays_rough_in_a_short_run_unless_a_close_call_rests_on_it(monkeypatch):
    monkeypatch.setattr("duplex_sdk.evaluation.planning.RANDOM_STEPS", 0)
    clear, close = wired(Throttle, [0.9, 0.9]), wired(Throttle, [0.9, 0.9 * 0.84])
    for measurer in (clear, close):
        measurer.training_steps = 1000
        figures_of(measurer)
    assert clear.book.pages[0].samples[RANDOM].episodes == 8 < close.book.pages[0].samples[RANDOM].episodes


def test_an_untrained_network_plays_little_where_the_gain_is_large():
    good, idle = wired(Throttle, [0.9]), wired(Throttle, [-0.5])
    assert [figures_of(each).learned for each in (good, idle)] == [True, False]
    assert [each.book.pages[0].samples[UNTRAINED].episodes for each in (good, idle)] == [4, 16]


def test_random_play_and_crowds_go_the_same_way_in_any_batches():
    evaluator = wired(Throttle, [0.9, 0.3]).evaluator
    crowd = evaluator.policy.personalities()
    for play in (
        lambda seeds: evaluator.play_at_random(seeds)[0],
        lambda seeds: [agent for (agent,) in evaluator.play_crowd(crowd, seeds, {})],
    ):
        whole = [episode.score for episode in play(range(12))]
        assert whole == pytest.approx([episode.score for episode in play(range(5)) + play(range(5, 12))])
        assert len(set(whole)) > 1


def test_short_of_time_a_clear_miss_is_reined_in_before_a_close_call_is_pursued():
    measurer = wired(Throttle, [0.6, 0.6 * 0.81, 0.3])
    measurer.evaluator.allowance = Allowance(episode_steps=5, deadline=lambda played, _: max(5 * 200 - played, 0))
    assert list(enforce_floor(measurer)) == ["character-2"]
    assert measurer.evaluator.allowance.ran_out


def test_single_episodes_are_fitted_with_a_falling_curve():
    points = [Point(0.2, 0.4, 1), Point(0.4, 0.8, 1), Point(0.6, 0.2, 1)]  # the first two become one, at (0.3, 0.6)
    assert fitted_impairments(np.array([0.8, 0.4]), points) == pytest.approx([0.15, 0.45], abs=0.005)


def test_a_rare_fall_is_found_before_a_character_is_confirmed():
    class Ledge(Throttle):
        """Under full throttle, one episode in five is lost, though none of the first twenty."""

        def earn(self, action):
            falls = self.np_random_seed >= 20 and self.np_random_seed % 5 == 0 and 0.8 < action[0] < 0.85
            return 0.0 if falls else super().earn(action)

    character = figures_of(wired(Ledge, [0.9, 0.81])).characters[1]
    assert character.quality < 0.8
    assert not character.meets_floor


def test_a_cast_that_only_beats_random_play_has_learned_nothing():
    class Calm(Game):
        def earn(self, action):
            return -3 * max(abs(float(action[0])) - 0.8, 0)

    idle = figures_of(wired(Calm, [0.0, 0.0]))
    assert idle.best_return - idle.random_return > 2 * idle.random_error
    assert (idle.learned, idle.characters[0].meets_floor) == (False, False)
    assert figures_of(wired(Throttle, [0.9, 0.9])).learned


def test_a_hazard_that_only_random_play_meets_hides_no_learning():
    class Lava(Throttle):
        def earn(self, action):
            return super().earn(action) - 5000 * (action[0] < -0.9)

    assert figures_of(wired(Lava, [0.9])).learned


def test_a_character_under_the_floor_is_reined_in_no_further_than_needed():
    measurer = wired(Throttle, [0.6, 0.58, 0.3])
    assert figures_of(measurer).worst_quality < 0.6
    figures = figures_of(measurer, enforce_floor(measurer))
    assert figures.worst_quality == pytest.approx(0.86, abs=0.05)
    assert all(character.meets_floor for character in figures.characters)
    styles, rein = measurer.evaluator.policy.personality.reins, figures.characters[2].reined_in
    assert styles[:2].tolist() == [[1, 0, 0], [0, 1, 0]]
    assert (rein.towards, rein.own_share) == ("lead", pytest.approx(float(styles[2, 2])))


def test_a_character_gives_up_its_whole_style_if_no_less_holds_the_floor():
    class Tightrope(Game):
        def earn(self, action):
            return float(abs(action[0] - 0.9) < 0.005)

    measurer = wired(Tightrope, [0.9, 0.3])
    character = figures_of(measurer, enforce_floor(measurer)).characters[1]
    assert (character.meets_floor, character.reined_in.own_share) == (True, 0)


def test_a_character_is_reined_in_only_in_the_context_where_it_misses_the_floor():
    class Roads(Game):
        """Where it is flat, half a throttle is as good as a full one."""

        def reset(self, seed, options):
            self.most = 0.25 if options["road"] == "flat" else 1
            return super().reset(seed=seed)

        def earn(self, action):
            return float(np.clip(action[0], -self.most, self.most))

    measurer = wired(Roads, [0.6, 0.3], "contexts.road.choices=[flat, steep]")
    figures = figures_of(measurer, enforce_floor(measurer))
    rein = figures.characters[1].reined_in
    assert rein.where == [{"road": "steep"}]
    layer = measurer.evaluator.policy.personality
    own_shares = layer.anchors.values_of(layer.reins.view(2, 2, 2)[:, 1])[:, 1]
    assert own_shares.tolist() == pytest.approx([1, rein.own_share])
    again = figures_of(measurer_of(measurer.evaluator.world, measurer.evaluator.policy, measurer.evaluator.config))
    for kept, replayed in zip(figures.by_context, again.by_context, strict=True):
        assert kept.characters[1].mean_return == pytest.approx(replayed.characters[1].mean_return, abs=1e-4)
    assert figures.characters[1].meets_floor


def adap_echo(least):
    """Two characters whose stick follows the first number of their latents, in a game that pays away from 0."""

    class Ridges(Game):
        def earn(self, action):
            return float(abs(action[0]) >= least) - float(abs(action[0]) > 0.6)

    config = adap_config(Ridges, "cast.size=2", "algorithm.model=concatenation")
    world = open_world(config)
    policy = new_policy(world.layout, config).requires_grad_(False)
    for parameter in policy.parameters():
        parameter.zero_()
    policy.actor.mixer.weight[0, 0] = policy.actor.second.weight[0, 0] = policy.actor.head.weight[0, 0] = 1
    policy.personality.latents[:] = torch.tensor([[0.8, 0.6, 0], [-0.8, 0.6, 0]])
    measurer = measurer_of(world, policy, config)
    assert all(character.meets_floor for character in figures_of(measurer).characters)
    return measurer


def test_a_crowd_is_drawn_in_only_as_far_as_the_floor_needs():
    assert fit_crowd(adap_echo(least=0.02)) == 1
    measurer = adap_echo(least=0.35)
    cast, reach = measurer.evaluator.policy.personalities(), fit_crowd(measurer)
    able = [(np.abs(Sphere(3).crowd(cast, each, 500, 1)[:, 0]) > 0.41).mean() for each in (1, reach)]
    assert able[0] < 0.7 < 0.9 < able[1]
    assert reach > 0.1


def test_a_blend_that_cannot_be_corrected_is_named():
    measurer = adap_echo(least=0.35)
    (weak,) = Calibrator(measurer, {}).calibrate().weak_blends
    assert weak.characters == ("lead", "character-1")
    assert weak.quality < 0.1


def test_a_dial_has_a_verdict_for_each_character():
    class Lean(Throttle):
        action_space = box(-1, 1, 2)

    traits = {"lean": {"function": lambda _, action, __: action[1], "dial": True}}
    config = small_config(Lean, "cast.size=2", traits=traits)
    world = open_world(config)
    policy = new_policy(world.layout, config).requires_grad_(False)
    for parameter in policy.parameters():
        parameter.zero_()
    policy.actor.head.bias[0] = 2
    policy.actor.first.weight[0, 1:] = torch.tensor([1, -2, 0.5])  # the dial gets through only for the lead
    policy.actor.second.weight[0, 0] = policy.actor.head.weight[1, 0] = 1
    measurer = measurer_of(world, policy, config)
    figures_of(measurer)
    (dial,) = Calibrator(measurer, {"lean": 1}).calibrate().dials
    assert (dial.moves, dial.works, dial.held_back) == ([True, False], False, [False, False])
