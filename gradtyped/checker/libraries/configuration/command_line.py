"""Command-line options: the tools for argparse's stub, and tyro."""

import ast

from gradtyped.checker.interpreter import calls, construction, functions, hint_reader
from gradtyped.checker.libraries.configuration.files import is_known
from gradtyped.checker.libraries.configuration.trees import MAX_DEPTH, offered, required, stated
from gradtyped.checker.operators.op import Op, Undetermined
from gradtyped.checker.operators.registry import rule
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    Dict,
    External,
    Instance,
    Keywords,
    List,
    Unknown,
    Value,
    as_items,
)
from gradtyped.checker.values.definitions import Class, Function, Partial
from gradtyped.checker.values.hints import ClassHint

_IMPLIED = {"store_true": False, "store_false": True}


@rule("gradtyped_stubs.asks_for_options")
def asks_for_options(op: Op, arguments: Value = None) -> bool:
    """Whether options have their defaults, in a parser that is given these arguments."""
    run, site = op.run, op.run.site
    if not run.asks_for_options() or ("sys", "argv") in site.module.index.attribute_writes:
        return False
    if isinstance(arguments, Unknown):
        # The command line may be empty, and so may an argument of the function being checked.
        given = run.frames[0].matcher.values.values() if run.frames[0].matcher else ()
        return getattr(arguments, "path", None) == "sys.argv" or arguments in given
    return arguments in (None, "") or as_items(arguments) == ()


@rule("gradtyped_stubs.add_option")
def add_option(op: Op, table: Dict, flags: tuple, options: Dict) -> Value:  # type: ignore[type-arg]
    """Enter the value that `add_argument` gives to a run without arguments, and give its name."""
    run, given = op.run, {key: op.run.resolve(value) for key, value in options.entries.items()}
    is_named = bool(flags) and all(isinstance(flag, str) for flag in flags)
    flag = next((f for f in flags if f.startswith("--")), flags[0]) if is_named else ""
    name = given.get("dest") or (flag.lstrip("-").replace("-", "_") if flag[:1] == "-" else flag)
    value: Value
    if OTHER_KEYWORDS in given or not (is_named and isinstance(name, str)):
        name, value = OTHER_KEYWORDS, Unknown()
    elif name in table.entries and not (given.get("required") or "default" in given):
        return name
    elif name in table.entries and not given.get("required"):
        # The first of two flags counts, but a flag counts before an earlier `set_defaults`.
        old = table.entries[name]
        value = old if old == given["default"] else Unknown(name)
    else:
        value = offered(run, name, _default(run, flag, name, given), _others(run, flag, given))
    table.set(run.heap, {**table.entries, name: value})
    return name


def _default(run: Run, flag: str, name: str, given: Keywords) -> Value:
    is_positional, count = not flag.startswith("-"), given.get("nargs")
    if is_positional and "default" not in given and _is_any_number(count):
        return List(run.heap, ())
    if given.get("required") or (is_positional and count not in ("?", "*")):
        return required(name)
    action = given.get("action")
    value = given.get("default", _IMPLIED.get(action) if isinstance(action, str) else None)
    if getattr(value, "path", None) == "argparse.SUPPRESS":
        return Unknown(name)
    if value is None and _is_demanded(run.site.module, name):
        return required(name)
    if isinstance(value, str) and given.get("type") is not None:
        value = calls.call(run, given["type"], (value,), {})
    return stated_default(run, value, flag, run.site.module, run.site.node.lineno)


def _is_demanded(module: Module, name: str) -> bool:
    """Whether the code refuses a run that gives neither this option nor another in its place."""
    for node in _guards(module):
        tests = node.test.values if isinstance(node.test, ast.BoolOp) else [node.test]
        absent = [_absent_option(test) for test in tests]
        if name in absent and None not in absent:
            return True
    return False


def _guards(module: Module) -> list[ast.If]:
    """Its `if ...: raise` statements that lie under no other condition."""
    bodies = (node.body for node in module.tree.body if isinstance(node, ast.FunctionDef))
    statements = (node for body in (module.tree.body, *bodies) for node in body)
    return [s for s in statements if isinstance(s, ast.If) and isinstance(s.body[0], ast.Raise)]


def _absent_option(test: ast.expr) -> str | None:
    match test:
        case ast.Compare(ast.Attribute(ast.Name(), name), [ast.Is()], [ast.Constant(None)]):
            return name
    return None


