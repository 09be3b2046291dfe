"""Calls of what is unknown: the way that code uses a value tells what it is, and where."""

from gradtyped.checker.interpreter import calls, names, operations
from gradtyped.checker.judging import devices, paths
from gradtyped.checker.operators import graphs
from gradtyped.checker.operators.arrays import array_dtype
from gradtyped.checker.operators.naming import listed
from gradtyped.checker.operators.registry import RULES, proven_tensor
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.forgetting import forget, forget_parts, forget_placement, set_trainable
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import Items, Keywords, List, Repeat, Unknown, Value, place_of
from gradtyped.checker.values.outside import from_outside, origin_of, was_moved
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY

# Methods that only a tensor has.
_OF_TENSORS = listed(
    """
    bmm clamp_max clamp_min contiguous dim expand_as index_select log_softmax masked_fill
    masked_select new_empty new_full new_ones new_tensor new_zeros numel permute repeat_interleave
    reshape_as softmax type_as unbind unflatten unsqueeze view_as
    """
)
# Other objects have these too, but do not take a number first.
_OF_TENSORS_WITH_A_NUMBER = listed("chunk clamp expand gather narrow size topk view")
_OF_OTHER_OBJECTS = listed("add indices item sort split tolist values")
# Methods that a model or a library's batch has too.
_PLACES = listed("cpu cuda to")
_CASTS = _PLACES | listed("bfloat16 bool clone detach double float half int long")
_MOVES = _PLACES | listed("bfloat16 double float half to_empty type")
_LEAVE_THE_DEVICE = _PLACES | listed("item numpy tolist type type_as")
_RESTRUCTURES = tuple(listed("__set add_ append extend insert pop register_ set_ update"))


def call_code(run: Run, arguments: Items, keywords: Keywords) -> Unknown:
    """It leaves its result with the tensors that it is given; in a model, with any operand."""
    given = [*map(run.resolve, (*arguments, *keywords.values()))]
    is_in_a_model = run.is_in_a_model or run.frames[0].is_of_a_model
    place = place_of(*(v for v in given if is_in_a_model or type(v) is Tensor or was_moved(v)))
    forget(run, (arguments, tuple(keywords.values())))
    return Unknown(place=place)


def call_layer(run: Run, callee: Value, arguments: Items, keywords: Keywords) -> Value:
    """Whatever it computes, it leaves on the device that it or its input has been sent to."""
    given = run.resolve(arguments[0]) if arguments else None
    if type(callee) is Unknown:
        is_a_size = isinstance(given, Unknown) and given.is_setting
        callee.is_a_layer = isinstance(given, Tensor | Unknown) and not is_a_size
    given = given.tensor_so_far if isinstance(given, Unknown) else given
    result = call_code(run, arguments, keywords)
    run.seen.trusted += isinstance(given, Tensor)
    if isinstance(given, Tensor):
        devices.hand_over(run, given)
    origin = origin_of(callee)
    places = given.device if isinstance(given, Tensor) else None, origin and origin[0]
    if place := next((device for device in places if device and device.may_move), None):
        result = from_outside(place)
        result.is_input = True
    return result


