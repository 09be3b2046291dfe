"""Checking a model's `forward` at sizes that the project itself gives it."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from gradtyped.checker.interpreter import (
    calls,
    construction,
    hint_reader,
    lifetimes,
    names,
    symbolic,
)
from gradtyped.checker.interpreter.watching import Watch
from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.findings import Finding, Site
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.records import Built, Free
from gradtyped.checker.state.run import DOOMED, Frame, PathEnded, Run
from gradtyped.checker.uses.inference import Inference, as_mask
from gradtyped.checker.uses.settings import Settings
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.values.core import Choice, Instance, Keywords, List, Unknown, Value, as_int
from gradtyped.checker.values.definitions import Class, Function, Scope
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.tensors import Tensor


def of_call(run: Run, built: Built) -> list[Finding]:
    """`run` is the one in which the model was built."""
    _start_at(run, built.site)
    run.heap.apply(built.state)
    found = [] if DOOMED in run.facts.store else _forward(run, built.model)
    run.heap.undo(0)
    site = built.site
    call, place = quote(site.module, site.node), site.module.place(site.node.lineno)
    story = f"with the sizes from {call} at {place}"
    # Layers that the call hands in are as likely to be at fault as the class.
    return _told(found, site.module, story, at_the_call=built.takes_models)


def of_defaults(run: Run, cls: Class) -> list[Finding]:
    """What has no default stays symbolic. So does a width of 0 or -1, which the caller gives."""
    try:
        return _of_defaults(run, cls, frees_placeholders=False)
    except _HasPlaceholders:
        return _of_defaults(run, cls, frees_placeholders=True)


class _HasPlaceholders(Exception):
    """A default that cannot be used as it is has stopped the constructor, or emptied a weight."""


def _of_defaults(run: Run, cls: Class, *, frees_placeholders: bool) -> list[Finding]:
    name = ast.copy_location(ast.Name(cls.name), cls.node)
    name.end_lineno, name.col_offset = name.lineno, cls.node.col_offset + len("class ")
    name.end_col_offset = name.col_offset + len(cls.name.encode())
    _start_at(run, Site(cls.module, name, None))
    site, inventor = (
        run.frame.site,
        symbolic.Inventor(run, {}, Kind.CONSTRUCTOR, uses_defaults=True),
    )
    inventor.settings_class = _settings_class(run, cls)
    inventor.frees_placeholders = frees_placeholders

    def attempt(sizes: Keywords, *, is_last: bool) -> list[Finding] | None:
        """None if the constructor refuses them, or if they are worth refining."""
        _start_at(run, site)
        inventor.values = {
            n: List(run.heap, v) if isinstance(v, tuple) else v for n, v in sizes.items()
        }
        with run.capturing() as found, suppress(PathEnded):
            try:
                model = construction.from_any_arguments(run, cls, inventor)
                run.seen.spent += run.steps
                if inventor.took_a_placeholder and (found or _has_empty_weights(run, model)):
                    raise _HasPlaceholders
                if not (is_last or found) and settings.learn(run, model, inventor.values):
                    return None
                if isinstance(model, Instance) and not (found or DOOMED in run.facts.store):
                    run.given.free = Free.ALL
                    found += _forward(run, model)
                return found
            finally:
                run.heap.undo(0)
        if found and inventor.took_a_placeholder:
            raise _HasPlaceholders
        return found or None

    settings = Settings()
    found = attempt({}, is_last=False)
    # A mistake must not depend on the length that is guessed for a list or a loop.
    for sizes in settings.guesses() if found is None else ():
        again = attempt(sizes, is_last=True)
        if again == []:
            return []
        found = found or again
    if inventor.took_a_placeholder and any(map(_has_a_placeholder, found or ())):
        raise _HasPlaceholders
    # A block's widths may differ once it is given a `downsample`.
    layers = _optional_layers(run, cls, found[0]) if found else {}
    if layers and attempt(next(settings.guesses()) | layers, is_last=True) == []:
        return []
    return _told(found or [], cls.module, f"with the defaults of {cls.name}")


def _optional_layers(run: Run, cls: Class, finding: Finding) -> Keywords:
    """The constructor's optional arguments that the failing method both tests and calls."""
    constructor, method = (
        construction.written_method(run, cls, "__init__"),
        finding.chain[-1].function,
    )
    if constructor is None or method is None or not finding.is_forced:
        return {}
    tests = (node.test for node in ast.walk(method.node) if isinstance(node, ast.If | ast.IfExp))
    tested = {word for test in tests for word in method.module.index.of(test).words}
    return {
        name: Unknown(name)
        for name, default in constructor.defaults.items()
        if default is None and name in tested and ("self", name) in method.syntax.calls
    }


def _has_a_placeholder(finding: Finding) -> bool:
    sizes = [solved for _, solved in finding.sizes] or finding.arguments
    return any((number := as_int(size)) is not None and number <= 0 for size in sizes)


def _has_empty_weights(run: Run, model: Value) -> bool:
    weights = (tensor.shape for tensor in registered_tensors(run, model))
    return any(len(shape) > 1 and 0 in shape for shape in weights)


def forward_of(cls: Class) -> ast.AST | None:
    """The code that a scenario of the class would reach, if there is any."""
    for base in cls.mro:
        if base is None or "forward" in base.bindings.by_name:
            node = base and not base.module.is_stub and base.bindings.only("forward")
            return (
                node
                if isinstance(node, ast.FunctionDef)
                else cls.node
                if _is_sequence(cls)
                else None
            )
    return None


