"""Arguments from their uses: the ranks that a function's own code gives to its inputs.

A mistake counts only if it stands under every other reading of the inputs that might work.
"""

import ast

from gradtyped.checker.interpreter import hint_reader
from gradtyped.checker.sizes.dims import Dim, Kind
from gradtyped.checker.sizes.shapes import Shape, Variadic, plain, rank_of, unknown_dims
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding, Site
from gradtyped.checker.state.records import Inquiry
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses.trials import Call, Trial, attempt, past_losses
from gradtyped.checker.values.core import ELEMENT, MAIN_INPUT, Keywords, Unknown, Value
from gradtyped.checker.values.definitions import Function
from gradtyped.checker.values.tensors import (
    ARGUMENT_DEVICE,
    UNKNOWN_DEVICE,
    Tensor,
    Traits,
)

# The highest rank that is tried for an input whose rank the code leaves open.
MAX_GUESS = 6
# The steps for trying the ranks of a model's further inputs.
STEPS_FOR_OTHER_RANKS = 12_000
_TORCH_WORDS = frozenset(
    {"torch", "F", "nn", "einops", "rearrange", "contiguous", "permute", "unsqueeze", "view"}
)
_TENSOR_ATTRIBUTES = frozenset({"T", "__len__", "data", "device", "dtype", "is_cuda", "ndim"})
_ARRAY_WORDS = frozenset({"np", "numpy", "cv2", "from_numpy", "as_tensor", "jnp", "tf"})


