"""Reaching the rule or stub for an operation: functions, methods and their in-place forms."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gradtyped.checker.interpreter import calls, names, symbolic
from gradtyped.checker.operators import effects, graphs, index_values, precision, saving
from gradtyped.checker.operators.arrays import common_dtype
from gradtyped.checker.operators.broadcasting import broadcast_to
from gradtyped.checker.operators.op import Failed, Op, Undetermined
from gradtyped.checker.operators.promotion import can_cast
from gradtyped.checker.operators.registry import RULES
from gradtyped.checker.sizes.dims import next_serial
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import forget, forget_tensors
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    DENSE,
    Choice,
    External,
    Instance,
    Items,
    Keywords,
    List,
    Unknown,
    Value,
    as_items,
)
from gradtyped.checker.values.definitions import Function, Partial
from gradtyped.checker.values.reach import reach_of
from gradtyped.checker.values.tensors import History, Tensor

# In-place methods that change the shape, rather than having to keep it.
_RESHAPING = frozenset(
    {
        "squeeze_",
        "unsqueeze_",
        "t_",
        "transpose_",
        "swapaxes_",
        "swapdims_",
        "as_strided_",
        "addbmm_",
        "detach_",
    }
)


def is_tensor(value: Value) -> bool:
    if isinstance(value, Choice):
        return all(option is None or isinstance(option, Tensor) for option in value.options)
    return isinstance(value, Tensor)


def apply(run: Run, path: str, arguments: Items, keywords: Keywords | None = None) -> Value:
    """Call what the path names, as an operator does."""
    return calls.call(run, _resolve(run, path), arguments, keywords or {})


def is_on_arrays(a: Value, b: Value) -> bool:
    """Whether an operator is NumPy's. One of its scalars can also repeat a list or format text."""
    arrays = [value for value in (a, b) if isinstance(value, Array)]
    if not arrays or isinstance(a, str) or isinstance(b, str):
        return False
    if any(array.is_surely_an_array for array in arrays):
        return True
    is_float = all(array.type is float for array in arrays)
    return not any(
        isinstance(value, tuple | List) or (is_float and type(value) is Unknown and not value.type)
        for value in (a, b)
    )


def with_tensor(run: Run, name: str, a: Value, b: Value) -> Value:
    """An operator on a tensor. With an array, NumPy computes it and promotes in its own way."""
    if not any(isinstance(value, Array) and not value.is_scalar for value in (a, b)):
        return apply(run, f"torch.{name}", (a, b))
    given = tuple(Tensor(value.shape) if isinstance(value, Array) else value for value in (a, b))
    result = apply(run, f"torch.{name}", given)
    if not (isinstance(result, Tensor) and isinstance(a, Tensor) and isinstance(b, Array)):
        return result
    is_promoted = name in ("add", "sub", "mul") and b.is_surely_an_array
    return result.with_dtype(common_dtype(a.dtype, b.dtype)) if is_promoted else result


def attribute(run: Run, prefix: str, owner: Value, name: str) -> Value:
    """An attribute of a value that rules describe, such as a tensor or a list."""
    if f"{prefix}.@{name}" in RULES:
        return call_rule(run, f"{prefix}.@{name}", (owner,), {})
    if (
        prefix == "Tensor"
        and _method(run, name.removesuffix("_")) is None
        and _method(run, name) is None
    ):
        return Partial(External(f"Tensor.{name}"), (owner,)) if name.endswith("_") else Unknown()
    return Partial(External(f"{prefix}.{name}"), (owner,))


def call_rule(run: Run, path: str, arguments: Items, keywords: Keywords) -> Value:
    rule = RULES[path]
    if keywords.get("out") is not None:
        forget_tensors(run, keywords["out"])
        return rule.unknown_result()
    try:
        if not rule.is_an_operator:
            return rule.apply(run, arguments, keywords)
        given, start = precision.prepared(run, path, arguments, keywords), next_serial()
        result = rule.result(run, *given)
        result = index_values.followed(run, path, arguments, keywords, result)
        result = graphs.saving(result) if path in graphs.SAVE_TENSORS else result
        effects.follow(run, path, *given, result, start)
        return result
    except Undetermined:
        if path.startswith(("list.", "dict.")):
            forget(run, arguments[:1])
        elif path.startswith("torch.") and arguments:
            return _on_arrays(run, path, arguments, keywords) or rule.unknown_result()
        return rule.unknown_result()


