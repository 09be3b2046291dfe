"""What the checker says of an operator's use of memory, put to torch's samples."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from benchmarks.agreement import op_db, precision
from benchmarks.agreement.verdicts import Call, as_value, described, new_run
from gradtyped.checker.interpreter import operations
from gradtyped.checker.state.run import PathEnded
from gradtyped.checker.values.tensors import ROW_MAJOR, History, Tensor


def claims(entry: Any, most: int) -> Iterator[tuple[str, bool]]:
    """Each thing that the checker takes as certain, and whether it holds."""
    for sample in precision.samples(entry, most):
        parts = sample.input, sample.args, sample.kwargs
        first, rest, named = tree_map_only(torch.Tensor, _trainable, parts)
        given = first, *rest
        for call, perform in op_db.forms(entry, type(sample)(first, args=rest, kwargs=named)):
            if call.path.endswith("_") or repr(call.arguments) != repr(described(given)):
                continue
            try:
                real, saved = _with_what_it_saves(perform)
            except Exception:
                continue
            if isinstance(real, torch.Tensor) and real.layout == torch.strided:
                yield from _of_call(call, given, real, saved)


def _of_call(
    call: Call, given: tuple[Any, ...], real: torch.Tensor, saved: set[int]
) -> Iterator[tuple[str, bool]]:
    run = new_run()
    arguments = [as_value(run, item, None) for item in call.arguments]
    pairs = [(a, b) for a, b in zip(arguments, given, strict=True) if isinstance(a, Tensor)]
    for tensor, _ in pairs:
        tensor.history = History(strides=ROW_MAJOR)
    keywords = {key: as_value(run, item, None) for key, item in call.keywords.items()}
    try:
        result = operations.apply(run, call.path, tuple(arguments), keywords)
    except PathEnded:
        return
    if not isinstance(result, Tensor):
        return
    if result.history.strides == ROW_MAJOR:
        yield f"{call} is contiguous", real.is_contiguous()
    kept = {one for step in (result.step.back_to() if result.step else ()) for one in step.saved}
    for position, (tensor, actual) in enumerate([*pairs, (result, real)]):
        if tensor.storage in kept:
            yield f"{call} saves its tensor {position}", _address(actual) in saved
        if tensor is not result and tensor.storage is result.storage:
            yield f"{call} is a view", _address(actual) == _address(real)


def _trainable(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.layout != torch.strided:
        return tensor
    copy = tensor.detach().clone(memory_format=torch.contiguous_format)
    return copy.requires_grad_(tensor.is_floating_point())


def _with_what_it_saves(perform: Any) -> tuple[Any, set[int]]:
    saved: list[torch.Tensor] = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: torch.empty(0)):
        real = perform()
    return real, {_address(tensor) for tensor in saved if tensor.layout == torch.strided}


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
