"""Truth values, and what follows on a path where a condition holds."""

from collections.abc import Callable, Sequence

from gradtyped.checker.sizes.bounds import at_least
from gradtyped.checker.sizes.dims import Dim, Kind, Symbol
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.state.records import GIVEN
from gradtyped.checker.state.run import LOOSELY_RELATED, Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Choice,
    Dict,
    External,
    Instance,
    List,
    Unknown,
    Value,
    as_items,
    is_constant,
    is_exact,
)
from gradtyped.checker.values.definitions import Class, Function, Partial
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import Device, DType, Tensor
from gradtyped.checker.values.traversal import LAYER_TABLES

Assumption = Callable[[Run, bool], object]
SizePairs = tuple[tuple[Dim, Dim], ...]


class Predicate(Unknown):
    """An undecided bool. `learn` adds what an outcome implies; if true, `pairs` are equal."""

    __slots__ = ("about_sizes", "learn", "pairs", "typical")

    def __init__(
        self,
        learn: Assumption,
        *,
        free: bool = False,
        pairs: SizePairs = (),
        about_sizes: bool = False,
        typical: bool | None = None,
    ) -> None:
        """`typical` is its outcome for a constructor's sizes that are unrelated and above 1."""
        super().__init__(type=bool, free=free)
        self.learn = learn
        self.pairs = pairs
        self.typical = typical
        self.about_sizes = about_sizes or bool(pairs)


def truth(run: Run, value: Value) -> bool | None:
    value = run.resolve(value)
    if is_constant(value):
        return bool(value)
    if isinstance(value, External) and value.path.startswith("torch.nn."):
        return True
    if isinstance(value, Unknown):
        if isinstance(value, Predicate) and any(_differ(run, *pair) for pair in value.pairs):
            return False
        known: bool | None = run.facts.store.get((value, bool))
        return known
    if isinstance(value, Dim):
        return truth(run, negation(run, sizes_equal(run, value, Dim.of(0))))
    if isinstance(value, Choice):
        return agreed([truth(run, option) for option in value.options if option is not MISSING])
    if (items := as_items(value)) is not None:
        return any(is_exact((item,)) for item in items) or (None if items else False)
    if isinstance(value, Dict):
        return bool(value.entries.keys() - {OTHER_KEYWORDS}) or (None if value.entries else False)
    if isinstance(value, Instance):
        sized = any(value.cls.may_define(name) for name in ("__len__", "__bool__"))
        return _holds_anything(run, value) if sized else True
    return True if isinstance(value, Function | Class | Partial | Device | DType) else None


def _holds_anything(run: Run, container: Instance) -> bool | None:
    """Only of the containers of layers and the mappings that stubs describe."""
    own = (cls for cls in container.cls.mro if cls is None or not cls.module.is_stub)
    if any(cls is None or {"__len__", "__bool__"} & cls.bindings.by_name.keys() for cls in own):
        return None
    held = next(filter(None, map(container.attributes.get, LAYER_TABLES)), None)
    return truth(run, held) if isinstance(held, List | Dict) else None


def assume(run: Run, value: Value, outcome: bool) -> None:
    value = run.resolve(value)
    if isinstance(value, Unknown):
        run.facts.learn((value, bool), outcome)
        run.tells_apart(value, True, False)
    if isinstance(value, Predicate):
        value.learn(run, outcome)
    elif isinstance(value, Choice):
        narrow(run, value, lambda option: truth(run, option) in (outcome, None))
    elif isinstance(value, Dim) and not outcome:
        run.facts.assume_equal(value, Dim.of(0))


def narrow(run: Run, choice: Choice, keep: Callable[[Value], bool]) -> None:
    if choice.name is not None:
        run.tells_apart(choice, *(o if is_constant(o) else GIVEN for o in choice.options))
    kept = tuple(option for option in choice.options if keep(option))
    if 0 < len(kept) < len(choice.options):
        run.facts.learn(choice, kept[0] if len(kept) == 1 else Choice(kept, choice.free))
        if kept == (None,) and any(_has_own_name(run, option) for option in choice.options):
            run.facts.learn(
                LOOSELY_RELATED, True
            )  # Without a `past` of length p, `s` may well be `t`.


