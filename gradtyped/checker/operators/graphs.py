"""What autograd's graph forbids: a write to a leaf, and a second pass through what it has freed."""

import ast

from gradtyped.checker.judging import paths
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.saving import check_unspoiled, is_in_evaluation
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need, Site
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.heap import Changes
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Items, Unknown, Value, is_exact
from gradtyped.checker.values.definitions import Class
from gradtyped.checker.values.parameters import is_a_parameter
from gradtyped.checker.values.tensors import Saved, Tensor

# Operations that keep a tensor for the backward pass. A sum or a view keeps none, and can be
# differentiated any number of times.
SAVE_TENSORS = frozenset(
    {
        *(f"torch.{name}" for name in ("bmm", "matmul", "mm", "mul", "pow", "softmax")),
        *(f"torch.nn.functional.{name}" for name in ("embedding", "layer_norm", "linear")),
        *(
            f"torch.nn.functional.{kind}{axes}d"
            for kind in ("conv", "conv_transpose")
            for axes in (1, 2, 3)
        ),
        "Tensor.__matmul__",
        "gradtyped_stubs.nn.recurrent",
        "gradtyped_stubs.nn.recurrent_cell",
    }
)
_KEEP_THE_VALUES = frozenset({"detach_", "rename_", "requires_grad_", "share_memory_"})


def writes_values(method: str) -> bool:
    """Of a method whose name ends with an underscore."""
    return not method.endswith("__") and method not in _KEEP_THE_VALUES


def check_writable(run: Run, target: Value) -> None:
    target = run.resolve(target)
    tensors = [target] if isinstance(target, Tensor) else []
    if isinstance(target, Unknown) and is_a_parameter(target):
        tensors = registered_tensors(run, target.source)
    leaves = [tensor for tensor in tensors if tensor.history.is_leaf]
    is_trained = leaves and all(t.grad and not t.history.is_spec for t in leaves)
    if type(target) is Tensor and target.registered and target.history.was_trainable:
        is_trained = target.grad is None and run.is_in_a_model and not is_in_evaluation(run)
    if is_trained and run.mode.grad:
        message = "changes a leaf that requires a gradient in place: do that under torch.no_grad()"
        paths.fail(run, Code.GRAD, message, need=Need.WRITE)


def saving(result: Value, saved: Saved | None = None) -> Value:
    """The result of an operation that saves tensors."""
    saved = saved or Saved()
    if type(result) is tuple:
        return tuple(saving(part, saved) for part in result)
    if isinstance(result, Tensor) and result.grad and not result.history.saved:
        return result.with_history(result.history._replace(saved=(saved,)))
    return result


def go_backward(op: Op, outputs: Items, *, frees: bool) -> None:
    saved = [one for part in outputs if isinstance(part, Tensor) for one in part.history.saved]
    here = op.run.site
    for one in saved:
        if isinstance(site := op.facts.store.get(one), Site):
            place = site.seen_from(here.module)
            culprit = "its own earlier call" if site == here else f"the backward pass at {place}"
            message = "goes through a graph that {} has freed: "
            remedy = "detach the tensor that both use, or compute it again"
            op.fail(Code.GRAD, message + remedy, culprit, need=Need.GRAPH)
    for part in outputs:
        check_unspoiled(op.run, part)
    for one in saved if frees else ():
        op.facts.learn(one, here)


def check_gradients(run: Run, cls: Class, gradients: Value) -> None:
    """The `backward` of an autograd function gives one for each input. More Nones do no harm."""
    forward, gradients = cls.bindings.only("forward"), run.resolve(gradients)
    items = (gradients,) if isinstance(gradients, Tensor) else gradients
    is_a_function = any(base.path == "torch.autograd.function.Function" for base in cls.known_mro)
    if is_a_function and isinstance(forward, ast.FunctionDef) and type(items) is tuple:
        takes_a_context = "setup_context" not in cls.bindings.by_name
        count = len(forward.args.args) - len(forward.args.defaults) - takes_a_context
        if is_exact(items) and len(items) < count:
            message = "gives {} of the {} gradients that the inputs of forward need: add a None"
            paths.fail(run, Code.GRAD, message, len(items), count)


def frees_a_graph(run: Run, changes: Changes) -> bool:
    _, learned = changes.get(id(run.facts.store), (None, {}))
    return Saved in map(type, learned)
