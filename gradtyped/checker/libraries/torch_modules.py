"""The tools with which stubs describe modules: `from gradtyped_stubs import children, ...`."""

import ast
from contextlib import suppress

from gradtyped.checker.interpreter import attributes, calls, comprehensions
from gradtyped.checker.libraries import left_behind
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.promotion import HALF, INEXACT
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.forgetting import (
    forget,
    forget_placement,
    registered_tensors,
    set_trainable,
)
from gradtyped.checker.state.run import PathEnded, Run
from gradtyped.checker.values.core import (
    Choice,
    Instance,
    Items,
    List,
    Repeat,
    Unknown,
    Value,
    as_items,
    is_exact,
    place_of,
    unknown_items,
)
from gradtyped.checker.values.parameters import Parameters
from gradtyped.checker.values.tensors import History, Tensor, Traits
from gradtyped.checker.values.traversal import reachable


@rule("torch.nn.Parameter", "torch.nn.parameter.Parameter")
def parameter(op: Op, data: Tensor, requires_grad: Value = True) -> Tensor:
    grad = requires_grad if isinstance(requires_grad, bool) else None
    history = History(is_leaf=True, is_spec=_declares_a_spec(op.run))
    op.run.has_specs |= history.is_spec
    traits = Traits(data.device, data.layout, grad, history)
    return Tensor(data.shape, data.dtype, traits, registered=True)


def _declares_a_spec(run: Run) -> bool:
    """In `gt.parameter`, one of `gradtyped.nn`'s layers, or torch's in a `gt.Model` being built."""
    owner, module = run.frame.receiver, run.frame.module.name
    bases = owner.cls.known_mro if isinstance(owner, Instance) else ()
    if module == "gradtyped._models" or any(c.path == "gradtyped.nn.layer.Layer" for c in bases):
        return True
    if not (module.startswith("torch.nn.modules.") and run.is_building_a_spec):
        return False
    # A library may go on to load pretrained weights.
    return all(frame.module.is_project or frame.module.is_stub for frame in run.frames)


@rule("gradtyped_stubs.with_values")
def with_values(op: Op, spec: Value) -> Value:
    """The copy of a spec has become a model."""
    for tensor in (op.run.resolve(part) for part in list(reachable(spec))):
        if isinstance(tensor, Tensor) and tensor.history.is_spec:
            op.run.replace(tensor, tensor.with_history(History(is_leaf=True)))
        elif isinstance(tensor, Tensor) and tensor.device.type == "meta":
            op.run.replace(tensor, tensor.with_device(op.default_device))
    return spec


@rule("gradtyped_stubs.parameters_of")
def parameters_of(op: Op, module: Value, named: bool = False) -> Value:
    return Parameters(module, named=named, place=place_of(*registered_tensors(op.run, module)[:1]))


@rule("gradtyped_stubs.check_unscaled")
def check_unscaled(op: Op, trained: Value) -> None:
    """A gradient scaler divides the gradients of a module, or of its `parameters()`."""
    module = trained.source if isinstance(trained, Parameters) else trained
    for tensor in registered_tensors(op.run, module) if isinstance(module, Instance) else ():
        if tensor.grad and tensor.dtype == {"float16"} and tensor.device.is_gpu:
            message = "cannot unscale the gradient of {}: keep trained weights in float32"
            op.fail(Code.DTYPE, message, tensor)


@rule("gradtyped_stubs.set_trainable")
def freeze_or_thaw(op: Op, module: Value, trainable: Value) -> Value:
    set_trainable(op.run, module, trainable if isinstance(trainable, bool) else None)
    return module


@rule("torch.nn.Buffer", "torch.nn.parameter.Buffer")
def buffer(op: Op, data: Value, *, persistent: Value = True) -> Value:
    data = op.run.resolve(data)
    if isinstance(data, Choice):
        return Choice(tuple(buffer(op, option) for option in data.options), data.free)
    return Tensor(data.shape, data.dtype, data.traits, True) if isinstance(data, Tensor) else data


@rule("gradtyped_stubs.children")
def children(op: Op, module: Value) -> Value:
    """The modules among an object's attributes, in the order in which they were set."""
    if not isinstance(module, Instance) or module.is_open:
        return List(op.run.heap, unknown_items(module))
    values = {id(value): value for name, value in module.named if name != "training"}.values()
    return List(op.run.heap, tuple(part for value in values for part in _modules_in(module, value)))


@rule("gradtyped_stubs.named_children")
def named_children(op: Op, module: Value) -> Value:
    """The children with their names. A container's layer that has none is named by its position."""
    if not isinstance(module, Instance) or module.is_open:
        return List(op.run.heap, unknown_items(module))
    layers = module.attributes.get("_items")
    found = as_items(children(op, module) if layers is None else layers) or ()
    if not is_exact(found) or (layers is not None and not isinstance(layers, List)):
        pairs = comprehensions.mapped(
            op.run, found or unknown_items(module), lambda child: ((Unknown(type=str), child),)
        )
        return List(op.run.heap, pairs)
    names = {id(value): name for name, value in reversed(module.named)}
    named: dict[int, Value] = {}
    for position, child in enumerate(found):
        number = Unknown(type=str) if "_is_slice" in module.attributes else str(position)
        named.setdefault(id(child), (names.get(id(child), number), child))
    return List(op.run.heap, tuple(named.values()))


