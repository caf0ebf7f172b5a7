"""Many agents: PettingZoo's parallel games, and Gymnasium's vector environments."""

from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import small_config, train_small
from games import Game, TwoRoutes, box
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo import ParallelEnv
from test_runs import interrupt_at, weights

import duplex_sdk
from duplex_sdk import ConfigError
from duplex_sdk.algorithms.duplex.styles import EXPLORING
from duplex_sdk.algorithms.duplex.tuning import TUNING
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.world import TERMINATED, TRUNCATED
from duplex_sdk.evaluation.rollouts import play
from duplex_sdk.training import loop
from duplex_sdk.training.run import new_learner


class Party(ParallelEnv):
    """Each agent sees a cue of its own and the step. Subclasses say who is there and what is paid."""

    metadata, possible_agents, length = {}, ("a", "b", "c"), 4

    def observation_space(self, agent):
        return box(-9, 9, 2)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.random, self.steps = np.random.default_rng(seed), 0
        self.agents = self.present()
        return self.observe(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.steps += 1
        rewards = self.pay({agent: float(action == self.cues[agent]) for agent, action in actions.items()})
        over, present = self.steps >= self.length, self.present()
        everyone = list(dict.fromkeys([*actions, *present]))
        self.agents = [] if over else [agent for agent in everyone if agent in present]
        deaths, cuts = {agent: agent not in present for agent in everyone}, dict.fromkeys(everyone, over)
        return self.observe(everyone), rewards, deaths, cuts, {agent: {} for agent in everyone}

    def observe(self, agents):
        self.cues = {agent: self.random.integers(2) for agent in agents}
        return {agent: np.float32([cue, self.steps]) for agent, cue in self.cues.items()}

    def present(self):
        return list(self.possible_agents)

    def pay(self, right):
        return right


class Relay(Party):
    """a lives for steps 0 to 2 and again from 4; b from 1 to the end; c from 2 to 3."""

    length = 6

    def present(self):
        return [
            agent for agent, steps in {"a": (0, 1, 4, 5, 6), "b": range(1, 7), "c": (2,)}.items() if self.steps in steps
        ]


class Team(Party):
    """Each is paid only for what the others get right."""

    def pay(self, right):
        return {agent: sum(right.values()) - own for agent, own in right.items()}


class Duel(Party):
    possible_agents = ("red_0", "red_1", "blue_0", "blue_1")

    def pay(self, right):
        lead = right["red_0"] + right["red_1"] - right["blue_0"] - right["blue_1"]
        return {agent: lead if "red" in agent else -lead for agent in right}


def flawless(observation, mask):
    return int(observation[0])


def collect(config, rounds):
    with closing(open_world(config)) as world:
        learner = new_learner(config, world)
        rows = world.start(range(min(world.matches, config.env.copies)), restart=True)
        for _ in range(rounds):
            learner.observe(rows)
            world.send(learner.act())
            rows = world.receive()
    return learner


def transitions(learner, column):
    windows, columns = torch.stack(learner.collector.replay.sample(3000, 1)[:2], 1), learner.layout.columns
    steps, status = windows[..., columns["observation"].start + column], windows[:, 1, columns["status"].start]
    return {(*pair, ending) for pair, ending in zip(steps.int().tolist(), status.int().tolist(), strict=True)}


@pytest.mark.parametrize("workers", [0, 2])
def test_agents_that_spawn_and_die_each_have_their_own_episodes(workers):
    learner = collect(small_config("test_agents:Relay", f"env.workers={workers}", "env.copies=3"), 25)
    running = {(step, step + 1, 1) for step in range(5)}
    assert transitions(learner, 1) == running | {(1, 2, TERMINATED), (2, 3, TERMINATED), (5, 6, TRUNCATED)}
    assert learner.collector.steps == 3 * 4 * (2 + 2 + 5 + 1)


def test_a_cast_learns_while_agents_come_and_go(run):
    figures = train_small(Relay, run, "cast.size=1", steps=2500).figures
    assert figures.best_return == pytest.approx((2 + 2 + 5 + 1) / 4, abs=0.1)
    assert figures.random_return < 1.6


def test_explorers_each_have_a_personality_and_a_team_on_trial_shares_one():
    learner = collect(small_config(Party, "env.copies=40"), 1)
    styles, trials = learner.sampler.styles.reshape(40, 3, -1), learner.sampler.rated_character.reshape(40, 3)
    assert (trials == trials[:, :1]).all()
    mixed = (styles != styles[:, :1]).any((1, 2))
    assert not mixed[trials[:, 0] != EXPLORING].any()
    assert mixed[trials[:, 0] == EXPLORING].mean() > 0.7


def test_team_spirit_teaches_what_only_pays_the_others(tmp_path):
    selfish, spirited = (
        train_small(Team, tmp_path / str(share), "cast.size=1", f"env.team_spirit={share}", steps=5000).figures
        for share in (0, 1)
    )
    assert spirited.best_return > 7.5
    assert selfish.random_return == pytest.approx(spirited.random_return, abs=0.4)
    assert spirited.random_return < 4.5


@pytest.mark.parametrize(("opponent", "best"), [(None, 4), (flawless, 0)])
def test_two_teams_are_found_and_measured_against_a_fixed_opponent(run, opponent, best):
    figures = train_small(
        Duel, run, "cast.size=2", "algorithm.diversity=0", steps=6000, env={"opponent": opponent}
    ).figures
    assert figures.best_return == pytest.approx(best, abs=0.8)
    assert figures.random_return == pytest.approx(best - 4, abs=0.8)
    assert figures.learned


def test_unequal_teams_are_found_from_a_late_result_whatever_their_spirit():
    class Siege(Party):
        length = 300

        def pay(self, right):
            result = (self.steps == self.length) * (2 * right["a"] - 1)
            return {"a": result, "b": -result, "c": -result}

    with closing(open_world(small_config(Siege, "env.team_spirit=1"))) as world:
        assert world.world.teams.tolist() == [0, 1, 1]


def test_without_teams_a_duel_averages_zero():
    with closing(open_world(small_config(Duel, "env.teams=[]"))) as world:
        assert {episode.score for episode in play(world, lambda rows, _: rows["observation"][:, :1], range(4))} == {0}


def test_the_cast_plays_itself_in_half_of_training_and_those_matches_are_not_rated():
    learner = collect(small_config(Duel, "env.copies=8", "env.teams=[[red_*], [blue_0, blue_1]]"), 1)
    assert (learner.collector.replay.open.reshape(8, 2, 2) >= 0).all(2).tolist() == [[0, 1], [1, 0], [1, 1], [1, 1]] * 2
    assert (learner.sampler.rated_character.reshape(2, 4, 4)[:, 2:] == EXPLORING).all()


@pytest.mark.parametrize("game", [Relay, Duel])
def test_many_agents_resume_exactly(tmp_path, monkeypatch, game):
    train_small(game, tmp_path / "unbroken", steps=900)
    with monkeypatch.context() as patch:
        interrupt_at(patch, 0.6)
        with pytest.raises(KeyboardInterrupt):
            train_small(game, tmp_path / "broken", steps=900)
    train_small(game, tmp_path / "broken", steps=900, resume=True)
    assert weights(tmp_path / "broken") == weights(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"id": "mpe2.simple_spread_v4:env"}, "parallel_env"),
        ({"id": "mpe2.simple_tag_v4:parallel_env"}, "observation space of agent_0.*pad"),
        ({"id": Duel, "teams": [["red_*"], ["blue_0"]]}, "each agent in one of two teams.*blue_1"),
        ({"id": Party, "opponent": flawless}, "needs a game with two teams"),
        ({"id": Duel, "opponent": lambda *_: 7}, "env.opponent chose 7"),
        ({"id": Game, "team_spirit": 1}, "for PettingZoo games"),
    ],
)
def test_games_of_many_that_cannot_be_trained_say_why(env, message):
    with pytest.raises(ConfigError, match=message):
        duplex_sdk.check({"env": env})


