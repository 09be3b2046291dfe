"""What NumPy's rules share: values as arrays, and tensor rules that report nothing.

A mistake among arrays alone makes the result unknown. Errors stand where an array meets torch.
"""

from collections.abc import Callable
from functools import wraps
from numbers import Number

from gradtyped.checker.interpreter import calls, operations
from gradtyped.checker.operators.literals import literal
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import FLOAT64, INT64
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape
from gradtyped.checker.state.run import DOOMED
from gradtyped.checker.values.arrays import Array, as_number
from gradtyped.checker.values.core import Instance, Items, List, Range, Unknown, Value, as_items
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY, DTypes

Described = Callable[..., Value]
# The longest vector whose elements are kept.
MAX_ELEMENTS = 64


def quietly(function: Described) -> Described:
    """The rule gives up where it would report, and leaves no trace."""

    @wraps(function)
    def quiet(op: Op, /, *arguments: Value, **keywords: Value) -> Value:
        run, mark = op.run, op.run.heap.mark()
        doom = run.facts.store.get(DOOMED)
        try:
            with run.capturing() as found:
                result = function(op, *arguments, **keywords)
            if found or run.facts.store.get(DOOMED) is not doom:
                raise Undetermined
        except Undetermined:
            run.heap.undo(mark)
            raise
        return result

    return quiet


def numpy_rule(functions: str = "", methods: str = "") -> Callable[[Described], Described]:
    """Register a rule for these names in `numpy`, and these methods of an array."""
    paths = [f"numpy.{name}" for name in functions.split()]
    paths += [f"ndarray.{name}" for name in methods.split()]

    def register(function: Described) -> Described:
        rule(*paths)(quietly(function))
        return function

    return register


def is_number(value: Value) -> bool:
    """A Python number, which unlike NumPy's scalars adapts to an array's dtype."""
    if isinstance(value, Unknown):
        return value.type in (bool, float, Number) and not isinstance(value, Array)
    return isinstance(value, int | float | Dim)


def converted(op: Op, value: Value) -> Array:
    """`numpy.asarray`."""
    value = op.run.resolve(value)
    if isinstance(value, Instance) and value.cls.defines("__array__"):
        value = op.run.resolve(calls.call_method(op.run, value, "__array__", (), {}))
    if isinstance(value, Array):
        return value
    read = literal(op, value, for_numpy=True)
    items = as_items(value)
    return array_of(
        read.shape, read.dtype, items and tuple(as_number(op.run.resolve(i)) for i in items)
    )


def operand(op: Op, value: Value) -> Array:
    """For a function that lets a tensor or a table compute the result in its own kind."""
    value = op.run.resolve(value)
    if not (is_number(value) or isinstance(value, Array | tuple | List | Range)):
        raise Undetermined
    return converted(op, value)


def array_of(shape: Shape | None, dtype: DTypes, elements: Items | None = None) -> Array:
    """The elements are kept if Python's numbers can stand for them."""
    if not elements or len(elements) > MAX_ELEMENTS or shape is None or len(shape) != 1:
        return Array(shape, dtype)
    if dtype == FLOAT64 and all(isinstance(item, int | float) for item in elements):
        return Array(shape, dtype, tuple(map(float, elements)))  # type: ignore[arg-type]
    are_ints = all(type(item) in (int, Dim) for item in elements)
    return Array(shape, dtype, elements if dtype == INT64 and are_ints else None)


def scalar(number: Value) -> Value:
    """A float that NumPy gives. Unlike Python's, it widens the arrays that it meets."""
    is_float = isinstance(number, float) or (
        is_number(number) and getattr(number, "type", 0) is float
    )
    return Array((), FLOAT64, (number,)) if is_float else number


def element_or_array(shape: Shape | None, dtype: DTypes) -> Value:
    """One element of an array of objects may be anything."""
    return Unknown() if shape == () and dtype == ANY else Array(shape, dtype)


def stand_in(array: Array) -> Tensor:
    """A tensor of the array's shape, with a dtype that every rule takes."""
    return array.tensor.with_shape(array.shape).with_dtype(FLOAT64)


def shape_from(op: Op, method: str, *arguments: Value, **keywords: Value) -> Shape:
    """The shape that a tensor method gives, were the arrays tensors."""
    given = tuple(stand_in(value) if isinstance(value, Array) else value for value in arguments)
    result = operations.call_tensor_method(op.run, method, given, keywords)
    if not isinstance(result, Tensor):
        raise Undetermined
    return result.shape
