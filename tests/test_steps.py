"""A learner's steps give the same results however they are run."""

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import small_config, train_small
from games import Game, Gamepad, box
from gymnasium import spaces
from test_replay import play

from duplex_sdk import ConfigError
from duplex_sdk.algorithms.common import flat
from duplex_sdk.algorithms.common.optimisers import Adam, Soap
from duplex_sdk.algorithms.common.state import named_tensors
from duplex_sdk.algorithms.common.tracing import trace
from duplex_sdk.algorithms.duplex.state import convert_values, restandardise


class Crowded(Game):
    observation_space = spaces.Dict(own=box(-1, 1, 2), others=spaces.Box(-1, 1, (3, 2)))

    def observe(self):
        return {
            name: self.np_random.uniform(-1, 1, part.shape).astype("f") for name, part in self.observation_space.items()
        }


EVERYTHING = [
    "observation={history: 2, entities: [others]}",
    "traits={x: {observation: own.0, dial: true}, y: {observation: own.1}}",
    "contexts={wind: {range: [0, 1]}}",
]


def ready_to_learn(game, *overrides):
    torch.manual_seed(0)
    learner = play(small_config(game, *overrides), 14)
    hyper = learner.update.state.hyper
    hyper.lr.fill_(1e-4)
    hyper.critic_lr.fill_(3e-4)
    hyper.tau.fill_(0.4)
    hyper.discounts.fill_(0.9)
    hyper.relabel_share.fill_(0.5)
    hyper.dial_spans.fill_(1)
    for table in (hyper.objective_weights, hyper.cumulant_centres, hyper.value_centre):
        table.normal_()
    return learner


@pytest.mark.parametrize(("game", "overrides"), [(Gamepad, []), (Crowded, EVERYTHING)], ids=["buttons", "lists"])
def test_compiled_and_eager_rounds_agree(game, overrides):
    def after_a_round(compiled):
        learner = ready_to_learn(game, *overrides, f"compile={compiled}")
        learner.rounds.start(return_steps=3)
        learner.rounds.finish()
        return named_tensors(learner.update.state.params)

    eager, compiled = after_a_round("false"), after_a_round("true")
    for name, tensor in eager.items():
        assert tensor.any(), name
        tolerance = 1e-4 if name.endswith(("weights", "_critic", "_actor")) else 2e-3 * tensor.abs().max()
        assert (tensor - compiled[name]).abs().max() <= tolerance, name


def test_it_makes_no_difference_when_a_round_is_finished():
    def played(is_impatient):
        learner = ready_to_learn(Gamepad)
        seen = []
        for _ in range(3):
            learner.rounds.start(return_steps=3)
            if is_impatient:
                learner.state()
            seen.append(learner.policy.actor.head.weight.clone())
        return torch.stack(seen)

    assert torch.equal(played(True), played(False))
    assert not torch.equal(*played(True)[1:])


def test_a_traced_gradient_follows_new_inputs():
    def gradient(x):
        x = x.requires_grad_()
        return torch.autograd.grad((x[:, 1:].relu() ** 3).sum(), x)

    session = onnxruntime.InferenceSession(trace(gradient, [torch.zeros(2, 2)]))
    (result,) = session.run(None, {"input0": np.array([[5, 2], [5, -2]], np.float32)})
    assert result.tolist() == [[0, 12], [0, 0]]


@pytest.mark.parametrize("step", [lambda x: [x.cumsum(0)], lambda x: [x + torch.randn(2)], lambda x: [x.add_(1)]])
def test_a_step_that_would_be_traced_wrongly_is_refused(step):
    with pytest.raises(ConfigError, match="compile: false"):
        trace(step, [torch.zeros(2)])


def test_adam_agrees_with_torch():
    theirs = torch.tensor([1.0, -2.0], requires_grad=True)
    optimiser, ours = torch.optim.Adam([theirs], 0.1), Adam.of(theirs.detach().clone())
    for _ in range(5):
        theirs.grad = 2 * theirs.detach()
        optimiser.step()
        ours = ours.stepped(2 * ours.weights, torch.tensor([0.1]))
    assert ours.weights.tolist() == pytest.approx(theirs.tolist(), abs=1e-5)


def test_soap_fits_inputs_that_move_together_where_adam_crawls():
    def error(realigns):
        torch.manual_seed(0)
        layer = torch.nn.Linear(8, 4, bias=False)
        inputs = torch.randn(256, 1) + 0.03 * torch.randn(256, 8)
        wanted = torch.randn(4, 8) / 4
        soap, adam = Soap(layer), Adam.of(flat.flatten(layer))
        axes = soap.first_axes(torch.device("cpu"))
        for step in range(200):
            weights = adam.differentiable()
            (gradient,) = torch.autograd.grad(
                (flat.call(layer, weights, inputs) - inputs @ wanted.T).square().mean(), weights
            )
            axes = soap.noting(axes, gradient)
            if realigns and step % 20 == 0:
                soap.realign(adam, axes)
            adam = soap.stepped(adam, soap.by_side(axes.bases), gradient, torch.tensor([0.02]))
        return (adam.weights - wanted.flatten()).norm()

    assert error(realigns=True) < error(realigns=False) / 4


def test_changing_the_critics_units_keeps_what_it_has_learned():
    update = ready_to_learn(Gamepad).update
    params, hyper = update.state
    inputs = torch.randn(5, update.policy.normaliser.size + 4), torch.randn(5, 1), torch.eye(4)[[0, 1, 2, 3, 0]]

    def in_the_games_units():
        values = hyper.value_centre + hyper.value_scale * update.critic(*inputs)
        game = values[..., 0] * hyper.cumulant_scale[0] + hyper.cumulant_centres[0, 0] / (1 - 0.9)
        return torch.cat([game[..., None], values[..., 2:] * hyper.cumulant_scale[1:]], -1)

    before, outputs = in_the_games_units(), update.critic(*inputs)
    params.target_moments.uniform_(20, 50)
    restandardise(update.state, update.critic)
    scale = torch.rand_like(hyper.cumulant_scale) + 1
    convert_values(hyper, reward_centre=-3.0, scale=scale)
    hyper.cumulant_scale.copy_(scale)
    hyper.cumulant_centres[:, 0] = -3
    assert torch.allclose(in_the_games_units(), before, atol=1e-3)
    assert not torch.allclose(update.critic(*inputs), outputs, atol=0.1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
def test_cuda_graphs_learn(run):
    assert train_small(Gamepad, run, "device=cuda", "cast.size=1", steps=10_000).figures.best_return > 5
