"""What the code moves to a device is not there yet: it is data from the CPU."""

import ast
from collections.abc import Iterable, Iterator

from gradtyped.checker.interpreter import expressions
from gradtyped.checker.operators.conversion import to_device
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.source.syntax import Syntax
from gradtyped.checker.state.run import DROPPED, Run
from gradtyped.checker.values.core import Unknown, Value
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.outside import from_outside, origin_of
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, UNKNOWN_DEVICE, Tensor

# Their loaders move each batch, so a further move shows nothing.
_PLACE_BATCHES = frozenset({"accelerate", "lightning", "lightning_fabric", "pytorch_lightning"})


def drop(run: Run, call: ast.expr) -> None:
    """A tensor whose moved copy is dropped stays where it is, and remembers why."""
    if (receiver := _moved_by(run, call)) is None:
        return
    if tensor := _left_on_the_cpu(run, run.resolve(expressions.evaluate(run, receiver))):
        device = DEFAULT_DEVICE.because(f"{_quoted(run, call)} returns a copy, which is dropped")
        run.facts.learn((device.cause, DROPPED), True)
        run.replace(tensor, tensor.with_device(device))


def batch(run: Run, body: list[ast.stmt], target: ast.expr, value: Value) -> Value:
    """The value for a target. If the body moves a part of an unknown one, all of it is data."""
    if type(value) is tuple and isinstance(target, ast.Tuple) and len(value) == len(target.elts):
        return tuple(batch(run, body, *pair) for pair in zip(target.elts, value, strict=True))
    if type(value) is not Unknown or value.type or value.is_setting or origin_of(value):
        return value
    module, index = run.frame.module, run.frame.module.index
    is_own = module.is_project and _PLACE_BATCHES.isdisjoint(index.packages)
    if not (is_own and index.whole.speaks_of_devices) or run.is_in_a_model:
        return value
    if isinstance(target, ast.Tuple) and len(target.elts) == 2:
        first, second = (batch(run, body, part, value) for part in target.elts)
        if first is value and second is not value:
            return value.part(0), second  # The first of a pair may count the batches.
    for call in _calls_on_parts(target, body):
        if _moved_by(run, call):
            cause = f"the latter comes with what {_quoted(run, call)} moves, but is not moved"
            return from_outside(DEFAULT_DEVICE.because(cause), Dim.varying())
    return value


def _calls_on_parts(target: ast.expr, body: list[ast.stmt]) -> Iterator[ast.Call]:
    """A condition may ask if the data is there already, unless the call is `cuda()`."""
    parts = _roots(target)
    for node, is_sure in _walk(body):
        if isinstance(node, ast.Assign) and (roots := _roots(node.value)) and roots <= parts:
            parts |= {path[0] for path in Syntax(node.targets).writes if not path[1:]}
        elif isinstance(node, ast.Call) and _roots(node.func) & parts:
            yield from [node] * (is_sure or getattr(node.func, "attr", "") == "cuda")


def _walk(nodes: Iterable[ast.AST], is_sure: bool = True) -> Iterator[tuple[ast.AST, bool]]:
    """In order, each with whether no condition guards it. A dropped result is left out."""
    for node in nodes:
        yield node, is_sure
        is_plain = is_sure and not isinstance(node, ast.If | ast.IfExp)
        inner = node.value if isinstance(node, ast.Expr) else node  # It may move in place.
        yield from _walk(ast.iter_child_nodes(inner), is_plain)


def _roots(node: ast.expr) -> set[str]:
    """The variables whose parts it names."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Tuple):
        return set().union(*map(_roots, node.elts))
    return {node.id} if isinstance(node, ast.Name) else set()


def _moved_by(run: Run, node: ast.expr) -> ast.expr | None:
    """The receiver, if it is a call that sends that to a device which need not be the CPU."""
    match node:
        case ast.Call(ast.Attribute(receiver, "to" | "cuda" as method), arguments, keywords):
            targets = [*arguments[:1], *(k.value for k in keywords if k.arg == "device")]
            if all(map(_only_reads, (receiver, *targets))):
                devices = (to_device(run.resolve(expressions.evaluate(run, t))) for t in targets)
                return receiver if method == "cuda" or any(d.may_move for d in devices) else None
    return None


def _left_on_the_cpu(run: Run, value: Value) -> Tensor | None:
    is_data = bool(run.frame.loops) and run.frame.module.is_project
    if type(value) is Unknown and value.type is None and is_data:
        value = run.resolve(value.as_tensor())
    if not isinstance(value, Tensor):
        return None
    is_open = is_data and value.device.type is None and not value.registered
    is_open |= value.device == UNKNOWN_DEVICE and value.rank is not None and not value.registered
    return value if value.device.type == "cpu" or is_open else None


def _only_reads(node: ast.expr) -> bool:
    return not any(isinstance(part, ast.Call) for part in ast.walk(node))


def _quoted(run: Run, call: ast.expr) -> str:
    module = run.frame.module
    return f"`{quote(module, call)}` at {module.place(call.lineno)}"
