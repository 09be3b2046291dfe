"""What an operator does to memory and to the graph, besides what its rule or stub says."""

from collections.abc import Iterable, Sequence

from gradtyped.checker.operators import saving, strides
from gradtyped.checker.operators.naming import listed, operator_name
from gradtyped.checker.operators.op import Op
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Choice, Items, Keywords, List, Unknown, Value, as_items
from gradtyped.checker.values.tensors import ROW_MAJOR, Strides, Tensor

# By the names that `operator_name` gives.
_CONTIGUOUS = listed(
    """
    arange bmm contiguous embedding empty eye full layer_norm linear log_softmax masked_fill matmul
    mm ones rand randint randn repeat softmax topk zeros
    """
)
# These keep an image's channels last if they are.
_CONTIGUOUS_LIKE_THE_FIRST = listed(
    """
    adaptive_avg_pool2d avg_pool2d batch_norm cat conv1d conv2d conv3d conv_transpose2d group_norm
    interpolate max_pool2d mean pad stack sum
    """
)
_ELEMENTWISE = listed(
    """
    abs add clamp clone div eq exp ge gelu gt hardtanh le log lt maximum minimum mul ne neg pow relu
    silu sin softplus sub tanh true_divide
    """
)
# These may give the tensor itself.
_CONVERSIONS = listed("bfloat16 cpu cuda double dropout float half long to type type_as")
# They take no more than a shape, a dtype or a device from their other tensors.
_OF_THE_FIRST = listed("expand_as reshape_as to type_as view_as")
_OF_EACH = listed("broadcast_tensors meshgrid atleast_1d atleast_2d atleast_3d")
# Writes that do not mind if elements share memory.
_WRITE_TO_ANY = listed(
    "__setitem__ fill fill_diagonal index_fill index_put masked_fill put tril triu zero"
)


def follow(
    run: Run, path: str, given: Items, keywords: Keywords, result: Value, start: int
) -> None:
    """Complete the tensors that a call has made since the serial number `start`."""
    parts = result if isinstance(result, tuple) else (result,)
    made = [part for part in parts if type(part) is Tensor and part.serial > start]
    name = operator_name(path)
    if not made or name in _OF_EACH or (name.endswith("_") and not name.endswith("__")):
        return
    op, operands = Op(run), _tensors(run, (*given, *keywords.values()))
    if name in _OF_THE_FIRST:
        operands = operands[:1]
    is_copy, module = name.endswith("_copy"), run.frame.module
    if name == "norm" and "nuc" in (*given, *keywords.values()):
        name = "nuclear_norm"
    if module.is_stub and not module.name.startswith("torch.nn."):
        name, is_copy = "", True  # There an operator stands in for any that gives its shape.
    for tensor in made:
        history = tensor.history
        if history.is_view and operands and not is_copy:
            tensor.storage = operands[0].storage
            tensor.history = history._replace(is_view=False)
        elif "memory_format" in keywords or history.is_view:
            tensor.history = history._replace(is_view=False, is_piece=False, strides=None)
        elif found := _strides(op, name, tensor, operands):
            tensor.history = history._replace(strides=found)
        if name in _CONVERSIONS and operands and (axis := operands[0].history.softmax_axis):
            tensor.history = tensor.history._replace(softmax_axis=axis)
    if run.mode.grad and any(tensor.grad is not False for tensor in made):
        saving.record(op, name, operands, made)


def _tensors(run: Run, given: Iterable[Value]) -> list[Tensor]:
    """What may be a tensor counts as one, so that it keeps its place among the others."""
    found: list[Tensor] = []
    for value in map(run.resolve, given):
        if isinstance(value, tuple | List):
            items = map(run.resolve, value if isinstance(value, tuple) else value.items)
            found += (item for item in items if isinstance(item, Tensor))
        elif isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, Choice) or (type(value) is Unknown and value.type is None):
            found.append(Tensor())
    return found


def _strides(op: Op, name: str, result: Tensor, operands: Sequence[Tensor]) -> Strides | None:
    if name in _CONTIGUOUS:
        return ROW_MAJOR if result.layout in (None, "strided") else None
    if name in _ELEMENTWISE:
        return strides.of_elementwise(op, result, operands)
    if not operands or (known := operands[0].history.strides) is None:
        return None
    if name in _CONVERSIONS:
        return strides.copied(op, operands[0], is_dense=known.is_dense)
    # With one channel, a contiguous image may have its channels last as well.
    is_plain = name in _CONTIGUOUS_LIKE_THE_FIRST and 1 not in operands[0].shape[1:2]
    return ROW_MAJOR if is_plain and strides.is_row_major(op, operands[0]) else None


def check_write(op: Op, name: str, target: Tensor) -> None:
    """Before the operator `name` writes to a tensor."""
    if name not in _WRITE_TO_ANY:
        strides.check_distinct(op, target)
    if op.run.mode.grad and target.history.is_inference:
        message = "changes {} in place, which was made under inference_mode: clone it first"
        op.fail(Code.GRAD, message, target)
    if op.run.mode.grad and target.grad and target.history.is_piece:
        message = "changes {} in place, which is one of several views of one tensor: "
        op.fail(Code.GRAD, f"{message}make a new one", target)


def is_in_place(values: Keywords) -> bool:
    """Of a call to an activation or a dropout, by its parameters. A named rate is an option."""
    rest, rate = as_items(values.get("args")) or (), values.get("p", 1)
    is_asked = any(flag is True for flag in (values.get("inplace"), *rest))
    is_positive = rate > 0 if isinstance(rate, int | float) else getattr(rate, "name", None)
    return is_asked and values.get("training") is not False and bool(is_positive)
