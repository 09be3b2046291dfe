"""New arrays. Their default dtype is float64, unlike a tensor's."""

from contextlib import suppress

from gradtyped.checker.interpreter import iteration, operations
from gradtyped.checker.libraries.numpy.reading import (
    MAX_ELEMENTS,
    array_of,
    converted,
    is_number,
    numpy_rule,
)
from gradtyped.checker.operators.arguments import known_int
from gradtyped.checker.operators.arrays import NUMERIC, array_dtype, common_dtype
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import FLOAT64, INT64
from gradtyped.checker.operators.registry import sizes_from, to_shape
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, Variadic
from gradtyped.checker.sizes.verdicts import names_a_batch
from gradtyped.checker.values.arrays import Array, as_number
from gradtyped.checker.values.core import External, Range, Unknown, Value
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, DTypes

_COUNTS = frozenset({"buffer_size", "capacity", "count", "length", "max_size", "n"})
_FLOAT_DRAWS = {"normal": 2, "uniform": 2, "beta": 2, "gamma": 2, "lognormal": 2, "laplace": 2}
_FLOAT_DRAWS |= {"exponential": 1, "random": 0, "random_sample": 0, "standard_normal": 0}
_INT_DRAWS = {"randint": 2, "integers": 2, "binomial": 2, "poisson": 1, "geometric": 1}


def _sizes(op: Op, size: Value) -> Shape:
    """A shape, or one int. An unknown is an int if its name says that it counts something."""
    name = (size.name or "").rpartition(".")[2] if isinstance(size, Unknown) else ""
    is_count = names_a_batch(name) or name.startswith(("n_", "num_")) or name in _COUNTS
    return op.stamped(to_shape(op, (size,)) if is_count else sizes_from(op, (size,)))


@numpy_rule("array asarray asanyarray ascontiguousarray copy", "copy astype __array__")
def to_array(
    op: Op, data: Value, dtype: Value = None, *, copy: Value = None, order: Value = None
) -> Value:
    if dtype is not None and array_dtype(dtype) == ANY:
        # It may hold objects, and be ragged.
        return Array(data.shape if isinstance(data, Array) else None, ANY)
    array = converted(op, data)
    return array_of(array.shape, array_dtype(dtype, array.dtype), array.elements)


def _register_scalar_type(name: str) -> None:
    @numpy_rule(name)
    def cast(op: Op, data: Value) -> Value:
        if isinstance(data, int | Dim) and name.startswith("int"):
            return data
        return to_array(op, data, name)


for _name in NUMERIC:
    _register_scalar_type(_name)


@numpy_rule("zeros ones empty ndarray")
def filled(op: Op, shape: Value, dtype: Value = None) -> Value:
    return Array(_sizes(op, shape), array_dtype(dtype))


