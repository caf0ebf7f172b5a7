import numpy as np
import pytest
import torch
from conftest import small_config
from games import Game, Odd, box
from hypothesis import given, settings
from hypothesis import strategies as st

from duplex_sdk.algorithms.common.replay import Replay, fitting_capacity
from duplex_sdk.algorithms.duplex.equations import n_step_return
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.translation.fields import observation_fields
from duplex_sdk.envs.world import FIRST, RUNNING, TERMINATED, Rows
from duplex_sdk.errors import ConfigError
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.training.run import new_learner

CPU = torch.device("cpu")


def play(config, rounds):
    world = open_world(config)
    learner = new_learner(config, world)
    rows = world.start(range(world.matches), restart=True)
    for _ in range(rounds):
        learner.observe(rows)
        world.send(learner.act())
        rows = world.receive()
    return learner


def test_autoreset_invents_no_transition():
    lengths = iter([1, 3, 5])  # the first is the try-out
    learner = play(small_config(lambda: Game(next(lengths)), "env.copies=2"), 31)
    first, last, *_ = learner.collector.replay.sample(2000, 1)
    windows = torch.stack([first, last], 1)
    counters = windows[..., learner.layout.columns["observation"].start].int().tolist()
    last = windows[:, 1, learner.layout.columns["status"].start] > RUNNING
    assert set(map(tuple, counters)) == {(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)}
    assert {tuple(pair) for pair, ends in zip(counters, last, strict=True) if ends} == {(2, 3), (4, 5)}
    styles = windows[..., learner.update.columns["style"]]
    assert torch.equal(styles[:, 0], styles[:, 1])
    assert len(styles[:, 0].unique(dim=0)) > 2
    assert learner.collector.steps == 60


@pytest.mark.parametrize(("ending", "expected"), [("truncated", 10), ("terminated", 1)])
def test_targets_bootstrap_from_the_final_observation_only_after_a_time_limit(ending, expected):
    learner = play(small_config(lambda: Game(1, ending), "precision=float32", "cast.size=1"), 3)
    update = learner.update
    update.state.hyper.discounts.fill_(0.9)

    def ten_at_the_end_and_100_at_the_start(hyper, actor, critic, situation, *_):
        return (100 - 90 * situation[:, :1]).expand(-1, 3), torch.zeros(len(situation), 2)

    update._policy_values = ten_at_the_end_and_100_at_the_start
    first, last, obs, cumulants, taken = learner.collector.replay.sample(64, 3)
    returns = n_step_return(cumulants, taken, update.state.hyper.discounts)
    inputs = first, last, obs, returns, taken.sum(1, keepdim=True), torch.zeros(64, 1), torch.rand(64, 6)
    game, _, successor = update.critic_round(update.state, *inputs)[0].params.target_moments[0]
    assert game.item() == successor.item() == pytest.approx(expected)


def test_stored_observations_are_copies():
    learner = play(small_config(Odd, "env.copies=1"), 4)
    rows = learner.collector.replay.since(0)["table"]
    assert rows[:, learner.layout.columns["observation"].start].tolist() == [1000, 1001, 1002, 1003]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=80), st.integers(4, 30))
def test_windows_follow_one_episode_whenever_agents_report_and_as_the_ring_wraps(reports, capacity):
    layout = Layout(observations=observation_fields(box(0, 1, 2)), actions=(), traits=())
    replay = Replay(capacity, 4, layout, 3, 5, CPU)
    episodes, open_episodes = iter(range(1000)), {}
    for seat, ends in [*reports, (4, False), (4, False)]:
        rows = []
        if seat in open_episodes:
            episode, step = open_episodes[seat] = open_episodes[seat][0], open_episodes[seat][1] + 1
            rows.append([TERMINATED if ends else RUNNING, step, episode, step])
        if seat not in open_episodes or ends:
            open_episodes[seat] = next(episodes), 0
            rows.append([FIRST, 0, *open_episodes[seat]])
        table = np.array(rows, np.float32)
        replay.add(Rows(layout, np.full(len(rows), seat), table, table[:, 2]), table)
    first, last, obs, cumulants, taken = replay.sample(200, 3)
    assert torch.equal(first[:, 2], last[:, 2])
    assert torch.equal(last[:, 3] - first[:, 3], taken.sum(1))
    assert taken[:, 0].all()
    steps_taken = first[:, 3:] + torch.arange(1, 4)
    assert torch.equal(cumulants[..., 0] * taken, steps_taken * taken)  # each step's reward is its number
    episodes, steps = obs[1].view(-1, 3, 2).unbind(2)
    assert (episodes == first[:, 2:3]).all()
    assert torch.equal(steps[:, 1:], last[:, 3:] + torch.tensor([-1, 0]))


def test_a_replay_larger_than_memory_is_refused_at_once():
    with pytest.raises(ConfigError, match=r"algorithm\.replay_size"):
        fitting_capacity(10**12, 40)


def test_the_default_replay_shrinks_for_wide_rows():
    assert (fitting_capacity(None, 40), fitting_capacity(None, 2496)) == (10**6, 10**5)
