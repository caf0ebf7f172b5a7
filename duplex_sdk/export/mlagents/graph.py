"""The policy as a model for the Behavior Parameters slot of Unity ML-Agents."""

import logging
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from duplex_sdk.config import Plays
from duplex_sdk.export.baking import Baked, bake
from duplex_sdk.export.graph import Graph, Inputs, Port, trace
from duplex_sdk.export.mlagents.contract import CHOICES, STICKS, VERSION, Contract, read_contract
from duplex_sdk.export.mlagents.sensors import START, sensor_slots
from duplex_sdk.export.verify import failure, reference_pairs, verify
from duplex_sdk.networks.policy import Policy
from duplex_sdk.runtime import open_session
from duplex_sdk.spec.spaces import Field, Layout

logger = logging.getLogger(__name__)

PLAYS = ("sampled_action", "action")  # in the order of STICKS and CHOICES


def mlagents_export(plain: Graph, manifest: dict[str, Any], baked: Baked | None) -> tuple[bytes, dict[str, Any]]:
    """The checked model, and the plain export's manifest rewritten to describe it."""
    policy = plain.policy
    graph = AgentGraph(policy, baked or ())
    verify(graph, policy)
    model = graph.model
    manifest = manifest | {
        "target": "mlagents",
        "sensors": [{"name": slot.name, "shape": list(slot.shape)} for slot in graph.slots],
        "actions": [_describe_action(field, policy.layout) for field in policy.layout.action_columns],
        "inputs": [port.describe() for port in graph.inputs],
        "outputs": [port.describe() for port in graph.outputs],
        "references": reference_pairs(graph),
    }
    if baked:
        model, manifest = bake(model, manifest, baked)
    contract, problems = read_contract(model)
    if problems or contract != graph.contract:
        raise failure("; ".join(problems) or f"ML-Agents would read it as {contract}, not {graph.contract}")
    if baked and contract.memory:
        logger.warning(
            "This model remembers its last frames, so it must be told when an episode starts. "
            "Add Duplex > Personality Sensor to the agent, and give it this export's manifest."
        )
    return model, manifest


class AgentGraph:
    """Plays as `Graph` does, through ML-Agents' names and layouts. Inputs that will be baked keep their own names."""

    def __init__(self, policy: Policy, baked: Collection[str]) -> None:
        self.policy = policy
        self.layout = policy.layout
        sticks = self.layout.sticks
        branches = tuple(self.layout.branches)
        memory = policy.history_size
        controls = {"personality": policy.style_size + 1, "context": self.layout.context_size}
        if memory:
            controls[START] = 1
        self.slots = sensor_slots(self.layout, {k: size for k, size in controls.items() if size and k not in baked})
        self.contract = Contract(tuple(slot.shape for slot in self.slots), sticks, branches, memory)

        self.inputs = [Port(f"obs_{i}", slot.path, slot.shape) for i, slot in enumerate(self.slots)]
        self.inputs += [Port(name, (name,), (controls[name],)) for name in baked]
        self.outputs: list[Port] = []
        if sticks:
            self.outputs += [Port(n, (p, "continuous"), (sticks,)) for n, p in zip(STICKS, PLAYS, strict=True)]
        if branches:
            self.inputs.append(Port("action_masks", ("action_mask",), (sum(branches),)))
            shape = (len(branches),)
            self.outputs += [Port(n, (p, "discrete"), shape, "int64") for n, p in zip(CHOICES, PLAYS, strict=True)]
        if memory:
            self.inputs.append(Port("recurrent_in", ("history",), (1, memory)))
            self.outputs.append(Port("recurrent_out", ("next_history",), (1, memory)))
        self.model = _with_constants(trace(_Agent(self), self.inputs, self.outputs), self.contract)

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        return open_session(self.model)

    def feed(self, inputs: Inputs) -> dict[str, np.ndarray]:
        """Flat rows as Unity would feed them, which leaves an old history in a new episode's memory."""
        count = len(inputs.frames)
        columns = self.layout.frame_columns
        starting = np.all(inputs.history == 0, axis=1, keepdims=True)
        arrays: dict[tuple[str | int, ...], np.ndarray] = {
            ("personality",): inputs.personality,
            ("context",): inputs.frames[:, columns["context"]],
            ("action_mask",): inputs.mask,
            ("history",): np.where(starting, 1, inputs.history),
            (START,): starting,
        }
        for field in self.layout.observations:
            part = inputs.frames[:, columns[field]]
            if _is_transposed(field, self.layout):
                part = part.reshape(count, -1, field.channels).swapaxes(1, 2)
            arrays["observation", *field.path] = part / field.high[0] if field.kind == "image" else part
        return {
            port.name: arrays.get(port.path, np.ones((count, *port.shape))).astype(np.float32).reshape(-1, *port.shape)
            for port in self.inputs
        }

    def act(self, inputs: Inputs, plays: Plays) -> tuple[np.ndarray, np.ndarray]:
        """Flat actions in the game's own ranges and the next history, from onnxruntime."""
        ports = [port for port in self.outputs if port.path[0] in (plays, "next_history")]
        outputs = self.session.run([port.name for port in ports], self.feed(inputs))
        history = outputs.pop()[:, 0] if self.contract.memory else inputs.history
        actions = np.hstack(outputs).astype(np.float32)
        actions[:, self.layout.sticks :] += self.policy.scaler.low.numpy()[self.layout.sticks :]
        return actions, history


