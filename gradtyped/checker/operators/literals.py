"""Making a tensor from numbers, lists and arrays."""

from contextlib import suppress
from functools import reduce
from numbers import Number

from gradtyped.checker.judging import devices, paths
from gradtyped.checker.operators.arguments import length_of, steady
from gradtyped.checker.operators.arrays import common_dtype, tensor_of_array
from gradtyped.checker.operators.conversion import LEGACY_CLASSES, to, to_device
from gradtyped.checker.operators.creation import made
from gradtyped.checker.operators.op import Failed, Op, Undetermined
from gradtyped.checker.operators.promotion import FLOAT64, INT64, promote_types
from gradtyped.checker.operators.registry import rule, sizes_from, to_tensor
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, Variadic, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.joins import either
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    ELEMENT,
    Choice,
    Instance,
    Keywords,
    List,
    Range,
    Repeat,
    Unknown,
    Value,
    as_items,
)
from gradtyped.checker.values.outside import origin_of
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, UNKNOWN_DEVICE, Device, Tensor, Traits
from gradtyped.types.dtypes import ANY, COMPLEX, FLOAT, DTypes

# Lists can contain themselves.
MAX_NESTING = 8


def element_type(data: Value) -> type | None:
    """Of a sequence that is known only by an annotation such as `list[int]`."""
    element = data.attributes.get(ELEMENT) if isinstance(data, Unknown) else None
    return None if element is None else element.type


def literal(op: Op, data: Value, depth: int = 0, *, for_numpy: bool = False) -> Tensor:
    """The shape and dtype of a number or of nested sequences of them."""
    data = op.run.resolve(data)
    if isinstance(data, Choice) and depth <= MAX_NESTING:
        return _any_literal(op, data, depth, for_numpy)
    floats = FLOAT64 if for_numpy else op.default_float
    if isinstance(data, Array):
        return Tensor(data.shape, data.dtype)
    if isinstance(data, int | float | complex | Dim) or (
        isinstance(data, Unknown) and data.type in (bool, float, complex, Number)
    ):
        dtype = op.promote(data)
        if for_numpy:
            dtype = ANY if dtype & COMPLEX else dtype - FLOAT | (floats if dtype & FLOAT else dtype)
        return Tensor((), dtype)
    if isinstance(data, Unknown) and element_type(data) in (bool, int, float):
        return Tensor((length_of(data),))
    if isinstance(data, Range):
        return Tensor((data.length,), op.promote(0))
    if isinstance(data, Tensor):
        # Inside a list, torch takes a tensor for its one element.
        return Tensor(data.shape if for_numpy else (), data.dtype)
    items = as_items(data)
    if items is None or depth > MAX_NESTING:
        return Tensor()
    if not items:
        return Tensor((Dim.of(0),), floats)
    length = Dim.of(0)
    rows: dict[int, Tensor] = {}  # By identity: `[row] * n` holds one row many times.
    for item in items:
        if isinstance(item, Repeat):
            run = literal(op, item.items, depth + 1, for_numpy=for_numpy)
            # Rows that two branches have given are never there together.
            is_either = sum(type(other) is Repeat and other.once for other in items) > 1
            if run.is_placeholder or is_either or not isinstance(run.shape[0], Dim):
                run = Tensor((Dim.unknown(), Variadic()))  # It tells nothing of the rows.
            length += Dim.unknown() if item.optional else item.count * plain(run.shape)[0]
            rows[id(item)] = _row_of(run, floats if item.optional else run.dtype)
            continue
        length += item.length if isinstance(item, Variadic) else 1
        if id(item) not in rows:
            row = 0 if isinstance(item, Variadic) else item
            rows[id(item)] = literal(op, row, depth + 1, for_numpy=for_numpy)
    shape = (length, *_row_shape(op, [*rows.values()]))
    promote = common_dtype if for_numpy else promote_types
    return Tensor(steady(shape), reduce(promote, (row.dtype for row in rows.values())))


def _any_literal(op: Op, data: Choice, depth: int, for_numpy: bool) -> Tensor:
    """None is left out where it would raise. Rows that do not fit may never be chosen."""
    options = [option for option in data.options if option is not None or for_numpy]
    mark = op.run.heap.mark()
    with op.run.capturing(), suppress(Undetermined):
        read = [literal(op, option, depth + 1, for_numpy=for_numpy) for option in options]
        if isinstance(joined := either(op.run, read), Tensor):
            return joined
    op.run.heap.undo(mark)
    return Tensor()


def _row_of(run: Tensor, if_empty: DTypes) -> Tensor:
    """Rows that may be absent are taken to be there, but for their dtype."""
    return Tensor(run.shape[1:], run.dtype | if_empty)


def _row_shape(op: Op, rows: list[Tensor]) -> Shape:
    known = [row.shape for row in rows if row.rank is not None] or [rows[0].shape]
    for shape in known[1:]:
        if shape != known[0] and 0 not in known[0]:
            op.same_shape(
                known[0], shape, "expects rows of one shape, got {} and {}", known[0], shape
            )
    return known[0]


def _is_plain_data(data: Value) -> bool:
    if isinstance(data, Choice):
        return all(isinstance(one, Array | None) or _is_plain_data(one) for one in data.options)
    return isinstance(data, int | float | complex | Dim | tuple | List | Range) or bool(
        element_type(data)
    )


@rule("torch.tensor")
def tensor(op: Op, data: Value, **options: Value) -> Tensor:
    if _is_plain_data(data):
        read = literal(op, data)
        return made(op, read.shape, read.dtype, options)
    if (array := tensor_of_array(data)) is not None:
        return made(op, array.shape, array.dtype, options)
    if isinstance(data, Unknown) and data.type is not None:
        return made(op, literal(op, data).shape, op.promote(data), options)
    source = to_tensor(op, data) if isinstance(data, Tensor) or origin_of(data) else Tensor()
    return made(
        op, source.shape, source.dtype, options, source if _may_be_a_tensor(op, data) else None
    )


