"""Contexts: from the config to the export, and the learner on agents that report at different times."""

import numpy as np
import pytest
import torch
from conftest import small_config, train_small
from games import Game, box

import duplex_sdk
from duplex_sdk import ConfigError
from duplex_sdk.envs.translation.fields import action_fields, observation_fields
from duplex_sdk.envs.world import FIRST, TERMINATED, Rows
from duplex_sdk.evaluation.rollouts import play_at_random
from duplex_sdk.export.graph import Inputs
from duplex_sdk.export.verify import verified_graph
from duplex_sdk.networks.anchors import nearness
from duplex_sdk.runtime import Model
from duplex_sdk.spec.spaces import Layout
from duplex_sdk.training.run import new_learner


class Ranges:
    """One shot per episode. In context 0 the target is at -0.5 and pays 1; in context 10 it is at 0.5 and pays 0.3."""

    seats, matches, time_limit = 16, 16, 1
    layout = Layout(
        observations=observation_fields(box(0, 1)),
        actions=action_fields(box(-1, 1)),
        traits=("aim",),
        contexts=((0.0,), (10.0,)),
    )

    @property
    def playing(self):
        return bool(self.shots or self.deciding)

    def start(self, seeds, restart, context=None):
        self.random, self.restart, self.shots = np.random.default_rng(0), restart, {}
        return self.report([], list(range(len(seeds))))

    def send(self, actions):
        self.shots |= dict(zip(self.deciding, actions[:, 0], strict=True))

    def receive(self):
        landed = [seat for seat in self.random.permutation(list(self.shots)) if self.random.random() < 0.6]
        return self.report(landed, landed if self.restart else [])

    def report(self, finished, starting):
        table = []
        for seat in finished:
            far, aim = seat % 2, self.shots.pop(seat)
            table.append([TERMINATED, (0.3 if far else 1) * -((aim - far + 0.5) ** 2), aim, 0, 10 * far])
        table += [[FIRST, 0, 0, 0, 10 * (seat % 2)] for seat in starting]
        self.deciding = starting
        seats = np.array(finished + starting, int)
        matches = self.random.integers(2**40, size=len(seats)) if self.restart else seats
        return Rows(self.layout, seats, np.reshape(table, (-1, 5)), matches)


def test_nearness_interpolates_between_anchors_in_their_own_units():
    weights = nearness(torch.tensor([[0.0], [500.0], [1000.0]]), torch.tensor([[0.0], [1000.0]]))
    assert weights.flatten().tolist() == pytest.approx([1, 0, 0.5, 0.5, 0, 1], abs=0.02)


def test_each_context_gets_its_own_cast_and_its_own_floor():
    config, world, steps = (
        small_config("unused", "cast.size=2", "cast.quality_floor=0.7"),
        Ranges(),
        16_000,
    )
    torch.manual_seed(0)
    learner = new_learner(config, world)
    policy = learner.policy
    learner.set_baseline(play_at_random(world, policy, range(64)), world.time_limit)
    rows = world.start(range(world.seats), restart=True)
    while learner.collector.steps < steps:
        learner.observe(rows)
        world.send(learner.act())
        learner.learn(learner.collector.steps / steps)
        rows = world.receive()

    graph = verified_graph(policy)
    assert [port.name for port in graph.inputs] == ["observation", "personality", "context"]
    for context, target in ((0, -0.5), (10, 0.5)):
        inputs = Inputs(np.array([[0, context]] * 2), policy.personalities(), *np.zeros((2, 2, 0)))
        lead, other = graph.act(inputs, "action")[0][:, 0]
        assert lead == pytest.approx(target, abs=0.1)
        assert abs(other - lead) > 0.15
        assert 1 - (other - target) ** 2 / (1 / 3 + 0.25) >= 0.7


class Windy(Game):
    """Pays for steering against the wind, or with it at sea. Neither is in the observation."""

    def __init__(self, reports=False):
        super().__init__(3)
        self.reports = reports

    def reset(self, seed, options=None):
        super().reset(seed=seed)
        self.wind = options["wind"]
        self.level = self.np_random.choice(["land", "sea"]) if self.reports else options["level"]
        return self.observe(), self.report()

    def report(self):
        return {"map": getattr(self, "level", None)}

    def earn(self, action):
        return -abs(action[0] - self.wind / 100 * (1 if self.level == "sea" else -1))


