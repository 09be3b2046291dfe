"""What the code calls each size, and through which attribute a dim string can read it."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.sizes.shapes import Shape, split
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Instance, Unknown, Value
from gradtyped.checker.values.tensors import Tensor

_EINOPS = frozenset({"rearrange", "reduce", "repeat", "einsum"})
_AXIS = re.compile(r"\([^)]*\)|[^\s()]+")


def names_in(observed: Mapping[ast.expr, Value]) -> Iterator[tuple[Dim, str]]:
    """Variables come before patterns, and each in the order of the source."""
    nodes = sorted(observed, key=lambda node: (node.lineno, node.col_offset))
    reading = {node.lineno for node in nodes if _reads_a_shape(node)}
    for node in nodes:
        is_target = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        if is_target and isinstance(size := observed[node], Dim):
            # `end = start + n` may equal an axis, and does not name it.
            is_alone = size.symbol is not None and size.symbol.kind >= Kind.INPUT
            yield from [(size, ast.unparse(node))] * (node.lineno in reading or not is_alone)
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _EINOPS:
            yield from _pattern_names(node, observed)


def _reads_a_shape(node: ast.expr) -> bool:
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "attr", getattr(node, "id", "")) in ("shape", "size", "len")


def _pattern_names(call: ast.Call, observed: Mapping[ast.expr, Value]) -> Iterator[tuple[Dim, str]]:
    values = [observed.get(a, getattr(a, "value", None)) for a in call.args]
    pattern = next((value for value in values if isinstance(value, str)), "")
    inputs, arrow, output = pattern.partition("->")
    operands = [value for value in values if not isinstance(value, str)]
    sides = [*zip(inputs.split(","), operands, strict=False), (output, observed.get(call))]
    for side, value in sides if arrow else ():
        is_torch = isinstance(values[0], str)  # Its einsum has a letter for each axis.
        words = re.findall(r"\.\.\.|\w", side) if is_torch else _AXIS.findall(side)
        if isinstance(value, Tensor):
            yield from paired(value.shape, words)


def paired(shape: Shape, words: Sequence[str]) -> list[tuple[Dim, str]]:
    """Each axis with its word, if they can be as many. The word "..." stands for a run."""
    before, run, after = split(shape)
    at = words.index("...") if "..." in words else None
    if at is None and (len(words) < len(before + after) or (not run and len(words) > len(shape))):
        return []
    first, last = (words, words) if at is None else (words[:at], words[at + 1 :])
    from_the_end = zip(reversed(after if run else before), reversed(last), strict=False)
    return [*zip(before, first, strict=False), *from_the_end]


def attribute_paths(run: Run, owner: Value, path: str, depth: int = 2) -> Iterator[tuple[Dim, str]]:
    """Those of the object and of its settings. A layer's own sizes would only repeat the layer."""
    if isinstance(owner, Instance):
        parts = [(name, run.resolve(value)) for name, value in owner.named]
    else:
        is_setting = isinstance(owner, Unknown) and owner.is_setting
        table = owner.attributes if isinstance(owner, Unknown) and is_setting else {}
        parts = [(name, part) for name, part in table.items() if isinstance(name, str)]
    parts = [(name, part) for name, part in parts if name.isidentifier() and name[:2] != "__"]
    for name, part in parts:
        if isinstance(part, Dim):
            yield part, f"{path}.{name}"
        elif isinstance(part, Unknown) and part.has_size:
            yield part.as_size(), f"{path}.{name}"
    for name, part in parts if depth > 1 else ():
        if not (isinstance(part, Instance) and part.cls.is_module):
            yield from attribute_paths(run, part, f"{path}.{name}", depth - 1)


def is_a_name(word: str) -> bool:
    return word.isidentifier() and word.isascii() and word[0] != "_" and word not in ("min", "max")
