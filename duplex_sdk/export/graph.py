"""The policy as an ONNX graph whose inputs and outputs are named after the game's spaces."""

import io
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol, get_args
from weakref import WeakKeyDictionary

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from duplex_sdk.config import Plays
from duplex_sdk.networks.policy import Policy
from duplex_sdk.runtime import open_session
from duplex_sdk.spec.inputs import MASK, Limits

OPSET = 15  # the newest that Unity documents

_unfolded: WeakKeyDictionary[Policy, bytes] = WeakKeyDictionary()  # each policy's first trace


class Port(NamedTuple):
    """One input or output. The shape leaves out the batch dimension."""

    name: str
    path: tuple[str | int, ...]
    shape: tuple[int, ...]
    dtype: str = "float32"
    limits: Limits = None

    def describe(self) -> dict[str, Any]:
        """Its entry in a manifest."""
        return self._asdict() | {"path": list(self.path), "shape": list(self.shape)}


class Inputs(NamedTuple):
    """Flat rows, as Policy.forward takes them."""

    frames: np.ndarray
    personality: np.ndarray
    mask: np.ndarray
    history: np.ndarray


class Playable(Protocol):
    """A policy's graph for any target, which plays flat rows."""

    policy: Policy
    model: bytes
    outputs: list[Port]

    @property
    def session(self) -> onnxruntime.InferenceSession: ...

    def feed(self, inputs: Inputs) -> dict[str, np.ndarray]: ...

    def act(self, inputs: Inputs, plays: Plays) -> tuple[np.ndarray, np.ndarray]: ...


class Graph:
    """What ships has its constants `folded`. Otherwise onnxruntime folds them, and a policy is traced only once."""

    def __init__(self, policy: Policy, folded: bool = True) -> None:
        self.policy = policy
        self.layout = policy.layout
        layout = policy.layout
        self.inputs = [Port(f.name, ("observation", *f.path), f.shape, limits=f.limits) for f in layout.observations]
        sizes = {
            "personality": policy.style_size + 1,
            "context": layout.context_size,
            MASK: sum(layout.branches) if layout.masked else 0,
            "history": policy.history_size,
        }
        limits = {MASK: {"kind": "mask", "branches": layout.branches}}
        self.inputs += [Port(name, (name,), (size,), limits=limits.get(name)) for name, size in sizes.items() if size]
        self.outputs = [
            Port(f.name.replace("action", plays, 1), (plays, *f.path), f.shape, "int64" if f.whole else "float32")
            for plays in get_args(Plays)
            for f in layout.actions
        ]
        if policy.history_size:
            self.outputs.append(Port("next_history", ("next_history",), (policy.history_size,)))
        ported = _Ported(policy, self.inputs)
        if folded:
            self.model = trace(ported, self.inputs, self.outputs)
        else:
            if policy not in _unfolded:
                _unfolded[policy] = trace(ported, self.inputs, self.outputs, folded=False)
            self.model = _with_tensors(_unfolded[policy], ported.state_dict())

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        return open_session(self.model)

    def feed(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """Flat rows as the graph's named inputs."""
        arrays = {getattr(part, "name", part): inputs.frames[:, at] for part, at in self.layout.frame_columns.items()}
        arrays |= {"personality": inputs.personality, "action_mask": inputs.mask, "history": inputs.history}
        return {port.name: arrays[port.name].astype(np.float32).reshape(-1, *port.shape) for port in self.inputs}

    def act(self, inputs: Inputs, plays: Plays) -> tuple[np.ndarray, np.ndarray]:
        """Flat actions and the next history, from onnxruntime."""
        names = [field.name.replace("action", plays, 1) for field in self.layout.action_columns]
        if self.policy.history_size:
            names.append("next_history")
        outputs = self.session.run(names, self.feed(inputs))
        history = outputs.pop() if self.policy.history_size else inputs.history
        return np.concatenate([output.reshape(len(history), -1) for output in outputs], 1), history


def trace(module: nn.Module, inputs: Sequence[Port], outputs: Sequence[Port], folded: bool = True) -> bytes:
    """The module as an ONNX model with exactly these inputs and outputs. Unfolded, each tensor keeps its name."""
    file = io.BytesIO()
    # The newer exporter starts at opset 18, so this is the TorchScript one, which warns that it is old.
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
        torch.onnx.export(
            module,
            tuple(torch.zeros(2, *port.shape) for port in inputs),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            do_constant_folding=folded,
            keep_initializers_as_inputs=not folded,  # or tensors that happen to be equal are merged
            input_names=[port.name for port in inputs],
            output_names=[port.name for port in outputs],
            dynamic_axes={port.name: {0: "N"} for port in (*inputs, *outputs)},
        )
    model = onnx.load_from_string(file.getvalue())
    # The exporter drops unused inputs and cannot always work out the outputs' shapes, but engines go by both.
    for values, ports in ((model.graph.input, inputs), (model.graph.output, outputs)):
        del values[:]
        for port in ports:
            kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(port.dtype))
            values.append(onnx.helper.make_tensor_value_info(port.name, kind, ["N", *port.shape]))
    return model.SerializeToString()


def _with_tensors(unfolded: bytes, tensors: dict[str, Tensor]) -> bytes:
    model = onnx.load_from_string(unfolded)
    for stored in model.graph.initializer:
        stored.CopyFrom(onnx.numpy_helper.from_array(tensors[stored.name].numpy(), stored.name))
    return model.SerializeToString()


class _Ported(nn.Module):
    def __init__(self, policy: Policy, inputs: Sequence[Port]) -> None:
        super().__init__()
        self.policy = policy
        self.ports = inputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        layout = self.policy.layout
        flat = {
            port.name: tensor if len(port.shape) == 1 else tensor.reshape(-1, int(np.prod(port.shape)))
            for port, tensor in zip(self.ports, tensors, strict=True)
        }
        names = (part if isinstance(part, str) else part.name for part in layout.frame_columns)
        frame = torch.cat([flat[name] for name in names if name in flat], 1)
        mask = flat.get("action_mask", torch.ones(1, sum(layout.branches)))
        *both, history = self.policy(frame, flat["personality"], mask, flat.get("history", torch.zeros(1, 0)))
        outputs = []
        for actions in both:
            for field in layout.actions:
                part = actions[:, layout.action_columns[field]].reshape(-1, *field.shape)
                outputs.append(part.long() if field.whole else part)
        return (*outputs, history) if self.policy.history_size else tuple(outputs)