@numpy_rule("full")
def full(op: Op, shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    sizes = _sizes(op, shape)
    return Array(sizes, array_dtype(dtype, converted(op, fill_value).dtype))


@numpy_rule("zeros_like ones_like empty_like")
def filled_like(op: Op, a: Value, dtype: Value = None) -> Value:
    like = converted(op, a)
    return Array(like.shape, array_dtype(dtype, like.dtype))


@numpy_rule("full_like")
def full_like(op: Op, a: Value, fill_value: Value, dtype: Value = None) -> Value:
    return filled_like(op, a, dtype)


@numpy_rule("eye")
def eye(op: Op, N: Dim, M: Dim | None = None, k: Value = 0, dtype: Value = None) -> Value:
    return filled(op, (N, N if M is None else M), dtype)


@numpy_rule("identity")
def identity(op: Op, n: Dim, dtype: Value = None) -> Value:
    return filled(op, (n, n), dtype)


@numpy_rule("arange")
def arange(op: Op, *bounds: Value, dtype: Value = None) -> Value:
    steps = operations.call_rule(op.run, "torch.arange", bounds, {})
    if not isinstance(steps, Tensor) or len(bounds) > 3:
        raise Undetermined
    inferred = INT64
    for bound in bounds:
        own = converted(op, bound).dtype
        inferred = common_dtype(inferred, INT64 | FLOAT64 if own == ANY else own)
    numbers = operations.call_rule(op.run, "builtins.range", bounds, {})
    is_counted = inferred == INT64 and isinstance(numbers, Range)
    elements = iteration.items_of(op.run, numbers) if is_counted else None
    return array_of(steps.shape, array_dtype(dtype, inferred), elements)


@numpy_rule("linspace")
def linspace(
    op: Op,
    start: Value,
    stop: Value,
    num: Value = 50,
    endpoint: Value = True,
    *,
    dtype: Value = None,
) -> Value:
    start, stop = as_number(start), as_number(stop)
    if not all(is_number(v) or getattr(v, "is_setting", False) for v in (start, stop)):
        raise Undetermined  # Arrays as bounds add axes.
    count, elements = known_int(op, num), None
    if isinstance(start, int | float) and isinstance(stop, int | float) and endpoint is True:
        with suppress(OverflowError):
            if count is not None and 1 < count <= MAX_ELEMENTS:
                step = (stop - start) / (count - 1)
                elements = (*(start + i * step for i in range(count - 1)), float(stop))
    return array_of(op.stamped(to_shape(op, (num,))), array_dtype(dtype), elements)


@numpy_rule("load")
def load(op: Op, file: Value, mmap_mode: Value = None, allow_pickle: Value = False) -> Value:
    """An archive passes for an array too, of which each entry is another."""
    return Array(None, ANY) if allow_pickle is False else Unknown()


@numpy_rule("loadtxt genfromtxt")
def from_text(op: Op, fname: Value, dtype: Value = None, **options: Value) -> Value:
    if options.keys() & {"names", "unpack", "**"}:
        raise Undetermined
    return Array(None, array_dtype(dtype))


@numpy_rule("fromfile frombuffer fromiter")
def from_bytes(op: Op, source: Value, dtype: Value = None, *rest: Value, **more: Value) -> Value:
    if "**" in more or array_dtype(dtype) == ANY:
        raise Undetermined
    return filled(op, Dim.unknown(), dtype)


@numpy_rule("memmap")
def memmap(
    op: Op, filename: Value, dtype: Value = "uint8", mode: Value = "r+", *, shape: Value = None
) -> Value:
    return filled(op, Dim.unknown() if shape is None else shape, dtype)


@numpy_rule("random.default_rng random.RandomState")
def generator(op: Op, seed: Value = None) -> Value:
    """A generator draws as the module's functions do."""
    return External("numpy.random")


@numpy_rule("random.rand random.randn")
def random(op: Op, *sizes: Value) -> Value:
    return Array(op.stamped(to_shape(op, sizes)), FLOAT64) if sizes else Unknown(type=float)


def _register_draw(name: str, parameters: int, default: DTypes) -> None:
    @numpy_rule(f"random.{name}")
    def drawn(op: Op, *given: Value, size: Value = None, **named: Value) -> Value:
        size, dtype = (*given[parameters:], size)[0], named.pop("dtype", None)
        if "**" in named or given[parameters + 1 :]:
            raise Undetermined
        if size is not None:
            return Array(_sizes(op, size), array_dtype(dtype, default))
        if not all(is_number(as_number(v)) for v in (*given[:parameters], *named.values())):
            raise Undetermined
        return Dim.unknown(minimum=None) if default == INT64 else Unknown(type=float)


for _draws, _dtype in (_FLOAT_DRAWS, FLOAT64), (_INT_DRAWS, INT64):
    for _name, _count in _draws.items():
        _register_draw(_name, _count, _dtype)


def _population(op: Op, source: Value) -> tuple[Shape, DTypes]:
    if isinstance(source, int | Dim):
        return (Dim.of(source),), INT64
    array = converted(op, source)
    if not array.is_surely_an_array:
        return (Dim.unknown(), Variadic()), array.dtype | INT64
    return array.shape, array.dtype


@numpy_rule("random.permutation")
def permutation(op: Op, x: Value) -> Value:
    return Array(*_population(op, x))


@numpy_rule("random.choice")
def choice(op: Op, a: Value, size: Value = None, replace: Value = True, p: Value = None) -> Value:
    shape, dtype = _population(op, a)
    if size is None and dtype == ANY:
        raise Undetermined
    drawn = () if size is None else _sizes(op, size)
    if any(isinstance(item, Variadic) for item in drawn):
        return Array(None, dtype)
    return Array((*drawn, *shape[1:]), dtype)