class Inference:
    """`values` hold the most general value of each parameter, and `call` runs the function.

    If `call` `is_caller`, it binds the signature anew, so a lone `*batch` is tried at each rank.
    """

    def __init__(
        self, run: Run, function: Function, values: Keywords, call: Call, *, is_caller: bool = False
    ) -> None:
        self.run = run
        self.function = function
        self.values = values
        self.call = call
        self.is_forward = function.is_forward
        words = function.syntax.words
        takes_tensors = self.is_forward or (words & _TORCH_WORDS and not words & _ARRAY_WORDS)
        takes_tensors = takes_tensors and not function.module.index.is_of_another_framework
        hints = hint_reader.of_function(run, function)
        stated = {name for name, hint in hints.items() if hint.has_shape}
        declared = {name: ast.unparse(node) for name, node in function.annotations.items()}
        arrays = {name for name, text in declared.items() if text.endswith("ndarray")}
        names = [parameter.arg for parameter in function.parameters if parameter.arg not in arrays]
        if stated:
            main = function.positional[1:2]
            names = main if is_caller and stated <= {*main, "return"} else []
        self.inputs = [name for name in names if _is_open(values.get(name), bool(takes_tensors))]
        self.axis_names: dict[tuple[str, int], str] = {}
        self.spare_steps = STEPS_FOR_OTHER_RANKS
        # Whether a rank is no use if it works for one size of the first axis only.
        self.needs_a_batch = False
        for position, name in enumerate(self.inputs):
            if isinstance(unknown := values[name], Unknown):
                unknown.is_input = True
                unknown.owner = MAIN_INPUT if self.is_forward and not position else None
            if position and function.defaults.get(name, 0) is None:
                values[name] = as_mask(values[name])

    def best(self, *, stops: bool = False) -> Trial:
        """The most informed trial whose findings hold for all inputs."""
        sought = self.values[self.inputs[0]] if self.inputs else None
        first = attempt(self.run, self.call, self.values, Inquiry(sought, stops))
        main = next((name for name in self.inputs if name in first.shapes), None)
        if main is None or (first.errors and not first.cut_short):
            return past_losses(self.run, self.call, self.values, first)
        self.axis_names = first.axis_names
        if rank_of(first.shapes[main]) is not None:
            return self._with_ranks(main, first.shapes, stops)
        # A guess would run out of steps too, and what is then unknown fits any rank.
        is_worth_guessing = self._is_one_tensor(main) and first.steps <= self.run.budget
        return self._for_any_rank(main, first) if is_worth_guessing else first

    def as_in(self, earlier: Trial) -> Trial | None:
        """On the tensors of a call that passed, if they pass here too. Then no rank is sought."""
        given = ((name, earlier.values[name]) for name in self.inputs)
        tensors = {n: v for n, v in given if isinstance(v, Tensor) and v.rank is not None}
        if not tensors:
            return None
        values = self.values | tensors
        trial = attempt(self.run, self.call, values, Inquiry(stops=True))
        is_alike = trial.shapes.keys() == earlier.shapes.keys()
        is_alike &= trial.has_a_batch == earlier.has_a_batch
        is_clean = is_alike and not (trial.failed or trial.findings or trial.inquiry.losses)
        return trial if is_clean else None

    def _is_one_tensor(self, name: str) -> bool:
        value = self.values[name]
        return not isinstance(value, Unknown) or value.attributes.keys() <= _TENSOR_ATTRIBUTES

    def _with_ranks(self, main: str, shapes: dict[str, Shape], stops: bool) -> Trial:
        known = self._ranked(shapes)
        values = self._values(main, known)
        trial = attempt(self.run, self.call, values, Inquiry(stops=stops))
        if not trial.errors and (more := self._ranked(trial.shapes)).keys() - known.keys():
            known = more | known
            values = self._values(main, known)
            trial = attempt(self.run, self.call, values, Inquiry(stops=stops))
        trial = past_losses(self.run, self.call, values, trial)
        trial = self._unless_stretched(trial, main, values, stops)
        return self._for_other_ranks(main, known, trial)

    def _unless_stretched(self, trial: Trial, main: str, values: Keywords, stops: bool) -> Trial:
        """An axis may be 1 if it met another size in a broadcast, or if that is what is needed."""
        tensor = values[main]
        assert isinstance(tensor, Tensor)
        stretched = trial.inquiry.unstretched - trial.inquiry.reduced
        for position, size in enumerate(plain(tensor.shape)):
            is_needed = any(_needs_a_one(finding, size) for finding in trial.findings)
            if not trial.passes and size.symbol and (size.symbol in stretched or is_needed):
                shape = (*tensor.shape[:position], Dim.of(1), *tensor.shape[position + 1 :])
                changed = values | {main: tensor.with_shape(shape)}
                other = attempt(self.run, self.call, changed, Inquiry(stops=stops))
                if not (other.failed or other.inquiry.pairs_samples):
                    again = {finding.node for finding in other.findings}
                    trial.findings = [f for f in trial.findings if f.node in again]
                    trial.failed = False
        return trial

    def _for_any_rank(self, main: str, first: Trial) -> Trial:
        least, furthest = len(plain(first.shapes[main])), Trial(failed=True)
        likely = least + 1 if least > 1 else least + 2
        ranks = range(max(least, self.is_forward), max(MAX_GUESS, least + 1) + 1)
        for rank in sorted(ranks, key=lambda rank: (abs(rank - likely), -rank)):
            trial = self._guess(main, self._ranked(first.shapes) | {main: unknown_dims(rank)})
            # Nobody means an input that can hold only a single number.
            if trial.passes and rank and set(trial.shapes.get(main, ())) == {1}:
                continue
            if trial.passes and self.needs_a_batch and not trial.has_a_batch:
                continue
            if trial.passes:
                first.followed |= trial.followed
                first.witness = trial.passing
                is_sure = _is_a_tensor(self.values[main])  # A number is on no device.
                found = [f for f in trial.findings if is_sure or not f.is_about_moving]
                first.findings = _merged(first.findings, found)
                return first
            furthest = max(furthest, trial, key=_progress)
        # What is declared an `int` or a `float` is often a tensor too.
        numbers = {name: Unknown(name) for name, value in self.values.items() if _is_number(value)}
        if numbers and not self.run.given.is_scenario:
            self.values = self.values | numbers
            return self._for_any_rank(main, first)
        return _with_failure(first, furthest, main)

    def _guess(self, main: str, shapes: dict[str, Shape]) -> Trial:
        values = self._values(main, shapes)
        trial = attempt(self.run, self.call, values, Inquiry(stops=True))
        trial = self._unless_stretched(trial, main, values, stops=True)
        # A branch that fails at this rank may be the one for another.
        counting = (
            f for f in trial.findings if trial.failed or not f.doubt or f.code is Code.LAYOUT
        )
        trial.findings = [f for f in counting if not f.withdrawn]
        return self._for_other_ranks(main, shapes, trial)

    def _for_other_ranks(self, main: str, shapes: dict[str, Shape], trial: Trial) -> Trial:
        """An input of open rank hides the rank of all that it is added to."""
        is_open = (n for n in self.inputs if n in trial.shapes and n not in shapes)
        name = next(
            (n for n in is_open if self._is_one_tensor(n) and n not in self.function.defaults), None
        )
        if name is None or not (trial.passes and self.run.given.is_scenario):
            return trial
        shape, furthest = trial.shapes[name], Trial(failed=True)
        least = len(plain(shape))
        likely = least if least and isinstance(shape[0], Dim) else len(shapes[main])
        ranks = range(least, max(MAX_GUESS, least) + 1) if rank_of(shape) is None else [least]
        for rank in sorted(ranks, key=lambda rank: abs(rank - likely)):
            self.spare_steps -= trial.steps
            if self.spare_steps < 0:
                return trial
            again = self._guess(main, shapes | {name: unknown_dims(rank)})
            if again.passes:
                trial.followed |= again.followed
                trial.witness = again.passing
                return trial
            furthest = max(furthest, again, key=_progress)
        return _with_failure(trial, furthest, name)

    def _ranked(self, shapes: dict[str, Shape]) -> dict[str, Shape]:
        return {n: shapes[n] for n in self.inputs if n in shapes and rank_of(shapes[n]) is not None}

    def _values(self, main: str, shapes: dict[str, Shape]) -> Keywords:
        """Only the main input's axes get names. Another's may be 1, to be stretched to them."""
        values = dict(self.values)
        for name, shape in shapes.items():
            parameter = next(p for p in self.function.parameters if p.arg == name)
            site = Site(self.function.module, parameter, self.function)
            dims = (
                self._axis(name, position, len(shape))
                if name == main
                else size.plain()
                if size.constant is not None
                else Dim.unknown()
                for position, size in enumerate(plain(shape))
            )
            given = values[name]
            if not isinstance(tensor := given, Tensor):
                device = ARGUMENT_DEVICE if _is_a_tensor(given) else UNKNOWN_DEVICE
                tensor = Tensor(traits=Traits(device))
            values[name] = tensor.with_shape(
                tuple(size if site.module.is_stub else size.made_at(site) for size in dims)
            )
        return values

    def _axis(self, argument: str, position: int, rank: int) -> Dim:
        given = {p % rank: n for (a, p), n in self.axis_names.items() if a == argument}
        name = given.get(position, "_")
        if name == "_":
            name = f"{argument}_{position}"
        while name in (n for p, n in given.items() if p < position):
            name += "_"
        key = name, self.is_forward and rank > 1 and not position
        if key not in self.run.input_axes:
            size = self.run.input_axes[key] = Dim.named(name, Kind.INPUT, object())
            (symbol,) = size.symbols
            symbol.is_batch = key[1]
        return self.run.input_axes[key]


