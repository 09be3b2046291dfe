"""`torch.distributed`: what its collectives need, which under NCCL is a tensor on the GPU."""

import ast

from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Repeat, Value, as_items
from gradtyped.checker.values.tensors import Tensor

# The fact that holds the backend of the default process group.
_BACKEND = "the backend"
_START = "init_process_group"


@rule(f"torch.distributed.{_START}")
def start(op: Op, backend: Value = None, *arguments: Value, **options: Value) -> None:
    path = getattr(backend, "path", "")
    named = path.rpartition(".")[2] if ".Backend." in path else backend
    if isinstance(named, str | None):
        op.run.facts.learn(_BACKEND, str(named).lower())


@rule("torch.distributed.get_rank", "torch.distributed.get_world_size")
def rank_or_size(op: Op, group: Value = None) -> Value:
    return Dim.unknown()


@rule("gradtyped_stubs.collectives.exchanged")
def exchanged(op: Op, group: Value, *values: Value) -> None:
    """Tensors, and lists of them, that go through a process group."""
    parts = (part for value in values for part in as_items(value) or (value,))
    rows = (row for part in parts for row in (part.items if isinstance(part, Repeat) else (part,)))
    for tensor in map(op.run.resolve, rows):
        is_on_the_cpu = isinstance(tensor, Tensor) and tensor.device.type == "cpu"
        if is_on_the_cpu and group is None and _is_nccl(op.run):
            message = "sends {} from the CPU, but the NCCL backend takes tensors on the GPU only"
            op.fail(Code.DEVICE, message, tensor)


def _is_nccl(run: Run) -> bool:
    """Whether this run has chosen it, or else the project names it and no other backend."""
    if _BACKEND in run.facts.store:
        return bool(run.facts.store[_BACKEND] == "nccl")
    here, words = run.frames[0].module, (_START, "nccl", "gloo")
    here.asked_users.update(words)
    is_its_own = _START in here.index.whole.words  # A script that starts the group decides alone.
    names = set() if is_its_own else {name for word in words for name in run.loader.holding(word)}
    modules = {here, *(module for name in names if (module := run.loader.load(name)))}
    nodes = [node for module in modules for node in ast.walk(module.tree)]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    calls = (node for node in nodes if isinstance(node, ast.Call))
    starts = [call for call in calls if ast.unparse(call.func).endswith(_START)]
    is_chosen = all(call.args or "backend" in (k.arg for k in call.keywords) for call in starts)
    has_others = not texts.isdisjoint(("gloo", "mpi", "ucc")) or "cpu:gloo" in str(texts)
    return bool(starts) and is_chosen and "nccl" in texts and not has_others
