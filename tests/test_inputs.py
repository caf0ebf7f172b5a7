"""Training and the runtime accept the same observations and masks, from every kind of game."""

from contextlib import closing
from functools import partial

import numpy as np
import pytest
from conftest import small_config, train_small
from games import Game, box
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit
from pettingzoo import ParallelEnv

from duplex_sdk import ConfigError, DuplexError, GameError
from duplex_sdk.envs.open import open_world
from duplex_sdk.envs.teams import random_actions

SEEN = {"eye": np.zeros((10, 8, 1), np.float32), "lamp": 2, "x": np.float32([0, 0]), "health": np.float32([1])}
MASK = [1, 0, 1, 0, 1]


class Shown(Game):
    """From its second step on, it shows `change` in place of parts of its observation, or of its mask."""

    observation_space = spaces.Dict(
        eye=spaces.Box(0, 1, (10, 8, 1)), lamp=spaces.Discrete(3, start=1), x=box(-1, 1, 2), health=box(0, 1)
    )
    action_space = spaces.MultiDiscrete([3, 2])

    def __init__(self, change=None):
        super().__init__(4)
        self.change = change or {}

    def observe(self):
        return SEEN | {key: value for key, value in self.change.items() if key != "mask" and self.steps > 1}

    def report(self):
        return {"action_mask": self.change.get("mask", MASK) if self.steps > 1 else MASK}


class Pair(ParallelEnv):
    """Two agents, each in a Gymnasium game of its own."""

    possible_agents = ("a", "b")

    def __init__(self, game):
        self.games = {agent: game() for agent in self.possible_agents}

    def observation_space(self, agent):
        return self.games[agent].observation_space

    def action_space(self, agent):
        return self.games[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.games)
        return self.by_agent([game.reset(seed=seed + i) for i, game in enumerate(self.games.values())])

    def step(self, actions):
        result = self.by_agent([game.step(actions[agent]) for agent, game in self.games.items()])
        self.agents = [] if any(game.steps >= game.length for game in self.games.values()) else self.agents
        return result

    def by_agent(self, results):
        return tuple(dict(zip(self.games, part, strict=True)) for part in zip(*results, strict=True))


def play(game, *overrides):
    """The masks that training sees in a few random steps."""
    masks, random = [], np.random.default_rng(0)
    with closing(open_world(small_config(game, "env.copies=2", *overrides))) as world:
        rows = world.start([0, 1], restart=True)
        for _ in range(12):
            masks.append(rows["mask"][rows.deciding])
            world.send(random_actions(world.layout, masks[-1], random))
            rows = world.receive()
    return np.concatenate(masks)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train_small(Shown, tmp_path_factory.mktemp("shown") / "run", "cast.size=1", steps=50).model


def act(model, change):
    game = Shown(change)
    game.steps = 2
    return model.act(game.observe(), "lead", action_mask=game.report()["action_mask"])


REFUSED = [
    ({"eye": np.zeros((8, 10, 1))}, r"observation\.eye has shape \[8, 10, 1\].*\[10, 8, 1\]"),
    ({"eye": np.full((10, 8, 1), 200.0)}, r"observation\.eye holds values from 200 to 200.*0 to 1"),
    ({"eye": np.full((10, 8, 1), -0.5)}, r"observation\.eye holds values from -0.5"),
    ({"eye": np.full((10, 8, 1), np.nan)}, r"observation\.eye holds NaN"),
    ({"lamp": 0}, r"observation\.lamp is 0.*from 1 to 3"),
    ({"lamp": 7}, r"observation\.lamp is 7"),
    ({"lamp": 1.5}, r"observation\.lamp is 1.5"),
    ({"lamp": "2"}, r"observation\.lamp should be an array of numbers"),
    ({"lamp": None}, r"observation\.lamp is missing"),
    ({"x": [[0], [0]]}, r"observation\.x has shape \[2, 1\]"),
    ({"x": [0, [0, 0]]}, r"observation\.x should be an array of numbers"),
    ({"x": [0, 1e39]}, r"observation\.x.*Make it finite"),
    ({"mask": [1, 0, 1, 0, 0]}, "forbids a whole branch"),
    ({"mask": [0, 255, 0, 1, 1]}, "action_mask holds 255"),
    ({"mask": [-1, 0, 1, 1, 1]}, "action_mask holds -1"),
    ({"mask": [0, -np.inf, 0, 0, 0]}, "action_mask holds -inf"),
    ({"mask": [1, 1, 1]}, "should hold 5 numbers"),
    ({"mask": ([1, 1], [1, 1, 1])}, r"branches have \[3, 2\]"),
    ({"mask": None}, "should hold 5 numbers"),
]


@pytest.mark.parametrize(("change", "message"), REFUSED)
def test_training_and_the_runtime_refuse_alike(model, change, message):
    for game in (partial(Shown, change), partial(Pair, partial(Shown, change))):
        with pytest.raises(GameError, match=message) as refusal:
            play(game)
        assert "\n" not in str(refusal.value)
    with pytest.raises(ConfigError, match=message):
        act(model, change)


