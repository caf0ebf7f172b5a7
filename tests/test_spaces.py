"""Each kind of input and action is learned, in a game that pays only for using it."""

from functools import partial

import numpy as np
import pytest
import torch
from conftest import new_policy, small_config, train_small
from games import Game, box, with_spaces
from gymnasium import spaces

import duplex_sdk
from duplex_sdk import ConfigError
from duplex_sdk.envs.open import open_world
from duplex_sdk.runtime import Model
from duplex_sdk.spec.nesting import mask_parts
from duplex_sdk.training.run import new_learner


class Quiz(Game):
    """Draws a bit each step and shows it through `show`. Pays 1 if `answer` of the action is that bit."""

    def __init__(self, seen=None, show=None, pad=None, answer=None):
        super().__init__(4)
        self.observation_space, self.show = seen or box(0, 1), show or (lambda bit, _: np.float32([bit]))
        self.action_space, self.answer = pad or spaces.Discrete(2), answer or int

    def observe(self):
        self.bit = int(self.np_random.integers(2))
        return self.show(self.bit, self.np_random)

    def earn(self, action):
        return float(self.answer(action) == self.bit)


def learn(run, game, *overrides, steps=2400, **settings):
    """The cast, and its share of right answers. Ignoring the bit gets half at most."""
    cast = train_small(game, run, "cast.size=1", *overrides, steps=steps, **settings)
    return cast, cast.figures.best_return / 4


def sprite(bit, random, shape=(16, 16, 3), dtype=np.uint8, brightest=255):
    """A square somewhere in the left or the right half, so that no channel's mean tells which."""
    image = np.zeros((16, 16), dtype)
    top, left = random.integers(14), 8 * bit + random.integers(6)
    image[top : top + 3, left : left + 3] = brightest
    return np.broadcast_to(image[..., None] if shape[-1] == 3 else image, shape)


def squad(bit, random):
    """Up to four entities of (is the target, side), in any slots. Only the target's side counts."""
    entities, slots = np.zeros((4, 2), np.float32), random.permutation(4)[: random.integers(1, 5)]
    entities[slots] = np.column_stack([slots == slots[0], [2 * bit - 1, *random.choice([-1, 1], len(slots) - 1)]])
    return entities


def image_case(shape, dtype, brightest):
    return spaces.Box(0, brightest, shape, dtype), partial(sprite, shape=shape, dtype=dtype, brightest=brightest)


OBSERVATIONS = {
    "Discrete": (spaces.Discrete(3, start=5), lambda bit, random: 6 if bit else random.choice([5, 7])),
    "MultiDiscrete": (spaces.MultiDiscrete([3, 2]), lambda bit, random: np.array([random.integers(3), bit])),
    "MultiBinary": (spaces.MultiBinary([2, 2]), lambda bit, _: np.int8([[0, 1], [bit, 0]])),
    "nested": (
        spaces.Dict(a=box(0, 1), b=spaces.Tuple([spaces.Discrete(2), spaces.Dict(c=spaces.Box(0, 9, (2, 2)))])),
        lambda bit, random: {"a": random.random(1), "b": (0, {"c": np.float32([[1, 2], [9 * bit, 3]])})},
    ),
    "image": image_case((16, 16, 3), np.uint8, 255),
    "image, channels first": image_case((2, 16, 16), np.float32, 1),
    "grey image": image_case((16, 16), np.uint8, 255),
}


@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_each_kind_of_observation_is_read(run, kind):
    seen, show = OBSERVATIONS[kind]
    cast, right = learn(run, partial(Quiz, seen, show))
    assert right > 0.9
    assert [field.kind == "image" for field in cast.policy.layout.observations][-1] == ("image" in kind)
    model, random = Model.load(cast.export(run / "cast.onnx")), np.random.default_rng(0)
    assert [model.act(show(bit, random), "lead") for bit in (0, 1)] == [0, 1]


def test_an_input_that_hides_the_bit_gets_half(run):
    assert learn(run, partial(Quiz, box(0, 1), lambda _, random: random.random(1)))[1] < 0.65


def both(first, second):
    """Counts only if two parts of the action agree, so neither may be ignored."""
    return first if first == second else -1


ACTIONS = {
    "Discrete": (spaces.Discrete(5, start=-1), lambda a: {-1: 0, 2: 1}.get(int(a), -1)),
    "MultiDiscrete": (spaces.MultiDiscrete([3, 2]), lambda a: both(a[0] - 1, 1 - a[1])),
    "MultiBinary": (spaces.MultiBinary(2), lambda a: both(a[0], 1 - a[1])),
    "Tuple": (spaces.Tuple([spaces.Discrete(2), box(-1, 1)]), lambda a: both(a[0], int(a[1][0] > 0))),
}


@pytest.mark.parametrize("kind", ACTIONS)
def test_each_kind_of_action_is_used(run, kind):
    pad, answer = ACTIONS[kind]
    assert learn(run, partial(Quiz, pad=pad, answer=answer))[1] > 0.9


def test_branches_are_not_multiplied_out():
    config = small_config(lambda: with_spaces(box(0, 1), spaces.MultiDiscrete([4] * 20)))
    assert new_policy(open_world(config).layout, config).actor.head.out_features == 80


