"""Calling a function: its signature is checked, and its body is followed with the real values."""

import ast
from functools import partial

from gradtyped.checker.interpreter import (
    conditions,
    construction,
    expressions,
    hint_reader,
    matching,
    memo,
    operations,
    relevance,
    signatures,
    statements,
    unknowns,
)
from gradtyped.checker.judging import paths
from gradtyped.checker.operators import effects, graphs, misuse, precision, saving
from gradtyped.checker.operators.op import Failed
from gradtyped.checker.operators.registry import present
from gradtyped.checker.sizes.dims import next_serial
from gradtyped.checker.source.syntax import DEFAULTS
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.forgetting import forget, forget_mutable, forget_tensors
from gradtyped.checker.state.joins import merge
from gradtyped.checker.state.records import STEP_BUDGET
from gradtyped.checker.state.run import Frame, Path, PathEnded, Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Dict,
    Instance,
    Items,
    Keywords,
    List,
    Repeat,
    Unknown,
    Value,
    as_items,
    is_exact,
    is_on_the_cpu,
    unknown_items,
)
from gradtyped.checker.values.definitions import Class, Function, Scope
from gradtyped.checker.values.hints import ANY_HINT
from gradtyped.checker.values.outside import from_outside, origin_of
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import has_a_shape

MAX_DEPTH = 64
# How often one function may be on the stack for the same object, which bounds recursion.
MAX_REENTRY = 3


def call(run: Run, function: Function, arguments: Items, keywords: Keywords) -> Value:
    run.frames[0].module.uses.add(function.module)
    if function.dtype_rule is not None:
        if keywords.get("out") is not None:
            forget_tensors(run, keywords["out"])
            return Unknown()
        arguments = tuple(present(run, argument) for argument in arguments)
    if function.module.is_stub:
        misuse.check_stub_call(run, function, arguments)
        try:
            arguments, keywords = precision.prepared_for_stub(run, function, arguments, keywords)
        except Failed:
            return Unknown()
    recovered = OTHER_KEYWORDS in keywords and _past_a_wrapper(run, function, arguments)
    values = recovered or bind(run, function, arguments, keywords)
    if values is None:
        return unknowns.call_code(run, arguments, keywords)
    if function.dtype_rule is not None and function.module.name.startswith("torch."):
        return _call_operator(run, function, values)
    return call_bound(run, function, values, arguments[0] if arguments and function.owner else None)


def _call_operator(run: Run, function: Function, values: Keywords) -> Value:
    """One of torch's that a stub declares."""
    path, given = f"{function.module.name}.{function.name}", tuple(values.values())
    perform, start = partial(call_bound, run, function, values, None), next_serial()
    if effects.is_in_place(values) and isinstance(target := run.resolve(given[0]), Tensor):
        graphs.check_writable(run, target)
        operations.write_in_place(run, function.name, given[:1], perform)
        return run.resolve(target)
    result = perform()
    try:
        effects.follow(run, path, given, {}, result, start)
    except Failed:
        return Unknown()
    return result


def _past_a_wrapper(run: Run, function: Function, arguments: Items) -> Keywords | None:
    """A decorator that validates a constructor's arguments hands on those that it was given."""
    if len(arguments) != 1 or len(run.frames) == 1:
        return None
    wrapper, matcher = run.frame.function, run.frame.matcher
    if not (wrapper and wrapper.closure and matcher and function.is_constructor):
        return None
    spec = wrapper.node.args
    if not (spec.vararg and spec.kwarg and function in wrapper.closure.variables.values()):
        return None
    rest, named = matcher.values[spec.vararg.arg], matcher.values[spec.kwarg.arg]
    assert isinstance(rest, tuple) and isinstance(named, Dict)
    given = *(matcher.values[name] for name in wrapper.positional), *rest
    others = {OTHER_KEYWORDS: Unknown(), **named.entries}
    return bind(run, function, given, others) if given and given[0] is arguments[0] else None


