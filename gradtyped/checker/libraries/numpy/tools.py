"""The tools with which the stubs of pandas, scikit-learn and gymnasium describe arrays."""

from gradtyped.checker.libraries.numpy.reading import converted, quietly, stand_in
from gradtyped.checker.operators import misuse
from gradtyped.checker.operators.arrays import averaged
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import FLOAT64
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.shapes import rank_of
from gradtyped.checker.values.arrays import CELLS, Array
from gradtyped.checker.values.core import List, Value, is_exact
from gradtyped.checker.values.tensors import DType, Tensor
from gradtyped.types.dtypes import ANY, DTypes


@rule("gradtyped_stubs.arrays.dtypes")
@quietly
def dtypes(op: Op, *values: Value) -> Value:
    """A dtype that is any of those that these values are or have. Text has those of a cell."""

    def own(value: Value) -> DTypes:
        if isinstance(value, DType):
            return value.names
        return CELLS if isinstance(value, str) else converted(op, value).dtype

    return DType(frozenset().union(*map(own, values)) if is_exact(values) else ANY)


@rule("gradtyped_stubs.arrays.known_rank")
def known_rank(op: Op, value: Value) -> int | None:
    """The rank of what is surely an array, or None."""
    return rank_of(op.facts.shape(value.shape)) if isinstance(value, Array) else None


@rule("gradtyped_stubs.arrays.is_whole")
def is_whole(op: Op, index: Value) -> bool:
    """Whether an index is a bare `:`."""
    return isinstance(index, slice) and index == slice(None)


@rule("gradtyped_stubs.arrays.as_table")
def as_table(op: Op, value: Value) -> Value:
    """The matrix of floats that an estimator makes of its input."""
    misuse.check_convertible(op.run, (value,))
    return quietly(_floats)(op, value)


def _floats(op: Op, value: Value) -> Array:
    array = converted(op, value)
    dtype = FLOAT64 if isinstance(value, Tensor) else averaged(array.dtype)
    is_list = isinstance(value, List | tuple)  # Estimators differ in what they make of one.
    return Array(op.rank(stand_in(array), 2), dtype | FLOAT64 if is_list else dtype)
