"""From the sizes that the checker found to the words of dim strings."""

import ast
import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence

from gradtyped.checker.insight.signatures.forms import MANY, ArrayForm, arrays_in, required
from gradtyped.checker.insight.signatures.naming import is_a_name
from gradtyped.checker.insight.signatures.probing import Probe
from gradtyped.checker.insight.signatures.sharing import (
    BATCH_SPELLINGS,
    Names,
    Origin,
    Passed,
    Word,
    is_usual,
    word_for,
)
from gradtyped.checker.insight.signatures.slots import RETURN, Slot
from gradtyped.checker.insight.signatures.trimming import PLACEHOLDER
from gradtyped.checker.sizes.dims import Dim, Kind, Symbol
from gradtyped.checker.sizes.shapes import Variadic, plain, rank_of
from gradtyped.checker.values.definitions import Function

# An expression with more operators is harder to read than the code that computes it.
MAX_OPERATORS = 3
_TIME_FIRST = {"GRU", "LSTM", "RNN", "MultiheadAttention", "Transformer", "TransformerEncoderLayer"}
_SPATIAL = {3: ("length",), 4: ("height", "width"), 5: ("depth", "height", "width")}


class Wording:
    """`can_read` tells whether braces may hold a path. `taken` are names to keep clear of."""

    def __init__(
        self, function: Function, probe: Probe, can_read: Callable[[str], bool], taken: set[str]
    ) -> None:
        self.probe = probe
        is_method = bool(function.owner and function.owner.is_module)
        is_method = is_method and not function.name.endswith("init__")
        self.takes_batches = is_method and not _may_put_time_first(function)
        self.taken = taken | {*probe.declared.values()}
        self.names = Names(function.module.path, function.node.lineno)
        self.names.words = {name: Word(name, Origin.DECLARED) for name in self.taken}
        self.words: dict[Dim | Variadic, str] = dict(probe.declared.items())
        self.words |= {s[0]: f"*{name}" for s, name in probe.declared_runs.items() if len(s) == 1}
        for size, paths in probe.paths.items():
            readable = sorted(filter(can_read, paths), key=lambda path: _unlike(path, size))
            if readable and size.constant is None and not size.is_varying:
                self.words.setdefault(size, f"{{{readable[0]}}}")
        # Those that have a size in every call, so that an expression can use them.
        self.bound = set(self.words)
        self.uses: Counter[object] = Counter()

    def fill(self, slots: Sequence[Slot]) -> Names:
        for array in (array for slot in slots for array in arrays_in(slot.form)):
            for axis in array.shape:
                self.uses.update(axis.symbols if isinstance(axis, Dim) else [axis])
        for slot in slots:
            single = [*arrays_in(slot.form, skipping=MANY)]
            certain = [*arrays_in(slot.form, skipping=(*MANY, "optional"))]
            for array in arrays_in(slot.form):
                is_input = slot.name != RETURN and array in single
                array.words = []
                for position, axis in enumerate(array.shape):
                    array.words.append(self._word(array, position, is_input))
                    if is_input and array in certain and axis in self.words:
                        self.bound.add(axis)
                self.names.arrays.append(array)
            if isinstance(whole := required(slot.form), ArrayForm):
                self.names.parameters[slot.name] = whole
        for callee, parameter, shape in self.probe.passed:
            words = tuple(map(self._offer, shape))
            self.names.passed.append(
                Passed(callee.module.path, callee.node.lineno, parameter, words)
            )
        return self.names

    def _word(self, array: ArrayForm, position: int, is_input: bool) -> str:
        axis = array.shape[position]
        if axis in self.words:
            return self.words[axis]
        if isinstance(axis, Variadic):
            if axis.varying or not (self.uses[axis] > 1 or (is_input and not self.words_a_run)):
                return "..."
            run = "batch" if position == 0 and not self.words_a_run else "rest"
            return self.words.setdefault(axis, f"*{self._unused(run)}")
        if axis.constant is not None:
            return str(axis.constant) if axis.constant > 0 else "_"
        if axis.is_varying:
            return "_"
        if (expression := self._expression(axis)) is not None:
            return expression
        name = self._own_name(axis)
        is_repeated = axis.symbol is not None and self.uses[axis.symbol] > 1
        is_told = name is not None and (axis.is_known or not array.seen or not is_input)
        role = self._usual_name(array, position)
        derived = None if name or is_input else self._derived_name(axis)
        is_open = is_input or derived or (role and axis.is_known)
        if not (is_repeated or is_told or is_open):
            return "_"
        text = name or derived or role
        origin = Origin.CODE if name else Origin.USUAL if text else Origin.NAMELESS
        key = self.words[axis] = self._unused(text or PLACEHOLDER)
        self.names.words[key] = Word(text or key, origin, None if derived else role)
        return key

    def _offer(self, axis: Dim | Variadic) -> Word | None:
        """What a callee may call an axis."""
        if isinstance(axis, Variadic) or axis.constant is not None:
            return None
        if known := word_for(self.words.get(axis, ""), self.names):
            return known
        name, role = self._own_name(axis), self.probe.roles.get(axis)
        return Word(name, Origin.CODE, role) if name else Word(role, Origin.USUAL) if role else None

    def _derived_name(self, size: Dim) -> str | None:
        """`out_height`, for a size that follows from the height and from no other axis."""
        given = [Dim({(s,): 1}) for s in size.symbols if s.kind >= Kind.INPUT]
        word = self.names.words.get(self.words.get(given[0], "")) if len(given) == 1 else None
        return f"out_{word.role or word.text}" if word and word.origin else None

    @property
    def words_a_run(self) -> bool:
        return any(isinstance(axis, Variadic) for axis in self.words)

    def _expression(self, size: Dim) -> str | None:
        spelled: dict[Symbol, Dim] = {}
        for symbol in sorted(size.symbols, key=lambda symbol: symbol.serial):
            alone = Dim({(symbol,): 1})
            if alone not in self.bound:
                return None
            spelled[symbol] = Dim.named(self.words[alone], symbol.kind, None, symbol.minimum)
        text = repr(size.substitute(spelled.get))
        operators = len(re.findall(r"//|[-+*,]", text))
        return text if operators <= MAX_OPERATORS and text != "_" else None

    def _own_name(self, size: Dim) -> str | None:
        symbol = size.symbol
        parameter = symbol.name if symbol and symbol.kind is Kind.CONSTRUCTOR else None
        parameter = parameter and parameter.rpartition(".")[2]
        own, role = self.probe.names.get(size), self.probe.roles.get(size)
        given = [
            n for n in (own, parameter, self.probe.callee_names.get(size)) if n and is_a_name(n)
        ]
        # A letter says little, unless it is the usual one for such an axis.
        telling = (name for name in given if len(name) > 1 or is_usual(name, role))
        return next(telling, None if role not in (None, "features") else own)

    def _usual_name(self, array: ArrayForm, position: int) -> str | None:
        """By the layout that a layer's size among the axes gives away."""
        rank, sizes = rank_of(array.shape), plain(array.shape)
        axis = array.shape[position]
        assert isinstance(axis, Dim)
        is_set = [all(s.kind is Kind.CONSTRUCTOR for s in size.symbols) for size in sizes]
        others = (name for size, name in self.probe.names.items() if size != axis)
        has_batch = any(name.lower() in BATCH_SPELLINGS for name in (*self.taken, *others))
        is_first = position == 0 and len(array.shape) > 1 and not self.probe.batches
        if axis in self.probe.batches:
            return "batch"
        if (role := self.probe.roles.get(axis)) not in (None, "batch"):
            return role
        if (role or (is_first and self.takes_batches)) and not has_batch:
            return "batch"
        if rank in _SPATIAL and position and is_set[1] and not is_set[-1]:
            return ("channels", *_SPATIAL[rank])[position - 1]
        layout = _SPATIAL.get(len(array.shape)) if type(array.shape[0]) is Variadic else None
        if layout and position > 1 and is_set[0] and not is_set[-1]:
            return layout[position - 2]
        if (
            rank == 3
            and position < 2
            and is_set[-1]
            and (position or sizes[1] in self.probe.batches)
        ):
            return "length"
        if position == len(array.shape) - 1 and is_set[-1]:
            return "features"
        return None

    def _unused(self, name: str) -> str:
        numbered = (f"{name}{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([name], numbered) if n not in self.taken)
        self.taken.add(name)
        return name


def _unlike(path: str, size: Dim) -> tuple[bool, int]:
    """Of several attributes with one size, the nearest that is called like its parameter."""
    name = (size.symbol and size.symbol.name) or ""
    return path.rpartition(".")[2] != name.rpartition(".")[2], path.count(".")


def _may_put_time_first(method: Function) -> bool:
    """As it does if it steps along an argument, or its class has such a layer by default."""
    owner = method.owner.node if method.owner else method.node
    calls = (node for node in ast.walk(owner) if isinstance(node, ast.Call))
    layers = (call for call in calls if ast.unparse(call.func).rpartition(".")[2] in _TIME_FIRST)
    picks = (node for node in ast.walk(method.node) if isinstance(node, ast.Subscript))
    return any(all(k.arg != "batch_first" for k in layer.keywords) for layer in layers) or any(
        getattr(pick.value, "id", None) in method.positional[1:2]
        and isinstance(pick.slice, ast.Name | ast.Constant)
        for pick in picks
    )
