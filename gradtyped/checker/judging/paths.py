"""Whether a need that fails on one path counts, given how sure it is that the path runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gradtyped.checker.judging.blame import blameless_callees
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import Dims, plain
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Doubt, Finding, Need, Site
from gradtyped.checker.state.run import (
    DEVICE_TESTED,
    DOOMED,
    SOME_PASSES,
    SUSPECT,
    WITHOUT_GPU,
    Run,
)
from gradtyped.checker.values.core import Instance, Value
from gradtyped.checker.values.descriptions import fill
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import Tensor

# An undecided condition may be a test of the very gradient, device or type that is at fault.
_GUARDED = frozenset({Code.GRAD, Code.DEVICE, Code.PORTABLE, Code.AXIS, Need.TENSOR})
_ABOUT_MARKERS = frozenset({Code.LAYOUT, Code.GRAD})


@dataclass
class Suspect:
    """It survives a join, and so comes to be reported, if each path needs the same two sizes."""

    sizes: frozenset[Dim]
    finding: Finding = field(compare=False)


def fail(
    run: Run, code: Code, message: str, *values: Value, sizes: Dims = (), need: Need = Need.FIT
) -> None:
    """This path raises here. If it is in doubt, that counts once all the others fail too.

    `message` is a template with `{}` for each of the values.
    """
    # Under a condition, a refusal may be how the code turns down a case that it does not cover.
    if (need is Need.CONSENT and run.frame.doubt) or _follows_from_a_broadcast(code, values):
        return
    is_guarded = code in _GUARDED or need in _GUARDED or need is Need.FIT_OR_ONE or 0 in sizes
    counts = _counts(run, code, Doubt.SOME_CALLS if is_guarded else Doubt.UNKNOWN)
    counts |= need is Need.WRITE and run.doubt < Doubt.DEAD
    ends_path = code in (Code.SHAPE, Code.DTYPE) and DOOMED not in run.facts.store
    is_pending = ends_path and not counts and run.doubt is not Doubt.DEAD
    finding = (counts or is_pending) and _finding(run, code, need, message, values, sizes)
    if finding and counts:
        finding.declared = [] if sizes else _declared(run, values)
        run.findings.append(finding)
    if ends_path:
        run.facts.learn(DOOMED, finding if is_pending else True)


def remark(
    run: Run, code: Code, message: str, *values: Value, need: Need = Need.FIT
) -> Finding | None:
    """The path goes on, but hardly does what its author meant."""
    frames = [frame for frame in run.frames[1:] if not frame.module.is_stub]
    if code in (Code.BROADCAST, Code.RESHAPE):
        # Under a callee's signature `n` and `m` are unrelated, even if this call makes them equal.
        callees = frames[1:] if run.given.is_scenario and run.given.free else frames
        is_meant = any(frame.has_shapes for frame in callees)
        is_meant |= not all(frame.module.is_project for frame in frames)
    else:  # A library's code means what it does. gradtyped's layers only hand on to torch's.
        modules = [f.module for f in frames if not f.module.name.startswith("gradtyped.")]
        is_meant = code is Code.AXIS and bool(modules) and not modules[-1].is_project
    tolerates = Doubt.SOME_CALLS if code in _GUARDED else Doubt.UNKNOWN
    if is_meant or not (need is Need.NAME or _counts(run, code, tolerates)):
        return None
    run.findings.append(finding := _finding(run, code, need, message, values, ()))
    return finding


def by_chance(
    run: Run, tolerates: Doubt, need: Need, message: str, values: Sequence[Value], sizes: Dims
) -> tuple[Finding | None, bool]:
    """The path needs two sizes to coincide. Gives the finding, and whether it counts already."""
    counts = _counts(run, Code.SHAPE, tolerates)
    is_kept = counts or not (SUSPECT in run.facts.store or run.doubt is Doubt.DEAD)
    if not is_kept or _follows_from_a_broadcast(Code.SHAPE, values):
        return None, False
    finding = _finding(run, Code.SHAPE, need, message, values, sizes)
    finding.is_by_chance = True
    if counts:
        run.findings.append(finding)
    else:
        run.facts.learn(SUSPECT, Suspect(frozenset(size for _, size in finding.sizes), finding))
    return finding, counts


def reconsider(run: Run) -> None:
    """Paths have met or a call has returned, which may have lifted the doubt on a failure."""
    suspect = run.facts.store.get(SUSPECT)
    if suspect is not None and run.doubt is Doubt.NONE:
        suspect.finding.doubt = suspect.finding.whole_doubt = Doubt.NONE
        run.findings.append(suspect.finding)
        run.facts.learn(SUSPECT, MISSING)
    pending = run.facts.store.get(DOOMED)
    if isinstance(pending, Finding) and run.doubt <= Doubt.SOME_CALLS:
        pending.whole_doubt = run.doubt
        run.findings.append(pending)
        run.facts.learn(DOOMED, True)


def withdraw_unrepeated(first: list[Finding], later: list[Finding]) -> None:
    """A loop's first pass also tries branches such as `if i > 0`, which it never really takes."""
    repeated = {(finding.node, finding.code) for finding in later}
    for finding in first:
        is_repeated = (finding.node, finding.code) in repeated
        finding.withdrawn |= finding.doubt is Doubt.UNKNOWN and not is_repeated