def _on_arrays(run: Run, path: str, arguments: Items, keywords: Keywords) -> Value:
    """A torch function on a list of an array class's objects gives one more, as `cat` does."""
    arrays = [item for item in as_items(arguments[0]) or () if isinstance(item, Instance)]
    if not (arrays and DENSE in arrays[0].attributes):
        return None
    items = as_items(arguments[0]) or ()
    dense = tuple(i.attributes.get(DENSE) if isinstance(i, Instance) else i for i in items)
    result = call_rule(run, path, (dense, *arguments[1:]), keywords)
    return symbolic.array_instance(
        run, arrays[0].cls, result if isinstance(result, Tensor) else Tensor()
    )


def call_tensor_method(run: Run, name: str, arguments: Items, keywords: Keywords) -> Value:
    if not (name.endswith("_") and arguments and graphs.writes_values(name)):
        return _call_method(run, name, arguments, keywords)
    graphs.check_writable(run, arguments[0])
    if reach := reach_of(run.resolve(arguments[0])):
        reach.is_void = True
    perform = partial(_call_method, run, name, arguments, keywords)
    if name in _RESHAPING:
        return perform()
    return write_in_place(run, name[:-1], (*arguments, *keywords.values()), perform)


def write_in_place(run: Run, name: str, operands: Items, perform: Callable[[], Value]) -> Value:
    """Let `perform` do the operator `name`, which writes to the first of its operands."""
    if not isinstance(before := run.resolve(operands[0]), Tensor):
        return perform()
    with suppress(Failed):
        effects.check_write(Op(run), name, before)
    result, after = perform(), run.resolve(before)
    assert isinstance(after, Tensor)
    changed = saving.overwritten(run, name, after, operands[1:])
    return changed if run.resolve(result) is changed else result


def _call_method(run: Run, name: str, arguments: Items, keywords: Keywords) -> Value:
    method = _method(run, name)
    if isinstance(method, External):
        return call_rule(run, method.path, arguments, keywords)
    if method is not None:
        return calls.call(run, method, arguments, keywords)
    target = run.resolve(arguments[0]) if arguments else None
    if not (isinstance(target, Tensor) and name.endswith("_") and not name.endswith("__")):
        return Unknown()
    if _method(run, name[:-1]) is None:
        return run.replace(target, Tensor(registered=target.registered))
    found = len(run.findings)
    with run.in_mode(precision.in_place(run.mode)):
        result = call_tensor_method(run, name[:-1], arguments, keywords)
    if name in _RESHAPING:
        return run.replace(target, result if isinstance(result, Tensor) else Tensor())
    if isinstance(result, Tensor) and len(run.findings) == found:
        _check_storable(Op(run), result, target)
    return receive_gradient(run, target, (*arguments[1:], *keywords.values()))


def set_item(run: Run, owner: Tensor, index: Value, value: Value) -> None:
    def perform() -> Value:
        apply(run, "Tensor.__setitem__", (owner, index, value))
        return receive_gradient(run, owner, (value,))

    write_in_place(run, "__setitem__", (owner, value), perform)


def receive_gradient(run: Run, target: Tensor, sources: Items) -> Tensor:
    """A tensor that is written in place joins the graph of what was written."""
    written = [run.resolve(source) for source in sources]
    grads = [value for value in written if isinstance(value, Tensor)]
    if any(isinstance(v, Choice) or (isinstance(v, Unknown) and v.type is None) for v in written):
        grads.append(Tensor())
    if target.grad is True or Op(run).grad(grads, target.dtype) is False:
        return target
    run.gradients_may_leak = True
    joined = target.with_grad(Op(run).grad([target, *grads], target.dtype))
    saved = next((t.history.saved for t in grads if joined.grad and t.history.saved), ())
    return run.replace(
        target, joined.with_history(History(saved=saved, strides=target.history.strides))
    )


def _check_storable(op: Op, result: Tensor, target: Tensor) -> None:
    try:
        message = "cannot store a result of {} in place in {}"
        broadcast_to(op, result.shape, target.shape, message, result, target)
        if not can_cast(result.dtype, target.dtype):
            op.fail(Code.DTYPE, message, result, target)
        if not target.shape:  # A scalar on the CPU can be read from a GPU, but not written.
            op.same_device(result, target)
    except Undetermined:
        pass


def is_tensor_method(run: Run, name: str) -> bool:
    return _method(run, name) is not None


def _method(run: Run, name: str) -> Function | External | None:
    for path in f"Tensor.{name}", f"torch.{name}":
        found = _resolve(run, path)
        if isinstance(found, Function) or (isinstance(found, External) and found.path in RULES):
            return found
    return None


def _resolve(run: Run, path: str) -> Value:
    owner, _, name = path.rpartition(".")
    return (
        External(path) if path in RULES or owner == "Tensor" else names.member_of(run, owner, name)
    )
