"""Each torch operator that a step or its gradient uses, in ONNX's. A function takes the writer, then torch's arguments.

Shapes are fixed, so they are read from the tensors. A change in place would not reach the tensor's views, so only
those are here that torch's own gradients make, to tensors that have none.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from duplex_sdk.algorithms.common.tracing.writer import Operand, Writer

Operator = Callable[..., Any]
Axes = Sequence[int] | None

SHAPE_ONLY = frozenset({"ones_like", "zeros_like", "full_like", "new_zeros", "new_ones", "new_full"})


def same(kind: str) -> Operator:
    return lambda w, *operands: w.op(kind, *map(w.floats, operands))


def unchanged(w: Writer, x: Tensor, **_: Any) -> str:
    return w.name(x)


def reshape(w: Writer, x: Tensor, *_: Any) -> str:
    if x.shape == w.result.shape:
        return w.name(x)
    return w.op("Reshape", x, w.result.shape, allowzero=1)


def expand(w: Writer, x: Tensor, *_: Any) -> str:
    return w.name(x) if x.shape == w.result.shape else w.op("Expand", x, w.result.shape)


def transpose(w: Writer, x: Tensor, first: int = 0, second: int = -1) -> str:
    order = list(range(x.dim()))
    order[first], order[second] = order[second], order[first]
    return w.op("Transpose", x, perm=order)


def cut(w: Writer, x: Tensor, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> str:
    if x.shape == w.result.shape:
        return w.name(x)
    first, last, _ = slice(start, end).indices(x.shape[axis])
    return w.op("Slice", x, [first], [last], [axis], [step])


def select(w: Writer, x: Tensor, axis: int, index: int) -> str:
    index %= x.shape[axis]
    return w.op("Squeeze", w.op("Slice", x, [index], [index + 1], [axis]), [axis])


def split(w: Writer, x: Tensor, _: Any, axis: int = 0) -> list[str]:
    return w.several(len(w.result), "Split", x, [part.shape[axis] for part in w.result], axis=axis)


def cat(w: Writer, parts: Sequence[Tensor], axis: int = 0) -> str:
    filled = [w.floats(part) for part in parts if part.numel()] or [parts[0]]
    return w.op("Concat", *filled, axis=axis) if len(filled) > 1 else w.name(filled[0])


def stack(w: Writer, parts: Sequence[Tensor], axis: int = 0) -> str:
    return w.op("Concat", *(w.op("Unsqueeze", part, [axis]) for part in parts), axis=axis)


def cut_backward(w: Writer, grad: Tensor, shape: Sequence[int], axis: int, start: int, end: int, step: int) -> str:
    assert step == 1
    first = slice(start, end).indices(shape[axis])[0]
    return _padded(w, grad, axis, first, grad.shape[axis])


def select_backward(w: Writer, grad: Tensor, shape: Sequence[int], axis: int, index: int) -> str:
    return _padded(w, w.op("Unsqueeze", grad, [axis]), axis, index % shape[axis], 1)


def _padded(w: Writer, part: Operand, axis: int, first: int, length: int) -> str:
    """The result's zeros, with `part` in place of some. ONNX Runtime joins faster than it pads."""
    zeros = w.result.new_zeros(w.result.shape)
    before, _, after = zeros.tensor_split([first, first + length], axis)
    if not length:
        return w.name(zeros)
    return w.op("Concat", *[before][: before.numel()], part, *[after][: after.numel()], axis=axis)


def scaled(kind: str) -> Operator:
    def operator(w: Writer, x: Operand, y: Operand, alpha: float = 1) -> str:
        y = w.floats(y)
        return w.op(kind, w.floats(x), y if alpha == 1 else w.op("Mul", y, alpha))

    return operator


def power(w: Writer, x: Operand, exponent: Operand) -> str:
    if isinstance(exponent, int | float) and exponent in (1, 2):
        return w.name(x) if exponent == 1 else w.op("Mul", x, x)
    return w.op("Pow", w.floats(x), w.floats(exponent))


def clamp(w: Writer, x: Tensor, low: float | None = None, high: float | None = None) -> str:
    return w.op("Clip", x, "" if low is None else low, "" if high is None else high)


def reduction(kind: str) -> Operator:
    def operator(w: Writer, x: Tensor, axes: Axes = None, keep: bool = False, **_: Any) -> str:
        if not x.numel():
            return w.name(w.result)
        return w.op(kind, w.floats(x), axes or range(x.dim()), keepdims=int(keep))

    return operator


def where(w: Writer, condition: Tensor, x: Operand, y: Operand) -> str:
    return w.op("Where", condition, w.floats(x), w.floats(y))


