"""`inspect.signature`, by which libraries pass on only the keywords that a function takes."""

from gradtyped.checker.interpreter import calls, names
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.values.core import Dict, Unknown, Value
from gradtyped.checker.values.definitions import Function, Partial


@rule("inspect.signature")
def signature(op: Op, target: Value) -> Value:
    is_bound = isinstance(target, Partial) and len(target.arguments) == 1 and not target.keywords
    function = target.function if isinstance(target, Partial) and is_bound else target
    if not isinstance(function, Function):
        raise Undetermined
    is_a_layer = function.module.name.startswith("torch.nn.") and not function.node.args.kwarg
    if function.module.is_stub and not is_a_layer:
        raise Undetermined  # Other stubs leave out parameters.
    if getattr(function.node, "decorator_list", ()):  # `wraps` hands on another's signature.
        raise Undetermined
    parameters = Dict(op.run.heap, {p.arg: Unknown() for p in function.parameters[is_bound:]})
    namespace = names.member_of(op.run, "types", "SimpleNamespace")
    return calls.call(op.run, namespace, (), {"parameters": parameters})
