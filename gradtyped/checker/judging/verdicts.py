"""From the findings of a module's uses to its errors: whose fault each is, and where it stands."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol

from gradtyped.checker.judging import blame, moving
from gradtyped.checker.judging.intent import Intent
from gradtyped.checker.source.loader import Loader
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import OPT_IN, Code
from gradtyped.checker.state.findings import Finding, Need, Site
from gradtyped.checker.state.records import Construction
from gradtyped.checker.values.tensors import INPUT_DEVICE, Tensor

if TYPE_CHECKING:
    from gradtyped.checker.uses.confirming import Attempt
    from gradtyped.checker.uses.units import Outcome

_DEVICE_OF = {Need.GPU: "cuda", Need.CPU: "cpu"}


class Witnesses(Protocol):
    """What the judge may ask for. Each answer may cost a check."""

    def alone(self, site: Site) -> Outcome | None:
        """Of the function that the site lies in."""

    def outcome_of(self, module: Module, unit: ast.FunctionDef) -> Outcome: ...

    def scenarios(self, module: Module) -> Outcome: ...

    def constructions(self, module: Module) -> Iterable[Construction]: ...

    def search(
        self, finding: Finding, device: str, is_wanted: Callable[[Attempt], bool]
    ) -> Attempt | None:
        """Among the concrete uses in which the finding should show."""


class Judge:
    def __init__(self, loader: Loader, witnesses: Witnesses, devices: tuple[str, ...]) -> None:
        self._loader, self._witnesses = loader, witnesses
        self._devices = devices
        self._intent = Intent(loader, witnesses.constructions)

    def errors(self, outcomes: Iterable[Outcome]) -> list[Finding]:
        """One mistake gives one error, though loops, callers and scenarios all reach it."""
        own = [blame.placed(f) for one in outcomes for f in self.mistakes(one) if self._is_own(f)]
        in_models = {_failing(f) for f in own if f.is_for_all_inputs}
        in_place = {_failing(f) for f in own if len(f.chain) == 1 and not f.is_for_all_inputs}
        by_line: dict[tuple[int, bool], list[Finding]] = {}
        for finding in sorted(own, key=lambda f: (bool(f.change), f.is_about_moving)):
            others = in_place if finding.is_for_all_inputs else in_models - in_place
            if _failing(finding) not in others:
                line = finding.chain[0].node.lineno
                by_line.setdefault((line, finding.code in OPT_IN), []).append(finding)
        on_devices = {line for line, _ in by_line if Code.DEVICE is by_line[line, _][0].code}
        kept = (f for (line, opt_in), f in by_line.items() if not (opt_in and line in on_devices))
        by_culprit: dict[object, Finding] = {}
        for finding in sorted(map(_clearest, kept), key=lambda f: (len(f.chain), f.step)):
            by_culprit.setdefault((_culprit(finding), finding.code), finding)
        for finding in by_culprit.values():  # A use that was found for the same failure will do.
            best = _clearest([finding, *(f for f in own if f.node is finding.node)])
            finding.use, finding.is_testable = best.use, best.is_testable
        return [*by_culprit.values()]

    def mistakes(self, outcome: Outcome) -> list[Finding]:
        """After sizes that are forced equal, the check went on as if they were."""
        kept: list[Finding] = []
        for finding in outcome.findings:
            alike = [other for other in kept if other.chain == finding.chain]
            if alike[1:] or any(other.use for other in alike):
                finding.draft = None  # One use is enough, and so are two searches for it.
            kept += [finding] * self.is_a_mistake(finding)
        forced = next((f for f in kept if f.is_forced and not f.is_for_all_inputs), None)
        return [f for f in kept if not forced or f.step <= forced.step or f.code is not Code.SHAPE]

    def is_a_mistake(self, finding: Finding) -> bool:
        return self._is_meant_to_work(finding) and self._stands(finding)

    def _is_meant_to_work(self, finding: Finding) -> bool:
        function, outcome_of = finding.chain[0].function, self._witnesses.outcome_of
        if function and finding.presumes_a_move and not finding.withdrawn:
            finding.presumes_a_move = False
            if not moving.is_meant(self._loader, function, outcome_of):
                finding.code, finding.withdrawn = Code.PORTABLE, finding.need is Need.CPU
        if finding.is_about_moving and _DEVICE_OF[finding.need] not in self._devices:
            return False
        return not (finding.withdrawn or self._intent.excuses(finding))

    def _stands(self, finding: Finding) -> bool:
        """A concrete use that fails there is named. One that passes there dismisses a guess."""
        if finding.draft is not None and finding.code not in OPT_IN:
            is_a_guess = finding.is_a_guess
            attempt = self._witnesses.search(
                finding,
                _DEVICE_OF.get(finding.need, "cpu"),
                lambda one: _shows(finding, one) or (is_a_guess and one.refutes(finding)),
            )
            if attempt and _shows(finding, attempt):
                _name_the_use(finding, attempt)
            # Sizes that no numbers keep apart are not equal by chance.
            is_empty = is_a_guess and finding.is_by_chance and finding.draft.solver.is_stuck
            finding.withdrawn |= bool(attempt or is_empty) and not finding.use
            finding.draft = None
        # Autocast leaves doubles and complex numbers alone, so a use must show that it matters.
        return not (finding.withdrawn or (finding.precision == "autocast" and not finding.use))

    def _is_own(self, finding: Finding) -> bool:
        """A callee with an error of its own is at fault, not its caller."""
        here = finding.chain[0].module
        for alone in filter(None, map(self._witnesses.alone, finding.chain[1:])):
            if any(_hides(other, finding) for other in self.mistakes(alone)):
                return False
        for module in {site.module for site in finding.chain if site.module.is_project} - {here}:
            if _failing(finding) in map(_failing, self.mistakes(self._witnesses.scenarios(module))):
                return False
        return True


def _shows(finding: Finding, attempt: Attempt) -> bool:
    failure = finding.shows_as or finding
    for other in attempt.findings:
        if _is_same(failure, other) and not other.whole_doubt:
            return True
        if other.code.raises:
            return False
    # Plain numbers no longer tell which axis is which, so it is enough that it runs.
    return not failure.code.raises


def _name_the_use(finding: Finding, attempt: Attempt) -> None:
    operands = [v for v in (attempt.failure or finding).arguments if isinstance(v, Tensor)]
    finding.use = attempt.use._replace(
        sequel=attempt.backward if finding.need is Need.BACKWARD else "",
        meets_a_gpu=any(t.device.is_gpu and not t.device.is_a_choice for t in operands),
    )
    # An operand may have come from a hole, whose stand-in would let the line pass.
    finding.is_testable &= attempt.use.is_complete or all(t.rank is not None for t in operands)


def _is_same(a: Finding, b: Finding) -> bool:
    """A wrong guess at an argument may fail on the same line, with other sizes."""
    is_there = a.node.lineno == b.node.lineno and a.module is b.module
    numbers = {solved.constant for _, solved in a.sizes} - {None}
    return is_there and a.code is b.code and numbers <= {solved.constant for _, solved in b.sizes}


def _hides(own: Finding, callers: Finding) -> bool:
    """What fails only on another device or after a change says nothing of other mistakes."""
    if own.change or own.is_about_moving:
        return own.node is callers.node and (own.code is callers.code or callers.code in OPT_IN)
    return own.code is callers.code or own.code not in (*OPT_IN, Code.UNUSED)


def _culprit(finding: Finding) -> object:
    """A tensor on the wrong device is one mistake, however many it meets.

    So are a class's float sizes and its demands for a GPU, and what a method takes to NumPy.
    """
    is_a_demand = finding.need is Need.CPU and not finding.arguments
    if (finding.need is Need.INT or is_a_demand) and (function := finding.chain[0].function):
        return (function.owner or function).node
    tensors = [value for value in finding.arguments if isinstance(value, Tensor)]
    if finding.need is Need.GPU and [t.device for t in tensors] == [INPUT_DEVICE]:
        return getattr(finding.chain[0].function, "node", finding)
    devices = [t.device for t in tensors if t.device.is_gpu is (finding.need is Need.CPU)]
    for device in devices if finding.is_about_moving else ():
        if device.cause or device.origin:
            return device.cause or (device.origin and device.origin.node)
    return finding


def _clearest(findings: list[Finding]) -> Finding:
    """The first, unless another of the same code names a use that can be run."""
    alike = (finding for finding in findings if finding.code is findings[0].code)
    return next((f for f in alike if f.use and f.use.is_complete), findings[0])


def _failing(finding: Finding) -> tuple[ast.AST, bool]:
    """A finding that is off by default must not stand in for one that is on."""
    return finding.node, finding.code in OPT_IN
