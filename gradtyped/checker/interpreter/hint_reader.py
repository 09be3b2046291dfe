"""From an annotation's expression to a hint. Annotations are evaluated like any expression."""

import ast
from collections.abc import Iterable

from gradtyped.checker.interpreter import expressions
from gradtyped.checker.judging import paths
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.core import DENSE, External, Items, Record, Unknown, Value
from gradtyped.checker.values.definitions import Class, Function
from gradtyped.checker.values.hints import (
    ANY_HINT,
    BuiltinHint,
    ClassHint,
    Hint,
    LiteralHint,
    MappingHint,
    NumpyHint,
    OutsideHint,
    SequenceHint,
    TensorHint,
    TupleHint,
    UnionHint,
)
from gradtyped.types import markers
from gradtyped.types.dtypes import BY_CLASS_NAME, DTypes
from gradtyped.types.errors import AnnotationError
from gradtyped.types.tensor_type import TensorType

LEGACY_CLASSES = tuple(
    f"{name}Tensor"
    for name in (
        "Float",
        "Double",
        "Half",
        "BFloat16",
        "Bool",
        "Long",
        "Int",
        "Short",
        "Char",
        "Byte",
    )
)
TENSOR_CLASSES = frozenset(
    {"torch.Tensor", "torch.nn.Parameter", "torch.nn.parameter.Parameter", "torch.nn.Buffer"}
    | {f"torch.{name}" for name in LEGACY_CLASSES}
)
BUILTIN_CLASSES = {f"builtins.{kind.__name__}": kind for kind in (int, float, bool, str)}
_SEQUENCES = frozenset({"list", "List", "Sequence", "MutableSequence"})
_MAPPINGS = frozenset({"dict", "Dict", "Mapping", "MutableMapping", "OrderedDict"})
_WRAPPERS = frozenset({"Final", "ClassVar", "InitVar", "Required", "NotRequired"})
_TYPING_MODULES = frozenset({"typing", "builtins", "collections", "collections.abc", "dataclasses"})
_FLAGS = {f"gradtyped.types.markers.{flag.name}": flag for flag in markers.Flag}


def evaluate(run: Run, node: ast.expr) -> Hint:
    run.frame.node = node
    try:
        return to_hint(run, expressions.evaluate(run, node))
    except PathEnded:
        return ANY_HINT


def of_function(run: Run, function: Function) -> dict[str, Hint]:
    """The hints that say something, by parameter name and under "return"."""
    if function.hints is None:
        function.hints = {}
        lasting = Run(run.loader, function.home)
        hints = {name: evaluate(lasting, node) for name, node in function.annotations.items()}
        function.hints = {name: hint for name, hint in hints.items() if hint is not ANY_HINT}
    return function.hints


def of_attribute(run: Run, cls: Class, name: str) -> Hint:
    for base in cls.known_mro:
        if name in base.bindings.annotated:
            if name not in base.hints:
                base.hints[name] = ANY_HINT
                node = base.bindings.annotated[name].annotation
                base.hints[name] = evaluate(Run(run.loader, base.scope), node)
            return base.hints[name]
    return ANY_HINT


def to_hint(run: Run, value: Value) -> Hint:
    if isinstance(value, Hint):
        return value
    if value is None:
        return BuiltinHint(type(None))
    if isinstance(value, Class):
        return (
            TensorHint(TensorType(), value)
            if DENSE in value.bindings.annotated
            else ClassHint(value)
        )
    if isinstance(value, str):
        return _from_string(run, value)
    if isinstance(value, External) and value.path in TENSOR_CLASSES:
        return TensorHint(TensorType())
    if isinstance(value, External) and value.path in BUILTIN_CLASSES:
        return BuiltinHint(BUILTIN_CLASSES[value.path])
    return ANY_HINT


def union(run: Run, values: Iterable[Value]) -> Hint:
    arms: list[Hint] = []
    for value in values:
        hint = to_hint(run, value)
        if hint is ANY_HINT and isinstance(value, External):
            hint = OutsideHint(value.path)
        arms += hint.parts if isinstance(hint, UnionHint) else (hint,)
    return UnionHint(*arms)