def _needs_a_one(finding: Finding, axis: Dim) -> bool:
    """Whether it fails for want of a 1, where the axis was taken for another number."""
    number = finding.facts.size(axis).constant
    return number is not None and {size.constant for _, size in finding.sizes} == {1, number}


def _with_failure(trial: Trial, furthest: Trial, name: str) -> Trial:
    for finding in furthest.findings if furthest.failed else ():
        finding.notes.append(f"no other rank of {name} works either")
    trial.findings, trial.failed = furthest.findings, furthest.failed
    return trial


def _is_a_tensor(value: Value) -> bool:
    """For sure: arithmetic would take a number too."""
    if isinstance(value, Unknown):
        return value.is_proven or value.owner is MAIN_INPUT
    return isinstance(value, Tensor)


def _is_number(value: Value) -> bool:
    return isinstance(value, Dim) or (isinstance(value, Unknown) and value.type is float)


def _merged(findings: list[Finding], others: list[Finding]) -> list[Finding]:
    """Where both have one, that with the better known arguments."""
    return [*{finding.node: finding for finding in (*findings, *others)}.values()]


def _progress(trial: Trial) -> tuple[bool, int, int, int]:
    """Only a mistake of shape speaks against a rank, and then each size that it forces."""
    places = {finding.node for finding in trial.errors if finding.code is Code.SHAPE}
    forced = {finding.node for finding in trial.findings if finding.is_forced}
    return not (trial.failed or places), -max(len(places), 1), -max(len(forced), 1), trial.steps


def as_mask(value: Value) -> Value:
    """A tensor that stretches to whatever it meets in a broadcast."""
    if isinstance(value, Unknown):
        value.is_mask = True
    elif isinstance(value, Tensor) and isinstance(run := value.shape[0], Variadic):
        run.is_mask = True
    return value


def _is_open(value: Value, takes_tensors: bool) -> bool:
    if isinstance(value, Tensor):
        return value.rank is None
    is_untyped = type(value) is Unknown and value.type is None and ELEMENT not in value.attributes
    return takes_tensors and is_untyped
