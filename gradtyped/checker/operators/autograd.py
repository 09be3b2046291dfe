"""Differentiating, and what a tensor with a gradient cannot do."""

from gradtyped.checker.judging import devices
from gradtyped.checker.operators import graphs
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.promotion import COMPLEX
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.operators.sparse import require_strided
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Shape, plain
from gradtyped.checker.sizes.verdicts import Verdict
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import Choice, Items, Repeat, Unknown, Value, as_items, is_exact
from gradtyped.checker.values.tensors import Tensor, Traits
from gradtyped.types.dtypes import ANY

_NOTHING_TO_TRAIN = (
    "needs a tensor with a gradient, got {}: it is detached, or no trainable parameter is behind it"
)


@rule("Tensor.backward", "torch.autograd.backward")
def backward(
    op: Op,
    tensors: Value,
    gradient: Value = None,
    retain_graph: Value = None,
    create_graph: Value = False,
    inputs: Value = None,
    *,
    grad_tensors: Value = None,
) -> Value:
    _check_outputs(op, tensors, gradient if grad_tensors is None else grad_tensors)
    _check_inputs(op, inputs)
    if inputs is None:  # Otherwise it takes only a part of the graph.
        frees = retain_graph is False or (retain_graph is None and create_graph is False)
        graphs.go_backward(op, _one_or_many(op, tensors), frees=frees)
    return None


@rule("torch.autograd.grad")
def grad(
    op: Op,
    outputs: Value,
    inputs: Value,
    grad_outputs: Value = None,
    retain_graph: Value = None,
    create_graph: Value = False,
    only_inputs: Value = True,
    allow_unused: Value = None,
    is_grads_batched: bool = False,
    materialize_grads: Value = False,
) -> Value:
    _check_outputs(op, outputs, Unknown() if is_grads_batched else grad_outputs)
    _check_inputs(op, inputs)
    seeds = _one_or_many(op, grad_outputs)
    batch: Shape = ()
    if is_grads_batched:
        first = seeds[0] if seeds else None
        batch = op.leading(first, 1)[0] if isinstance(first, Tensor) else (Dim.unknown(),)
    # A gradient can be one of the seeds itself, so it may have a gradient if they do.
    plain_seeds = all(s is None or (isinstance(s, Tensor) and s.grad is False) for s in seeds)
    is_detached = create_graph is False and plain_seeds and materialize_grads is False
    may_be_none = allow_unused not in (None, False) and materialize_grads is not True

    def gradient_of(source: Value) -> Value:
        if isinstance(source, Repeat):
            return Repeat(tuple(map(gradient_of, source.items)), source.count, source.optional)
        tensor = source if isinstance(source, Tensor) else Tensor()
        traits = Traits(tensor.device, None, False if is_detached else None)
        result = Tensor(op.stamped((*batch, *tensor.shape)), tensor.dtype, traits)
        return Choice((result, None)) if may_be_none else result

    if not isinstance(inputs, Tensor) and as_items(inputs) is None:
        raise Undetermined
    return tuple(map(gradient_of, _one_or_many(op, inputs)))


@rule("Tensor.@grad")
def stored_gradient(op: Op, self: Tensor) -> Value:
    return Choice((Tensor(self.shape, self.dtype, Traits(self.device)), None))


@rule("Tensor.retain_grad", "Tensor.register_hook")
def watch_gradient(op: Op, self: Tensor, *hook: Value) -> Value:
    _check_tracked(op, self)
    forget(op.run, hook)
    return Unknown()


@rule("Tensor.numpy")
def to_numpy(op: Op, self: Tensor, *, force: Value = False) -> Value:
    if force is False:
        devices.to_numpy(op.run, self)
    if force is False and self.device.type not in (None, "cpu"):
        op.fail(
            Code.DEVICE, "needs a CPU tensor, got {} on {}: call .cpu() first", self, self.device
        )
    if force is False and self.grad and op.run.mode.grad:
        op.fail(Code.GRAD, "cannot convert {}: call .detach() first", self)
    require_strided(op, self)
    return Array(self.shape, op.dtype_in(self, ANY - {"bfloat16"}, "a dtype that NumPy has"))


def _one_or_many(op: Op, value: Value) -> Items:
    items = as_items(value)
    return (value,) if items is None else tuple(map(op.run.resolve, items))


def _check_tracked(
    op: Op, tensor: Tensor, message: str = "needs a tensor with a gradient, got {}"
) -> None:
    if tensor.grad is False and not op.run.gradients_may_leak:
        op.fail(Code.GRAD, message, tensor)


def _check_inputs(op: Op, inputs: Value) -> None:
    for source in _one_or_many(op, inputs):
        if isinstance(source, Tensor):
            _check_tracked(op, source, "cannot differentiate with respect to {}")


def _check_outputs(op: Op, outputs: Value, gradients: Value) -> None:
    results, seeds = _one_or_many(op, outputs), _one_or_many(op, gradients)
    if gradients is None:
        seeds *= len(results)
    elif not (is_exact(results) and is_exact(seeds) and len(results) == len(seeds)):
        seeds = (Unknown(),) * len(results)
    for result, seed in zip(results, seeds, strict=True):
        if not isinstance(result, Tensor):
            continue
        _check_tracked(op, result, _NOTHING_TO_TRAIN)
        if seed is None:
            _check_real_scalar(op, result)
        elif isinstance(seed, Tensor):
            message = "expects a gradient shaped like {}, got {}"
            op.same_shape(result.shape, seed.shape, message, result, seed)
            op.device([result, seed])


def _check_real_scalar(op: Op, tensor: Tensor) -> None:
    """Any shape with one element will do, so a named size is a requirement that it be 1."""
    sizes = plain(op.facts.shape(tensor.shape))
    if any(op.facts.judge(size, Dim.of(1)) is Verdict.IMPOSSIBLE for size in sizes):
        op.fail(Code.GRAD, "needs a scalar, or a gradient argument, got {}", tensor)
    if tensor.dtype <= COMPLEX:
        op.fail(Code.GRAD, "needs a real scalar, or a gradient argument, got {}", tensor)
