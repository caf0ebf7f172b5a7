"""Writing a torch function as an ONNX graph, with any gradients that it takes.

torch's own exporters refuse a backward pass, or need ten seconds for one. This notes each operator as it runs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from duplex_sdk.algorithms.common.tracing.operators import OPERATORS, SHAPE_ONLY
from duplex_sdk.algorithms.common.tracing.writer import Writer
from duplex_sdk.errors import ConfigError


def trace(function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor]) -> bytes:
    """For inputs of these very shapes. Any other tensor that the function reads is a constant."""
    inputs = [tensor.clone() for tensor in inputs]
    writer = Writer(inputs)
    with _Recorder(writer):
        outputs = function(*inputs)
    return writer.model(outputs)


class _Recorder(TorchDispatchMode):
    def __init__(self, writer: Writer) -> None:
        super().__init__()
        self.writer = writer

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its whole compiler, which takes seconds

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        name = operator.overloadpacket.__name__
        is_random = torch.Tag.nondeterministic_seeded in operator.tags
        if not is_random and (name in SHAPE_ONLY or not self.writer.varies([*args, *kwargs.values()])):
            return result
        if name not in OPERATORS:
            raise ConfigError(f"The learner's step uses {name}, which cannot be compiled. Set compile: false.")
        self.writer.result = result
        self.writer.bind(result, OPERATORS[name](self.writer, *args, **kwargs))
        return result
