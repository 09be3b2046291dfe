"""Writing down the values of a try as a use, whose open sizes then get numbers."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import NamedTuple

from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import plain
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import Use
from gradtyped.checker.uses import numbers
from gradtyped.checker.uses.trials import Trial
from gradtyped.checker.uses.writing import Slot, Writer
from gradtyped.checker.values.core import (
    Instance,
    Keywords,
)
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.tensors import Device, Tensor


class Filling(NamedTuple):
    """The choices that make a draft concrete. `numbers` and `dtypes` override the usual ones."""

    device: str = "cpu"
    precision: str = "float32"
    is_training: bool = True
    scale: int = 0
    numbers: Mapping[Symbol, int] = {}
    dtypes: Mapping[Slot, str] = {}


class Draft:
    """A call of `function` on `values`, on a path with these facts. It outlasts the run."""

    def __init__(
        self,
        run: Run,
        module: Module,
        function: Function,
        values: Keywords,
        facts: FactsView,
        *,
        gives_all: bool = False,
    ) -> None:
        writer = Writer(run, module, facts, gives_all=gives_all)
        receiver = values.get(function.positional[0]) if function.positional else None
        name = function.name.rpartition(".")[2]
        self.method, self.is_model, self.is_training = "", False, True
        if function.owner is None or name == "__init__":
            self.build = writer.of(function.owner or function)
        elif isinstance(receiver, Instance):
            self.build, self.is_model = writer.of(receiver), receiver.cls.is_module
            self.method = "" if self.is_model and name == "forward" else name
            training = receiver.attributes.get("training")
            self.is_training = facts.known.get((training, bool)) is not False
        else:
            self.build, self.method = writer.of(function.owner), name
        is_static = any(ast.unparse(d) == "staticmethod" for d in function.decorators)
        skipped = int(function.owner is not None and not is_static)
        self.arguments = writer.call(function, values, skipped)
        self.module, self.facts = module, facts
        self.imports, self.preferred = tuple(sorted(writer.imports)), writer.preferred
        self.conditions = [*numbers.conditions_in(facts)]
        pieces = [*self.build, *(piece for text in self.arguments for piece in text)]
        self.slots = [piece for piece in pieces if isinstance(piece, Slot)]
        self.sizes = [piece for piece in pieces if isinstance(piece, Dim)]
        self.sizes += (size for slot in self.slots for size in slot.shape)
        self.conditions += (numbers.above(size, 0) for size in self.sizes)
        # The same with the optional tensors that the path does not say are there.
        self.with_all_tensors = (
            Draft(run, module, function, values, facts, gives_all=True) if writer.omits else None
        )

    def show(self, finding: Finding) -> None:
        """Its numbers must keep the finding's sizes apart, and leave no operand empty."""
        if self.with_all_tensors:
            self.with_all_tensors.show(finding)
        operands = (value.shape for value in finding.arguments if isinstance(value, Tensor))
        for size in (size for shape in operands for size in plain(shape)):
            self.conditions.append(numbers.above(self.facts.size(size), 0))
        if finding.is_by_chance:
            (_, a), (_, b) = finding.sizes
            self.conditions += numbers.equal(a, b, False), numbers.above(a, 1), numbers.above(b, 1)

    def point(self, filling: Filling) -> numbers.Point:
        preferred = {**self.preferred, **filling.numbers}
        return numbers.choose(self.sizes, self.conditions, self.facts, preferred, filling.scale)

    def use(self, filling: Filling) -> Use:
        point, device, precision = self.point(filling), filling.device, filling.precision
        floats = "float32" if precision == "autocast" else precision

        def written(piece: str | Dim | Slot | type[Device]) -> str:
            if isinstance(piece, Dim):
                return str(piece.value_at(point))
            if isinstance(piece, Slot):
                dtype = filling.dtypes.get(piece, piece.choices[0])
                shape = [size.value_at(point) for size in piece.shape]
                dtype = floats if dtype == "float32" else dtype
                return _tensor(shape, dtype, device, requires_grad=piece.requires_grad)
            return piece if isinstance(piece, str) else f'"{device}"'

        build, *arguments = ("".join(map(written, text)) for text in (self.build, *self.arguments))
        set_up = ".cuda()" * (device == "cuda") + ".eval()" * (
            not (self.is_training and filling.is_training)
        )
        set_up += {"float16": ".half()", "bfloat16": ".bfloat16()"}.get(precision, "")
        return Use(
            self.module.name,
            build,
            self.method,
            tuple(arguments),
            device,
            precision,
            set_up * self.is_model,
            self.imports,
        )


def attach_drafts(run: Run, function: Function, trial: Trial) -> None:
    """To the trial if it passes, and to its findings, while their values are on the heap."""
    module = run.frames[0].module
    if (passing := trial.passing) and passing.facts and run.given.is_scenario:
        trial.draft = Draft(run, module, function, passing.values, passing.facts)
    for finding in trial.findings:
        finding.draft = Draft(run, module, function, finding.values, finding.facts)
        finding.draft.show(finding.shows_as or finding)


def _tensor(shape: list[int], dtype: str, device: str, *, requires_grad: bool) -> str:
    is_float = "float" in dtype or "complex" in dtype
    parts = [*map(str, shape)] or ["()"]
    parts += [f"dtype=torch.{dtype}"] * (dtype != "float32")
    parts += [f'device="{device}"'] * (device != "cpu")
    parts += ["requires_grad=True"] * (requires_grad and is_float)
    maker = "randn" if is_float else "ones" if dtype == "bool" else "zeros"
    return f"torch.{maker}({', '.join(parts)})"
