"""The names that a function's comments and docstring give to axes. They claim nothing else."""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence

from gradtyped.checker.insight.signatures.forms import besides_none
from gradtyped.checker.insight.signatures.naming import paired
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.tensors import Tensor

_ITEM = r"[\w.*/+-]+(?: [*/+-]+ \w+)*"
_LIST = re.compile(
    rf"(?<![\w\]])[(\[] *({_ITEM}(?: *, *{_ITEM})+|\w+(?=,)|(?<=\[)\w+|\w(?: \w)+),? *[)\]]"
    rf"|({_ITEM}(?: [x\u00d7] {_ITEM})+)|^(\w{{1,2}}(?:,? \w{{1,2}})+(?<!\w\w)|\w+(?:, \w+)+)$"
)
_SEPARATOR = re.compile(r" *, *| [x\u00d7] |(?<=\w) (?=\w)")
# A list with one of these is about types.
_TYPE = re.compile(r"\w*Tensor|(?i:optional|default|int|float|bool|str|tuple|list|dict|ndarray)\Z")
_LABEL = re.compile(r"^[ \t#*`-]*(?::param +|:)?(\w+)`* *(?=[:(\[]|-|$)", re.M)
_RESULT = frozenset({"return", "returns", "output", "outputs"})


def remarked(
    function: Function,
    observed: Mapping[ast.expr, Value],
    arguments: Mapping[str, Shape],
    result: Value,
) -> Iterator[tuple[Dim, str]]:
    """The arguments' first, then those of the statements, and the result's last."""
    node, lines = function.node, function.module.lines
    assert not isinstance(node, ast.Lambda)
    owner = function.owner if node.name == "forward" else None
    # A layer's docstring speaks of its input and its output.
    texts = _sections(node, lines, [*arguments], ast.get_docstring(owner.node) if owner else None)
    for name, shape in arguments.items():
        yield from _named(shape, _lists(texts.get(name, "")))
    for part in ast.walk(node):
        if isinstance(part, ast.Assign | ast.AnnAssign | ast.Return) and part.value:
            value = observed.get(part.value)
            if isinstance(value, Tensor) and (comment := _comment(lines, part.end_lineno or 0)):
                yield from _named(
                    value.shape, _lists(re.split("->|=>|\u2192", comment)[-1].strip())
                )
    if isinstance(result := besides_none(result), Tensor):
        yield from _named(result.shape, _lists(texts.get("return", "")))


def _sections(
    node: ast.FunctionDef | ast.AsyncFunctionDef,
    lines: Sequence[str],
    names: Sequence[str],
    more: str | None,
) -> dict[str, str]:
    """What is said of each parameter, and under "return"."""
    docstring = ast.get_docstring(node)
    first = node.body[docstring is not None :][:1] or node.body
    opening = (line for line in lines[node.lineno : first[0].lineno] if line.lstrip()[:1] == "#")
    text = "\n".join([docstring or "", *opening, more or ""])
    parameters = [part for part in ast.iter_child_nodes(node.args) if isinstance(part, ast.arg)]
    labels = {"input": names[0]} if names else {}
    labels |= dict.fromkeys(_RESULT, "return") | {p.arg.lower(): p.arg for p in parameters}
    starts = [found for found in _LABEL.finditer(text) if found[1].lower() in labels]
    texts: dict[str, str] = {}
    for parameter in parameters:
        if sum(other.lineno == parameter.lineno for other in parameters) == 1:
            texts[parameter.arg] = _comment(lines, parameter.lineno)
    for start, end in zip(starts, [*(s.start() for s in starts[1:]), None], strict=False):
        name = labels[start[1].lower()]
        texts[name] = f"{texts.get(name, '')} {text[start.end() : end].lstrip(': ')}".strip()
    return texts


def _comment(lines: Sequence[str], line: int) -> str:
    return lines[line - 1].partition("#")[2].strip()


def _lists(text: str) -> Iterator[list[str]]:
    for found in _LIST.finditer(" ".join(text.replace("\\", "").split())):
        words = _SEPARATOR.split(found[1] or found[2] or found[3])
        if not any(_TYPE.match(word) or keyword.iskeyword(word) for word in words):
            yield ["..." if word[0] in "*." else word for word in words]


def _named(shape: Shape, lists: Iterator[list[str]]) -> list[tuple[Dim, str]]:
    """From the first list that fits the shape."""
    return next(filter(None, (paired(shape, words) for words in lists)), [])
