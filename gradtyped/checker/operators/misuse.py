"""Values that a callee cannot take whatever their shape: checked before its own rule or stub."""

from collections.abc import Iterator

from gradtyped.checker.judging import devices, paths
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import (
    Dict,
    Fraction,
    Instance,
    Items,
    List,
    Record,
    Repeat,
    Unknown,
    Value,
)
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import is_bare

# These make an array of their first argument. Others, such as `shape` and `squeeze`, do not.
NUMPY_CONVERTERS = frozenset(
    f"numpy.{name}"
    for names in (
        "array asarray ascontiguousarray copy ones_like zeros_like expand_dims transpose",
        "append column_stack concatenate dstack hstack stack vstack",
        "abs exp isnan log round sqrt square tanh dot matmul maximum minimum where",
        "argmax argmin argsort average bincount cumsum histogram median percentile sort unique",
        "max mean min std sum var nanmean allclose corrcoef linalg.norm",
    )
    for name in names.split()
)
_OPERATORS = ("torch._pointwise", "torch.nn.functional")
NOT_UNPACKED = "expects a tensor, got a model's output: pick a field such as .logits or .sample"
_TAKE_ANYTHING = ("Identity.", "Sequential.")


def check_arguments(run: Run, path: str, arguments: Items) -> None:
    """Of a function whose source is not read."""
    if path in NUMPY_CONVERTERS:
        check_convertible(run, arguments[:1])
    elif path.startswith("torch.nn.functional."):
        check_not_several(run, arguments[:1])
    elif path.startswith(("scipy.", "sklearn.metrics.")):
        check_convertible(run, arguments[:2])


def check_stub_call(run: Run, function: Function, arguments: Items) -> None:
    module = function.module.name
    if module in _OPERATORS and function.positional[:1] == ["input"]:
        check_not_several(run, arguments[:1])
        if arguments and _is_a_number(run.resolve(arguments[0])):
            paths.fail(run, Code.DTYPE, "expects a tensor, got a number", need=Need.TENSOR)
    elif module.startswith("torch.nn.modules.") and function.is_forward:
        check_not_several(run, () if function.name.startswith(_TAKE_ANYTHING) else arguments[1:2])
    elif run.has_specs and function.name == "Optimizer.__init__" and arguments[1:]:
        _check_optimized(run, run.resolve(arguments[1]))


def _is_a_number(value: Value) -> bool:
    """What is only declared to be one is often a tensor."""
    return isinstance(value, int | float | Fraction) or (type(value) is Dim and bool(value.origin))


def is_image(value: Value) -> bool:
    """One that is only annotated so does not count, since transforms often take tensors too."""
    return isinstance(value, Instance) and value.exact and value.cls.path == "PIL.Image.Image"


def is_an_output(value: Value) -> bool:
    """Of a model of transformers or diffusers."""
    bases = value.cls.known_mro if type(value) is Instance and value.exact else ()
    return any(base.path == "_libraries.transformers.models.ModelOutput" for base in bases)


def check_not_several(run: Run, given: Items) -> None:
    for value in map(run.resolve, given):
        if is_an_output(value):
            paths.fail(run, Code.SHAPE, NOT_UNPACKED, need=Need.TENSOR)
        if is_image(value):
            paths.fail(
                run, Code.DTYPE, "expects a tensor, got a PIL image: convert it with a transform"
            )
        if isinstance(value, tuple | List | Dict):
            parts = tuple(value.entries.values()) if isinstance(value, Dict) else (value,)
            is_a_result = isinstance(value, Record) and value.fields == ("values", "indices")
            if is_a_result or not all(map(is_bare, _tensors_in(run, parts))):
                kind = {List: "list", Dict: "dict"}.get(type(value), "tuple")
                paths.fail(
                    run, Code.SHAPE, f"expects a tensor, got a {kind} of them: pick one item"
                )


def check_convertible(run: Run, given: Items) -> None:
    for tensor in _tensors_in(run, given):
        devices.to_numpy(run, tensor)
        if tensor.device.is_gpu:
            code, message = Code.DEVICE, "cannot make an array of {} on {}: call .cpu() first"
        elif tensor.grad and run.mode.grad:
            code, message = Code.GRAD, "cannot make an array of {}: call .detach() first"
        elif tensor.dtype == {"bfloat16"}:
            code, message = Code.DTYPE, "cannot make an array of {}: call .float() first"
        else:
            continue
        values = (tensor, tensor.device)[: message.count("{}")]
        paths.fail(run, code, message, *values)
        return


def _tensors_in(run: Run, items: Items, depth: int = 4) -> Iterator[Tensor]:
    """The tensors in nested sequences, but for those that a branch may have put there."""
    for item in map(run.resolve, items):
        if isinstance(item, Tensor):
            yield item
        elif isinstance(item, tuple | List | Repeat) and depth and not getattr(item, "once", False):
            yield from _tensors_in(run, item if isinstance(item, tuple) else item.items, depth - 1)


def check_initialized(run: Run, model: Instance) -> None:
    """Of an object that is called."""
    is_ours = any(cls.path == "gradtyped._combinators.Model" for cls in model.cls.known_mro)
    if is_ours and not (run.given.is_combinator or run.is_building_a_spec) and _refuses(run, model):
        message = "is a spec without values: call the model that gt.initialize or gt.load returns"
        paths.fail(run, Code.UNINITIALIZED, message)


def _check_optimized(run: Run, parameters: Value) -> None:
    if isinstance(parameters, Unknown) and _refuses(run, parameters.source):
        message = "is given a spec's parameters: pass those of the model that gt.initialize returns"
        paths.fail(run, Code.UNINITIALIZED, message)


def _refuses(run: Run, model: Value) -> bool:
    """An unknown context manager may be one that fakes tensors."""
    return not run.mode.unknown_defaults and any(
        tensor.history.is_spec for tensor in registered_tensors(run, model)
    )
