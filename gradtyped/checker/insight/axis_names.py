"""What a function's hints call the axes of its inputs: the same as `annotate` would."""

import re
from collections.abc import Iterator, Mapping

from gradtyped.checker.insight.evidence import stand_ins
from gradtyped.checker.insight.signatures.forms import besides_none
from gradtyped.checker.insight.signatures.naming import paired
from gradtyped.checker.insight.signatures.seen import SeenFile
from gradtyped.checker.insight.signatures.sharing import share
from gradtyped.checker.insight.signatures.suggestions import functions_in, suggest
from gradtyped.checker.insight.signatures.trimming import PLACEHOLDER
from gradtyped.checker.insight.tracing import Trace
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.source.module import Module
from gradtyped.checker.uses.checker import Checker
from gradtyped.checker.values.tensors import Tensor

# The words for the axes of each parameter, by the name of its function.
AxisNames = Mapping[str, Mapping[str, list[str]]]
# A name or a number, or the attribute that braces end in.
_PLAIN = r"(?:\{(?:\w+\.)*)?([^\W_]\w*)\}?"
_MADE_UP = re.compile(r"\w+_\d+")


def axis_names(checker: Checker, module: Module) -> Iterator[AxisNames | None]:
    """In steps of one function. The last gives the names."""
    found = []
    for suggestion in suggest(checker, module, SeenFile()):
        found.append(suggestion)
        yield None
    share([suggestion.names for suggestion in found])
    nodes = functions_in(module.tree)
    yield {
        checker.name(module, nodes[each.position]): {
            name: array.words for name, array in each.names.parameters.items()
        }
        for each in found
    }


class Renaming:
    """For the types in one trace. No name that was made up for another function's input stays."""

    def __init__(self, trace: Trace, words: Mapping[str, list[str]]) -> None:
        values = trace.outcome.observed.values()
        tensors = [value for value in values if isinstance(value, Tensor)]
        inputs = {symbol.name or "" for value in tensors for symbol in stand_ins(value)}
        taken = {s.name for t in tensors for size in plain(t.shape) for s in size.symbols} - inputs
        self._new = dict.fromkeys(filter(_MADE_UP.fullmatch, inputs), "_")
        named: dict[str, str] = {}
        for parameter, value in trace.arguments.items():
            if isinstance(tensor := besides_none(value), Tensor):
                given = _names(tensor, words.get(parameter.arg, ["..."]))
                for position, size in enumerate(tensor.shape):
                    parts = {*re.findall(r"\w+", old := repr(size))} & inputs
                    if isinstance(size, Dim) and parts and old not in named:
                        is_made_up = any(map(_MADE_UP.fullmatch, parts))
                        own = f"{parameter.arg}_{position}" if is_made_up else old
                        named[old] = own if given.get(size, own) in taken else given.get(size, own)
                        taken.add(named[old])
        self._new |= named

    def __call__(self, text: str) -> str:
        if text.startswith("requires "):
            return re.sub(r"\w+", lambda word: self._new.get(word[0], word[0]), text)
        return re.sub(r'(?<=, ")[^"]*(?=")', lambda dims: self._dims(dims[0]), text)

    def _dims(self, text: str) -> str:
        return " ".join(map(self._axis, text.split()))

    def _axis(self, text: str) -> str:
        if text in self._new:
            return self._new[text]
        new = re.sub(r"\w+", lambda word: self._new.get(word[0], word[0]), text)
        return "_" if re.search(r"\b_\b", new) else new


def _names(tensor: Tensor, words: list[str]) -> dict[Dim, str]:
    """A `*batch` of one axis is the batch."""
    is_one_each = len(words) == tensor.rank and "*batch" in words
    words = [w.lstrip("*") if is_one_each else "..." if w[0] == "*" else w for w in words]
    pairs = ((size, re.fullmatch(_PLAIN, word)) for size, word in paired(tensor.shape, words))
    return {size: found[1] for size, found in pairs if found and PLACEHOLDER not in found[1]}
