"""Calling a value."""

from gradtyped.checker.interpreter import (
    attributes,
    branches,
    construction,
    functions,
    operations,
    unknowns,
)
from gradtyped.checker.judging import paths
from gradtyped.checker.operators import misuse
from gradtyped.checker.operators.registry import RULES
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Need
from gradtyped.checker.state.forgetting import (
    forget,
    forget_placement,
    forget_tensors,
)
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.arrays import Array
from gradtyped.checker.values.core import (
    Choice,
    External,
    Instance,
    Items,
    Keywords,
    List,
    Record,
    Unknown,
    Value,
)
from gradtyped.checker.values.definitions import Class, Function, ModeSwitch, Partial, Super
from gradtyped.checker.values.outside import from_outside
from gradtyped.checker.values.tensors import DEFAULT_DEVICE, Tensor
from gradtyped.checker.values.traversal import reachable
from gradtyped.checker.values.weights import weights_in

# Packages whose functions change no list or tensor that they are given.
_HARMLESS = frozenset(
    {
        "builtins",
        "einops",
        "logging",
        "math",
        "numpy",
        "str",
        "torch",
        "tuple",
        "typing",
        "warnings",
    }
)
# Packages whose results are on the CPU, but for the functions that leave the work to a tensor.
_WITHOUT_DEVICES = frozenset({"cv2", "h5py", "imageio", "librosa", "numpy", "skimage", "soundfile"})
_ASK_THEIR_ARGUMENT = frozenset({"numpy.imag", "numpy.nonzero", "numpy.real"})


def call(run: Run, callee: Value, arguments: Items, keywords: Keywords) -> Value:
    run.steps += 1
    callee = run.resolve(callee)
    if isinstance(callee, Partial):
        return call(run, callee.function, callee.arguments + arguments, callee.keywords | keywords)
    if isinstance(callee, Function):
        return functions.call(run, callee, arguments, keywords)
    if isinstance(callee, External):
        return _call_external(run, callee.path, arguments, keywords)
    if isinstance(callee, Instance):
        if run.has_specs:
            misuse.check_initialized(run, callee)
        plain_module = callee.cls.is_module and not callee.cls.defines("__call__")
        return call_method(
            run, callee, "forward" if plain_module else "__call__", arguments, keywords
        )
    if isinstance(callee, Class):
        return construction.construct(run, callee, arguments, keywords)
    if isinstance(callee, Choice):
        return branches.for_each_option(run, callee, lambda f: call(run, f, arguments, keywords))
    if isinstance(callee, ModeSwitch):
        if callee.function is None:
            return ModeSwitch(callee.settings, arguments[0] if arguments else Unknown())
        with run.in_mode(callee.applied_to(run.mode)):
            return call(run, callee.function, arguments, keywords)
    return unknowns.call_layer(run, callee, arguments, keywords)


def call_method(run: Run, owner: Value, name: str, arguments: Items, keywords: Keywords) -> Value:
    if isinstance(owner, Tensor):
        run.steps += 1
        if f"Tensor.@{name}" in RULES:
            paths.fail(run, Code.DTYPE, "is no method: leave out the brackets", need=Need.TENSOR)
            return Unknown()
        return operations.call_tensor_method(run, name, (owner, *arguments), keywords)
    if isinstance(owner, Choice):
        return branches.for_each_option(
            run, owner, lambda option: call_method(run, option, name, arguments, keywords)
        )
    if isinstance(owner, Unknown) and not isinstance(owner, External):
        return unknowns.call_method(run, owner, name, arguments, keywords)
    is_several = (
        type(owner) is tuple
        or (isinstance(owner, Record) and owner.cls is None and name not in owner.fields)
        or (type(owner) is List and not hasattr(list, name))
        or (
            isinstance(owner, Instance)
            and misuse.is_an_output(owner)
            and not owner.cls.may_define(name)
        )
    )
    if is_several and not name.startswith("__") and operations.is_tensor_method(run, name):
        misuse.check_not_several(run, (owner,))
    method = attributes.get(run, owner, name)
    if type(run.resolve(method)) is Unknown:
        _forget_receiver(run, owner, name)
    return call(run, method, arguments, keywords)


def _call_external(run: Run, path: str, arguments: Items, keywords: Keywords) -> Value:
    if path.startswith(("Tensor.", "torch.Tensor.")):
        return operations.call_tensor_method(run, path.rpartition(".")[2], arguments, keywords)
    misuse.check_arguments(run, path, arguments)
    if path.startswith("einops.") and any(isinstance(v, Array) for v in reachable(arguments)):
        return Unknown()  # It works on arrays too.
    if path in RULES:
        return operations.call_rule(run, path, arguments, keywords)
    package = path.partition(".")[0]
    if package in _WITHOUT_DEVICES and path not in _ASK_THEIR_ARGUMENT:
        changed = () if package == "numpy" else (*arguments, *keywords.values())
        if path == "numpy.random.shuffle":
            changed = tuple(value for value in arguments if isinstance(value, Array))
        forget(run, changed)
        return from_outside(DEFAULT_DEVICE)
    if package not in _HARMLESS:
        return unknowns.call_code(run, arguments, keywords)
    if package == "torch":
        if path.count(".") == 1 and path.endswith("_"):
            return operations.call_tensor_method(run, path[6:], arguments, keywords)
        given = (*arguments, *keywords.values())
        forget(run, tuple(v for v in given if isinstance(v, Instance | Function) or weights_in(v)))
        forget_tensors(run, keywords.get("out"))
    return Unknown()


def _forget_receiver(run: Run, owner: Value, name: str) -> None:
    """A method whose source is unknown has been called on the owner."""
    receiver = owner.receiver if isinstance(owner, Super) else owner
    if isinstance(receiver, ModeSwitch):
        forget(run, receiver)
    if not isinstance(receiver, Instance) or name in receiver.attributes:
        return
    if name.startswith("__") and not name.startswith(("__i", "__set", "__del")):
        return
    # A base class knows nothing of the layers that its subclass makes, but it may move them.
    from_inside = receiver is run.frame.receiver and name != "__init__"
    if from_inside or name == "forward":
        forget_placement(run, receiver, movable=from_inside)
    else:
        forget(run, receiver)
