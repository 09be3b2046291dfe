"""Checking modules, and keeping the results."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from gradtyped.checker import libraries
from gradtyped.checker.interpreter.watching import Call
from gradtyped.checker.judging.intent import Intent
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.report.rendering import at, render
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.source.loader import Finder, Loader, Neighbours, Versions, search_path_finder
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import OPT_IN, Code
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.records import Construction
from gradtyped.checker.uses.modules import Entries
from gradtyped.checker.uses.named import NamedEntry
from gradtyped.checker.uses.selection import Scenarios
from gradtyped.checker.uses.stack import deep_recursion, in_one_chunk
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.descriptions import describe
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable

libraries.register_all()


class Checker:
    """Holds parsed modules and their results until it is told to `forget` them."""

    def __init__(
        self,
        find: Finder,
        stub_folders: Sequence[Path] = (),
        *,
        observe: bool = False,
        buffers: Mapping[Path, str] | None = None,
        versions: Versions | None = None,
        neighbours: Neighbours | None = None,
        expressions: Mapping[Path, Sequence[str]] | None = None,
        folder: Path | None = None,
    ) -> None:
        """By resolved path, `buffers` holds unsaved text, and `expressions` the user's entries."""
        self.loader = Loader(find, stub_folders, buffers, versions, neighbours, folder)
        self._observe = observe
        self._entries: dict[Module, Entries] = {}
        self._scenarios: dict[Module, Scenarios] = {}
        self._expressions = expressions
        self._named: dict[Module, list[NamedEntry]] = {}
        # The calls that `insight` has watched in each module's scenarios.
        self.watched: dict[Module, list[Call]] = {}
        self._intent = Intent(self.loader, self._constructions)

    def open(self, name: str, path: Path, text: str | None = None) -> Module:
        """Parse a module. Raises what reading or parsing it raises."""
        with deep_recursion():
            return self.loader.open(name, path, text)

    def check(self, module: Module, *, only: Sequence[Unit] | None = None) -> list[Diagnostic]:
        """Every diagnostic in order, those with an opt-in code included.

        With `only`, just what those units show on their own, without scenarios and entries.
        """
        found = in_one_chunk(lambda: self._check(module, only))
        with deep_recursion():
            for entry in self._named_in(module) if only is None else ():
                entry.add_to(found, self._mistakes(entry.outcome), self._check)
        return sorted(set(found), key=lambda d: (d.line, d.column, d.message, d.notes))

    def _check(self, module: Module, only: Sequence[Unit] | None = None) -> list[Diagnostic]:
        entries = self._entries_of(module)
        with deep_recursion():
            units = [
                u
                for u in (self.units(module) if only is None else only)
                if u not in entries.presets
            ]
            outcomes = [(unit, entries.outcome(unit)) for unit in units]
            if only is None:
                scenarios = self._scenarios_of(module)
                outcomes += [(unit, entries.outcome(unit)) for unit in scenarios.presets]
                outcomes.append((module.tree, scenarios.outcome))
            found = [*map(render, self._one_each(outcome for _, outcome in outcomes))]
            for unit, outcome in outcomes:
                found += _revealed(outcome)
                found += _unread(outcome)
                if outcome.fault is not None:
                    found.append(self._fault(module, unit, outcome.fault))
        return found

    def outcomes(
        self, module: Module, *, only: Sequence[Unit] | None = None
    ) -> list[tuple[Unit, Outcome]]:
        entries = self._entries_of(module)
        with deep_recursion():
            return [(u, entries.outcome(u)) for u in (self.units(module) if only is None else only)]

    def forwards(self, module: Module) -> dict[Def, bool]:
        """Each `forward`, and whether it was followed to a tensor: alone, or in a scenario."""
        entries = self._entries_of(module)
        with deep_recursion():
            covered = self._scenarios_of(module).covered
            covered = covered.union(*(entry.covered for entry in self._named_in(module)))
            return {
                unit: unit in covered or entries.outcome(unit).followed
                for unit, parent in entries.parents.items()
                if isinstance(unit, Def)
                and unit.name == "forward"
                and isinstance(parent, ast.ClassDef)
            }

    def units(self, module: Module) -> list[Unit]:
        return [module.tree, *self._entries_of(module).parents]

    def name(self, module: Module, unit: Unit) -> str:
        return self._entries_of(module).name(unit)

    def forget(self, stale: Set[Module]) -> None:
        """Read these modules again when next needed. Include the modules that use them."""
        self.loader.forget(stale)
        self._entries = {m: e for m, e in self._entries.items() if m not in stale}
        self._scenarios = {m: s for m, s in self._scenarios.items() if m not in stale}
        self._named = {m: named for m, named in self._named.items() if m not in stale}
        self.watched = {m: calls for m, calls in self.watched.items() if m not in stale}

    def expressions_in(self, module: Module) -> Sequence[str]:
        return self._expressions.get(module.path.resolve(), ()) if self._expressions else ()

    def _named_in(self, module: Module) -> list[NamedEntry]:
        if module not in self._named:
            new_run, texts = self._entries_of(module).new_run, self.expressions_in(module)
            self._named[module] = [NamedEntry(new_run(), text) for text in texts]
        return self._named[module]

    def _entries_of(self, module: Module) -> Entries:
        if module not in self._entries:
            self._entries[module] = Entries(self.loader, module, observe=self._observe)
        return self._entries[module]

    def _scenarios_of(self, module: Module) -> Scenarios:
        if module not in self._scenarios:
            self._scenarios[module] = Scenarios(self._entries_of(module))
        return self._scenarios[module]

    def _constructions(self, module: Module) -> Iterator[Construction]:
        entries, scenarios = self._entries_of(module), self._scenarios_of(module)
        units = [u for u in self.units(module) if u not in entries.presets] + scenarios.presets
        named = (entry.outcome for entry in self._named_in(module))
        for outcome in *map(entries.outcome, units), scenarios.outcome, *named:
            yield from outcome.constructions

    def _mistakes(self, outcome: Outcome) -> list[Finding]:
        """After sizes that are forced equal, the check went on as if they were."""
        kept = [f for f in outcome.findings if not (f.withdrawn or self._intent.excuses(f))]
        forced = next((f for f in kept if f.is_forced and not f.is_for_all_inputs), None)
        return [f for f in kept if not forced or f.step <= forced.step or f.code is not Code.SHAPE]

    def _one_each(self, outcomes: Iterable[Outcome]) -> Iterable[Finding]:
        """One mistake gives one error, though loops, callers and scenarios all reach it."""
        own = [f for outcome in outcomes for f in self._mistakes(outcome) if self._is_own(f)]
        in_models = {_failing(f) for f in own if f.is_for_all_inputs}
        in_place = {_failing(f) for f in own if len(f.chain) == 1 and not f.is_for_all_inputs}
        first: dict[tuple[int, bool], Finding] = {}
        for finding in own:
            if _failing(finding) not in (
                in_place if finding.is_for_all_inputs else in_models - in_place
            ):
                first.setdefault((finding.chain[0].node.lineno, finding.code in OPT_IN), finding)
        return first.values()

    def _is_own(self, finding: Finding) -> bool:
        """A callee with an error of its own is at fault, not its caller."""
        here = finding.chain[0].module
        for site in finding.chain[1:]:
            node = site.function.node if site.function else None
            if isinstance(node, Def) and site.module.is_project:
                alone = self._mistakes(self._entries_of(site.module).outcome(node))
                if any(other.code is finding.code or other.code not in OPT_IN for other in alone):
                    return False
        for module in {site.module for site in finding.chain if site.module.is_project} - {here}:
            there = self._mistakes(self._scenarios_of(module).outcome)
            if _failing(finding) in map(_failing, there):
                return False
        return True

    def _fault(self, module: Module, unit: Unit, fault: Exception) -> Diagnostic:
        place = module.tree.body[0] if isinstance(unit, ast.Module) else unit
        message = (
            f"tensors in {self.name(module, unit)} were not fully checked because of "
            f"a fault in gradtyped: {fault!r}"
        )
        return at(place, "note", message)._replace(code=Code.UNCHECKED)