@pytest.mark.parametrize(
    "change",
    [
        {"x": [1.5, -3]},
        {"x": np.array([1, 0.5], object)},
        {"health": 0.5},
        {"lamp": 3.0},
        {"eye": np.full((10, 8, 1), 1 + 1e-6)},
        {"mask": np.array(MASK, bool)},
        {"mask": [np.array([1, 0, 1]), np.array([0, 1])]},
        {"mask": ([1, 0, 1], [0, 1])},
    ],
)
def test_training_and_the_runtime_accept_alike(model, change):
    assert (play(partial(Shown, change)) == MASK).all()
    assert act(model, change).tolist() in ([0, 1], [2, 1])


def test_vector_environments_and_workers_are_checked_too():
    with pytest.raises(GameError, match=r"observation\.lamp is 7"):
        play(lambda: SyncVectorEnv([partial(Shown, {"lamp": 7})] * 2))
    with pytest.raises(GameError, match=r"^A copy's observation does not have the shape"):
        play(lambda: SyncVectorEnv([partial(Shown, {"eye": np.zeros((8, 10, 1))})] * 2))
    with pytest.raises(GameError, match=r"observation\.x has shape \[3\]"):
        play("test_inputs:Shown", "env.workers=1", "env.kwargs={change: {x: [1, 2, 3]}}")


def test_one_bad_row_refuses_a_batch(model):
    seen = {key: np.array([value] * 2) for key, value in SEEN.items()}
    assert model.act(seen, "lead", action_mask=(np.array(MASK), np.array([0, 1, 0, 1, 0])))[1].tolist() == [1, 0]
    with pytest.raises(ConfigError, match="forbids a whole branch"):
        model.act(seen, "lead", action_mask=[MASK, [0, 0, 0, 1, 1]])


def test_an_episodes_last_observation_may_leave_its_choices():
    class Falling(Shown):
        def observe(self):
            return SEEN | {"lamp": -1 if self.steps == self.length else 1}

    assert len(play(Falling)) == 24


class Doors(Game):
    """Its mask comes only from a method."""

    action_space = spaces.Discrete(3)

    def observe(self):
        self.locked = self.np_random.integers(3)
        return super().observe()

    def earn(self, action):
        assert action != self.locked
        return 0

    def action_masks(self):
        return np.arange(3) != self.locked


class AskedByAgent(Pair):
    def action_masks(self, agent):
        return self.games[agent].action_masks()


class AskedForAll(Pair):
    def action_masks(self):
        return {agent: game.action_masks() for agent, game in self.games.items()}


@pytest.mark.parametrize(
    "game",
    [
        Doors,
        lambda: TimeLimit(Doors(ending="terminated"), 3),
        partial(AskedByAgent, Doors),
        partial(AskedForAll, Doors),
        *(partial(SyncVectorEnv, [lambda: TimeLimit(Doors(), 3)] * 2, autoreset_mode=mode) for mode in AutoresetMode),
    ],
)
def test_a_mask_is_read_from_action_masks(game):
    masks = play(game)
    assert (masks.sum(1) == 2).all()
    assert (masks.min(0) == 0).all()


def returning(change):
    class Malformed(Game):
        def step(self, action):
            return change(*super().step(action))

    return Malformed


class OldReset(Game):
    def reset(self):
        return self.observe()


class BareReset(Game):
    def reset(self, **options):
        return super().reset(**options)[0]


class Spaceless(Game):
    action_space = None


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (returning(lambda o, r, *_: (o, r, False, {})), "five values.*returned 4"),
        (lambda: TimeLimit(returning(lambda o, r, *_: (o, r, False, {}))(), 9), "five values.*got 4"),
        (partial(Pair, returning(lambda o, r, *_: (o, r, False, {}))), "five values.*returned 4"),
        (returning(lambda *_: None), "five values.*returned None"),
        (returning(lambda o, _, *rest: (o, np.ones(2), *rest)), r"reward should be one number.*\[1\., 1\.\]"),
        (returning(lambda o, _, *rest: (o, None, *rest)), "reward should be one number"),
        (partial(Pair, returning(lambda o, _, *rest: (o, {"hit": 1}, *rest))), "reward should be one number"),
        (returning(lambda o, r, _, *rest: (o, r, [False, True], *rest)), "terminated should be True or False"),
        (returning(lambda o, r, *_: (o, r, False, {}, False)), "truncated should be True or False"),
        (returning(lambda *result: (*result[:4], None)), "info should be a dict"),
        (OldReset, r"seed=None, options=None"),
        (BareReset, r"should return \(observation, info\)"),
        (Spaceless, "no action_space"),
    ],
)
def test_a_malformed_result_gets_one_line(game, message):
    with pytest.raises(DuplexError, match=message) as refusal:
        play(game)
    assert "\n" not in str(refusal.value)


def test_the_games_own_failure_to_unpack_keeps_its_traceback():
    with pytest.raises(GameError, match=r"(?s)Traceback.*test_inputs\.py"):
        play(returning(lambda *result: [a for a, _, _ in [result]]))
