"""The annotations to add to each function of a module."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gradtyped.checker.insight.signatures import proved, recorded
from gradtyped.checker.insight.signatures.forms import arrays_in
from gradtyped.checker.insight.signatures.habits import Habits
from gradtyped.checker.insight.signatures.probing import WatchedFacts
from gradtyped.checker.insight.signatures.seen import SeenCall, SeenFile
from gradtyped.checker.insight.signatures.sharing import Names, Origin
from gradtyped.checker.insight.signatures.slots import Slot
from gradtyped.checker.insight.signatures.trimming import trimmed
from gradtyped.checker.insight.visiting import Visitor
from gradtyped.checker.interpreter import relevance
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.records import STEP_BUDGET
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses import functions
from gradtyped.checker.uses.checker import Checker
from gradtyped.checker.uses.stack import deep_recursion
from gradtyped.checker.uses.units import Def
from gradtyped.checker.values.core import External, Keywords
from gradtyped.checker.values.definitions import Class, Function, Partial


class Suggestion(NamedTuple):
    """`position` counts the file's functions. With a `refusal`, the slots are not to be written."""

    position: int
    slots: list[Slot]
    names: Names
    refusal: str | None = None
    # The parameters that have no annotation.
    bare: frozenset[str] = frozenset()

    def with_slots(self, slots: Sequence[Slot]) -> "Suggestion":
        """With as much of them as is worth writing."""
        declared = [w.text for w in self.names.words.values() if w.origin is Origin.DECLARED]
        kept = trimmed(slots, declared)
        # Braces need to know that they hold one size, and not a tuple of them.
        words = " ".join(word for slot in kept for a in arrays_in(slot.form) for word in a.words)
        ints = sorted({*re.findall(r"\{(\w+)\}", words)} & self.bare)
        return self._replace(slots=[*kept, *(Slot(name, "int") for name in ints)])


def functions_in(tree: ast.Module) -> list[Def]:
    found = (node for node in ast.walk(tree) if isinstance(node, Def))
    return sorted(found, key=lambda node: (node.lineno, node.col_offset))


def suggest(checker: Checker, module: Module, seen: SeenFile) -> Iterator[Suggestion]:
    """Their names are still to be shared, and their slots to be trimmed."""
    nodes = functions_in(module.tree)
    # A test's arguments are its fixtures.
    wanted: dict[ast.AST, list[SeenCall]] = {
        node: seen.calls.get(at, []) for at, node in enumerate(nodes) if node.name[:5] != "test_"
    }
    entries = _Suggesting(checker, module, wanted)
    for position, node in enumerate(nodes):
        if node in entries.calls:
            with deep_recursion():
                fault = entries.outcome(node).fault
            if node not in entries.found and fault is not None:
                names = Names(module.path, node.lineno)
                yield Suggestion(position, [], names, f"a fault in gradtyped: {fault!r}")
            elif outcome := entries.found.get(node):
                parts = ast.iter_child_nodes(node.args)
                bare = frozenset(
                    a.arg for a in parts if isinstance(a, ast.arg) and not a.annotation
                )
                refusal = _refusal(module, node) if outcome[0] else None
                yield Suggestion(position, *outcome, refusal, bare)


class _Suggesting(Visitor):
    def __init__(
        self, checker: Checker, module: Module, calls: Mapping[ast.AST, list[SeenCall]]
    ) -> None:
        super().__init__(checker.loader, module)
        self.calls = calls
        self.found: dict[Def, tuple[list[Slot], Names] | None] = {}

    def new_run(self) -> Run:
        run = super().new_run()
        run.facts = WatchedFacts(run)
        return run

    def visit(self, run: Run, function: Function, receiver: functions.Receiver | None) -> None:
        node = function.node
        if isinstance(node, Def) and node in self.calls and node not in self.found:
            self.found[node] = _slots(run, function, receiver, self.calls[node])

    def constructor_arguments(self, constructor: Function) -> Keywords:
        methods = constructor.owner.node.body if constructor.owner else ()
        return _usual_layers(constructor) if any(map(self.calls.get, methods)) else {}


def _usual_layers(constructor: Function) -> Keywords:
    """The defaults of parameters such as `norm_layer`, for which other classes can stand in.

    They show which axes the code ties. The recorded calls refute what another class breaks.
    """
    return {
        name: default
        for name, default in constructor.defaults.items()
        if isinstance(default, Class | Function | Partial)
        or (isinstance(default, External) and default.path.startswith("torch."))
        or (default is None and name.endswith("_layer"))
    }


def _slots(
    run: Run, function: Function, receiver: functions.Receiver | None, calls: list[SeenCall]
) -> tuple[list[Slot], Names] | None:
    assert isinstance(function.node, Def)
    habits = Habits(function.node)
    is_relevant = (
        relevance.uses_tensors(run, function)
        or relevance.makes_tensors(run, function)
        or relevance.may_call_layers(run, function)
    )
    if not function.has_body or not (is_relevant or (calls and habits.computes)):
        return None
    values = functions.enter(run, function, receiver)
    run.budget = STEP_BUDGET
    if calls:
        return recorded.slots_of(run, function, values, habits, calls)
    return proved.slots_of(run, function, values, habits)


def _refusal(module: Module, node: Def) -> str | None:
    head = module.lines[node.lineno - 1 : node.body[0].lineno]
    if any(re.search(r"#\s*type:\s*(?!\s|ignore)", line) for line in head):
        return "it has a type comment"
    return None