def call_method(run: Run, owner: Unknown, name: str, arguments: Items, keywords: Keywords) -> Value:
    if isinstance(owner, Array):
        return _of_array(run, owner, name, arguments, keywords)
    if name in _MOVES:
        forget_placement(run, owner.source)
    is_placed = origin_of(owner) or (owner.tensor_so_far and owner.tensor_so_far.device.may_move)
    if (name in _CASTS and is_placed) or (name in _PLACES and owner.type is None):
        return _cast_of_data(run, owner, name, arguments, keywords)
    if (known := _of_a_library(run, owner, name, arguments, keywords)) is not None:
        return known
    run.modes_may_leak |= name in ("eval", "train")
    if name in ("requires_grad_", "detach_"):
        set_trainable(run, owner.source, None)
    elif name.endswith("_") and graphs.writes_values(name):
        graphs.check_writable(run, owner)
    elif name.startswith(_RESTRUCTURES) and not name.endswith("_"):
        forget(run, owner.source)
    if owner.is_input and name == "clone":
        return owner
    has_it = operations.is_tensor_method(run, name)
    is_likely = has_it and name not in _OF_OTHER_OBJECTS and owner.is_input
    is_likely |= name == "size" or (name in ("detach", "numpy") and bool(place_of(owner)))
    is_sure = _shows_a_tensor(run, name, arguments, keywords)
    is_torch = owner.type is None and not run.frame.module.index.is_of_another_framework
    if is_torch and (is_likely or is_sure):
        tensor = proven_tensor(run, owner, is_sure=is_sure)
        return operations.call_tensor_method(run, name, (tensor, *arguments), keywords)
    forget_parts(run, owner)
    result = call_code(run, arguments, keywords)
    if name in _CASTS and owner.tensor_so_far is not None:
        result.if_a_tensor(Tensor(owner.tensor_so_far.shape))
    if has_it:
        result.place = None if name in _LEAVE_THE_DEVICE else place_of(owner)
    return result


def _shows_a_tensor(run: Run, name: str, arguments: Items, keywords: Keywords) -> bool:
    if name in _OF_TENSORS or (name == "view" and arguments[1:]):
        return bool(arguments or keywords) or not name.startswith("new_")
    if name in _OF_TENSORS_WITH_A_NUMBER and arguments:
        return isinstance(run.resolve(arguments[0]), int | float | Dim)
    is_in_place = name.endswith("_") and graphs.writes_values(name)
    is_marked = is_in_place or type(keywords.get("dim")) is int or "keepdim" in keywords
    return is_marked and operations.is_tensor_method(run, name.removesuffix("_"))


def _of_array(run: Run, array: Array, name: str, arguments: Items, keywords: Keywords) -> Value:
    if f"ndarray.{name}" in RULES:
        return operations.call_rule(run, f"ndarray.{name}", (array, *arguments), keywords)
    if array.is_surely_an_array and name in _OF_TENSORS | _CASTS | {"numpy", "size"}:
        message = f"calls {name} on {array}: convert it with torch.from_numpy"
        paths.fail(run, Code.DTYPE, message, need=Need.TENSOR)
    return call_code(run, (array, *arguments), keywords)


def _of_a_library(
    run: Run, owner: Unknown, name: str, arguments: Items, keywords: Keywords
) -> Value:
    """The result of a method that tells whose it is, or else None."""
    if name == "parameters" and not arguments:
        return Parameters(owner, named=False, place=place_of(owner))
    if name == "items" and (origin := origin_of(owner)):
        return List(run.heap, (Repeat(((Unknown(type=str), from_outside(*origin)),)),))
    if name == "convert" and arguments[:1] in (("L",), ("RGB",), ("RGBA",)):
        return calls.call(run, names.member_of(run, "PIL.Image", "_any"), arguments[:1], {})
    if name in ("toarray", "todense"):  # Of a sparse matrix.
        return Array((Dim.unknown(), Variadic()), ANY)
    if name in ("astype", "to_numpy"):
        dtype = array_dtype(arguments[0] if arguments else keywords.get("dtype", Unknown()))
        return None if dtype == ANY else Array(None, dtype)
    return None


def _cast_of_data(
    run: Run, data: Unknown, name: str, arguments: Items, keywords: Keywords
) -> Value:
    """A library's batch has these methods too, and may move its contents in place."""
    origin, given = origin_of(data), run.resolve(data.as_tensor())
    cast = operations.call_tensor_method(run, name, (given, *arguments), keywords)
    if not isinstance(cast, Tensor) or run.frame.module.index.is_of_another_framework:
        return Unknown()
    if name in _MOVES:
        forget_parts(run, data)
    result = from_outside(cast.device, origin and origin[1]).if_a_tensor(cast)
    result.is_input, result.source = data.is_input, data.source
    return result