def _may_be_a_tensor(op: Op, data: Value) -> bool:
    """What is given to a constructor is numbers, unless it has been seen to be a tensor."""
    if type(data) is not Unknown:
        return True
    root = op.run.frames[0]
    is_an_agent = isinstance(root.receiver, Instance) and not root.is_of_a_model
    return data.tensor_so_far is not None or (data.is_input and not is_an_agent)


@rule("torch.as_tensor", "torch.asarray")
def as_tensor(
    op: Op, data: Value, dtype: Value = None, device: Value = None, **options: Value
) -> Tensor:
    if isinstance(data, Tensor):
        result = to(op, to_tensor(op, data), dtype=dtype, device=device)
        return result.with_grad(None) if options else result
    if type(data) is Unknown and data.type is None and not element_type(data):
        data = data if origin_of(data) else Tensor()  # It is there to take tensors too.
    result = tensor(op, data, dtype=dtype, device=device, **options)
    # What is not known to be plain data may be a tensor, which keeps its gradient.
    return result if result.rank is not None or plain(result.shape) else result.with_grad(None)


@rule("Tensor.new_tensor")
def new_tensor(op: Op, self: Tensor, data: Value, **options: Value) -> Tensor:
    return made(op, tensor(op, data).shape, self.dtype, options, self)


@rule("torch.from_numpy")
def from_numpy(op: Op, ndarray: Value) -> Tensor:
    traits = Traits(DEFAULT_DEVICE, "strided", False)
    tensor = tensor_of_array(ndarray) or Tensor(None, ANY, traits)
    if isinstance(run := next(iter(tensor.shape), None), Variadic):
        run.has_an_axis = True  # A single number is no array.
    return tensor


def _legacy(
    op: Op, arguments: tuple[Value, ...], dtype: DTypes, like: Tensor | None = None
) -> Tensor:
    """Old constructors take sizes, or data, or a `torch.Size`, which looks like a tuple."""
    shape: Shape = (Variadic(has_an_axis=True),)
    if not arguments:
        shape = (Dim.of(0),)
    elif isinstance(arguments[0], float) and not arguments[1:]:
        op.fail(Code.DTYPE, "takes sizes or a sequence, got a float: use torch.tensor")
    elif all(
        isinstance(one, List | Range) for one in getattr(arguments[0], "options", arguments[:1])
    ):
        shape = literal(op, arguments[0]).shape
    elif isinstance(arguments[0], Array) and not arguments[1:]:
        # One of NumPy's ints is a size.
        shape = arguments[0].shape if plain(arguments[0].shape) else shape
    elif arguments[1:] or isinstance(arguments[0], int | Dim) or _is_a_size(op.run, arguments[0]):
        shape = sizes_from(op, arguments)
    elif isinstance(arguments[0], tuple):
        read = literal(op, arguments[0])
        shape = read.shape if len(plain(read.shape)) > 1 or not read.dtype & INT64 else shape
    elif _may_be_a_tensor(op, arguments[0]):
        device = (origin_of(arguments[0]) or (UNKNOWN_DEVICE,))[0]
        return Tensor(None, dtype if like else ANY, Traits(device))  # A tensor would be shared.
    return made(op, shape, dtype, {}, like)


def _is_a_size(run: Run, value: Value) -> bool:
    """Whether the model that is being built has a weight of that size."""
    if not (isinstance(value, Unknown) and value.has_size):
        return False
    weights = registered_tensors(run, run.frame.receiver)
    return any(value.as_size() in plain(weight.shape) for weight in weights)


def _check_legacy_options(op: Op, options: Keywords) -> None:
    for name in sorted(options.keys() & {"dtype", "requires_grad"}):
        op.fail(Code.DTYPE, f"takes no {name}=: use torch.tensor")
    if options.keys() - {"device"} or op.default_device is not DEFAULT_DEVICE:
        if options:
            raise Undetermined
    elif options.get("device") is not None and to_device(options["device"]).may_move:
        message = "works only on the CPU, whatever device= says: use torch.tensor"
        paths.remark(op.run, Code.DEVICE, message, need=Need.GPU)
        raise Failed


@rule("torch.Tensor")
def default_constructor(op: Op, *arguments: Value, **options: Value) -> Tensor:
    _check_legacy_options(op, options)
    return _legacy(op, arguments, op.default_float)


@rule("Tensor.new")
def new(op: Op, self: Tensor, *arguments: Value) -> Tensor:
    return _legacy(op, arguments, self.dtype, self)


def _register_constructor(name: str, dtype: DTypes) -> None:
    @rule(f"torch.{name}Tensor")
    def construct(op: Op, *arguments: Value, **options: Value) -> Tensor:
        _check_legacy_options(op, options)
        device = made(op, (), dtype, {}).device
        if device.type == "cpu" and len(arguments) == 1 and isinstance(arguments[0], Tensor):
            devices.to_the_cpu_only(op.run, arguments[0])
        return _legacy(op, arguments, dtype).with_dtype(dtype).with_device(device)

    @rule(f"torch.cuda.{name}Tensor")
    def construct_on_cuda(op: Op, *arguments: Value) -> Tensor:
        device = devices.chosen(op.run, Device("cuda"))
        return _legacy(op, arguments, dtype).with_dtype(dtype).with_device(device)


for _name, _dtype in LEGACY_CLASSES.items():
    _register_constructor(_name, frozenset({_dtype}))