def converted(w: Writer, x: Tensor, **_: Any) -> str:
    assert w.result.is_floating_point()
    return w.name(w.floats(x))


def layer_norm(w: Writer, x: Tensor, shape: Sequence[int], weight: None, bias: None, epsilon: float) -> list[str]:
    return w.several(3, "LayerNormalization", x, x.new_ones(shape), epsilon=epsilon)


def layer_norm_backward(
    w: Writer, grad: Tensor, x: Tensor, shape: Sequence[int], mean: Tensor, rstd: Tensor, *_: Any
) -> list[str | None]:
    """Of a norm over the last axis, without weights: (g − mean(g) − y mean(g y)) / σ, where y is the norm's output."""
    y = w.name(mean).removesuffix(".1") + ".0"
    along = w.op("Mul", y, w.op("ReduceMean", w.op("Mul", grad, y), [-1]))
    centred = w.op("Sub", grad, w.op("ReduceMean", grad, [-1]))
    return [w.op("Mul", w.op("Sub", centred, along), rstd), None, None]


def relu_backward(w: Writer, grad: Tensor, y: Tensor, _: float) -> str:
    return w.op("Mul", grad, w.op("HardSigmoid", y, alpha=1e30, beta=0.0))  # a step, and faster than Sign or Where


def log_softmax_backward(w: Writer, grad: Tensor, y: Tensor, axis: int, _: Any) -> str:
    return w.op("Sub", grad, w.op("Mul", w.op("Exp", y), w.op("ReduceSum", grad, [axis])))


OPERATORS: dict[str, Operator] = {
    # Moving numbers about
    **dict.fromkeys(("detach", "alias", "clone"), unchanged),
    **dict.fromkeys(("view", "_unsafe_view", "squeeze", "unsqueeze"), reshape),
    **dict.fromkeys(("t", "transpose"), transpose),
    **dict.fromkeys(("split", "split_with_sizes"), split),
    "_to_copy": converted,
    "expand": expand,
    "repeat": lambda w, x, counts: w.op("Tile", x, counts),
    "slice": cut,
    "select": select,
    "index_select": lambda w, x, axis, indices: w.op("Gather", x, indices, axis=axis),
    "cat": cat,
    "stack": stack,
    # Number by number
    **{name: same(name.title()) for name in ("mul", "div", "neg", "abs", "sign", "floor", "sqrt", "reciprocal")},
    **{name: same(name.title()) for name in ("exp", "log", "tanh", "sigmoid", "relu", "softplus")},
    "add": scaled("Add"),
    "sub": scaled("Sub"),
    "rsub": lambda w, x, y: w.op("Sub", w.floats(y), w.floats(x)),
    "lerp": lambda w, x, y, share: w.op("Add", x, w.op("Mul", w.op("Sub", y, x), share)),
    "pow": power,
    "clamp": clamp,
    "minimum": same("Min"),
    "maximum": same("Max"),
    # Conditions
    "eq": same("Equal"),
    "gt": same("Greater"),
    "ge": same("GreaterOrEqual"),
    "lt": same("Less"),
    "le": same("LessOrEqual"),
    **dict.fromkeys(("logical_and", "logical_and_"), lambda w, x, y: w.op("And", x, y)),
    "where": where,
    **dict.fromkeys(("masked_fill", "masked_fill_"), lambda w, x, condition, value: where(w, condition, value, x)),
    # Along axes
    "sum": reduction("ReduceSum"),
    "mean": reduction("ReduceMean"),
    "amax": reduction("ReduceMax"),
    "_softmax": lambda w, x, axis, _: w.op("Softmax", x, axis=axis),
    "_log_softmax": lambda w, x, axis, _: w.op("LogSoftmax", x, axis=axis),
    "native_layer_norm": layer_norm,
    **dict.fromkeys(("mm", "bmm"), same("MatMul")),
    "addmm": lambda w, bias, x, y: w.op("Gemm", x, y, bias),
    # Gradients
    "slice_backward": cut_backward,
    "select_backward": select_backward,
    "threshold_backward": relu_backward,
    "tanh_backward": lambda w, grad, y: w.op("Mul", grad, w.op("Sub", 1, w.op("Mul", y, y))),
    "sigmoid_backward": lambda w, grad, y: w.op("Mul", grad, w.op("Mul", y, w.op("Sub", 1, y))),
    "softplus_backward": lambda w, grad, x, *_: w.op("Mul", grad, w.op("Sigmoid", x)),
    "_log_softmax_backward_data": log_softmax_backward,
    "native_layer_norm_backward": layer_norm_backward,
}
