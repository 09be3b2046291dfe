"""An array's attributes and elements."""

from gradtyped.checker.interpreter import iteration, operations, subscripts
from gradtyped.checker.libraries.numpy.reading import (
    array_of,
    converted,
    element_or_array,
    numpy_rule,
    scalar,
    shape_from,
    stand_in,
)
from gradtyped.checker.operators.arguments import known_int
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import INT64, UINT8
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.values.arrays import CELLS, RESIZED, Array, as_number
from gradtyped.checker.values.core import List, Repeat, Unknown, Value, is_exact
from gradtyped.types.dtypes import ANY, BOOL, FLOAT, INTEGER


def _register_property(name: str, path: str) -> None:
    @numpy_rule(methods=name)
    def read(op: Op, array: Array) -> Value:
        return operations.call_rule(op.run, path, (stand_in(array),), {})


_register_property("@shape", "Tensor.@shape")
_register_property("@ndim", "Tensor.@ndim")
_register_property("@size", "torch.numel")


@numpy_rule(methods="__len__")
def length(op: Op, array: Array) -> Value:
    return op.leading(stand_in(array), 1)[0][0]


@numpy_rule("shape")
def shape_of(op: Op, a: Value) -> Value:
    return converted(op, a).shape


@numpy_rule(methods="resize")
def resize(op: Op, array: Array, *sizes: Value, **options: Value) -> None:
    op.run.heap.write(array.attributes, RESIZED, Unknown())


@numpy_rule(methods="__getitem__")
def get_item(op: Op, array: Array, index: Value) -> Value:
    if isinstance(index, str) or (isinstance(index, Unknown) and index.type is str):
        # An archive's entry, a record's field or a table's column.
        return Array(None, ANY) if array.dtype == ANY else Unknown()
    elements = array.elements
    if elements and known_int(op, index) in range(-len(elements), len(elements)):
        return scalar(subscripts.get(op.run, elements, index))
    steps = index if isinstance(index, tuple) else (index,)
    shape = shape_from(op, "__getitem__", array, _forwards(op, steps))
    part = subscripts.get(op.run, elements, index) if isinstance(index, slice) else None
    if isinstance(part, tuple) and is_exact(part):
        return array_of(shape, array.dtype, part)
    return element_or_array(shape, array.dtype)


def _forwards(op: Op, index: Value) -> Value:
    """An index that picks as many elements, without the negative steps that torch lacks."""
    if type(index) is tuple:
        # Here an int beside a list counts as an advanced index, which can move axes.
        kinds = [isinstance(op.run.resolve(item), int | Dim) for item in index]
        picks = [i for i, item in enumerate(index) if not _is_basic(op.run.resolve(item))]
        advanced = sorted(picks + [i for i, is_int in enumerate(kinds) if is_int])
        if picks and any(kinds) and advanced[-1] - advanced[0] >= len(advanced):
            return Unknown()
        return tuple(_forwards(op, item) for item in index)
    if isinstance(index, Array) and index.dtype == UINT8:
        return Array(index.shape, INT64)  # To torch it would be a mask.
    if not isinstance(index, slice) or index.step is None:
        return index
    step = known_int(op, index.step)
    if step is not None and step > 0:
        return index
    is_whole = step is not None and index.start is None and index.stop is None
    return slice(None, None, -step) if is_whole and step else slice(Dim.unknown())


def _is_basic(item: Value) -> bool:
    return item is None or item is ... or isinstance(item, int | Dim | slice)


@numpy_rule(methods="__iter__")
def rows(op: Op, array: Array) -> Value:
    if array.elements is not None:
        return tuple(map(scalar, array.elements))
    if not array.is_surely_an_array:
        raise Undetermined
    (count,), shape = op.leading(stand_in(array), 1)
    row, known = element_or_array(shape, array.dtype), known_int(op, count)
    if known is not None and 0 <= known <= 8:
        return tuple(element_or_array(shape, array.dtype) for _ in range(known))
    return (Repeat((row,), count),)


@numpy_rule(methods="item")
def item(op: Op, array: Array) -> Value:
    if array.type is float:
        return as_number(array)
    if array.dtype <= INTEGER:
        return array.as_size()
    return Unknown(type=float if array.dtype <= FLOAT else bool if array.dtype == BOOL else None)


@numpy_rule(methods="tolist")
def to_list(op: Op, array: Array) -> Value:
    return _listed(op, array)


def _listed(op: Op, array: Value) -> Value:
    if not isinstance(array, Array):
        return array
    if array.is_scalar:
        return Dim.varying() if array.dtype == INT64 else item(op, array)
    items = iteration.items_of(op.run, array)
    if len(array.shape) > 2 or array.dtype >= CELLS:
        raise Undetermined
    listed = (
        part.of((_listed(op, part.items[0]),), part.count)
        if isinstance(part, Repeat)
        else iteration.one_of_many(_listed(op, part))
        for part in items
    )
    return List(op.run.heap, tuple(listed))
