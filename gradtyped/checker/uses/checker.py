"""Checking modules, and keeping the results."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from functools import partial
from pathlib import Path

from gradtyped.checker import libraries
from gradtyped.checker.interpreter.watching import Call
from gradtyped.checker.judging.verdicts import Judge
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.report.rendering import at, render
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.source.examples import Examples
from gradtyped.checker.source.loader import Finder, Loader, Neighbours, Versions, search_path_finder
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import OPT_IN, Code
from gradtyped.checker.state.findings import Finding, Site
from gradtyped.checker.state.records import Construction
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import Targets
from gradtyped.checker.uses import depth
from gradtyped.checker.uses.confirming import Attempt, Search
from gradtyped.checker.uses.drafts import Filling
from gradtyped.checker.uses.modules import Entries
from gradtyped.checker.uses.named import NamedEntry
from gradtyped.checker.uses.recorded import Recall, varied
from gradtyped.checker.uses.selection import Scenarios
from gradtyped.checker.uses.stack import deep_recursion, in_one_chunk
from gradtyped.checker.uses.table import Row, rows
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.definitions import Scope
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
        targets: Targets | None = None,
        examples: Mapping[Path, Examples] | None = None,
    ) -> None:
        """By resolved path, `buffers` holds unsaved text, and `expressions` the user's entries."""
        self.loader = Loader(find, stub_folders, buffers, versions, neighbours, folder)
        self._observe = observe
        self._examples = examples or {}
        self._recall = Recall(self._examples) if self._examples else None
        self._as_recorded: dict[Module, Entries] = {}
        self._entries: dict[Module, Entries] = {}
        self._scenarios: dict[Module, Scenarios] = {}
        self._expressions = expressions
        self._named: dict[Module, list[NamedEntry]] = {}
        # The calls that `insight` has watched in each module's scenarios.
        self.watched: dict[Module, list[Call]] = {}
        # The modules whose result may be better another time.
        self.lacked_memory: set[Module] = set()
        self._targets = targets or Targets()
        self._judge = Judge(self.loader, self, self._targets.devices)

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
                entry.add_to(found, self._judge.mistakes(entry.outcome), self._check)
            if only is None and self._recall and (examples := self._recall.of(module)):
                self._add_recorded(module, examples, found)
        return sorted(set(found), key=lambda d: (d.line, d.column, d.message, d.notes))

    def _add_recorded(self, module: Module, examples: Examples, found: list[Diagnostic]) -> None:
        new_run, outdated = self._entries_of(module).new_run, [*examples.dropped]
        for use, entry in varied(new_run, examples, self._targets.devices, outdated):
            if mistakes := self._judge.mistakes(entry.outcome):
                added = [*found]
                entry.add_to(added, mistakes, self._check)
                lines = {error.line for error in found if error.severity == "error"}
                new = (d for d in added if d.severity == "error" and d.line not in lines)
                found += [d._replace(use=use) for d in new if d.code is not Code.UNCHECKED]
        if outdated:
            listed = ", ".join(sorted(set(outdated)))
            message = f"the record is out of date for {listed}: run `gradtyped record` again"
            found.append(Diagnostic(1, 0, 1, 0, "note", message, None))

    def has_record(self, module: Module) -> bool:
        return bool(self._recall and self._recall.of(module))

    def as_recorded(self, module: Module, unit: Unit) -> Outcome:
        """The unit with the sizes of the recorded run, which are only to be shown."""
        if module not in self._as_recorded:
            recall = Recall(self._examples, to_show=True)
            self._as_recorded[module] = Entries(self.loader, module, observe=True, recall=recall)
        with deep_recursion():
            return self._as_recorded[module].outcome(unit)

    def _check(self, module: Module, only: Sequence[Unit] | None = None) -> list[Diagnostic]:
        entries, found = self._entries_of(module), list[Diagnostic]()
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
                found += _skipped(scenarios.skipped)
            try:
                found += [*map(render, self._judge.errors(outcome for _, outcome in outcomes))]
            except Exception as fault:
                found.append(self._fault(module, module.tree, fault))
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
            failing = self._judge.mistakes(self.scenarios(module))
            covered |= {site.function.node for f in failing for site in f.chain if site.function}
            return {
                unit: unit in covered
                or any(f.code is Code.SHAPE for f in entries.outcome(unit).findings)
                or entries.outcome(unit).followed
                for unit, parent in entries.parents.items()
                if isinstance(unit, Def)
                and unit.name == "forward"
                and isinstance(parent, ast.ClassDef)
            }

    def take_calls(self, module: Module) -> list[Call]:
        """Those of its own functions in its units, scenarios and entries so far. They are large."""
        calls = self._entries_of(module).callees
        own = [call for call in calls.values() if call.function.module is module]
        calls.clear()
        return own

    def checked_units(self, module: Module) -> list[Unit]:
        """All but the presets that were skipped."""
        return [u for u in self.units(module) if u not in self._scenarios_of(module).skipped]

    def statements(self, module: Module) -> tuple[int, int]:
        """How many of its statements give a tensor of known shape, and how many give any."""
        return depth.of_statements(module, self._entries_of(module).known)

    def table(self, module: Module) -> list[Row]:
        with deep_recursion():
            return [*rows(self._scenarios_of(module), self._judge.is_a_mistake)]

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
        self._as_recorded = {m: e for m, e in self._as_recorded.items() if m not in stale}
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
            self._entries[module] = Entries(
                self.loader, module, self._targets, observe=self._observe, recall=self._recall
            )
        return self._entries[module]

    def _scenarios_of(self, module: Module) -> Scenarios:
        if module not in self._scenarios:
            self._scenarios[module] = Scenarios(self._entries_of(module))
        return self._scenarios[module]

    def constructions(self, module: Module) -> Iterator[Construction]:
        entries, scenarios = self._entries_of(module), self._scenarios_of(module)
        units = [u for u in self.units(module) if u not in entries.presets] + scenarios.presets
        named = (entry.outcome for entry in self._named_in(module))
        for outcome in *map(entries.outcome, units), scenarios.outcome, *named:
            yield from outcome.constructions

    def alone(self, site: Site) -> Outcome | None:
        node = site.function.node if site.function and site.module.is_project else None
        return self._entries_of(site.module).outcome(node) if isinstance(node, Def) else None

    def outcome_of(self, module: Module, unit: Unit) -> Outcome:
        return self._entries_of(module).outcome(unit)

    def scenarios(self, module: Module) -> Outcome:
        return self._scenarios_of(module).outcome

    def search(
        self, finding: Finding, device: str, is_wanted: Callable[[Attempt], bool]
    ) -> Attempt | None:
        assert finding.draft is not None
        new_run = partial(Run, self.loader, Scope(finding.draft.module), is_lasting=False)
        search = Search(new_run, finding.draft, finding)
        return search.find(Filling(device, finding.precision), is_wanted)

    def _fault(self, module: Module, unit: Unit, fault: Exception) -> Diagnostic:
        self.lacked_memory |= {module} if isinstance(fault, MemoryError) else set()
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
    enable: Collection[Code] = (),
) -> list[Diagnostic]:
    """Check a program that is not in a file. It can import modules from these folders."""
    checker = Checker(search_path_finder(folders, ()))
    found = checker.check(checker.open("program", Path("program.py"), text))
    return [d for d in found if d.code not in OPT_IN or d.code in enable]


def _unread(outcome: Outcome) -> Iterator[Diagnostic]:
    for site, message in outcome.unread:
        yield at(site.node, "note", message)._replace(code=Code.UNCHECKED, is_read=True)


def _skipped(presets: list[Def]) -> Iterator[Diagnostic]:
    for first in sorted(presets, key=lambda preset: preset.lineno)[:1]:
        names = ", ".join(sorted(preset.name for preset in presets))
        message = f"these presets were skipped, so name in an entry any that you use: {names}"
        place = first.lineno, first.col_offset, first.lineno, first.col_offset
        yield Diagnostic(*place, "note", message, Code.UNCHECKED, is_read=True)


def _revealed(outcome: Outcome) -> Iterator[Diagnostic]:
    for node, value in outcome.revealed.items():
        parts = reachable(value) if isinstance(value, Tensor | Dim | tuple) else ()
        kinds = set(map(type, parts))
        if Tensor in kinds or Dim in kinds:
            kind = "tensor type" if Tensor in kinds else "size"
            text = describe(value, FactsView({}), in_full=True)
            yield at(node, "note", f"Revealed {kind} is {text}")