def test_a_cooperative_game_from_pettingzoo_is_one_team():
    assert not duplex_sdk.check(
        {"env": {"id": "mpe2.simple_spread_v4:parallel_env", "workers": 0, "copies": 4}}
    ).two_teams


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_invents_no_transition_however_it_resets(mode):
    class Counted(Game):
        def report(self):
            return {"count": float(self.steps)} if self.steps else {}

    games = [partial(Counted, 3, "terminated"), partial(Counted, 5)]
    config = small_config(lambda: SyncVectorEnv(games, autoreset_mode=mode), traits={"count": {"info": "count"}})
    running = {(step, step + 1, 1) for step in range(4)}
    assert transitions(collect(config, 40), 0) == running | {(2, 3, TERMINATED), (4, 5, TRUNCATED)}
    with closing(open_world(config)) as world:
        episodes = play(world, lambda rows, _: np.zeros((len(rows), 1)), range(7))
    assert {(episode.score, *episode.traits) for episode in episodes} == {(3, 2), (5, 3)}


def test_a_cast_learns_in_a_vector_environment_handed_over_as_it_is(run):
    games, traits = SyncVectorEnv([TwoRoutes] * 12), {"lane": {"observation": 0}}
    cast = train_small(games, run, "cast.size=2", "cast.quality_floor=0.6", traits=traits, steps=10_000)
    assert [character.traits["lane"] for character in cast.evaluate().characters] == pytest.approx([1, -1], abs=0.15)


