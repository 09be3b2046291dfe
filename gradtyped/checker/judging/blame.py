"""Whether a call is at fault for what fails inside its callee, and so where an error stands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.sizes.shapes import Dims, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding, Need
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.values.core import Instance, Value, as_items
from gradtyped.checker.values.tensors import Tensor


def placed(finding: Finding) -> Finding:
    """From the deepest line of its own module that is at fault."""
    here = finding.chain[0].module
    start = max(i for i in _at_fault(finding) if finding.chain[i].module is here)
    return _from(finding, start) if start and not finding.is_for_all_inputs else finding


def in_another_file(finding: Finding) -> Finding | None:
    """From the deepest line of the project that is at fault, if that is in another module.

    A module has its part in the fault if it has made the layer that fails or one of the sizes, or
    if one of those comes from its inputs.
    """
    here = finding.chain[0].module
    start = max((i for i in _at_fault(finding) if finding.chain[i].module.is_project), default=0)
    parts = [finding.chain[start], *(size.origin for size, _ in finding.sizes)]
    parts += finding.layers[-1:] * finding.is_in_a_layer
    is_fed = any(s.kind is Kind.INPUT for _, solved in finding.sizes for s in solved.symbols)
    has_a_part = is_fed or any(site and site.module is here for site in parts)
    return None if has_a_part else _from(finding, start)


def _at_fault(finding: Finding) -> range:
    return range(max(len(finding.chain) - finding.blameless, 1))


def _from(finding: Finding, start: int) -> Finding:
    return replace(finding, chain=finding.chain[start:], caller=finding.chain[0])


def blameless_callees(
    run: Run, code: Code, need: Need, values: Sequence[Value], sizes: Dims
) -> int:
    """How many of the innermost calls were only handed what is wrong."""
    operands, count = [value for value in values if isinstance(value, Tensor)], 0
    for frame in reversed([frame for frame in run.frames[1:] if not frame.module.is_stub]):
        is_refusal = need is Need.CONSENT and not count
        if not (is_refusal or _was_handed(run, frame, code, operands, sizes)):
            break
        count += 1
    return count


def _was_handed(run: Run, frame: Frame, code: Code, operands: list[Tensor], sizes: Dims) -> bool:
    given = list(tensors_given(run, frame))
    is_a_constructor = frame.function is not None and frame.function.is_constructor
    if frame.has_shapes or is_a_constructor or not frame.module.is_project:
        return True
    if not given:  # It may have been given the wrong sizes.
        has_arguments = frame.matcher and len(frame.matcher.values) > bool(frame.receiver)
        return code is Code.SHAPE and bool(has_arguments)
    if code is Code.SHAPE and sizes:
        axes = [size for tensor in given for size in plain(tensor.shape)]
        return any(a.origin is b.origin and a == b for a in axes for b in sizes)
    if code is Code.SHAPE:
        ranks = {run.sharpened(tensor).rank for tensor in given}
        return not operands or any(t.rank in ranks for t in operands if not t.registered)
    if code is Code.DTYPE:
        return any(a.dtype == b.dtype for a in given for b in operands if not b.registered)
    if code in (Code.DEVICE, Code.PORTABLE):
        placed = (t.device for t in (*given, *(t for t in operands if t.registered)))
        return any(device.type == "cpu" or device.cause for device in placed)
    return code.raises


def tensors_given(run: Run, frame: Frame) -> Iterator[Tensor]:
    for value in map(run.resolve, frame.matcher.values.values() if frame.matcher else ()):
        if not isinstance(value, Instance):
            parts = map(run.resolve, as_items(value) or (value,))
            yield from (part for part in parts if isinstance(part, Tensor))
