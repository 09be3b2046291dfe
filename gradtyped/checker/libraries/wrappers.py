"""Calls that only look at their arguments, and the tools with which stubs wrap and call back."""

from gradtyped.checker.interpreter import attributes, calls, conditions, construction, iteration
from gradtyped.checker.operators.batching import on_leaves
from gradtyped.checker.operators.conversion import to_device
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.state.forgetting import forget_mutable, forget_placement
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Dict,
    External,
    Instance,
    Repeat,
    Unknown,
    Value,
    is_constant,
)
from gradtyped.checker.values.definitions import Class, Function, Partial
from gradtyped.checker.values.outside import from_outside, origin_of
from gradtyped.checker.values.tensors import Tensor

_LOGGING = {
    "wandb": "Audio Histogram Image Table Video config.update log summary.update unwatch watch",
    "mlflow": "log_dict log_metric log_metrics log_param log_params pytorch.log_model",
    "pprint": "pformat pprint",
}


@rule(*(f"{package}.{name}" for package, names in _LOGGING.items() for name in names.split()))
def log(op: Op, *arguments: Value, **keywords: Value) -> Value:
    return Unknown()


@rule("logging.getLogger")
def get_logger(op: Op, name: Value = None) -> Value:
    """A logger has the same functions as the package, which change nothing that they are given."""
    return External("logging")


@rule("wandb.init")
def start_run(op: Op, *arguments: Value, **keywords: Value) -> Value:
    """A run has the same logging functions as the package."""
    return External("wandb")


@rule("torchinfo.summary", "torchsummary.summary")
def summary(op: Op, model: Value, *arguments: Value, **keywords: Value) -> Value:
    forget_placement(op.run, model)
    return Unknown()


@rule("gradtyped_stubs.each_tensor")
def each_tensor(op: Op, tree: Value, function: Value) -> Value:
    """The same tuples, lists and dicts, with the function applied to each tensor in them."""

    def changed(leaf: Value) -> Value:
        if isinstance(leaf, Tensor):
            return calls.call(op.run, function, (leaf,), {})
        if isinstance(leaf, Unknown) and (origin := origin_of(leaf)):
            moved = calls.call(op.run, function, (leaf.as_tensor(),), {})
            if not isinstance(moved, Tensor):
                return Unknown()
            batch = origin[1] if moved.shape[:1] == (origin[1],) else None
            return from_outside(moved.device, batch).if_a_tensor(moved)
        if isinstance(leaf, Unknown) and leaf.is_input:
            return leaf
        return leaf if is_constant(leaf) else Unknown(source=leaf)

    return on_leaves(op, tree, changed)


@rule("gradtyped_stubs.data_on")
def data_on(op: Op, device: Value = "cpu") -> Value:
    """An unknown value. Any tensor that it is or holds is on this device."""
    return from_outside(op.default_device if device == "cpu" else to_device(device))


@rule("gradtyped_stubs.first_of")
def first_of(op: Op, iterable: Value) -> Value:
    """The first element of something that is taken not to be empty, such as a loader."""
    items = iteration.items_of(op.run, iterable)
    if items and isinstance(items[0], Repeat):
        return iteration.any_element(op.run, items[:1])
    return items[0] if items else Unknown()


@rule("gradtyped_stubs.call_hook")
def call_hook(op: Op, owner: Value, name: str, *arguments: Value) -> Value:
    """Call a method with as many of the arguments as it takes, and unknowns for any more."""
    method = attributes.get(op.run, owner, name)
    function = method.function if isinstance(method, Partial) else None
    if isinstance(function, Function) and function.node.args.vararg is None:
        names = function.positional[1:]
        others = [Unknown() for n in names[len(arguments) :] if n not in function.defaults]
        arguments = (*arguments[: len(names)], *others)
    return calls.call_method(op.run, owner, name, arguments, {})


@rule("gradtyped_stubs.forget_changes")
def forget_changes(op: Op, instance: Value) -> None:
    """Any of the object's own methods may have run."""
    forget_mutable(op.run, instance)


@rule("gradtyped_stubs.overrides")
def overrides(op: Op, instance: Value, name: str) -> Value:
    """Whether code other than a stub defines this member of the object's class."""
    cls = instance.cls if isinstance(instance, Instance) else instance
    if not isinstance(cls, Class) or None in cls.mro:
        return True
    return any(not c.module.is_stub and name in c.bindings.by_name for c in cls.known_mro)


@rule("gradtyped_stubs.may_hold")
def may_hold(op: Op, instance: Instance, name: str) -> Value:
    """Whether the attribute has been set on the object, or may have been."""
    return instance.is_open or name in instance.attributes


@rule("gradtyped_stubs.accepted")
def accepted(op: Op, cls: Class, method: str, keywords: Dict) -> Value:
    """The keywords that a method of the class names as parameters."""
    function = construction.written_method(op.run, cls, method)
    if function is None:
        return Unknown()
    own = {OTHER_KEYWORDS} if function.positional[2:] else set()
    own |= {parameter.arg for parameter in function.parameters}
    return Dict(op.run.heap, {k: v for k, v in keywords.entries.items() if k in own})


@rule("gradtyped_stubs.known_entries")
def known_entries(op: Op, mapping: Value) -> Value:
    """A dict without its unknown keys. Anything else has none that are known."""
    entries = iteration.entries_of(iteration.as_mapping(op.run, mapping))
    return Dict(op.run.heap, {k: v for k, v in entries.items() if k != OTHER_KEYWORDS})


@rule("gradtyped_stubs.is_complete")
def is_complete(op: Op, mapping: Value) -> bool:
    """Whether all the keys of a dict are known."""
    return OTHER_KEYWORDS not in iteration.entries_of(iteration.as_mapping(op.run, mapping))


@rule("gradtyped_stubs.with_other_entries")
def with_other_entries(op: Op, mapping: Dict, other: Value) -> Value:
    """A dict that also has unknown keys, whose values are parts of `other`."""
    return Dict(op.run.heap, {**mapping.entries, OTHER_KEYWORDS: other})


@rule("gradtyped_stubs.is_older")
def is_older(op: Op, distribution: str, *release: int) -> bool:
    """Whether the installed release is known to come before this one."""
    version = op.run.loader.version_of(distribution)
    return version is not None and version < release


@rule("gradtyped_stubs.surely")
def surely(op: Op, condition: Value) -> Value:
    """False for a condition that is undecided, so that a stub takes one path."""
    return conditions.truth(op.run, condition) is True


@rule("gradtyped_stubs.constructor_arguments")
def constructor_arguments(op: Op, instance: Instance) -> Value:
    """The parameters of the constructors that are running for the object. A subclass's win."""
    run = op.run
    entries: dict[object, Value] = {}
    for position, frame in enumerate(reversed(run.frames)):
        function, variables = frame.function, frame.scope.variables
        if function and frame.receiver is instance and function.is_constructor:
            run.global_reads += position > 1  # A base's constructor cannot be replayed without it.
            spec = function.node.args
            named = (*function.positional[1:], *(parameter.arg for parameter in spec.kwonlyargs))
            others = iteration.entries_of(variables.get(spec.kwarg.arg)) if spec.kwarg else {}
            entries = iteration.updated(entries, others)
            entries |= {name: variables.get(name, Unknown()) for name in named}
    return Dict(run.heap, entries)
