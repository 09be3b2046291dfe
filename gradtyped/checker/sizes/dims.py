"""Sizes as integer polynomials in a normal form, with floor division, min and max."""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from gradtyped.checker.state.findings import Finding, Site

# Past these a size becomes unknown, which keeps every operation on it cheap.
MAX_TERMS = 32
MAX_DEGREE = 12
MAX_NESTING = 8
MAX_COEFFICIENT = 2**64

next_serial = itertools.count(1).__next__
# The owner of an int that differs between paths. It takes the name of the variable that holds it.
UNNAMED_INT = object()
# The owner of the number of elements in a run of axes.
RUN_COUNT = object()
# The owner of the count of things that may be one or a list. Code that squeezes it gave one.
ONE_IF_SQUEEZED = object()
# The owner of the position of a data set's sample.
SAMPLE_INDEX = object()


class Counter(NamedTuple):
    """Owns the symbol that counts a loop's passes, from 0 to `last` where that is known."""

    last: int | None


class Kind(enum.IntEnum):
    """Where a symbol comes from. An equation is solved for its highest kind."""

    CONSTRUCTOR = 0
    ARGUMENT = 1
    INPUT = 2  # An axis of an argument whose rank was inferred.
    UNKNOWN = 3


class Atom:
    __slots__ = ("__weakref__", "nesting", "serial", "symbols")
    serial: int
    nesting: int
    symbols: frozenset[Symbol]


class Symbol(Atom):
    """One integer.

    `minimum` is the least value in real use (None for an int of any sign). `owner` is the
    signature or constructor that names it. A `varying` symbol stands for a different integer in
    each element of a list of unknown length, so nothing can be concluded from it.
    """

    __slots__ = ("is_batch", "kind", "minimum", "name", "owner", "varying")

    def __init__(self, name: str | None, kind: Kind, minimum: int | None, owner: object) -> None:
        self.name = name
        self.kind = kind
        self.minimum = minimum
        self.owner = owner
        self.varying = False
        self.is_batch = False
        self.serial = next_serial()
        self.nesting = 0
        self.symbols = frozenset((self,))

    @property
    def is_size(self) -> bool:
        """Whether it cannot be negative. A constructor's int can: it may be an axis or a flag."""
        return self.minimum is not None and self.kind is not Kind.CONSTRUCTOR


class Compound(Atom):
    """`left // right`, `min(left, right)` or `max(left, right)`."""

    __slots__ = ("bounds", "left", "operator", "right")

    def __init__(self, operator: str, left: Dim, right: Dim) -> None:
        self.operator = operator
        self.bounds: dict[bool, int | None] = {}
        self.left = Dim(left.terms)
        self.right = Dim(right.terms)
        self.serial = next_serial()
        self.nesting = 1 + max(atom.nesting for atom in (*left.atoms, *right.atoms))
        self.symbols = left.symbols | right.symbols


Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = dict[Monomial, int]

_compounds: WeakValueDictionary[object, Compound] = WeakValueDictionary()


class Stated(NamedTuple):
    """An option's default or a line of a configuration file, as in `--width=64`."""

    path: Path
    line: int
    text: str


_UNSTATED: frozenset[Stated] = frozenset()