def _others(run: Run, flag: str, given: Keywords) -> dict[Value, tuple[str, ...]]:
    """The further values of an option, each with its words. `...` is any that the code names."""
    action, default = given.get("action"), given.get("default")
    if isinstance(action, str) and action in _IMPLIED:
        return {not _IMPLIED[action]: (flag,)}
    if getattr(action, "path", None) == "argparse.BooleanOptionalAction":
        return {True: (flag,), False: (f"--no-{flag[2:]}",)}
    choices = [c for c in as_items(given.get("choices")) or () if isinstance(c, str)]
    if choices or isinstance(default, str):
        return {choice: (flag, choice) for choice in choices} or {...: (flag,)}
    return {not default: (flag, "" if default else "1")} if isinstance(default, bool) else {}


def _is_any_number(count: Value) -> bool:
    return count in ("*", "...") or getattr(count, "path", None) == "argparse.REMAINDER"


def stated_default(run: Run, value: Value, flag: str, module: Module, line: int) -> Value:
    name = f"the default {flag}"
    if not (isinstance(value, List) or type(value) is tuple):
        return stated(value, name, module.path, line)
    parts = enumerate(as_items(value) or ())
    items = tuple(stated(part, f"{name}[{i}]", module.path, line) for i, part in parts)
    return List(run.heap, items) if isinstance(value, List) else items


@rule("gradtyped_stubs.fill_namespace")
def fill_namespace(op: Op, namespace: Instance, table: Value) -> Value:
    if not isinstance(table, Dict):
        forget(op.run, namespace)
        return namespace
    for name, value in table.entries.items():
        op.run.heap.write(namespace.attributes, None if name == OTHER_KEYWORDS else name, value)
    return namespace


@rule("argparse.FileType")
def file_type(op: Op, mode: Value = "r", **options: Value) -> Value:
    return Partial(External("builtins.open"), (), {"mode": mode})


@rule("tyro.cli")
def parse_with_tyro(op: Op, target: Value, **options: Value) -> Value:
    run = op.run
    if not (is_known(run, "tyro") and asks_for_options(op, options.get("args"))):
        raise Undetermined
    if options.keys() & {"return_unknown_args", OTHER_KEYWORDS}:
        raise Undetermined
    if isinstance(target, Function) and target.owner is None:
        return called_with_defaults(run, target)
    if isinstance(options.get("default"), Instance):
        return options["default"]
    if not isinstance(target, Class) or "default" in options:
        raise Undetermined
    return _built(run, target, "--", 0)


def called_with_defaults(run: Run, function: Function) -> Value:
    if function.node.args.vararg or function.node.args.kwarg:
        return Unknown()
    hints, values = hint_reader.of_function(run, function), {}
    for parameter in function.parameters:
        name, flag = parameter.arg, _flag("--", parameter.arg)
        if name in function.defaults:
            default = function.defaults[name]
            values[name] = stated_default(run, default, flag, function.module, parameter.lineno)
        else:
            values[name] = _without_default(run, hints.get(name), f"{flag}.", 1)
    return functions.call_bound(run, function, values, None)


def _built(run: Run, cls: Class, prefix: str, depth: int) -> Value:
    values = construction.bind_fields(run, cls, (), {})
    if values is None or depth > MAX_DEPTH // 8 or not construction.generated_init(cls.mro):
        return Unknown()
    for name, field in construction.fields_of(cls).items():
        flag, node = _flag(prefix, name), field.owner.bindings.annotated[name]
        if field.options.keys().isdisjoint(("default", "default_factory")):
            hint = hint_reader.of_attribute(run, cls, name)
            values[name] = _without_default(run, hint, f"{flag}.", depth + 1)
        elif isinstance(value := values[name], Instance) and _is_plain_call(field.options):
            values[name] = _built(run, value.cls, f"{flag}.", depth + 1)
        else:
            value = stated_default(run, value, flag, field.owner.module, node.lineno)
            others = {True: (flag,), False: (f"--no-{flag[2:]}",)} if type(value) is bool else {}
            values[name] = offered(run, name, value, others)
    return construction.from_fields(run, cls, values)


def _is_plain_call(options: dict[str, ast.expr]) -> bool:
    """Whether a nested dataclass has its own defaults, as with `default_factory=Model`."""
    factory = options.get("default_factory")
    return isinstance(factory, ast.Name) and factory.id[0].isupper()


def _without_default(run: Run, hint: object, prefix: str, depth: int) -> Value:
    return _built(run, hint.cls, prefix, depth) if isinstance(hint, ClassHint) else required()


def _flag(prefix: str, name: str) -> str:
    return prefix + name.replace("_", "-")
