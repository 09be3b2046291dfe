"""Code that reads options is checked for any values of them, for their defaults, and changed.

The first check takes both sides of each flag. Each of the others is one real run, and so takes no
branch that would need other options.
"""

import ast
from collections.abc import Callable

from gradtyped.checker.judging import neighbours
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import OPT_IN
from gradtyped.checker.state.findings import Doubt, Finding, Need
from gradtyped.checker.state.records import Built, Option
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.state.use import Use
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.definitions import Scope

# No further option of a program is tried once they have taken this many steps.
STEPS_FOR_OPTIONS = 20_000


def with_options(
    run: Run, module: Module, unit: Unit, for_any: Outcome, attempt: Callable[[], Outcome]
) -> tuple[Outcome, list[Built]]:
    """`attempt` checks the unit again. Gives what all runs show, and the models that they build."""
    models = run.seen.built or []
    is_whole = isinstance(unit, ast.Module) or unit is main_of(module)

    def run_with(option: Option | None) -> Outcome:
        run.start_over(Frame(Scope(module), None, 0))
        run.memo, run.globals, run.seen.configured_at, run.seen.options = {}, None, None, []
        run.given.uses_defaults, run.given.is_whole_program = True, is_whole
        run.given.option = option
        return attempt()

    outcome = run_with(None)
    if is_whole:
        name_the_run(module, outcome.findings)
    _combine(run, outcome, for_any)
    built, spent = run.seen.built or [], 0
    watch, run.watch = run.watch, None
    for option in _worth_trying(module, run.seen.options) if run.sized_tensors else ():
        if spent < STEPS_FOR_OPTIONS:
            changed = run_with(option)
            spent += changed.steps
            found = neighbours.of_a_program(outcome.findings, changed.findings, option)
            if is_whole and option.words:
                name_the_run(module, found, option.words)
            outcome.findings += found
    # The models of other branches are yet to be tried in this run.
    run.watch, run.given.uses_defaults, run.given.option = watch, False, None
    known = {(one.site.node, one.model.cls.node) for one in built}
    return outcome, built + [o for o in models if (o.site.node, o.model.cls.node) not in known]


def name_the_run(module: Module, findings: list[Finding], words: tuple[str, ...] = ()) -> None:
    """A script is its own concrete use, on the paths that it is sure to take."""
    for finding in findings if module.path.suffix == ".py" else ():
        if max(finding.doubt, finding.whole_doubt) < Doubt.UNKNOWN and finding.code not in OPT_IN:
            device = "cuda" if finding.need is Need.GPU else "cpu"
            finding.use, finding.draft = Use(module.name, "", "", words, device), None


def _worth_trying(module: Module, options: list[Option]) -> list[Option]:
    """Those that the code reads, or that it compares with a string."""
    modules = [m for m in (module, *module.uses) if m.is_project]
    found: list[Option] = []
    for option in options:
        name = option.name.rpartition(".")[2]
        if option.value is ...:
            texts = {text for m in modules for text in m.index.compared_strings.get(name, ())}
            words = option.words
            found += (Option(option.name, text, (*words, text) * bool(words)) for text in texts)
        elif any(name in m.index.whole.words | m.index.keys for m in modules):
            found.append(option)
    return sorted(set(found), key=lambda option: (option.name, str(option.value)))


def main_of(module: Module) -> Def | None:
    """The function that a script ends by calling."""
    name = getattr(getattr(last_call(module.tree.body), "func", None), "id", "")
    found = module.bindings.only(name)
    return found if isinstance(found, Def) else None


def hand_over(top_level: Outcome, main: Def, outcome: Outcome) -> None:
    """What the top level has seen inside `main` is shown there, in place of unknown sizes."""
    lines = range(main.body[0].lineno, (main.end_lineno or 0) + 1)
    for seen, shown in (
        (top_level.revealed, outcome.revealed),
        (top_level.observed, outcome.observed),
    ):
        shown.update({node: seen.pop(node) for node in list(seen) if node.lineno in lines})


def _combine(run: Run, by_default: Outcome, for_any: Outcome) -> None:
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
    by_default.unread = list(run.seen.unread)


def last_call(body: list[ast.stmt]) -> ast.Call | None:
    match body:
        case [*_, ast.If(test=ast.Compare(left=ast.Name(id="__name__")), body=guarded)]:
            return last_call(guarded)
        case [*_, ast.Expr(value=ast.Call(func=ast.Attribute(attr="exit"), args=[given]))]:
            return given if isinstance(given, ast.Call) else None
        case [*_, ast.Expr(value=ast.Call() as call)]:
            return call
    return None
