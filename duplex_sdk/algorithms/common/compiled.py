"""Three ways to run a learner's step: eagerly, as native code where a C++ compiler exists, or as a CUDA graph.

A step takes its state, which is nested NamedTuples of tensors that it changes in place, then more tensors. It returns
one tensor.
"""

import hashlib
import logging
import os
import platform
import shutil
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from platformdirs import user_cache_path
from torch import Tensor

from duplex_sdk.algorithms.common.state import named_tensors, rebuilt

logger = logging.getLogger(__name__)


def has_compiler() -> bool:
    default = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", default)) is not None


class Step:
    """A step that is bound to its state, and runs eagerly."""

    def __init__(self, function: Callable[..., Tensor], state: Any) -> None:
        self.function = function
        self.state = state
        self.tensors = list(named_tensors(state).values())

    def prepare(self, *inputs: Tensor) -> None:
        """Get ready for inputs of these shapes, without changing the state."""

    def __call__(self, *inputs: Tensor) -> Tensor:
        return self.function(self.state, *inputs)


class NativeStep(Step):
    """Compiles a step ahead of time, gradient and optimiser included.

    The result is kept on disk and loads in milliseconds, where torch.compile takes seconds on every start.
    `settings` must spell out everything that the step reads besides its arguments.
    """

    def __init__(self, function: Callable[..., Tensor], state: Any, settings: str) -> None:
        super().__init__(function, state)
        self.settings = settings
        self.prepared = False
        self.native: Any = None

    def prepare(self, *inputs: Tensor) -> None:
        self.prepared = True
        shapes = [(tensor.shape, tensor.stride()) for tensor in (*self.tensors, *inputs)]
        key = hashlib.sha256(f"{self.function.__name__}{self.settings}{shapes}{_build_id()}".encode()).hexdigest()
        package = user_cache_path("duplex-sdk") / f"{key[:32]}.pt2"
        try:
            if not package.exists():
                self._compile(package, inputs)
            # The public loader imports the whole compiler first, which takes longer than a short run's warm-up.
            self.native = torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1)
        except Exception as error:  # a compiler that is there but does not work must not cost the run
            logger.warning("Training without compiling, which failed: %s", str(error).partition("\n")[0])
            with suppress(OSError):
                package.unlink()  # in case it is damaged

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self.prepared:
            self.prepare(*inputs)
        if self.native is None:
            return super().__call__(*inputs)
        return self.native.boxed_run([*self.tensors, *inputs])[0]

    def _compile(self, package: Path, inputs: tuple[Tensor, ...]) -> None:
        from torch._inductor import aoti_compile_and_package
        from torch.fx.experimental.proxy_tensor import make_fx

        def flat_step(*tensors: Tensor) -> Tensor:
            return self.function(rebuilt(self.state, iter(tensors)), *tensors[len(self.tensors) :])

        package.parent.mkdir(parents=True, exist_ok=True)
        examples = tuple(tensor.clone() for tensor in (*self.tensors, *inputs))
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            program = torch.export.export(make_fx(flat_step)(*examples), examples)
            with TemporaryDirectory(dir=package.parent) as folder:
                Path(aoti_compile_and_package(program, package_path=f"{folder}/step.pt2")).replace(package)


class GraphedStep(Step):
    """Records a step's CUDA kernels once and replays them, since launching them costs more than running them."""

    graph: "torch.cuda.CUDAGraph | None" = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        graph = self.graph or self._record(inputs)
        for recorded, given in zip(self.inputs, inputs, strict=True):
            recorded.copy_(given)
        graph.replay()
        return self.output

    def _record(self, inputs: tuple[Tensor, ...]) -> "torch.cuda.CUDAGraph":
        self.inputs = [tensor.clone() for tensor in inputs]
        # Libraries set themselves up on first use, which must not be recorded.
        self.function(rebuilt(self.state, (tensor.clone() for tensor in self.tensors)), *self.inputs)
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.output = self.function(self.state, *self.inputs)
        return self.graph


@cache
def _build_id() -> str:
    """Changes whenever compiled code could: with the package's source, torch, or the processor."""
    sources = sorted(Path(str(files("duplex_sdk"))).rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    processor = sorted(torch.cpu.get_capabilities().items())
    return f"{digest}{torch.__version__}{platform.platform()}{processor}{torch.get_num_threads()}"
