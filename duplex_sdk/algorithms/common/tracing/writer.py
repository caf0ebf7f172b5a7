"""An ONNX graph as it is being written, which knows the name of each torch tensor in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

OPSET = 18
IR_VERSION = 8

Operand = Tensor | str | float | Sequence[int]
"""A tensor, the name of a node's output, a number, or a list of sizes or axes."""


class Writer:
    result: Any  # what torch gave for the operator that is being written

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.inputs = inputs
        self.names: dict[int, str] = {}  # by id, of the tensors that depend on the inputs
        self.kept: list[Tensor] = []  # so that no id is used twice
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple, onnx.TensorProto] = {}
        self.bind(inputs, [f"input{i}" for i in range(len(inputs))])

    def bind(self, tensors: Tensor | Sequence[Tensor | None], names: str | Sequence[str | None]) -> None:
        if isinstance(tensors, Tensor):
            self.names[id(tensors)] = str(names)
            self.kept.append(tensors)
            return
        for tensor, name in zip(tensors, names, strict=True):
            if tensor is not None and name is not None:
                self.bind(tensor, name)

    def varies(self, argument: Any) -> bool:
        if isinstance(argument, list | tuple):
            return any(map(self.varies, argument))
        return id(argument) in self.names

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.several(1, kind, *operands, **attributes)[0]

    def several(self, outputs: int, kind: str, *operands: Operand, **attributes: Any) -> list[str]:
        names = [f"{kind}{len(self.nodes)}.{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, [self.name(each) for each in operands], names, **attributes))
        return names

    def name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, Tensor):
            return self.names.get(id(operand)) or self._constant(operand.detach().numpy())
        return self._constant(np.array(operand, np.int64 if isinstance(operand, Sequence) else np.float32))

    def floats(self, operand: Operand) -> Operand:
        """torch mixes types in one operator, and ONNX does not."""
        if isinstance(operand, Tensor) and operand.dtype != torch.float32:
            return self.op("Cast", operand, to=onnx.TensorProto.FLOAT)
        return operand

    def model(self, outputs: Sequence[Tensor]) -> bytes:
        results = [self.op("Identity", tensor) for tensor in outputs]
        graph = helper.make_graph(
            self._needed(results),
            "step",
            [_port(self.name(tensor), tensor) for tensor in self.inputs],
            [_port(name, tensor) for name, tensor in zip(results, outputs, strict=True)],
            list(self.constants.values()),
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()

    def _needed(self, results: list[str]) -> list[onnx.NodeProto]:
        wanted = set(results)
        nodes = []
        for node in reversed(self.nodes):
            if wanted.intersection(node.output):
                wanted.update(node.input)
                nodes.append(node)
        return nodes[::-1]

    def _constant(self, array: np.ndarray) -> str:
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"constant{len(self.constants)}")
        return self.constants[key].name


def _port(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(tensor.detach().numpy().dtype)
    return helper.make_tensor_value_info(name, kind, list(tensor.shape))