@pytest.mark.parametrize("form", ["info", "dict", "observation"])
def test_a_forbidden_choice_is_never_made_however_the_mask_is_given(run, form):
    class Locked(Game):
        """Pays for the one choice of `key` that is forbidden, were it ever made."""

        action_space = spaces.Dict(move=box(-1, 1), key=spaces.Discrete(3), door=spaces.MultiDiscrete([2, 2]))
        observation_space = spaces.Dict(x=box(0, 1), **{"action_mask": spaces.MultiBinary(7)} if form[0] == "o" else {})

        def observe(self):
            self.keys = np.int8(np.arange(3) != self.np_random.integers(3))
            self.flat = np.concatenate([self.keys, [1, 0, 0, 1]])
            return {"x": np.zeros(1), "action_mask": self.flat} if form == "observation" else {"x": np.zeros(1)}

        def report(self):
            nested = {"door": (np.int8([1, 0]), np.int8([0, 1])), "move": None, "key": self.keys}
            return {"info": {"action_mask": self.flat}, "dict": {"action_mask": nested}}.get(form, {})

        def earn(self, action):
            assert self.keys[action["key"]]
            assert action["door"].tolist() == [0, 1]
            return 0

    model, game = train_small(Locked, run, "cast.plays=sampled_action").model, Locked(200)
    observation, info = game.reset(seed=0)
    for _ in range(200):
        observation, *_, info = game.step(model.act(observation, 1, action_mask=info.get("action_mask")))
    assert [spec["name"] for spec in model.manifest["inputs"]] == ["observation.x", "personality", "action_mask"]


def test_an_entity_list_is_read_whatever_its_order_and_padding(run):
    game = partial(Quiz, spaces.Dict(foes=spaces.Box(-1, 1, (4, 2))), lambda *shown: {"foes": squad(*shown)})
    cast, right = learn(run, game, "observation.entities=[foes]", steps=4000)
    assert right > 0.9
    foes = np.float32([[1, 1], [0, -1], [0, 0], [0, 0]])
    frames = torch.tensor(np.array([foes, foes[::-1], foes[[2, 1, 3, 0]], foes * [1, -1]]), dtype=torch.float32)
    outputs = cast.policy.actor(cast.policy.normaliser(frames.flatten(1)), torch.ones(4, 1))
    assert [torch.allclose(output, outputs[0], atol=1e-5) for output in outputs] == [True, True, True, False]
    assert cast.act({"foes": frames.numpy()}, "lead").tolist() == [1, 1, 1, 0]


class Echo(Quiz):
    """Pays for the bit that was shown two steps before, or for the first one until there is such a bit."""

    def reset(self, **options):
        self.shown = []
        return super().reset(**options)

    def earn(self, action):
        self.shown.append(self.bit)
        return float(action == self.shown[-3:][0])


def test_history_is_learned_and_each_npc_keeps_its_own(tmp_path):
    assert learn(tmp_path / "blind", Echo)[1] < 0.8
    cast, right = learn(tmp_path / "run", Echo, "observation.history=3", steps=4000)
    assert right > 0.95
    model = Model.load(cast.export(tmp_path / "echo.onnx"))
    assert model.act([[1], [0]], "lead", npc=["a", "b"]).tolist() == [1, 0]
    assert model.act([[1], [0]], "lead", npc=["b", "a"]).tolist() == [0, 1]
    model.reset("b")
    assert [model.act([0], "lead", npc="a"), model.act([1], "lead", npc="b")] == [1, 1]
    assert model.act([1], "lead", npc="a") == 0
    with pytest.raises(ConfigError, match="Pass npc="):
        model.act([1], "lead")


def test_replay_keeps_each_image_once_as_bytes_and_through_a_resume(run):
    game = partial(Quiz, *image_case((2, 16, 16), np.float32, 1))
    config = small_config(game, "observation.history=2", "env.copies=1")
    world = open_world(config)
    learner = new_learner(config, world)
    learner.observe(first := world.start([0], restart=True))
    world.send(learner.act())
    learner.observe(second := world.receive())
    assert (learner.collector.replay.pixels.dtype, learner.collector.replay.pixels.shape[1]) == (torch.uint8, 512)
    assert learner.collector.replay.table.shape[1] < 20
    assert learner.collector.replay.obs(np.array([1]))[0].tolist() == pytest.approx(
        [*first.frames[0], *second.frames[0]]
    )
    train_small(game, run, steps=300)
    assert train_small(game, run, steps=400, resume=True).figures.episodes >= 16


@pytest.mark.parametrize(
    ("space", "entities", "message"),
    [
        (spaces.Dict(foes=spaces.Sequence(box(0, 1))), [], r"observation\.foes is a Sequence.*observation\.entities"),
        (spaces.Dict(map=spaces.Graph(box(0, 1), None)), [], r"observation\.map is a Graph"),
        (
            spaces.Dict(eye=spaces.Box(0, 255, (210, 640, 3), np.uint8)),
            [],
            r"observation\.eye holds.*smaller picture",
        ),
        (spaces.Dict(foes=spaces.Box(0, 1, (4, 2))), ["fose"], r"fose is not a Box.*has observation\.foes"),
    ],
)
def test_check_names_the_field_that_it_refuses(space, entities, message):
    with pytest.raises(ConfigError, match=message):
        duplex_sdk.check(lambda: with_spaces(space, box(0, 1)), observation={"entities": entities})


def test_a_nested_mask_follows_the_action_spaces_order_at_any_depth():
    mask = None, {"jump": [1, 0], "attack": ([0, 1], [1, 1, 0])}
    assert mask_parts(mask, [(1, "attack"), (1, "jump")]) == [[0, 1], [1, 1, 0], [1, 0]]