def check_source(
    text: str,
    *,
    folders: Sequence[Path] = (),
    installed: Sequence[Path] = (),
    enable: Collection[Code] = (),
) -> list[Diagnostic]:
    """Check a program that is not in a file. It can import modules from these folders."""
    checker = Checker(search_path_finder(folders, installed))
    found = checker.check(checker.open("program", Path("program.py"), text))
    return [d for d in found if d.code not in OPT_IN or d.code in enable]


def _failing(finding: Finding) -> tuple[ast.AST, bool]:
    """A finding that is off by default must not stand in for one that is on."""
    return finding.node, finding.code in OPT_IN


def _unread(outcome: Outcome) -> Iterator[Diagnostic]:
    for site, message in outcome.unread:
        yield at(site.node, "note", message)._replace(code=Code.UNCHECKED)


def _revealed(outcome: Outcome) -> Iterator[Diagnostic]:
    for node, value in outcome.revealed.items():
        parts = reachable(value) if isinstance(value, Tensor | Dim | tuple) else ()
        kinds = set(map(type, parts))
        if Tensor in kinds or Dim in kinds:
            kind = "tensor type" if Tensor in kinds else "size"
            text = describe(value, FactsView({}), in_full=True)
            yield at(node, "note", f"Revealed {kind} is {text}")
