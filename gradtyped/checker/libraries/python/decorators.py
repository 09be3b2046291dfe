"""Decorators and wrappers whose effect is known."""

from gradtyped.checker.interpreter import calls, names, signatures
from gradtyped.checker.operators.op import Op
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.values.core import External, Instance, Unknown, Value
from gradtyped.checker.values.definitions import Class, Descriptor, Function, ModeSwitch, Partial

_UNCHANGED = "gradtyped_stubs.unchanged"


@rule(
    _UNCHANGED,
    "abc.abstractmethod",
    "beartype.beartype",
    "functools.cache",
    "functools.lru_cache",
    "gradtyped.runtime.decorator.checked",
    "jaxtyping.jaxtyped",
    "huggingface_hub.dataclasses.strict",
    "torch.compiler.allow_in_graph",
    "torch._dynamo.disable",
    "torch.fx.wrap",
    "torch.jit.script_if_tracing",
    "torch.jit.interface",
    "torch.compiler.disable",
    "torch.jit.export",
    "torch.jit.ignore",
    "torch.jit.script",
    "torch.jit.script_method",
    "torch.jit.unused",
    "typeguard.typechecked",
    "typing.final",
    "typing.no_type_check",
    "typing.override",
)
def unchanged(op: Op, target: Value = None, /, **options: Value) -> Value:
    """Used bare, or called with options first."""
    if isinstance(target, Function | Class | Descriptor | ModeSwitch | Instance | Partial):
        return target
    return Unknown() if type(target) is Unknown else External(_UNCHANGED)


@rule("torch.compile")
def compiled(op: Op, target: Value = None, /, **options: Value) -> Value:
    """A library's model stays as it is, so that the library's stubs still know it."""
    bases = target.cls.known_mro if isinstance(target, Instance) and target.cls.is_module else ()
    if bases and all(
        cls.module.name.startswith("torch.nn.modules") for cls in bases if cls.module.is_stub
    ):
        wrapper = names.member_of(op.run, "torch._dynamo.eval_frame", "OptimizedModule")
        return calls.call(op.run, wrapper, (target,), {})
    return unchanged(op, target)


@rule("functools.wraps")
def wraps(op: Op, wrapped: Value) -> Value:
    return External(_UNCHANGED)


@rule("functools.cached_property")
def computed_once(op: Op, function: Value) -> Value:
    return Descriptor("cached_property", function)


@rule("builtins.property")
def computed(op: Op, function: Value, *others: Value) -> Value:
    return Descriptor("property", function)


@rule("builtins.staticmethod")
def static(op: Op, function: Value) -> Value:
    return Descriptor("staticmethod", function)


@rule("builtins.classmethod")
def of_class(op: Op, function: Value) -> Value:
    return Descriptor("classmethod", function)


@rule("dataclasses.dataclass")
def dataclass(op: Op, cls: Value = None, /, **options: Value) -> Value:
    if not isinstance(cls, Class):
        return Partial(External("dataclasses.dataclass"), (), options)
    cls.dataclass = options
    return cls


@rule("torch.utils.checkpoint.checkpoint")
def checkpoint(op: Op, function: Value, *arguments: Value, **keywords: Value) -> Value:
    own = ("use_reentrant", "preserve_rng_state", "context_fn", "determinism_check", "debug")
    passed = {name: value for name, value in keywords.items() if name not in own}
    return calls.call(op.run, function, arguments, passed)


def _register_dtype_rule(name: str) -> None:
    @rule(f"gradtyped_stubs.{name}")
    def mark(op: Op, function: Function) -> Value:
        function.dtype_rule = name
        return function


for _name in signatures.DTYPE_RULES:
    _register_dtype_rule(_name)
