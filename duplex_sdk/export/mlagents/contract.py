"""Reads an ONNX model as ML-Agents 3 and 4 do, and lists what they would reject or misread."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from duplex_sdk.export.verify import OPERATORS
from duplex_sdk.runtime import open_session

VERSION = 3
OPSETS = range(7, 16)
NEWEST_IR = 8
OTHER_INPUTS = ("action_masks", "recurrent_in", "epsilon", "prev_action", "sequence_length")
STICKS = ("continuous_actions", "deterministic_continuous_actions")
CHOICES = ("discrete_actions", "deterministic_discrete_actions")
ROWS = 3  # differs from the 1 that leads a constant's shape

Shape = tuple[int, ...]
Arrays = dict[str, np.ndarray]


class Contract(NamedTuple):
    """What a model asks of an agent. Shapes leave out the batch dimension."""

    sensors: tuple[Shape, ...] = ()
    sticks: int = 0
    branches: Shape = ()
    memory: int = 0


def read_contract(model: bytes) -> tuple[Contract, list[str]]:
    """The contract, as far as it can be read, and every breach of ML-Agents' rules."""
    proto = onnx.load_from_string(model)
    weights = {tensor.name for tensor in proto.graph.initializer}
    inputs = [value for value in proto.graph.input if value.name not in weights]
    problems = [*_import_problems(proto), *_input_problems(inputs)]
    if problems:
        return Contract(), problems

    shapes = {value.name: _dimensions(value)[1:] for value in inputs}
    try:
        _run_on_zeros(model, shapes, 1)  # as loading does
        outputs = _run_on_zeros(model, shapes, ROWS)
    except Exception as error:  # onnxruntime's errors share no base class
        return Contract(), [f"it does not run on zeros ({error})"]

    def constant(name: str) -> Shape:
        return tuple(int(number) for number in np.nan_to_num(outputs.get(name, np.empty(0))).ravel())

    sensors = [name for name in shapes if _is_sensor(name)]
    contract = Contract(
        sensors=tuple(shapes[f"obs_{i}"] for i in range(len(sensors))),
        sticks=sum(constant("continuous_action_output_shape")),
        branches=constant("discrete_action_output_shape"),
        memory=sum(constant("memory_size")),
    )
    return contract, [*_output_problems(contract, outputs), *_state_problems(contract, shapes)]


def _import_problems(model: onnx.ModelProto) -> Iterator[str]:
    for entry in model.opset_import:
        if entry.domain or entry.version not in OPSETS:
            yield f"it needs opset {entry.domain}{entry.version}; Unity imports {OPSETS[0]} to {OPSETS[-1]}"
    if model.ir_version > NEWEST_IR:
        yield f"it has IR version {model.ir_version}, above {NEWEST_IR}"
    foreign = {node.op_type for node in model.graph.node} - OPERATORS
    if foreign:
        yield f"it uses {', '.join(sorted(foreign))}, which Unity cannot import"
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in model.graph.initializer):
        yield "its weights are in another file"


def _input_problems(inputs: list[onnx.ValueInfoProto]) -> Iterator[str]:
    sensors = {value.name for value in inputs if _is_sensor(value.name)}
    if not sensors or sensors != {f"obs_{i}" for i in range(len(sensors))}:
        yield f"its sensors should count up from obs_0; it has {sorted(sensors)}"
    for value in inputs:
        name = value.name
        dimensions = _dimensions(value)
        if name not in sensors and name not in OTHER_INPUTS:
            yield f"ML-Agents has nothing to feed the input {name}"
        if value.type.tensor_type.elem_type != TensorProto.FLOAT:
            yield f"{name} should be float32"
        if dimensions[:1] != (0,) or 0 in dimensions[1:]:
            yield f"{name} should have a dynamic first dimension, and no other"
        if name in sensors and not 2 <= len(dimensions) <= 4:
            yield f"{name} should have 1 to 3 dimensions for each agent"


def _expected_outputs(contract: Contract, outputs: Arrays) -> dict[str, tuple[tuple[str, ...], Shape]]:
    """The types that each output may have, and its shape."""
    floats = ("float32",)
    wholes = ("int64", "int32")
    expected: dict[str, tuple[tuple[str, ...], Shape]] = dict.fromkeys(
        ("version_number", "memory_size"), (floats, (1,))
    )
    if outputs.keys() & {*STICKS, "continuous_action_output_shape"}:
        expected["continuous_action_output_shape"] = floats, (1,)
        expected |= dict.fromkeys(STICKS, (floats, (ROWS, contract.sticks)))
    if outputs.keys() & {*CHOICES, "discrete_action_output_shape"}:
        expected["discrete_action_output_shape"] = floats, (1, len(contract.branches))
        expected |= dict.fromkeys(CHOICES, (wholes, (ROWS, len(contract.branches))))
    if contract.memory:
        expected["recurrent_out"] = floats, (ROWS, 1, contract.memory)
    return expected


def _output_problems(contract: Contract, outputs: Arrays) -> Iterator[str]:
    expected = _expected_outputs(contract, outputs)
    for name, (dtypes, shape) in expected.items():
        if name not in outputs:
            yield f"it lacks the output {name}"
        elif outputs[name].dtype.name not in dtypes:
            yield f"{name} is {outputs[name].dtype}, not {' or '.join(dtypes)}"
        elif outputs[name].shape != shape:
            yield f"{name} has shape {list(outputs[name].shape)} for {ROWS} agents, not {list(shape)}"
        elif not np.isfinite(outputs[name]).all():
            yield f"{name} is not finite when every input is zero, as a finished agent's are"
        elif name in CHOICES and not ((outputs[name] >= 0) & (outputs[name] < contract.branches)).all():
            yield f"{name} should hold each branch's index, from 0"
        elif name == "version_number" and outputs[name][0] != VERSION:
            yield f"version_number is {outputs[name][0]:g}, not {VERSION}"
    if not contract.sticks and not contract.branches:
        yield "it declares no actions"
    for name in outputs.keys() - expected.keys():
        if STICKS[0] in name or CHOICES[0] in name:  # ML-Agents looks for outputs by substring
            yield f"the output {name} would be taken for an action"


def _state_problems(contract: Contract, shapes: dict[str, Shape]) -> Iterator[str]:
    needs = {
        "action_masks": (sum(contract.branches),) if contract.branches else None,
        "recurrent_in": (1, contract.memory) if contract.memory else None,
    }
    for name, shape in needs.items():
        if shapes.get(name) != shape:
            found = list(shapes[name]) if shapes.get(name) else "absent"
            needed = list(shape) if shape else "absent"
            yield f"the input {name} is {found}, but by the model's constants should be {needed}"


def _run_on_zeros(model: bytes, shapes: dict[str, Shape], count: int) -> Arrays:
    session = open_session(model)
    outputs = session.run(None, {name: np.zeros((count, *shape), np.float32) for name, shape in shapes.items()})
    return {port.name: output for port, output in zip(session.get_outputs(), outputs, strict=True)}


def _dimensions(value: onnx.ValueInfoProto) -> Shape:
    """0 stands for a dynamic dimension."""
    return tuple(dimension.dim_value for dimension in value.type.tensor_type.shape.dim)


def _is_sensor(name: str) -> bool:
    return re.fullmatch(r"obs_\d+", name) is not None