class _Agent(nn.Module):
    def __init__(self, graph: AgentGraph) -> None:
        super().__init__()
        self.policy = graph.policy
        self.inputs = graph.inputs
        self.outputs = graph.outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        layout = self.policy.layout
        nothing = torch.zeros(1, 0)
        given = {port.path: tensor for port, tensor in zip(self.inputs, tensors, strict=True)}
        mask = given.get(("action_mask",), nothing)
        history = given.get(("history",), nothing).flatten(1)
        if self.policy.history_size:
            # ML-Agents clears a finished agent's memory, but then refills it from a row that may be another agent's.
            history = torch.where(given[START,] > 0.5, 0.0, history)
        action, sampled, history = self.policy(self._frame(given), given["personality",], mask, history)

        results: dict[tuple[str | int, ...], Tensor] = {("next_history",): history[:, None]}
        for plays, flat in zip(PLAYS, (sampled, action), strict=True):
            results[plays, "continuous"] = flat[:, : layout.sticks]
            results[plays, "discrete"] = (flat - self.policy.scaler.low)[:, layout.sticks :].long()
        return tuple(results[port.path] for port in self.outputs)

    def _frame(self, given: dict[tuple[str | int, ...], Tensor]) -> Tensor:
        """The sensors as the flat row that the policy was trained on."""
        layout = self.policy.layout
        frame = []
        for part in layout.frame_columns:
            if isinstance(part, Field):
                tensor = given["observation", *part.path]
                tensor = tensor.permute(0, 2, 3, 1) if _is_transposed(part, layout) else tensor
                frame.append(tensor.flatten(1) * part.high[0] if part.kind == "image" else tensor.flatten(1))
            elif layout.context_size:
                frame.append(given["context",])
        return torch.cat(frame, 1)


def _is_transposed(field: Field, layout: Layout) -> bool:
    """Whether an image was learned in another order than Unity's. One from Unity was learned as it came."""
    return field.kind == "image" and field.channels_last and not layout.sensors


def _with_constants(model: bytes, contract: Contract) -> bytes:
    constants: dict[str, list] = {"version_number": [VERSION], "memory_size": [contract.memory]}
    if contract.sticks:
        constants["continuous_action_output_shape"] = [contract.sticks]
    if contract.branches:
        constants["discrete_action_output_shape"] = [contract.branches]
    proto = onnx.load_from_string(model)
    for name, value in constants.items():
        # Through a node, as in the stock trainer's models: ML-Agents does not find a bare initializer.
        proto.graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32), f"{name}.value"))
        proto.graph.node.append(helper.make_node("Identity", [f"{name}.value"], [name]))
        proto.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, np.shape(value)))
    return proto.SerializeToString()


def _describe_action(field: Field, layout: Layout) -> dict[str, Any]:
    """Where a part of the game's action lies. A branch's index 0 stands for `low`."""
    column = layout.action_columns[field].start
    return {
        "name": field.name,
        "kind": "discrete" if field.whole else "continuous",
        "index": column - layout.sticks if field.whole else column,
        "low": list(field.low),
        "high": list(field.high),
    }
