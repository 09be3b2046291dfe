"""Writing down the values of a try as a use, whose gaps are then filled."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from gradtyped.checker.interpreter import construction
from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import element_count
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.forgetting import registered_tensors
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import Use
from gradtyped.checker.uses.numbers import Point, Solver
from gradtyped.checker.uses.texts import UNCHANGED, Changes, Slot, Text, gaps, written
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.uses.writing import Writer
from gradtyped.checker.values.core import Instance, Keywords
from gradtyped.checker.values.definitions import Class, Function

# A model with more weights than this, a gigabyte's worth, is large.
_MANY_WEIGHTS = 250_000_000


class Filling(NamedTuple):
    """The choices that make a draft concrete. `numbers` override the usual ones."""

    device: str = "cpu"
    precision: str = "float32"
    # For the first axis of the first tensor, and of each other that starts with the same size. It
    # comes with `eval()`, since a batch norm refuses a single sample in training.
    batch: int | None = None
    # For the last axes of an input. Small ones read best, but many models need images.
    scale: int = 0
    numbers: Mapping[Symbol, int] = {}
    changes: Changes = UNCHANGED
    # Once tensors have been fitted: the conditions on their new axes, and what those were before.
    solver: Solver | None = None
    usual: Mapping[Symbol | None, int] = {}


@dataclass
class Draft:
    """A call, on a path with these facts. It outlasts the run. `base` has the rest of a use."""

    module: Module
    base: Use
    build: Text
    arguments: tuple[Text, ...]
    is_model: bool = False
    solver: Solver = field(default_factory=lambda: Solver(FactsView({})))

    @property
    def own(self) -> list[object]:
        """The pieces of the call itself, as against those inside its objects."""
        return [piece for text in self.arguments for piece in text]

    def gaps(self, filling: Filling) -> list[object]:
        return gaps([*self.build, self.arguments], filling.changes)

    def point(self, filling: Filling) -> Point:
        shapes = [gap.shape for gap in self.gaps(filling) if isinstance(gap, Slot)]
        sizes = [*(gap for gap in self.gaps(filling) if isinstance(gap, Dim)), *chain(*shapes)]
        last = [size.symbol for shape in shapes for size in shape[1:][-3:] if filling.scale]
        usual = {**filling.usual, **dict.fromkeys(last, filling.scale)}
        return (filling.solver or self.solver).choose(sizes, filling.numbers, usual)

    def use(self, filling: Filling) -> Use:
        point, device, precision = self.point(filling), filling.device, filling.precision
        inputs = (g for g in gaps([self.arguments], filling.changes) if isinstance(g, Slot))
        firsts = {slot: slot.shape[0].value_at(point) for slot in inputs if slot.shape}

        def spell(gap: object) -> str:
            if not isinstance(gap, Slot):
                return str(gap.value_at(point)) if isinstance(gap, Dim) else f'"{device}"'
            shape = [size.value_at(point) for size in gap.shape]
            if filling.batch and gap in firsts and firsts[gap] == next(iter(firsts.values())):
                shape[0] = filling.batch
            return _tensor(shape, gap, filling)

        build, *texts = (written(t, filling.changes, spell) for t in (self.build, *self.arguments))
        set_up = ".cuda()" * (device == "cuda") + (".eval()" if filling.batch else self.base.set_up)
        set_up += {"float16": ".half()", "bfloat16": ".bfloat16()"}.get(precision, "")
        use = self.base._replace(build=build, arguments=tuple(filter(None, texts)), device=device)
        imports = tuple(name for name in use.imports if f"{name}." in use.expression)
        return use._replace(precision=precision, set_up=set_up * self.is_model, imports=imports)


def draft_of(writer: Writer, function: Function, values: Keywords) -> Draft:
    receiver = values.get(function.positional[0]) if function.positional else None
    is_static = any(ast.unparse(node) == "staticmethod" for node in function.decorators)
    arguments = writer.call(function, values, is_bound := bool(function.owner and not is_static))
    build, method = writer.of(function.owner or function), function.name.rpartition(".")[2]
    is_model, is_evaluated, weights = False, False, 0
    if is_bound and isinstance(receiver, Instance) and method == "__init__":
        build = writer.of(receiver.cls)
    elif is_bound and isinstance(receiver, Instance):
        build, is_model = writer.of(receiver), receiver.cls.is_module
        is_evaluated = writer.facts.known.get((receiver.attributes.get("training"), bool)) is False
        tensors = registered_tensors(writer.run, receiver) if writer.solver.finding else ()
        weights = sum(element_count(tensor.shape).constant or 0 for tensor in tensors)
    is_implied = not function.owner or method == "__init__" or (is_model and method == "forward")
    use = Use(writer.module.name, "", method * (not is_implied), imports=(*sorted(writer.imports),))
    use = use._replace(set_up=".eval()" * is_evaluated, is_large=weights > _MANY_WEIGHTS)
    return Draft(writer.module, use, build, arguments, is_model, writer.solver)


def attach_drafts(run: Run, function: Function, trial: Trial) -> None:
    """To the trial if it passes, and to its findings, while their values are on the heap."""
    module = run.frames[0].module
    if (passing := trial.passing) and passing.facts and run.given.is_scenario:
        trial.draft = draft_of(Writer(run, module, Solver(passing.facts)), function, passing.values)
    for finding in trial.findings:
        solver = Solver(finding.facts, finding.shows_as or finding)
        finding.draft = draft_of(Writer(run, module, solver), function, finding.values)


def attach_constructions(run: Run, cls: Class, values: Keywords, findings: list[Finding]) -> None:
    """To what was found while the class was built with these arguments."""
    if findings and (initializer := construction.written_method(run, cls, "__init__")):
        for finding in findings:
            finding.values = values
        attach_drafts(run, initializer, Trial(findings, failed=True))


def _tensor(shape: list[int], slot: Slot, filling: Filling) -> str:
    dtype = slot.dtypes[0]
    dtype = filling.precision if dtype == "float32" and filling.precision != "autocast" else dtype
    is_float = "float" in dtype or "complex" in dtype
    parts = [*map(str, shape)] or ["()"]
    parts += [f"dtype=torch.{dtype}"] * (dtype != "float32")
    parts += [f'device="{filling.device}"'] * (filling.device != "cpu")
    parts += ["requires_grad=True"] * (slot.requires_grad and is_float)
    maker = "randn" if is_float else "ones" if dtype == "bool" else "zeros"
    return f"torch.{maker}({', '.join(parts)})"