def call_bound(run: Run, function: Function, values: Keywords, receiver: Value) -> Value:
    hints = hint_reader.of_function(run, function)
    for name in function.converted_to_float if function.decorators else ():
        if type(number := values.get(name)) is int:
            values = values | {name: float(number)}
    if function.module.is_project and any(map(is_on_the_cpu, map(run.resolve, values.values()))):
        run.seen.given_the_cpu.add(function.node)
    matcher = matching.Matcher(run, values)
    found = len(run.findings)
    fits = not hints or matcher.conform_arguments(function, hints)
    for finding in run.findings[found:]:
        if isinstance(receiver, Instance) and receiver.site is not None:
            finding.layers.append(receiver.site)
    if function.is_constructor and function.owner and function.module.is_project:
        construction.record(run, function.owner, values)
    if fits and _should_follow(run, function, values, receiver):
        is_model = isinstance(receiver, Instance) and receiver.cls.is_module
        is_forward = is_model and function.is_forward
        follow = partial(_follow, run, function, values, receiver, matcher)
        try:
            if is_model and (function.is_constructor or is_forward) and not function.module.is_stub:
                result = memo.call(run, function, values, follow)
                if is_forward and run.is_likely and has_a_shape(run.settled(result)):
                    run.seen.covered.add(function.node)
                return result
            result = follow()
            if is_forward and isinstance(receiver, Instance) and run.is_likely:
                run.seen.covered.add(receiver.cls.node)
            return result
        except PathEnded:
            # A stub ends only by failing. Other code may be a helper whose job is to raise, but
            # an unconditional call of one must not leave the rest of the caller unchecked.
            goes_on = len(run.frames) == 1 and run.doubt is Doubt.NONE and not run.inquiry.stops
            if function.name.endswith(".__getattr__") and run.is_asking:
                raise
            if not (function.module.is_stub or goes_on):
                raise PathEnded(raised=True) from None
            fits = False
        finally:
            paths.reconsider(run)
    decorated = (
        values.get(function.returned_parameter or "") if fits and function.has_body else None
    )
    if isinstance(decorated, Function | Class):
        return decorated  # It has been registered or documented.
    if function.has_body and fits and not function.module.is_stub:
        changes_receiver = function.is_constructor
        forget(run, tuple(v for v in values.values() if changes_receiver or v is not receiver))
        forget_mutable(run, receiver)
        forget(run, function)
    if function.is_deferred:
        return Unknown()
    return signatures.declared_result(run, function, matcher if fits else None)


def _follow(
    run: Run, function: Function, values: Keywords, receiver: Value, matcher: "matching.Matcher"
) -> Value:
    if function.module.has_presets and not (function.module.is_project or run.is_in_preset):
        with run.in_preset():
            return _follow(run, function, values, receiver, matcher)
    frame = Frame(Scope(function.module, function.closure), function, 0)
    if function.syntax.yields:
        frame.yielded = List(run.heap, ())
    frame.receiver, frame.matcher, frame.mark = receiver, matcher, run.heap.mark()
    callers = run.frames
    is_main = run.frame.node is run.given.closing_call and len(callers) == 1 and not function.owner
    run.push(frame)
    if is_main and function.module is callers[0].module:
        # It is the program itself, so its errors stand in it, and its branches count.
        run.frames, run.seen.has_run_main = [frame], True
    try:
        value = run_body(run, frame, values)
    except PathEnded:
        if frame.yielded is None:
            raise
        # An endless generator, or one that its consumer leaves before it raises.
        return List(run.heap, (Repeat(frame.yielded.items, optional=True),))
    finally:
        run.frames = callers
        run.pop()
        frame.scope.variables.is_dead = not frame.scope.captured
    return frame.yielded or value