def _is_sequence(cls: Class) -> bool:
    return any(base.path == "torch.nn.modules.container.Sequential" for base in cls.known_mro)


def _settings_class(run: Run, cls: Class) -> Class | None:
    """What an unannotated `config` is: as the class declares, or the module's only such class."""
    declared = getattr(hint_reader.of_attribute(run, cls, "config"), "cls", None)
    if isinstance(declared, Class):
        return declared
    module = cls.module
    called_so = (name for name in module.bindings.by_name if name.endswith("Config"))
    found = [c for n in called_so if isinstance(c := names.module_member(run, module, n), Class)]
    leaves = [c for c in found if not any(o is not c and o.inherits(c) for o in found)]
    return leaves[0] if len(leaves) == 1 else None


def _start_at(run: Run, site: Site) -> None:
    frame = Frame(Scope(site.module), None, 0)
    run.start_over(frame)
    run.given.is_scenario = True
    frame.node, run.seen.built, run.globals = site.node, None, None
    run.watch = Watch(calls=run.watch.calls) if run.watch and run.watch.calls is not None else None


def _forward(run: Run, model: Instance) -> list[Finding]:
    function = construction.written_method(run, model.cls, "forward")
    if (
        function is None
        or not function.has_body
        or (function.module.is_stub and not _is_sequence(model.cls))
    ):
        return []
    lifetimes.forget_set_up(run, model, run.frame.module)
    run.given.free = max(run.given.free, Free.INPUTS)
    trial = _trial(run, model, function, set())
    is_at_a_layer = any(finding.is_in_a_layer for finding in trial.findings)
    if is_at_a_layer and _works_with_an_optional_input(run, model, function):
        return []
    return trial.findings


def _works_with_an_optional_input(run: Run, model: Instance, function: Function) -> bool:
    """As a `context_dim` that differs from `dim` calls for the optional `context`."""
    optional = [name for name in function.positional[2:] if function.defaults.get(name, 0) is None]
    optional += [
        a.arg for a in function.node.args.kwonlyargs if function.defaults.get(a.arg, 0) is None
    ]
    tensors: set[str] = set()
    for given in _choices(optional, tensors):
        used: set[str] = set()
        trial = _trial(run, model, function, given, used)
        tensors |= used
        if used and trial.passes:
            return True
    return False


def _choices(optional: list[str], tensors: set[str]) -> Iterator[set[str]]:
    yield from ({name} for name in optional)
    if len(tensors) > 1:
        yield set(tensors)


def _trial(
    run: Run, model: Instance, function: Function, given: set[str], used: set[str] | None = None
) -> Trial:
    """Optional arguments are left out, but for the first and those `given`."""
    spec, mark = function.node.args, run.heap.mark()
    receiver, *positional = function.positional or [""]
    defaults = {n: v for n, v in function.defaults.items() if n not in (*given, *positional[:1])}
    kind = Kind.ARGUMENT
    values = symbolic.Inventor(run, {receiver: model, **defaults}, kind).arguments(function)
    for name in (*positional[:1], *given):
        if isinstance(choice := values[name], Choice):
            values[name] = choice.options[-1]
    for name in positional[:1]:
        _as_main_input(values[name])
    extras = {name: values[name] for name in given}
    for name in given:
        extras[name] = values[name] = as_mask(Unknown(name))
        run.facts.learn((values[name], None), True)
    for name in positional:
        if isinstance(values[name], Unknown) and name not in defaults:
            run.facts.learn((values[name], None), True)

    def call(values: Keywords) -> Value:
        by_name = {a.arg: values[a.arg] for a in spec.kwonlyargs if a.arg not in defaults}
        leading = [name for name in positional if name not in function.defaults]
        by_name |= {n: values[n] for n in positional if n not in leading and n not in defaults}
        rest = values[spec.vararg.arg] if spec.vararg and not positional else ()
        assert isinstance(rest, tuple)
        return calls.call(run, model, (*(values[name] for name in leading), *rest), by_name)

    own = {name: value for name, value in values.items() if name not in defaults}
    trial = Inference(run, function, own, call, is_caller=True).best(stops=True)
    if used is not None:
        used |= {n for n, v in extras.items() if isinstance(v, Unknown) and v.was_used_as_tensor}
    run.heap.undo(mark)
    return trial


def _as_main_input(value: Value) -> None:
    """Its named axes are held to the rules for inferred ones, so that naming them loses nothing."""
    sizes = plain(value.shape) if isinstance(value, Tensor) else ()
    for position, size in enumerate(sizes):
        if (symbol := size.symbol) and symbol.kind is Kind.ARGUMENT:
            symbol.kind, symbol.is_batch = Kind.INPUT, not position and len(sizes) > 1


def _told(
    findings: list[Finding], here: Module, story: str, *, at_the_call: bool = False
) -> list[Finding]:
    """Each stands at the deepest place in this module, since no input is to blame."""
    for finding in findings:
        start = max(i for i, site in enumerate(finding.chain) if site.module is here)
        start = 0 if at_the_call else start
        finding.chain = finding.chain[start:]
        finding.is_for_all_inputs = True
        if start:
            finding.notes.append(story)
    return findings
