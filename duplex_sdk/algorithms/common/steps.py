"""Three ways to run a learner's step: eagerly, in ONNX Runtime, or as a CUDA graph.

A step is a pure function. It takes its state, which is nested NamedTuples of tensors, and then more tensors. It returns
the next state, in which whatever did not change is the very same tensor, and a tensor of metrics.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from duplex_sdk.algorithms.common.state import named_tensors, rebuilt
from duplex_sdk.algorithms.common.tracing import trace

StepFunction = Callable[..., tuple[Any, Tensor]]


class Step:
    """A step that is bound to its state, and runs eagerly.

    The state changes only in `finish`, so steps that are started together all read the same state.
    """

    def __init__(self, function: StepFunction, state: Any) -> None:
        self.function = function
        self.state = state
        self.tensors = list(named_tensors(state).values())
        self.changed: list[Tensor] = []  # those of the tensors that the step replaces

    def __call__(self, *inputs: Tensor) -> Tensor:
        return self._commit(self._compute(inputs))

    def start(self, *inputs: Tensor) -> None:
        """Until `finish`, the state and the inputs must be left as they are."""
        self.results = self._compute(inputs)

    def wait(self) -> None:
        """Until the step has run, without changing the state."""

    def finish(self) -> Tensor:
        """Change the state, and return the metrics."""
        self.wait()
        return self._commit(self.results)

    def _compute(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        return self._flat(*self.tensors, *inputs)

    def _flat(self, *tensors: Tensor) -> list[Tensor]:
        """From the state's tensors and the inputs, to the new values of `changed` and then the metrics."""
        state, metrics = self.function(rebuilt(self.state, iter(tensors)), *tensors[len(self.tensors) :])
        after = list(named_tensors(state).values())
        places = [i for i, tensor in enumerate(after) if tensor is not tensors[i]]
        self.changed = [self.tensors[i] for i in places]
        return [*(after[i] for i in places), metrics]

    def _commit(self, results: list[Tensor]) -> Tensor:
        *values, metrics = results
        for tensor, value in zip(self.changed, values, strict=True):
            tensor.copy_(value)
        return metrics


class OnnxStep(Step):
    """Traces the step on first use, gradient and optimiser included, and runs it as one ONNX graph.

    That needs no compiler, and frees the interpreter, so a step that is started runs beside the game and other steps.
    """

    session: onnxruntime.InferenceSession | None = None
    running: Future[list[Tensor]]

    def __init__(self, function: StepFunction, state: Any) -> None:
        super().__init__(function, state)
        self.thread = ThreadPoolExecutor(1)

    def start(self, *inputs: Tensor) -> None:
        session, feed = self._prepare(inputs)
        begun = threading.Event()

        def run() -> list[Tensor]:
            begun.set()
            return _run(session, feed)

        self.running = self.thread.submit(run)
        begun.wait()  # or the thread would wait milliseconds for the interpreter, while the game has it

    def wait(self) -> None:
        self.results = self.running.result()

    def _compute(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        return _run(*self._prepare(inputs))

    def _prepare(self, inputs: tuple[Tensor, ...]) -> tuple[onnxruntime.InferenceSession, dict[str, np.ndarray]]:
        tensors = (*self.tensors, *inputs)
        if self.session is None:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1  # products this small lose more to threads than they gain
            options.log_severity_level = 3
            options.add_session_config_entry("session.set_denormal_as_zero", "1")
            self.session = onnxruntime.InferenceSession(trace(self._flat, tensors), options, ["CPUExecutionProvider"])
            self.names = [port.name for port in self.session.get_inputs()]
        return self.session, {name: tensor.numpy() for name, tensor in zip(self.names, tensors, strict=True)}


def _run(session: onnxruntime.InferenceSession, feed: dict[str, np.ndarray]) -> list[Tensor]:
    torch.set_flush_denormal(True)  # for this thread; an optimiser's moments decay into denormals, which are slow
    return [torch.from_numpy(array) for array in session.run(None, feed)]


class GraphedStep(Step):
    """Records a step's CUDA kernels once and replays them, since launching them costs more than running them."""

    graph: "torch.cuda.CUDAGraph | None" = None

    def _compute(self, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        graph = self.graph or self._record(inputs)
        for recorded, given in zip(self.inputs, inputs, strict=True):
            recorded.copy_(given)
        graph.replay()
        return self.outputs

    def _record(self, inputs: tuple[Tensor, ...]) -> "torch.cuda.CUDAGraph":
        self.inputs = [tensor.clone() for tensor in inputs]
        super()._compute(inputs)  # libraries set themselves up on first use, which must not be recorded
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.outputs = self._flat(*self.tensors, *self.inputs)
        return self.graph