def run_body(run: Run, frame: Frame, values: Keywords) -> Value:
    """Run the frame's function, and go on from where its exits meet."""
    assert frame.function is not None
    function, node = frame.function, frame.function.node
    frame.has_shapes = bool(function.hints) and function.has_shapes
    frame.scope.variables.update(values)
    is_a_hook = function.is_a_cast_hook and len(run.frames) == 1
    if changed := DEFAULTS if is_a_hook else function.module.changed_defaults:
        run.mode = run.mode._replace(unknown_defaults=run.mode.unknown_defaults | changed)
    try:
        if isinstance(node, ast.Lambda):
            return expressions.evaluate(run, node.body)
        value = _to_the_end(run, node.body)
        if not frame.exits:
            return value
        frame.exits.append(Path(run.heap.changes(frame.mark), value))
    except PathEnded:
        if not frame.exits:
            raise
    run.heap.undo(frame.mark)
    if not frame.scope.captured:
        for path in frame.exits:
            path.changes.pop(id(frame.scope.variables), None)
    value = merge(run, frame.exits)
    are_switches = all(type(p.value) is bool or conditions.is_free(p.value) for p in frame.exits)
    if are_switches and frame.doubt <= Doubt.SOME_CALLS and type(value) is Unknown:
        return Unknown(type=value.type, free=True)
    return value


def returned(run: Run, node: ast.Return) -> Value:
    """The value of a `return`, checked against the signature."""
    frame = run.frame
    value = None if node.value is None else expressions.evaluate(run, node.value)
    run.note_result(node, value)
    function, matcher = frame.function, frame.matcher
    if function is None or matcher is None or function.is_deferred:
        return value
    hint = (function.hints or {}).get("return", ANY_HINT)
    frame.node = node
    if function.name.endswith(".backward") and function.owner and len(run.frames) == 1:
        graphs.check_gradients(run, function.owner, value)
    if function.is_forward and function.module.is_project:
        saving.check_unspoiled(run, (as_items(value) or (value,))[0], in_training=True)
    return (
        value
        if hint is ANY_HINT
        else matcher.extended().conform(hint, value, "is declared to give", function)
    )


def bind(run: Run, function: Function, arguments: Items, keywords: Keywords) -> Keywords | None:
    """The value of each parameter, or None if the call cannot be matched to them."""
    spec, names = function.node.args, function.positional
    sure = len(arguments)
    while not is_exact(arguments[:sure]):
        sure -= 1
    values: Keywords = dict(zip(names, arguments[:sure], strict=False))
    if not keywords and sure == len(arguments) == len(names) == len(function.parameters):
        return values
    extra = arguments[len(names) :]
    if sure < min(len(names), len(arguments)):
        values |= {name: Unknown() for name in names[sure:] if name not in keywords}
        extra = unknown_items()
    if spec.vararg is not None:
        values[spec.vararg.arg] = extra
    elif sure > len(names):
        return None
    rest: Keywords = {}
    for given, value in keywords.items():
        name = function.renamed.get(given, given)
        if name not in function.keyword_names:
            rest[name] = value
        elif name in values:
            return None
        else:
            values[name] = value
    if spec.kwarg is not None:
        values[spec.kwarg.arg] = Dict(run.heap, rest)
    elif rest and rest.keys() - {OTHER_KEYWORDS}:
        return None
    for parameter in function.parameters:
        if parameter.arg not in values:
            if OTHER_KEYWORDS in keywords:
                origin = origin_of(keywords[OTHER_KEYWORDS])
                values[parameter.arg] = from_outside(*origin) if origin else Unknown()
            elif parameter.arg in function.defaults:
                default = function.defaults[parameter.arg]
                values[parameter.arg] = default.like() if type(default) is Unknown else default
            else:
                return None
    return values


def _to_the_end(run: Run, body: list[ast.stmt]) -> Value:
    """A last `return` needs no record of its path unless there are others."""
    for statement in body[:-1]:
        statements.execute(run, statement)
    if isinstance(last := body[-1], ast.Return):
        run.steps += 1
        run.frame.statement = last
        return returned(run, last)
    statements.execute(run, last)
    return None


def _should_follow(run: Run, function: Function, values: Keywords, receiver: Value) -> bool:
    is_async = isinstance(function.node, ast.AsyncFunctionDef)
    if not function.has_body or is_async or len(run.frames) > MAX_DEPTH:
        return False
    if function.module.is_stub:
        return run.steps < run.budget + 3 * STEP_BUDGET
    if run.over_budget or (isinstance(receiver, Instance) and not receiver.exact):
        return False
    active = [f for f in run.frames if f.function and f.function.node is function.node]
    reentries = sum(frame.receiver is receiver for frame in active)
    return reentries < MAX_REENTRY and relevance.should_follow(run, function, values)