class Dim:
    """An integer, known or symbolic. Equality compares values and ignores the history.

    The history is `origin` (the code that made the axis), `parts` (the axes merged into it),
    `inserted` (a size-1 axis that the code added on purpose), `negated` (written with a minus
    sign, so it counts from the end), `is_batch` (a loader stacked its samples along it), `suspect`
    (the reported broadcast that made it) and `stated` (the options that it is computed from).
    """

    __slots__ = (
        "_symbols",
        "constant",
        "inserted",
        "is_batch",
        "negated",
        "origin",
        "parts",
        "stated",
        "suspect",
        "terms",
    )

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.constant: int | None = terms.get(()) if len(terms) == 1 else None if terms else 0
        self.origin: Site | None = None
        self.parts: tuple[Dim, ...] = ()
        self.stated = _UNSTATED
        self.inserted = False
        self.negated = self.is_batch = False
        self.suspect: Finding | None = None
        self._symbols: frozenset[Symbol] | None = None

    @staticmethod
    def of(value: int | Dim) -> Dim:
        return value if isinstance(value, Dim) else Dim({(): int(value)} if value else {})

    @staticmethod
    def named(name: str, kind: Kind, owner: object, minimum: int | None = 1) -> Dim:
        return Dim({(Symbol(name, kind, minimum, owner),): 1})

    @staticmethod
    def unknown(name: str | None = None, minimum: int | None = 0) -> Dim:
        """A size equal to no other that is known so far."""
        return Dim({(Symbol(name, Kind.UNKNOWN, minimum, None),): 1})

    @staticmethod
    def varying(minimum: int | None = 0) -> Dim:
        """A size that differs from one element of a list to the next."""
        symbol = Symbol(None, Kind.UNKNOWN, minimum, None)
        symbol.varying = True
        return Dim({(symbol,): 1})

    @property
    def atoms(self) -> list[Atom]:
        return [atom for monomial in self.terms for atom in monomial]

    @property
    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            found = [atom.symbols for monomial in self.terms for atom in monomial]
            self._symbols = found[0] if len(found) == 1 else frozenset().union(*found)
        return self._symbols

    @property
    def symbol(self) -> Symbol | None:
        """The symbol that this size is, if it is nothing more."""
        if self.constant is None and len(self.terms) == 1:
            ((monomial, factor),) = self.terms.items()
            if factor == 1 and len(monomial) == 1 and type(monomial[0]) is Symbol:
                return monomial[0]
        return None

    @property
    def is_known(self) -> bool:
        """Whether it is made of constants, signature names and constructor sizes alone."""
        if self.constant is not None:
            return True
        return all(s.kind is not Kind.UNKNOWN and not s.varying for s in self.symbols)

    @property
    def is_declared(self) -> bool:
        """Whether it is one name that a signature or a constructor gives."""
        symbol = self.symbol
        return symbol is not None and symbol.kind < Kind.INPUT and not symbol.varying

    @property
    def is_named(self) -> bool:
        """Whether it can be written down: known, or made of ints that the code names."""
        return self.constant is not None or all(s.name is not None for s in self.symbols)

    @property
    def is_varying(self) -> bool:
        return self.constant is None and any(symbol.varying for symbol in self.symbols)

    def plain(self) -> Dim:
        """Without the history of an axis."""
        copy = Dim(self.terms)
        copy.stated = self.stated
        return copy

    def with_history_of(self, other: Dim) -> Dim:
        copy = Dim(self.terms)
        copy.origin, copy.parts = other.origin, other.parts
        copy.inserted, copy.suspect = other.inserted, other.suspect
        copy.negated, copy.is_batch, copy.stated = other.negated, other.is_batch, other.stated
        return copy

    def stated_by(self, stated: frozenset[Stated]) -> Dim:
        copy = self.with_history_of(self)
        copy.stated = stated
        return copy

    def made_at(self, site: Site) -> Dim:
        copy = self.with_history_of(self)
        copy.origin = site
        return copy

    def __eq__(self, other: object) -> bool:
        if type(other) is Dim:
            return self.terms == other.terms
        return isinstance(other, int) and self.constant == other

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()) if self.constant is None else self.constant)

    def __add__(self, other: int | Dim) -> Dim:
        if not isinstance(other, Dim):
            other = Dim.of(other)
        if other.constant == 0 or self.constant == 0:
            total = Dim(self.terms or other.terms)
        elif self.constant is not None and other.constant is not None:
            total = _constant(self.constant + other.constant)
        else:
            total = _from_terms((*self.terms.items(), *other.terms.items()))
        if self.stated or other.stated:
            total.stated = self.stated | other.stated
        return total

    __radd__ = __add__

    def __neg__(self) -> Dim:
        negative = Dim({monomial: -factor for monomial, factor in self.terms.items()})
        negative.stated = self.stated
        return negative

    def __sub__(self, other: int | Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    def __mul__(self, other: int | Dim) -> Dim:
        if not isinstance(other, Dim):
            other = Dim.of(other)
        if other.constant == 1 or self.constant == 1:
            result = Dim((self if other.constant == 1 else other).terms)
        elif self.constant is not None and other.constant is not None:
            result = _constant(self.constant * other.constant)
        else:
            result = _from_terms(
                (tuple(sorted(a + b, key=_serial)) if a and b else a or b, x * y)
                for a, x in self.terms.items()
                for b, y in other.terms.items()
            )
        if self.stated or other.stated:
            result.stated = self.stated | other.stated
        return result

    __rmul__ = __mul__

    def __floordiv__(self, other: int | Dim) -> Dim:
        divisor = Dim.of(other)
        if divisor.constant is None:
            quotient = _divide_by_polynomial(self, divisor)
        elif divisor.constant > 0:
            quotient = _divide_by_constant(self, divisor.constant)
        else:
            return -self // -divisor if divisor.constant else Dim.unknown()
        if self.stated or divisor.stated:
            return quotient.stated_by(self.stated | divisor.stated)
        return quotient

    def __mod__(self, other: int | Dim) -> Dim:
        return self - self // other * other

    def ceil_div(self, other: int | Dim) -> Dim:
        return (self + other - 1) // other

    def substitute(self, replace: Callable[[Symbol], Dim | None]) -> Dim:
        def rebuilt(atom: Atom) -> Dim:
            if isinstance(atom, Compound):
                left, right = atom.left.substitute(replace), atom.right.substitute(replace)
                return (
                    left // right if atom.operator == "//" else extreme(atom.operator, left, right)
                )
            assert isinstance(atom, Symbol)
            found = replace(atom)
            return Dim({(atom,): 1}) if found is None else found

        parts = [(product(map(rebuilt, monomial)), k) for monomial, k in self.terms.items()]
        total = _from_terms([(m, k * j) for part, k in parts for m, j in part.terms.items()])
        for part, _ in parts:
            total.stated = total.stated | part.stated if part.stated else total.stated
        return total

    def value_at(self, point: Mapping[Symbol, int]) -> int:
        """A division by 0 counts as 0."""

        def value(atom: Atom) -> int:
            if not isinstance(atom, Compound):
                return point[atom]  # type: ignore[index]
            left, right = atom.left.value_at(point), atom.right.value_at(point)
            if atom.operator == "//":
                return right and left // right
            return min(left, right) if atom.operator == "min" else max(left, right)

        return sum(k * math.prod(map(value, monomial)) for monomial, k in self.terms.items())

    def __repr__(self) -> str:
        if not self.is_named:
            return "_"
        ordered = sorted(
            self.terms.items(), key=lambda t: (not t[0], t[1] < 0, *map(_serial, t[0]))
        )
        text = "".join(_term_text(monomial, factor) for monomial, factor in ordered)
        return text.removeprefix("+") or "0"


def product(dims: Iterable[int | Dim]) -> Dim:
    return math.prod(dims, start=Dim.of(1))  # type: ignore[return-value]


def extreme(operator: str, a: Dim, b: Dim) -> Dim:
    """`min(a, b)` or `max(a, b)`."""
    gap = (a - b).constant
    if gap is not None:
        return a if (gap <= 0) == (operator == "min") else b
    swapped = _compounds.get(_key(operator, b, a))
    return _compound(operator, a, b) if swapped is None else Dim({(swapped,): 1})


def without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    """The monomial divided by the factors, or None if one of them is missing."""
    rest = list(monomial)
    for atom in factors:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def common_factor(*dims: Dim) -> Dim:
    """The greatest single term that divides every term of these sizes."""
    terms = [term for dim in dims for term in dim.terms.items()]
    shared: Monomial = ()
    for atom in terms[0][0]:
        if all(without(monomial, (*shared, atom)) is not None for monomial, _ in terms):
            shared = (*shared, atom)
    return Dim({shared: math.gcd(*(factor for _, factor in terms))})


def exact_quotient(dividend: Dim, divisor: Dim) -> Dim | None:
    """The polynomial that times `divisor` is `dividend`, by long division."""
    if divisor.constant == 1:
        return Dim(dividend.terms)
    lead = max(divisor.terms, key=_graded)
    quotient, rest = Dim({}), dividend
    for _ in range(MAX_TERMS + 1):
        if not rest.terms:
            return quotient
        top = max(rest.terms, key=_graded)
        monomial = without(top, lead)
        if monomial is None or rest.terms[top] % divisor.terms[lead]:
            return None
        step = Dim({monomial: rest.terms[top] // divisor.terms[lead]})
        quotient, rest = quotient + step, rest - step * divisor
    return None


def _serial(atom: Atom) -> int:
    return atom.serial


def _graded(monomial: Monomial) -> tuple[int, list[int]]:
    return len(monomial), [atom.serial for atom in reversed(monomial)]


def _constant(value: int) -> Dim:
    if abs(value) > MAX_COEFFICIENT:
        return Dim.unknown(minimum=None)
    return Dim({(): value} if value else {})


def _from_terms(items: Iterable[tuple[Monomial, int]]) -> Dim:
    terms: Terms = {}
    for monomial, factor in items:
        total = terms.get(monomial, 0) + factor
        if len(monomial) > MAX_DEGREE or abs(total) > MAX_COEFFICIENT:
            return Dim.unknown(minimum=None)
        if total:
            terms[monomial] = total
        else:
            terms.pop(monomial, None)
    return Dim(terms) if len(terms) <= MAX_TERMS else Dim.unknown(minimum=None)


def _key(operator: str, *sides: Dim) -> object:
    """By identity: a key that held its symbols would keep their whole check alive."""
    return operator, *(frozenset((tuple(map(id, m)), k) for m, k in s.terms.items()) for s in sides)


def _compound(operator: str, left: Dim, right: Dim) -> Dim:
    atom = _compounds.get(key := _key(operator, left, right))
    if atom is None:
        atom = Compound(operator, left, right)
        _compounds[key] = atom
    return Dim({(atom,): 1}) if atom.nesting <= MAX_NESTING else Dim.unknown(minimum=None)


def _divide_by_constant(dividend: Dim, divisor: int) -> Dim:
    if dividend.constant is not None:
        return Dim.of(dividend.constant // divisor)
    if divisor == 1:
        return Dim(dividend.terms)
    whole = _from_terms((m, k // divisor) for m, k in dividend.terms.items())
    rest = _from_terms((m, k % divisor) for m, k in dividend.terms.items())
    if rest.constant is not None:
        return whole
    shared = math.gcd(divisor, *(k for monomial, k in rest.terms.items() if monomial))
    rest, divisor = _from_terms((m, k // shared) for m, k in rest.terms.items()), divisor // shared
    offset = rest.terms.get((), 0)
    match list((rest - offset).terms.items()):
        case [((Compound(operator="//") as inner,), 1)] if inner.right.constant is not None:
            return whole + (inner.left + inner.right * offset) // (inner.right * divisor)
    return whole + _compound("//", rest, Dim.of(divisor))


def _divide_by_polynomial(dividend: Dim, divisor: Dim) -> Dim:
    exact = exact_quotient(dividend, divisor)
    if exact is not None:
        return exact
    lead, factor = next(iter(divisor.terms.items()))
    for times in (1, -1) if len(divisor.terms) == 1 else ():
        if dividend.terms.get(lead) == times * factor:  # As in `(size - patch) // patch`.
            return (dividend - divisor * times) // divisor + times
    shared = common_factor(dividend, divisor)
    if shared != 1:
        left, right = exact_quotient(dividend, shared), exact_quotient(divisor, shared)
        if left is not None and right is not None:
            return left // right
    return _compound("//", dividend, divisor)


def _term_text(monomial: Monomial, factor: int) -> str:
    sign = "-" if factor < 0 else "+"
    alone = len(monomial) == 1 and factor == 1
    factors = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
    return sign + "*".join(factors + [_atom_text(atom, alone) for atom in monomial])


def _atom_text(atom: Atom, alone: bool) -> str:
    if isinstance(atom, Symbol):
        return str(atom.name)
    assert isinstance(atom, Compound)
    if atom.operator != "//":
        return f"{atom.operator}({atom.left},{atom.right})"
    left, right = (
        f"{side}" if side.symbol or side.constant is not None else f"({side})"
        for side in (atom.left, atom.right)
    )
    return f"{left}//{right}" if alone else f"({left}//{right})"