def subscript(run: Run, owner: External | Hint | Class, index: Value) -> Value:
    if not isinstance(owner, External):
        is_generic = isinstance(owner, Hint) or not (owner.is_transformed or None in owner.mro)
        return owner if is_generic else Unknown()
    given = index if isinstance(index, tuple) else (index,)
    module, _, name = owner.path.rpartition(".")
    try:
        if module == "jaxtyping" and name in BY_CLASS_NAME:
            return _array(run, name, given)
        return _generic(run, owner, name, given) if module in _TYPING_MODULES else Unknown()
    except AnnotationError as error:
        refuse(run, error)
        return ANY_HINT


def refuse(run: Run, error: AnnotationError) -> None:
    if len(run.frames) == 1:
        paths.remark(run, Code.ANNOTATION, f"is not a valid annotation: {error}")


def _generic(run: Run, owner: External, name: str, given: Items) -> Value:
    if name in ("Generic", "Protocol"):
        return owner
    if name in ("Optional", "Union"):
        return union(run, (*given, None) if name == "Optional" else given)
    if name == "Literal" and all(isinstance(value, str) for value in given):
        return LiteralHint(given)
    if name == "Literal" and len(enums := {getattr(value, "cls", None) for value in given}) == 1:
        return to_hint(run, enums.pop()) if isinstance(given[0], Record) else ANY_HINT
    if name == "Annotated" and given:
        return _marked(to_hint(run, given[0]), given[1:])
    if name in ("tuple", "Tuple") and given[1:] == (...,):
        return SequenceHint(to_hint(run, given[0]))
    if name in ("tuple", "Tuple"):
        return TupleHint(*(to_hint(run, value) for value in given))
    if name in _SEQUENCES and len(given) == 1:
        return SequenceHint(to_hint(run, given[0]))
    if name in _MAPPINGS and len(given) == 2:
        return MappingHint(to_hint(run, given[1]))
    return to_hint(run, given[0]) if name in _WRAPPERS and given else ANY_HINT


def _array(run: Run, name: str, given: Items) -> Hint:
    if len(given) < 2 or isinstance(given[1], int | tuple | None):
        raise AnnotationError(f'write an array type and a dim string: {name}[Tensor, "b d"]')
    shape = given[1] if isinstance(given[1], str) else None
    stated = TensorType.parse(BY_CLASS_NAME[name], "..." if shape is None else shape)
    if isinstance(given[0], External) and given[0].path == "numpy.ndarray":
        return NumpyHint(stated)
    return _marked(_around(to_hint(run, given[0]), stated.dtypes, shape), given[2:])


def _around(inner: Hint, dtypes: DTypes, shape: str | None) -> Hint:
    """`Float[inner, shape]`, where `shape` is None if it is computed at run time."""
    if isinstance(inner, UnionHint):
        return UnionHint(*(_around(arm, dtypes, shape) for arm in inner.parts))
    if not isinstance(inner, TensorHint):
        return ANY_HINT
    if inner.type == TensorType() or shape is None:
        return TensorHint(TensorType.parse(dtypes, "..." if shape is None else shape), inner.array)
    return TensorHint(inner.type.nested_in(dtypes, shape), inner.array)


def _marked(hint: Hint, metadata: Items) -> Hint:
    if isinstance(hint, UnionHint):
        return UnionHint(*(_marked(arm, metadata) for arm in hint.parts))
    values = (_FLAGS.get(v.path) if isinstance(v, External) else v for v in metadata)
    found = [value for value in values if isinstance(value, markers.Marker)]
    return TensorHint(hint.type.marked(found), hint.array) if isinstance(hint, TensorHint) else hint


def _from_string(run: Run, text: str) -> Hint:
    try:
        tree = ast.parse(f"({text.strip()})", mode="eval").body
    except (SyntaxError, ValueError):
        return ANY_HINT
    site = run.frame.node
    for node in ast.walk(tree):
        ast.copy_location(node, site)
    run.nesting += expressions.MAX_NESTING // 8  # An alias can be a string that names itself.
    try:
        return evaluate(run, tree)
    finally:
        run.nesting -= expressions.MAX_NESTING // 8
