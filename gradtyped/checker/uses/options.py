"""Code that reads options is checked twice: for any values of them, and then for their defaults.

The first check takes both sides of each flag. The second is one real run, and so takes no branch
that would need other options.
"""

import ast

from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import OPT_IN
from gradtyped.checker.state.records import Built
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.definitions import Scope


def start_with_defaults(run: Run, module: Module, unit: Unit) -> None:
    run.start_over(Frame(Scope(module), None, 0))
    run.memo, run.globals, run.seen.configured_at = {}, None, None
    run.given.uses_defaults = True
    run.given.closing_call = _last_call(module.tree.body)
    run.given.is_whole_program = isinstance(unit, ast.Module) or unit is main_of(module)


def main_of(module: Module) -> Def | None:
    """The function that a script ends by calling."""
    name = getattr(getattr(_last_call(module.tree.body), "func", None), "id", "")
    found = module.bindings.only(name) if name in module.bindings.by_name else None
    return found if isinstance(found, Def) else None


def hand_over(top_level: Outcome, main: Def, outcome: Outcome) -> None:
    """What the top level has seen inside `main` is shown there, in place of unknown sizes."""
    lines = range(main.body[0].lineno, (main.end_lineno or 0) + 1)
    for seen, shown in (
        (top_level.revealed, outcome.revealed),
        (top_level.observed, outcome.observed),
    ):
        shown.update({node: seen.pop(node) for node in list(seen) if node.lineno in lines})


def combine(run: Run, by_default: Outcome, for_any: Outcome) -> None:
    """Add to the second outcome what only the first has."""
    anyway = {finding.node for finding in for_any.findings}
    for finding in by_default.findings:
        if finding.node not in anyway:
            finding.configured_at = run.seen.configured_at
    # Where both fail, the sizes that the options give are the clearer.
    failing = {f.node for f in by_default.findings if f.code not in OPT_IN}
    by_default.findings += [f for f in for_any.findings if f.node not in failing]
    by_default.constructions += for_any.constructions
    by_default.revealed = for_any.revealed | by_default.revealed
    by_default.observed = for_any.observed | by_default.observed
    by_default.followed |= for_any.followed
    by_default.fault = by_default.fault or for_any.fault
    by_default.unread = run.seen.unread
    run.given.uses_defaults = False  # The models of other branches are yet to be tried in this run.


def models(by_default: list[Built], for_any: list[Built]) -> list[Built]:
    """Those that the defaults build, and then those of the other branches."""
    built = {(one.site.node, one.model.cls.node) for one in by_default}
    return by_default + [o for o in for_any if (o.site.node, o.model.cls.node) not in built]


def _last_call(body: list[ast.stmt]) -> ast.Call | None:
    match body:
        case [*_, ast.If(test=ast.Compare(left=ast.Name(id="__name__")), body=guarded)]:
            return _last_call(guarded)
        case [*_, ast.Expr(value=ast.Call(func=ast.Attribute(attr="exit"), args=[given]))]:
            return given if isinstance(given, ast.Call) else None
        case [*_, ast.Expr(value=ast.Call() as call)]:
            return call
    return None
