"""How much is known of a value, and when an unknown one is evidently a tensor."""

import ast
import enum
from collections.abc import Iterator, Mapping

from gradtyped.checker.sizes.dims import Dim, Kind, Symbol
from gradtyped.checker.sizes.shapes import Variadic, plain
from gradtyped.checker.state.findings import Site
from gradtyped.checker.values.core import Choice, External, List, Unknown, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable
from gradtyped.types.dtypes import BY_CLASS_NAME

# Methods and functions that take a tensor and give something else, by the start of their name.
_NOT_TENSORS = (
    *("allclose", "backward", "data_ptr", "device", "dim", "element_size", "equal", "finfo"),
    *("get_", "iinfo", "is_", "item", "ndim", "nelement", "numel", "numpy", "register_", "size"),
    *("storage", "stride", "tolist"),
)
_TENSOR_ATTRIBUTES = frozenset({"H", "T", "data", "grad", "imag", "mH", "mT", "real"})
_TENSOR_PACKAGES = frozenset(
    {"einops", "torch", "torch.fft", "torch.linalg", "torch.nn.functional", "torch.special"}
)
# What `torch.NAME(...)` can be besides an operator. Classes are told by their capital letter.
_NOT_OPERATORS = (
    *("_", "autocast", "broadcast_shapes", "compile", "enable_", "inference_", "initial_", "load"),
    *("manual_", "no_grad", "promote_", "result_type", "save", "seed", "set_", "use_", "vmap"),
)


class Level(enum.IntEnum):
    NOTHING = 0
    PART = 1
    ALL = 2


def level_of(value: Value) -> Level:
    """How much is known of the shapes and sizes in a value."""
    if isinstance(value, Tensor):
        known = [_is_named(axis) for axis in value.shape]
        if all(known):
            return Level.ALL
        return Level.PART if any(known) or value.rank is not None else Level.NOTHING
    if isinstance(value, Dim | Variadic):
        return Level.ALL if _is_named(value) else Level.NOTHING
    if isinstance(value, Choice | tuple | List):
        parts = (p for p in reachable(value) if not isinstance(p, Choice | tuple | List))
        return min(map(level_of, parts), default=Level.ALL)
    return Level.NOTHING if is_open(value) else Level.ALL


def has_rank(value: Value) -> bool:
    """Whether it is a tensor of known rank, on each path that has one."""
    if isinstance(value, Choice):
        options = [option for option in value.options if option is not None]
        return bool(options) and all(map(has_rank, options))
    return isinstance(value, Tensor) and value.rank is not None


def stand_ins(value: Value) -> Iterator[Symbol]:
    """The sizes in a tensor that no signature or constructor states, though they have a name."""
    for option in value.options if isinstance(value, Choice) else (value,):
        for size in plain(option.shape) if isinstance(option, Tensor) else ():
            symbols = sorted(size.symbols, key=lambda symbol: symbol.serial)
            yield from (symbol for symbol in symbols if symbol.kind >= Kind.INPUT)


def is_inferred(value: Value) -> bool:
    """Whether it has an axis of an input whose rank was inferred from its uses."""
    return any(symbol.kind is Kind.INPUT for symbol in stand_ins(value))


def forgotten_at(value: Value) -> Site | None:
    """The code that was handed this list, or the object that held this value."""
    parts = reachable(value) if isinstance(value, List) else (value,)
    return next((p.lost_at for p in parts if isinstance(p, Unknown) and p.lost_at), None)


def is_open(value: Value) -> bool:
    """Whether the checker cannot tell what kind of thing the value is."""
    return isinstance(value, Unknown) and value.type is None and not isinstance(value, External)


def is_tensor(value: Value) -> bool:
    """Whether the checker has seen a tensor here, on some path at least."""
    if isinstance(value, Choice):
        return any(map(is_tensor, value.options))
    return isinstance(value, Tensor) or (isinstance(value, Unknown) and value.was_used_as_tensor)


def gives_tensor(node: ast.expr, tensors: set[ast.expr], values: Mapping[ast.expr, Value]) -> bool:
    """Whether an expression of unknown value is a tensor, going by the `tensors` inside it."""
    match node:
        case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
            return left in tensors or right in tensors
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Invert(), operand=inner):
            return inner in tensors
        case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn(), *_]):
            return False
        case ast.Compare():
            return not tensors.isdisjoint((node.left, *node.comparators))
        case ast.Subscript(value=inner) | ast.NamedExpr(value=inner):
            return inner in tensors
        case ast.Attribute(value=owner, attr=name):
            return owner in tensors and name in _TENSOR_ATTRIBUTES
        case ast.Call():
            return _call_gives_tensor(node, tensors, values)
    return False


def states_shape(annotation: ast.expr | None) -> bool:
    """Whether an annotation reads like `Float[Tensor, "b d"]`."""
    match annotation:
        case ast.Subscript(value=ast.Name(id=name) | ast.Attribute(attr=name), slice=ast.Tuple()):
            return name in BY_CLASS_NAME and "Tensor" in ast.unparse(annotation.slice)
        case ast.Constant(value=str(text)):
            return text.partition("[")[0].rpartition(".")[2] in BY_CLASS_NAME and "Tensor" in text
    return False


def external_path(callee: ast.expr, values: Mapping[ast.expr, Value]) -> str | None:
    """The dotted path of a callee whose source the checker does not read."""
    if isinstance(callee, ast.Attribute):
        owner = values.get(callee.value)
        return f"{owner.path}.{callee.attr}" if isinstance(owner, External) else None
    value = values.get(callee)
    return value.path if isinstance(value, External) else None


def _call_gives_tensor(
    node: ast.Call, tensors: set[ast.expr], values: Mapping[ast.expr, Value]
) -> bool:
    package, _, name = (external_path(node.func, values) or "").rpartition(".")
    if package in _TENSOR_PACKAGES:
        return name[0].islower() and not name.startswith(_NOT_TENSORS + _NOT_OPERATORS)
    if package.partition(".")[0] in ("builtins", "logging", "math", "numpy"):
        return False
    if isinstance(node.func, ast.Attribute) and node.func.value in tensors:
        return not node.func.attr.startswith(_NOT_TENSORS)
    return not tensors.isdisjoint((*node.args, *(keyword.value for keyword in node.keywords)))


def _is_named(axis: Dim | Variadic) -> bool:
    parts = [axis] if isinstance(axis, Variadic) else axis.symbols
    return all(part.name is not None and not part.varying for part in parts)
