"""What operators save for the backward pass, and the write in place that spoils it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gradtyped.checker.judging import paths
from gradtyped.checker.operators import strides
from gradtyped.checker.operators.naming import listed
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.dims import next_serial
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding, Need, Site
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Instance, Value
from gradtyped.checker.values.graphs import Step, Storage
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import Tensor
from gradtyped.types.dtypes import ANY

# By the names that `operator_name` gives, and counting an operator's tensors from 0.
SAVE_THE_RESULT = listed("amax amin exp log_softmax logsumexp norm relu softmax tanh")
SAVE_THE_FIRST = listed(
    """
    abs amax amin avg_pool2d batch_norm clamp clip gelu group_norm hardtanh layer_norm log logsumexp
    max_pool2d norm pow silu sin softplus square std var
    """
)
SAVE_THE_SECOND = listed("div gather index_select masked_fill true_divide")
SAVE_BOTH = listed(
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d grid_sample prelu"
)
# Each factor is saved for the gradient of the other.
PRODUCTS = listed("bmm div embedding linear matmul mm mul true_divide")
_MAY_COPY = listed("linear matmul")
_CHANGES = "changes a tensor in place that {} has saved for the backward pass: make a new one"
_UPDATES = "changes weights that {} has saved for a later backward pass: step after that pass"


class Write(NamedTuple):
    """A fact. Its `finding` counts once a gradient needs what the storages held before."""

    storages: frozenset[Storage]
    time: int
    finding: Finding
    is_in_evaluation: bool


def record(op: Op, name: str, operands: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Put the new tensors that an operator gives into the graph."""
    earlier = tuple({t.step: None for t in operands if t.step and t.grad is not False})
    is_trained = results[0].grad is not False and any(map(_is_trained, operands))
    saved = _saved_operands(op, name, operands) if is_trained else []
    for tensor in saved:
        if tensor.history.is_inference and results[0].grad:
            message = "saves {} for the backward pass, but it was made under inference_mode: "
            op.fail(Code.GRAD, f"{message}clone it, or use no_grad", tensor)
    if name in SAVE_THE_RESULT and is_trained:
        saved.append(results[0])
    step = _step(op.run, earlier, saved) or (Step(()) if is_trained else None)
    for result in results:
        result.step = None if result.grad is False else step


def _is_trained(tensor: Tensor) -> bool:
    """A parameter that may have been frozen is still meant to be trained."""
    if tensor.grad is None:
        return tensor.step is not None or tensor.history.was_trainable
    return tensor.grad


def _saved_operands(op: Op, name: str, operands: Sequence[Tensor]) -> list[Tensor]:
    if op.run.mode.autocast is True or not operands:
        return []  # It may save a cast copy.
    saved = list(operands[: 2 if name in SAVE_BOTH else int(name in SAVE_THE_FIRST)])
    if name in SAVE_THE_SECOND and operands[0].dtype != ANY:  # Not a number in disguise.
        saved += operands[1:2]
    if name in PRODUCTS and len(operands) > 1:
        a, b = operands[:2]
        saved += [one for one, other in ((a, b), (b, a)) if _is_trained(other)]
        if name == "embedding":
            return [a] if _is_trained(b) else []
        if name in _MAY_COPY:
            return [one for one in saved if _is_not_copied(op, one, a, b)]
    return saved


def _is_not_copied(op: Op, factor: Tensor, a: Tensor, b: Tensor) -> bool:
    """A stack of matrices is copied if it has to be stretched, or is not contiguous."""
    if factor.rank in (1, 2):
        return {a.rank, b.rank} <= {1, 2} or factor is b
    root = next((frame.matcher for frame in op.run.frames if frame.matcher), None)
    is_argument = root is not None and any(factor is given for given in root.values.values())
    is_plain = is_argument or strides.is_contiguous(op, factor)
    return is_plain and ((factor is a and b.rank == 2) or a.shape[:-2] == b.shape[:-2])


def _step(run: Run, earlier: tuple[Step, ...], saved: Sequence[Tensor]) -> Step | None:
    if not saved and len(earlier) < 2:
        return earlier[0] if earlier else None
    for tensor in saved:
        tensor.storage.saved_at = run.site
    return Step(earlier, tuple(tensor.storage for tensor in saved))