def _counts(run: Run, code: Code, tolerates: Doubt) -> bool:
    """A callee's undecided branch may be one that this call never takes."""
    if code in (Code.DEVICE, Code.PORTABLE):
        if WITHOUT_GPU in run.facts.store:
            return False
        if DEVICE_TESTED not in run.facts.store:  # No other condition has a bearing on devices.
            return run.doubt < Doubt.DEAD
    return run.is_likely and run.doubt <= tolerates


def _follows_from_a_broadcast(code: Code, values: Sequence[Value]) -> bool:
    """One mistake gives one error."""
    shapes = (value.shape for value in values if isinstance(value, Tensor))
    return code is Code.SHAPE and any(size.suspect for shape in shapes for size in plain(shape))


def _finding(
    run: Run, code: Code, need: Need, message: str, values: Sequence[Value], sizes: Dims
) -> Finding:
    root, receivers = run.frames[0], [frame.receiver for frame in run.frames]
    return Finding(
        code,
        need,
        fill(message, values, run.facts, in_full=code in _ABOUT_MARKERS),
        chain=tuple(frame.site for frame in run.frames if not frame.module.is_stub),
        statement=next(
            f.statement for f in reversed(run.frames) if not f.module.is_stub or f is root
        ),
        arguments=tuple(values),
        sizes=tuple((size, run.facts.size(size)) for size in sizes),
        layers=[r.site for r in receivers if isinstance(r, Instance) and r.site],
        facts=FactsView(dict(run.facts.store)),
        doubt=Doubt.UNKNOWN if SOME_PASSES in run.facts.store else root.doubt,
        whole_doubt=run.doubt,
        step=run.steps,
        is_annotated=root.has_shapes or run.given.is_combinator,
        is_in_a_layer=run.frame.module.is_stub and isinstance(run.frame.receiver, Instance),
        blameless=blameless_callees(run, code, need, values, sizes),
    )


def _declared(run: Run, values: Sequence[Value]) -> list[Site]:
    """The annotated arguments that are at hand as they came in."""
    root = run.frames[0]
    if root.function is None or not root.has_shapes or root.matcher is None:
        return []
    blamed = [(v.shape, v.dtype) for v in values if isinstance(v, Tensor) and v.shape]
    return [
        Site(root.module, parameter, root.function)
        for parameter in root.function.parameters
        if parameter.annotation
        and isinstance(argument := root.matcher.values.get(parameter.arg), Tensor)
        and (run.sharpened(argument).shape, argument.dtype) in blamed
    ]