def test_an_endless_episode_in_a_vector_environment_is_cut_off():
    config = small_config(lambda: SyncVectorEnv([partial(Game, np.inf)]), "env.max_episode_steps=2")
    assert transitions(collect(config, 5), 0) == {(0, 1, 1), (1, 2, TRUNCATED)}
    with closing(open_world(small_config(lambda: SyncVectorEnv([Game] * 2), "env.max_episode_steps=3"))) as world:
        assert [e.length for e in play(world, lambda rows, _: np.zeros((len(rows), 1)), range(5))] == [3] * 5


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_episode_of_a_vector_environment_gets_its_context(mode):
    class Paid(Game):
        def reset(self, seed=None, options=None):
            self.wage = (options or {}).get("wage", 0)
            return super().reset(seed=seed)

        def earn(self, action):
            return self.wage

    games = [partial(Paid, 2), partial(Paid, 3)]
    config = small_config(lambda: SyncVectorEnv(games, autoreset_mode=mode), contexts={"wage": {"range": [1, 3]}})
    with closing(open_world(config)) as world:
        episodes = play(world, lambda rows, _: np.zeros((len(rows), 1)), range(7), {"wage": 2})
    assert {episode.score / episode.length for episode in episodes} == {2}


def test_gymnasiums_own_vectorised_game_is_accepted():
    assert 10 < duplex_sdk.check(partial(gym.make_vec, "CartPole-v1", 8)).random_return < 40


def test_a_long_duel_gets_past_its_first_episodes(run, monkeypatch):
    class LongDuel(Duel):
        length = 12

    monkeypatch.setitem(vars(TUNING), "long_episode", 10)
    monkeypatch.setitem(vars(TUNING), "opening_episode", 5)
    starts = []

    def counted(*arguments):
        starts.append(arguments)
        assert len(starts) < 30, "training keeps beginning again"
        return start(*arguments)

    start = loop._start
    monkeypatch.setattr(loop, "_start", counted)
    train_small(LongDuel, run, "cast.size=1", "env.copies=4", steps=1500)
    assert len(starts) > 2


@pytest.mark.parametrize(
    ("game", "share"), [(Team, 1 / 3), (Duel, 1 / 3), (Game, 1), (partial(SyncVectorEnv, [Game] * 3), 1)]
)
def test_agents_that_share_a_match_learn_more_gently(game, share):
    learner = collect(small_config(game, "env.workers=0"), 3)
    learner.refresh(0)
    assert learner.update.state.hyper.critic_lr.item() == pytest.approx(3e-3 * share)