def _modules_in(owner: Instance, value: Value) -> Items:
    """What an attribute with this value adds to its owner's children."""
    options = value.options if isinstance(value, Choice) else (value,)
    if any(type(option) is Unknown and option.type is None for option in options):
        return unknown_items(owner)
    kept = tuple(o for o in options if isinstance(o, Instance) and o.cls.is_module)
    if len(kept) == len(options):
        return (value,)
    return (Repeat((Choice(kept),), once=True),) if kept else ()


@rule("gradtyped_stubs.part_of")
def part_of(op: Op, module: Value) -> Value:
    """Something unknown inside a module. Writing to it makes the module unknown."""
    return Unknown(source=module)


@rule("gradtyped_stubs.forget")
def forget_all(op: Op, value: Value) -> None:
    forget(op.run, value)


@rule("gradtyped_stubs.forget_placement")
def forget_where(op: Op, module: Value) -> None:
    forget_placement(op.run, module)


@rule("gradtyped_stubs.convert")
def convert(
    op: Op,
    module: Value,
    method: str,
    /,
    *arguments: Value,
    only_if_known: Value = False,
    **keywords: Value,
) -> Value:
    """Apply a tensor method to every parameter and buffer, as `Module.to` does."""
    run = op.run
    for tensor in registered_tensors(run, module):
        if only_if_known is True and len(tensor.dtype) > 1:
            continue
        with run.capturing():
            moved = calls.call_method(
                run, tensor.with_grad(tensor.grad), method, arguments, keywords
            )
        moved = moved if isinstance(moved, Tensor) else Tensor()
        dtype = moved.dtype
        if method != "type":  # Only `type` casts integer buffers too.
            dtype = tensor.dtype - INEXACT | (
                moved.dtype if tensor.dtype & INEXACT else frozenset()
            )
        if len(dtype) == 1 and dtype <= HALF and isinstance(module, Instance):
            run.seen.casts.setdefault(module.cls.node, {}).update(dict.fromkeys(dtype))
        traits = tensor.traits._replace(device=moved.device)
        run.replace(tensor, Tensor(tensor.shape, dtype, traits, registered=True))
    if method in ("to", "cuda"):
        left_behind.explain(run, module)
    return module


@rule("gradtyped_stubs.set_training")
def set_training(op: Op, module: Value, mode: Value) -> Value:
    for part in list(reachable(module)):
        if isinstance(part, Instance) and part.cls.is_module:
            op.run.heap.write(part.attributes, "training", mode)
    return module


@rule("gradtyped_stubs.probe")
def probe(op: Op, module: Instance) -> None:
    """Run a module on an unknown input, and report a misfit at the layer that does not fit."""
    run, mark, site = op.run, op.run.heap.mark(), op.run.site
    # A tuple becomes a stack where it is assigned, so its layers lie elsewhere in the statement.
    own = [frame for frame in run.frames if frame.module.is_project]
    written = site.node if isinstance(site.node, ast.Call) or not own else own[-1].statement
    depth = sum(not frame.module.is_stub for frame in run.frames)
    # The input's device and the layers' dtypes can still change before the first real call.
    forget_placement(run, module)
    outer, run.given.is_combinator = run.given.is_combinator, True
    with run.capturing() as found, suppress(PathEnded):
        calls.call(run, module, (Unknown(),), {})
    run.given.is_combinator = outer
    run.heap.undo(mark)
    for finding in found:
        first, last = written.lineno, written.end_lineno or 0
        inside = [
            s for s in finding.layers if s.module is site.module and first <= s.node.lineno <= last
        ]
        if inside and finding.chain[depth - 1] == site:
            finding.chain = (*finding.chain[: depth - 1], inside[-1], *finding.chain[depth:])
    if found:
        run.findings += found
        forget(run, module)


@rule("gradtyped_stubs.probability")
def probability(op: Op, p: Value) -> None:
    if isinstance(p, int | float) and not 0 <= p <= 1:
        op.fail(Code.SHAPE, "needs a probability between 0 and 1, got {}", p)
    if isinstance(p, Unknown):
        op.facts.learn((p, float), True)


@rule("gradtyped_stubs.set_item")
def set_item(op: Op, container: Instance, name: str, value: Value) -> None:
    """Set an attribute of a module that keeps its layers, in order, in the list `_items`."""
    run, layers = op.run, container.attributes.get("_items")
    old = container.attributes.get(name)
    attributes.store(run, container, name, value)
    if not isinstance(layers, List):
        return
    items = layers.items
    if name.isdecimal() and old is None and is_exact(items) and int(name) < len(items):
        old = items[int(name)]
    if isinstance(old, Instance) and sum(item is old for item in items) == 1:
        layers.set(run.heap, tuple(value if item is old else item for item in items))
    elif isinstance(old, Instance | Choice | Unknown) or (name.isdecimal() and not is_exact(items)):
        layers.set(run.heap, unknown_items(container))
    else:
        layers.set(run.heap, items + _modules_in(container, value))


@rule("gradtyped_stubs.any_mask")
def any_mask(op: Op, beside: Value = None) -> Tensor:
    """A tensor that stretches to whatever it meets in a broadcast, on the device of `beside`."""
    axes = Variadic()
    axes.is_mask = True
    mask = Tensor((axes,))
    return mask.with_device(beside.device) if isinstance(beside, Tensor) else mask