@pytest.mark.parametrize("reports", [False, True], ids=["drawn", "reported"])
def test_contexts_reach_the_game_the_policy_the_figures_and_the_export(run, reports):
    contexts = {"wind": {"range": [20, 80]}, "level": {"choices": ["land", "sea"], "info": "map" if reports else None}}
    env = {"kwargs": {"reports": reports}, "workers": 1}
    cast = train_small("test_contexts:Windy", run, "cast.size=1", steps=6000, contexts=contexts, env=env)
    assert [tuple(part.context.values()) for part in cast.figures.by_context] == [
        (wind, level) for wind in (20, 50, 80) for level in ("land", "sea")
    ]
    assert min(part.best_return for part in cast.figures.by_context) > -0.5
    model = Model.load(cast.export(run / "cast.onnx"))
    winds = [{"wind": 70, "level": "sea"}, {"wind": 30, "level": "land"}]
    assert model.act([[0], [0]], "lead", context=winds).ravel() == pytest.approx([0.7, -0.3], abs=0.15)
    assert [part.unseen for part in cast.evaluate(4, contexts={"wind": [50, "95"]}).by_context] == [0, 0, 1, 1]
    for context, message in (({"wind": 1}, "should set wind, level"), (winds[0] | {"level": "air"}, "land, sea")):
        with pytest.raises(ConfigError, match=message):
            model.act([0], "lead", context=context)


def test_check_warns_of_a_context_that_the_game_ignores():
    contexts = {"wind": {"range": [20, 80]}, "level": {"choices": ["land", "sea"]}}
    warnings = (duplex_sdk.check(game, contexts=contexts).warnings for game in (Game, Windy))
    assert ["contexts change nothing" in str(each) for each in warnings] == [True, False]


class Fork(Game):
    """On a dry day both outer lanes pay well. On a wet day only the middle pays, and far less."""

    def __init__(self):
        super().__init__(2)

    def reset(self, seed, options):
        self.wet, self.lane = options["day"] == "wet", 0.0
        return super().reset(seed=seed)

    def earn(self, action):
        self.lane = float(action[0])
        return 1 - self.lane**2 if self.wet else 5 * self.lane**2

    def report(self):
        return {"lane": self.lane}


def test_where_the_best_route_depends_on_the_context_pooling_misses_the_floor(tmp_path, monkeypatch):
    monkeypatch.setattr("duplex_sdk.algorithms.common.floor.OWN_SHARES", ())  # so that this shows what training did
    monkeypatch.setattr("duplex_sdk.algorithms.common.floor.LAST_RESORTS", ())

    def days(per_context):
        settings = {"traits": {"lane": {"info": "lane"}}, "contexts": {"day": {"choices": ["dry", "wet"]}}}
        overrides = "cast.size=2", "cast.quality_floor=0.6", f"algorithm.per_context={per_context}"
        return train_small(Fork, tmp_path / per_context, *overrides, steps=10_000, **settings).figures.by_context

    (dry, wet), (_, pooled_wet) = days("true"), days("false")
    assert dry.spread > 1.5
    assert wet.spread > 0.1
    assert min(dry.worst_quality, wet.worst_quality) >= 0.6
    assert pooled_wet.worst_quality < 0.3


def test_evaluation_also_plays_the_configs_unseen_contexts(run):
    contexts = {"wind": {"range": [20, 80]}, "level": {"choices": ["land", "sea"]}}
    cast = train_small(Windy, run, "also_evaluate=[{wind: 120}, {wind: 20, level: sea}]", contexts=contexts)
    parts = cast.evaluate(2).by_context
    assert [part.context["wind"] for part in parts if part.unseen] == [120, 120]
    assert len(parts) == len(cast.figures.by_context) == 3 * 2 + 2
    train_small(Windy, run, "also_evaluate=[{wind: 5}]", contexts=contexts, resume=True)
    assert duplex_sdk.Cast.load(run).config.also_evaluate == [{"wind": 5}]
    with pytest.raises(ConfigError, match="Use --context wind=5"):
        cast.adapt(overrides=["env.kwargs.wind=5"])
    with pytest.raises(ConfigError, match="also_evaluate: There is no context 'wnd'"):
        small_config(Windy, "also_evaluate=[{wnd: 1}]", contexts=contexts)
