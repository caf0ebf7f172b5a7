"""Faster stand-ins for a learner's steps: native code where a C++ compiler exists, CUDA graphs on a GPU.

A step takes a dict of tensors that it changes in place, and more tensors, and returns one tensor.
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
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from platformdirs import user_cache_path
from torch import Tensor

Step = Callable[..., Tensor]
log = logging.getLogger(__name__)


def has_compiler() -> bool:
    default = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", default)) is not None


class NativeStep:
    """Compiles a step, gradient and optimiser included, ahead of time on its first call.

    The result is kept on disk and loads in milliseconds, where torch.compile takes seconds on every start.
    `settings` must spell out everything that the step reads besides its arguments.
    """

    def __init__(self, step: Step, settings: str) -> None:
        self.step, self.settings = step, settings
        self.run: Step = self._prepare

    def __call__(self, state: dict[str, Tensor], *inputs: Tensor) -> Tensor:
        return self.run(state, *inputs)

    def _prepare(self, state: dict[str, Tensor], *inputs: Tensor) -> Tensor:
        shapes = [(tensor.shape, tensor.stride()) for tensor in (*state.values(), *inputs)]
        key = hashlib.sha256(f"{self.step.__name__}{self.settings}{shapes}{_build_id()}".encode()).hexdigest()
        package = user_cache_path("duplex-sdk") / f"{key[:32]}.pt2"
        try:
            if not package.exists():
                self._compile(package, state, inputs)
            # The public loader imports the whole compiler first, which takes longer than a short run's warm-up.
            native = torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1)
            self.run = lambda state, *inputs: native.boxed_run([*state.values(), *inputs])[0]
        except Exception as error:  # a compiler that is there but does not work must not cost the run
            log.warning("Training without compiling, which failed: %s", str(error).partition("\n")[0])
            self.run = self.step
            with suppress(OSError):
                package.unlink()  # in case it is damaged
        return self.run(state, *inputs)

    def _compile(self, package: Path, state: dict[str, Tensor], inputs: tuple[Tensor, ...]) -> None:
        from torch._inductor import aoti_compile_and_package
        from torch.fx.experimental.proxy_tensor import make_fx

        def flat_step(*tensors: Tensor) -> Tensor:
            return self.step(dict(zip(state, tensors, strict=False)), *tensors[len(state) :])

        package.parent.mkdir(parents=True, exist_ok=True)
        examples = tuple(tensor.clone() for tensor in (*state.values(), *inputs))
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            program = torch.export.export(make_fx(flat_step)(*examples), examples)
            with TemporaryDirectory(dir=package.parent) as folder:
                Path(aoti_compile_and_package(program, package_path=f"{folder}/step.pt2")).replace(package)


class GraphedStep:
    """Records a step's CUDA kernels once and replays them, since launching them costs more than running them."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, state: dict[str, Tensor], *inputs: Tensor) -> Tensor:
        if self.graph is None:
            self.inputs = [tensor.clone() for tensor in inputs]
            # Libraries set themselves up on first use, which must not be recorded.
            self.step({name: tensor.clone() for name, tensor in state.items()}, *self.inputs)
            torch.cuda.synchronize()
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.output = self.step(state, *self.inputs)
        for recorded, given in zip(self.inputs, inputs, strict=True):
            recorded.copy_(given)
        self.graph.replay()
        return self.output


@cache
def _build_id() -> str:
    """Changes whenever compiled code would: with the learner's source, torch, or the processor."""
    package = Path(__file__).parents[1]
    sources = [package / f"{name}.py" for name in ("actors", "anchors", "perception", "policy", "spaces", "envs/world")]
    sources += sorted(package.glob("algorithms/**/*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    processor = sorted(torch.cpu.get_capabilities().items())
    return f"{digest}{torch.__version__}{platform.platform()}{processor}{torch.get_num_threads()}"
