"""Checking a model's `forward` at sizes that the project itself gives it."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from gradtyped.checker.interpreter import construction, hint_reader, names, symbolic
from gradtyped.checker.interpreter.watching import Watch
from gradtyped.checker.judging import moving, neighbours
from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding, Note, Site
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.records import GIVEN, Asked, Built, Free
from gradtyped.checker.state.run import DOOMED, Frame, PathEnded, Run
from gradtyped.checker.uses import forwards, options
from gradtyped.checker.uses.drafts import Draft, attach_constructions
from gradtyped.checker.uses.settings import Settings
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.values.core import Instance, List, Value, as_int
from gradtyped.checker.values.definitions import Class, Scope
from gradtyped.checker.values.descriptions import quote
from gradtyped.checker.values.traversal import reachable

# The steps for all the options of one model.
STEPS_FOR_OPTIONS = 6000


@dataclass
class Scenario:
    """`use` is one that passes. `options` has one for each option that was tried, if it passes."""

    findings: list[Finding] = field(default_factory=list)
    use: Draft | None = None
    options: dict[str, Draft | None] = field(default_factory=dict)


def of_call(run: Run, built: Built, asked: Asked) -> Scenario:
    """`run` is the one in which the model was built."""
    site = built.site
    _start_at(run, site)
    run.heap.apply(built.state)
    found = Scenario() if DOOMED in run.facts.store else _of_model(run, built.model, asked)
    run.heap.undo(0)
    if built.takes_models:  # They may fix a size, and in a test need only serve its own calls.
        found.findings = [
            finding
            for finding in found.findings
            if finding.is_about_moving or not (site.module.is_a_test or finding.is_by_chance)
        ]
    # Layers that the call hands in are as likely to be at fault as the class.
    story = Note(f"with the sizes from {quote(site.module, site.node)} at ", site)
    _tell(found.findings, site.module, story, at_the_call=built.takes_models)
    return found


def of_defaults(run: Run, cls: Class, asked: Asked) -> Scenario:
    """What has no default stays symbolic. So does a width of 0 or -1, which the caller gives."""
    built, start = run.seen.constructions, len(run.seen.constructions)
    try:
        found = _of_defaults(run, cls, asked, frees_placeholders=False)
    except _HasPlaceholders:
        found = _of_defaults(run, cls, asked, frees_placeholders=True)
    # Sizes that are equal by default alone are not meant to be.
    built[start:] = [other for other in built[start:] if other.cls is not cls.node]
    _tell(found.findings, cls.module, f"with the defaults of {cls.name}")
    return found


class _HasPlaceholders(Exception):
    """A default that cannot be used as it is has stopped the constructor, or emptied a weight."""


def _of_defaults(run: Run, cls: Class, asked: Asked, *, frees_placeholders: bool) -> Scenario:
    name = ast.copy_location(ast.Name(cls.name), cls.node)
    name.end_lineno, name.col_offset = name.lineno, cls.node.col_offset + len("class ")
    name.end_col_offset = name.col_offset + len(cls.name.encode())
    _start_at(run, site := Site(cls.module, name, None))
    inventor = symbolic.Inventor(run, {}, Kind.CONSTRUCTOR, uses_defaults=True)
    inventor.settings_class = _settings_class(run, cls)
    inventor.frees_placeholders = frees_placeholders
    settings = Settings()

    def attempt(sizes: Mapping[str, Value], *, is_last: bool) -> Scenario | None:
        """None if the constructor refuses them, or if they are worth refining."""
        _start_at(run, site)
        run.given.moves = moving.as_built(cls)
        inventor.values = {
            n: List(run.heap, v) if isinstance(v, tuple) else v for n, v in sizes.items()
        }
        try:
            model = None
            with run.capturing() as found, suppress(PathEnded):
                model = construction.from_any_arguments(run, cls, inventor)
            found = _but_for_moving(found)
            run.seen.spent += run.steps
            if inventor.took_a_placeholder and (found or not model or _is_empty(run, model)):
                raise _HasPlaceholders
            attach_constructions(run, cls, {**inventor.values}, found)
            if found or DOOMED in run.facts.store or not isinstance(model, Instance):
                return Scenario(found) if found or model else None
            if not is_last and settings.learn(run, model, inventor.values):
                return None
            run.given.free = Free.ALL
            return _of_model(run, model, asked)
        finally:
            run.heap.undo(0)

    found = attempt({}, is_last=False)
    if found is None and not settings.are_worth_refining:  # It may insist on an optional one.
        optional = (name for name, values in sorted(asked.items()) if GIVEN in values)
        given = (
            {n: options.given(run, n, cls)} for n in optional if _defaults_to_none(run, cls, n)
        )
        return next(filter(None, (attempt(one, is_last=True) for one in given)), Scenario())
    # A mistake must not depend on the length that is guessed for a list or a loop.
    for sizes in settings.guesses() if found is None else ():
        again = attempt(sizes, is_last=True)
        if again is not None and not _fails_as_built(again):
            return again
        found = found or again
    # A wrong rank may come from a list that is meant as a pair, such as a kernel's sides.
    is_of_rank = found and any(f.code is Code.SHAPE and not f.sizes for f in found.findings)
    if is_of_rank and (pairs := settings.as_pairs()):
        again = attempt(pairs, is_last=True)
        if again is not None and not _fails_as_built(again):
            return again
    if found and inventor.took_a_placeholder and any(map(_has_a_placeholder, found.findings)):
        raise _HasPlaceholders
    return found or Scenario()


def _defaults_to_none(run: Run, cls: Class, name: str) -> bool:
    return getattr(construction.defaults_of(run, cls).get(name), "value", ...) is None


def _of_model(run: Run, model: Instance, asked: Asked) -> Scenario:
    before = run.seen.spent
    trial = forwards.checked(run, model)
    found = Scenario(trial.findings, trial.draft)
    last_start = before + STEPS_FOR_OPTIONS  # Each takes about as long as the first.
    # Sizes that are forced equal may be free once an optional layer is given.
    seeks_an_excuse = {f.is_forced for f in _but_for_moving(trial.findings)} == {True}
    changes = options.changes(run, model, asked) if trial.draft or seeks_an_excuse else ()
    for change in changes:
        if seeks_an_excuse:
            if change.is_optional and _changed(run, model, change, trial).passes:
                return Scenario()
        elif run.seen.spent < last_start:
            changed = _changed(run, model, change, trial)
            failures = _failures(run, model, change, changed)
            known = {finding.node for finding in found.findings if finding.is_about_moving}
            found.findings += [finding for finding in failures if finding.node not in known]
            found.options[change.text] = changed.draft
        else:
            found.options[change.text] = None
    return found


def _failures(run: Run, model: Instance, change: options.Change, changed: Trial) -> list[Finding]:
    """More may have to change with it: the layers that are handed in, or for an int the lengths."""
    given = (model.made.arguments, *model.made.keywords.values()) if model.made else ()
    handed = {part.site for part in reachable(given) if isinstance(part, Instance)}
    frees_a_size = change.is_optional
    for finding in changed.findings[:1]:
        frees_a_size |= neighbours.is_of_a_new_weight(finding, registered_tensors(run, model))
    return [
        finding
        for finding in neighbours.failures(changed, change.text, frees_a_size=frees_a_size)
        if (finding.is_about_moving or handed.isdisjoint(finding.layers))
        and not (type(change.value) is int and neighbours.follows_from(finding, change.value))
    ]


def _changed(run: Run, model: Instance, change: options.Change, usual: Trial) -> Trial:
    mark, free, covered = run.heap.mark(), run.given.free, set(run.seen.covered)
    constructions, run.seen.constructions = run.seen.constructions, []
    run.steps, other = 0, None
    with run.capturing() as found, suppress(PathEnded):
        other = options.rebuilt(run, model, change)
    run.seen.spent += run.steps
    found = _but_for_moving(found)
    run.given.free = Free.ALL if change.is_optional else free
    is_built = isinstance(other, Instance) and not (found or DOOMED in run.facts.store)
    trial = forwards.checked(run, other, usual) if is_built else Trial(found, failed=True)
    run.heap.undo(mark)
    run.given.free, run.seen.covered, run.seen.constructions = free, covered, constructions
    return trial


def _but_for_moving(findings: list[Finding]) -> list[Finding]:
    """A constructor runs before its model is moved."""
    return [finding for finding in findings if not finding.is_about_moving]


def _fails_as_built(scenario: Scenario) -> bool:
    return any(not finding.change for finding in _but_for_moving(scenario.findings))


def _has_a_placeholder(finding: Finding) -> bool:
    sizes = [solved for _, solved in finding.sizes] or finding.arguments
    return any((number := as_int(size)) is not None and number <= 0 for size in sizes)


def _is_empty(run: Run, model: Value) -> bool:
    weights = (tensor.shape for tensor in registered_tensors(run, model))
    return any(len(shape) > 1 and 0 in shape for shape in weights)


def _settings_class(run: Run, cls: Class) -> Class | None:
    """What an unannotated `config` is: as the class declares, or the module's only such class."""
    declared = getattr(hint_reader.of_attribute(run, cls, "config"), "cls", None)
    if isinstance(declared, Class):
        return declared
    found = list(_config_classes(run, cls.module))
    leaves = [c for c in found if not any(o is not c and o.inherits(c) for o in found)]
    return leaves[0] if len(leaves) == 1 else None


def _config_classes(run: Run, module: Module) -> Iterator[Class]:
    for name in module.bindings.by_name:
        if name.endswith("Config") and isinstance(
            c := names.module_member(run, module, name), Class
        ):
            yield c


def _start_at(run: Run, site: Site) -> None:
    frame = Frame(Scope(site.module), None, 0)
    run.start_over(frame)
    run.given.is_scenario = run.inquiry.stops = True
    frame.node, run.seen.built, run.globals = site.node, None, None
    run.watch = Watch(calls=run.watch.calls) if run.watch and run.watch.calls is not None else None


def _tell(
    findings: list[Finding], here: Module, story: str | Note, *, at_the_call: bool = False
) -> None:
    """Each stands at the deepest place in this module, since no input is to blame."""
    for finding in findings:
        start = max(i for i, site in enumerate(finding.chain) if site.module is here)
        if at_the_call and not finding.change:
            start, finding.blameless = 0, len(finding.chain) - 1
        finding.chain = finding.chain[start:]
        finding.is_for_all_inputs = True
        finding.story = story if start else None
