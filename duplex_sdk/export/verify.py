"""The checks that every graph passes before it is played or written."""

from typing import Any

import numpy as np
import onnx
import torch

from duplex_sdk.errors import DuplexError
from duplex_sdk.export.graph import OPSET, Graph, Inputs, Playable
from duplex_sdk.networks.policy import Policy
from duplex_sdk.runtime import TOLERANCE

REFERENCES = 3

# What both Unity Sentis 2.1 and Inference Engine 2.4 import.
OPERATORS = frozenset(
    """Abs Add And ArgMax Cast Clip Concat Constant ConstantOfShape Conv Div Elu Equal Erf Exp Expand Flatten Gather
    GatherElements Gemm Greater Identity LeakyRelu Less Log LogSoftmax LSTM MatMul Max MaxPool Min Mul Multinomial Neg
    Not OneHot Or Pow RandomNormalLike RandomUniformLike Reciprocal ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape
    Shape Sigmoid Slice Softmax Softplus Split Sqrt Squeeze Sub Sum Tanh Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)


def verified_graph(policy: Policy, folded: bool = True) -> Graph:
    graph = Graph(policy, folded)
    verify(graph, policy)
    return graph


def verify(graph: Playable, policy: Policy) -> None:
    """Raise unless the graph is portable and acts as the torch policy does."""
    _require_portable(onnx.load_from_string(graph.model))
    for count in (1, 7, 64):
        inputs = probes(policy, count)
        _require_same_action(graph, policy, inputs)
        _require_legal_sample(graph, policy, inputs)


def _require_portable(model: onnx.ModelProto) -> None:
    onnx.checker.check_model(model, full_check=True)
    opsets = [entry.version for entry in model.opset_import]
    if opsets != [OPSET]:
        raise failure(f"it has opset {opsets}, not {OPSET}")
    foreign = {node.op_type for node in model.graph.node} - OPERATORS
    if foreign:
        raise failure(f"it uses {', '.join(sorted(foreign))}, which Unity cannot import")


def _require_same_action(graph: Playable, policy: Policy, inputs: Inputs) -> None:
    with torch.no_grad(), torch.random.fork_rng([]):
        expected, _, expected_history = policy(*map(torch.from_numpy, inputs))
    action, history = graph.act(inputs, "action")
    error = np.abs(action - expected.numpy())
    if not (error <= tolerances(policy)).all():
        raise failure(f"its action differs from the trained policy's by {error.max():.2g}")
    if not np.allclose(history, expected_history.numpy(), TOLERANCE, TOLERANCE):
        raise failure("its history differs from the trained policy's")


def _require_legal_sample(graph: Playable, policy: Policy, inputs: Inputs) -> None:
    low = policy.scaler.low.numpy()
    high = policy.scaler.high.numpy()
    sampled, _ = graph.act(inputs, "sampled_action")
    if not ((low <= sampled) & (sampled <= high)).all():
        raise failure("its sampled action is out of bounds")
    branch_starts = np.cumsum([0, *policy.layout.branches])[:-1]
    picks = (sampled - low)[:, policy.layout.sticks :] + branch_starts
    if not np.take_along_axis(inputs.mask, picks.astype(int), 1).all():
        raise failure("its sampled action ignores the mask")


def reference_pairs(graph: Playable) -> list[dict[str, Any]]:
    """A few NPCs' inputs with the deterministic actions that they give, for an engine's self-check."""
    feed = graph.feed(probes(graph.policy, REFERENCES))
    names = [port.name for port in graph.outputs if port.path[0] == "action"]
    sides = {"inputs": feed, "outputs": dict(zip(names, graph.session.run(names, feed), strict=True))}
    return [
        {side: {name: array[i : i + 1].tolist() for name, array in arrays.items()} for side, arrays in sides.items()}
        for i in range(REFERENCES)
    ]


def tolerances(policy: Policy) -> np.ndarray:
    """How far each number of a flat action may stray: more for wide sticks, which float32 resolves less finely."""
    reach = torch.maximum(policy.scaler.low.abs(), policy.scaler.high.abs()).numpy()
    return TOLERANCE * np.where(np.arange(len(reach)) < policy.layout.sticks, np.maximum(reach / 10, 1), 1)


def probes(policy: Policy, count: int) -> Inputs:
    """Frames like those of training, personalities of every kind, legal masks, and new and old NPCs' histories."""
    random = np.random.default_rng(count)
    layout = policy.layout
    frames, *past = [_frames(policy, count, random) for _ in range(policy.normaliser.history)]
    history = np.empty((count, 0))
    if past:
        history = np.hstack([*past, np.ones((count, 1))])
        history[::2] = 0  # every other NPC is new
    forbidden_share = 0.4 if layout.masked else 0
    masks = [np.empty((count, 0))]
    for size in layout.branches:
        draws = random.random((count, size))
        masks.append((draws > forbidden_share) | (draws == draws.max(1, keepdims=True)))
    personality = np.column_stack([policy.space.draw(count, random), random.uniform(0, 0.5, count)])
    return Inputs(*(array.astype(np.float32) for array in (frames, personality, np.hstack(masks), history)))


def _frames(policy: Policy, count: int, random: np.random.Generator) -> np.ndarray:
    normaliser = policy.normaliser
    layout = policy.layout
    frames = np.zeros((count, layout.frame_size))
    numbers = len(normaliser.mean)
    frames[:, :numbers] = random.normal(normaliser.mean, normaliser.scale, (count, numbers))
    for field in layout.observations:
        part = frames[:, layout.frame_columns[field]]
        if field.whole:
            part[:] = random.integers(field.choices, size=part.shape) + field.low
        elif field.kind == "image":
            part[:] = random.integers(2, size=part.shape) * field.high[0]
        elif field.kind == "entities":
            absent = random.random((count, field.shape[0])) >= 0.7
            part[absent.repeat(field.channels, 1)] = 0
    return frames


def failure(reason: str) -> DuplexError:
    return DuplexError(
        f"The ONNX model failed its check: {reason}. Nothing was written. "
        f"Please report this, with your version of torch ({torch.__version__})."
    )