def overwritten(run: Run, name: str, target: Tensor, sources: Iterable[Value]) -> Tensor:
    """An operator has written to the target, which is now its result."""
    storage, spoiled = target.storage, None
    given = [t for t in map(run.resolve, (target, *sources)) if isinstance(t, Tensor)]
    step = _step(run, tuple({t.step: None for t in given if t.step}), ())
    if storage.saved_at and not (storage.is_one_of_many or target.registered):
        write = _note_write(run, frozenset({storage}), _CHANGES, target)
        spoiled = write if write and _needs(step, write) else None
    if target.history.softmax_axis:
        target = run.replace(
            target, target.with_history(target.history._replace(softmax_axis=None))
        )
    if not run.mode.grad or (step is target.step and not spoiled and name not in SAVE_THE_RESULT):
        return target
    changed = run.replace(target, target.with_grad(target.grad))
    changed.step = _spoiled(step, spoiled) if spoiled else step
    if name in SAVE_THE_RESULT and _is_trained(changed):
        changed.step = _step(run, (changed.step,) if changed.step else (), [changed])
    return changed


@rule("gradtyped_stubs.weights_of")
def weights_of(op: Op, parameters: Value) -> Value:
    """The storages of what an optimiser is given."""
    tensors = (
        registered_tensors(op.run, parameters.source) if isinstance(parameters, Parameters) else []
    )
    return frozenset(tensor.storage for tensor in tensors if tensor.grad)


@rule("gradtyped_stubs.update_weights")
def update_weights(op: Op, storages: Value) -> None:
    if isinstance(storages, frozenset) and any(storage.saved_at for storage in storages):
        _note_write(op.run, storages, _UPDATES)


def _note_write(
    run: Run, storages: frozenset[Storage], message: str, target: Tensor | None = None
) -> Write | None:
    """A fact ends with its branch or loop, so the graphs that are at hand are marked as well."""
    sites = (storage.saved_at for storage in storages if isinstance(storage.saved_at, Site))
    with run.capturing() as found:
        paths.fail(run, Code.GRAD, message, max(s.seen_from(run.site.module) for s in sites))
    if not found:
        return None
    write = Write(storages, next_serial(), found[0], is_in_evaluation(run))
    run.facts.learn((Write, min(map(id, storages))), write)
    for tensor in map(run.resolve, tuple(run.frame.scope.variables.values())):
        if type(tensor) is Tensor and tensor is not target and _needs(step := tensor.step, write):
            run.replace(tensor, tensor.with_grad(tensor.grad)).step = _spoiled(step, write)
    return write


def _spoiled(step: Step | None, write: Write) -> Step:
    return Step((step,) if step else (), spoiled=write)


def _needs(last: Step | None, write: Write) -> bool:
    """Whether a graph has saved what the write went on to change."""
    steps = last.back_to() if last else ()
    return any(s.serial < write.time and not write.storages.isdisjoint(s.saved) for s in steps)


def is_in_evaluation(run: Run) -> bool:
    modules = (frame.receiver for frame in run.frames if isinstance(frame.receiver, Instance))
    flags = [module.attributes.get("training") for module in modules]
    return any(flag is False or run.facts.store.get((flag, bool)) is False for flag in flags)


def check_unspoiled(run: Run, tensor: Value, *, in_training: bool = False) -> None:
    """A backward pass starts from this tensor; or would `in_training`, as from a model's result."""
    tensor = run.resolve(tensor)
    if not isinstance(tensor, Tensor) or tensor.step is None or not run.mode.grad:
        return
    writes = (fact for fact in run.facts.store.values() if type(fact) is Write)
    write = tensor.step.spoiled or next((w for w in writes if _needs(tensor.step, w)), None)
    is_meant = isinstance(write, Write) and in_training and write.is_in_evaluation
    if isinstance(write, Write) and not is_meant and write.finding not in run.findings:
        write.finding.need = Need.BACKWARD if in_training else Need.FIT
        run.findings.append(write.finding)