def _has_own_name(run: Run, option: Value) -> bool:
    matcher = run.frames[0].matcher
    bound = list(matcher.sizes.values()) if matcher else []
    dims = plain(option.shape) if isinstance(option, Tensor) else ()
    return any(dim.symbol and dim.is_known and dim not in bound for dim in dims)


def agreed(outcomes: Sequence[bool | None]) -> bool | None:
    return outcomes[0] if len(set(outcomes)) == 1 else None


def is_free(value: Value) -> bool:
    return isinstance(value, Unknown | Choice) and value.free


def negation(run: Run, value: Value) -> Value:
    known = truth(run, value)
    if known is not None:
        return not known
    return Predicate(
        lambda run, outcome: assume(run, value, not outcome),
        free=is_free(value),
        about_sizes=_about_sizes(value),
        typical=None if typical(value) is None else not typical(value),
    )


def conjunction(run: Run, values: Sequence[Value]) -> Value:
    known = [truth(run, value) for value in values]
    undecided = [value for value, outcome in zip(values, known, strict=True) if outcome is None]
    if False in known or not undecided:
        return False not in known
    about_sizes = any(map(_about_sizes, undecided))

    def learn(run: Run, outcome: bool) -> None:
        if outcome or len(undecided) == 1:
            for value in undecided:
                assume(run, value, outcome)
        elif about_sizes:
            run.facts.learn(LOOSELY_RELATED, True)

    pairs = tuple(pair for v in undecided if isinstance(v, Predicate) for pair in v.pairs)
    usual = [*map(typical, undecided)]
    return Predicate(
        learn,
        free=all(map(is_free, undecided)),
        pairs=pairs,
        about_sizes=about_sizes,
        typical=False if False in usual else agreed(usual),
    )


def disjunction(run: Run, values: Sequence[Value]) -> Value:
    return negation(run, conjunction(run, [negation(run, value) for value in values]))


def test_options(run: Run, choice: Choice, test: Callable[[Value], bool | None]) -> Value:
    """A test on a choice, which narrows it to the options that give the outcome."""
    outcomes = {id(option): test(option) for option in choice.options if option is not MISSING}
    known = agreed(list(outcomes.values()))
    if known is not None:
        return known
    return Predicate(
        lambda run, outcome: narrow(run, choice, lambda o: outcomes.get(id(o)) in (outcome, None)),
        free=choice.free,
    )


def _differ(run: Run, a: Dim, b: Dim) -> bool:
    a, b = run.facts.size(a), run.facts.size(b)
    if a.is_varying or b.is_varying:
        return False
    return at_least(a - b, 1, typical=False) or at_least(b - a, 1, typical=False)


def sizes_equal(run: Run, a: Dim, b: Dim) -> Value:
    if run.facts.size(a) == run.facts.size(b) and not a.is_varying:
        return True
    if _differ(run, a, b):
        return False
    x, y = run.facts.size(a), run.facts.size(b)
    are_free = all(map(is_of_parameters, (x, y))) and max(x.constant or 0, y.constant or 0) <= 1
    # So is an int that a dim string reads. Unlike an axis, it may be 0.
    are_free |= y in (0, 1) and bool(
        x.symbol and x.symbol.kind is Kind.ARGUMENT and not x.symbol.minimum
    )
    return Predicate(
        lambda run, outcome: outcome and run.facts.assume_equal(a, b),
        pairs=((a, b),),
        typical=False if are_free else None,
    )


def is_of_parameters(size: Dim) -> bool:
    return all(isinstance(atom, Symbol) and atom.kind is Kind.CONSTRUCTOR for atom in size.atoms)


def typical(value: Value) -> bool | None:
    return value.typical if isinstance(value, Predicate) else None


def _about_sizes(value: Value) -> bool:
    return isinstance(value, Predicate) and value.about_sizes
