"""Writes the code that binds the names in a shape, and compares its sizes."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradtyped.runtime import size_code
from gradtyped.runtime.bindings import SAME_DEVICE
from gradtyped.runtime.fast_lines import LineWriter, TooGeneralError
from gradtyped.types.expressions import Argument, Expression, Name, leaves
from gradtyped.types.shapes import Axis


class ShapeWriter(LineWriter):
    def __init__(self, namespace: dict[str, object], *, traced: bool) -> None:
        super().__init__(namespace, traced=traced)
        # The variable that holds each name, and the code for the place that bound it.
        self.variables: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        # Names bound under a condition: their variables hold None until then.
        self.unsure: set[str] = set()
        # Runs seen only as `*#name` so far.
        self.growing: set[str] = set()

    def bindings(self) -> str:
        """The code that rebuilds the bindings so far, for the full check."""
        bound = [
            f"({name!r}, {variable}, {self.sources[name]}, {name in self.growing})"
            for name, variable in self.variables.items()
        ]
        return f"_gt_resume([{', '.join(bound)}])"

    def keyword(self, name: str, code: str, *, is_run: bool) -> list[str]:
        """The code that ties a name to what a keyword of `gt.check` gives."""
        self.lines = []
        given = self._local(code)
        if is_run:
            self._require(f"_gt_isinstance({given}, _gt_stored)")
            self._bind(f"*{name}", f"_gt_list({given})", "None")
        else:
            self._require(f"_gt_type({given}) is _gt_int")
            self._bind(name, given, "None")
        return self.lines

    @contextmanager
    def _alone(self, names: tuple[str, ...]) -> Iterator[None]:
        """The code that is written meanwhile binds these names afresh each time that it runs."""
        if not names:
            yield
            return
        if not self.variables.keys().isdisjoint(names):
            raise TooGeneralError
        with self._under("try:"):
            yield
        self._emit(f"finally: {' = '.join(map(size_code.variable, names))} = None")
        for name in names:
            self.variables.pop(name, None)
            self.unsure.discard(name)

    def _shape(self, axes: tuple[Axis, ...], shape: str, where: str) -> None:
        split = next((at for at, axis in enumerate(axes) if axis.variadic), len(axes))
        run, after = axes[split : split + 1], len(axes[split + 1 :])
        # Axes after the run count from the end, outermost first.
        placed = [*enumerate(axes[:split]), *((-at, axes[-at]) for at in range(1, after + 1))]
        read = {at: self._splice(shape, at, axis) for at, axis in placed if _is_braced(axis)}
        if self.traced:
            self._require(f"_gt_len({shape}) {'>=' if run else '=='} {len(placed)}")
        if not run and self._is_settled(axes):
            sizes = "".join(
                f"{self._expression(axis.size)}, " for axis in axes if axis.size is not None
            )
            self._require(f"{shape} == ({sizes})")
            return
        actual, middle = {at: self._name() for at, _ in placed}, self._name()
        targets = [actual[at] for at in (*range(split), *range(-after, 0))]
        targets[split:split] = [f"*{middle}"] * len(run)
        if run and run[0].size is None and not (split and after):
            # Quicker than to unpack the run. A shape that is too short gives an IndexError.
            for at, name in actual.items():
                self._emit(f"{name} = {shape}[{at}]")
        else:
            self._emit(f"[{', '.join(targets)}] = {shape}")
        if run and isinstance(run[0].size, Name):
            self._run(f"*{run[0].size.name}", run[0].broadcast, middle, where)
        for at, axis in sorted(placed, key=lambda pair: (pair[0] < 0, pair[0])):
            if at in read:
                self._dim_equals(axis, actual[at], read[at], self.lines)
            elif axis.size is not None:
                self._dim(axis, axis.size, actual[at], where)

    def _is_settled(self, axes: tuple[Axis, ...]) -> bool:
        """Whether each size is a number or a bound name, so that one comparison will do."""
        bound = {Name(name) for name in self.variables.keys() - self.unsure}
        return not self.traced and all(
            not axis.broadcast and (isinstance(axis.size, int) or axis.size in bound)
            for axis in axes
        )

    def _splice(self, shape: str, at: int, axis: Axis) -> str:
        assert axis.size is not None
        expected = self._local(self._expression(axis.size))
        with self._under(f"if _gt_type({expected}) is not _gt_int:"):
            if self.traced:
                self._require(f"_gt_isinstance({expected}, _gt_stored)")
            fold = f"{shape} = _gt_fold({shape}, {at}, {expected})"
            self._emit(f"if _gt_len({expected}) == 1: [{expected}] = {expected}")
            self._emit(f"else: {'raise _gt_Miss' if axis.broadcast else fold}")
        return expected

    def _run(self, name: str, broadcast: bool, actual: str, where: str) -> None:
        if self.depth and not broadcast and name in self.growing:
            raise TooGeneralError
        if not broadcast:
            self._bind(name, actual, where)
            self.growing.discard(name)
        elif self.traced or name in self.unsure or (self.depth and name not in self.variables):
            raise TooGeneralError
        elif name in self.variables:
            bound = self.variables[name]
            self._require(f"{actual} == {bound} or _gt_broadcasts_to({actual}, {bound})")
        else:
            self._bind(name, actual, where)
            self.growing.add(name)

    def _dim(self, axis: Axis, size: Expression, actual: str, where: str) -> None:
        if isinstance(size, Name):
            if not axis.broadcast:
                self._bind(size.name, actual, where)
                return
            with self._under(f"if {self._is_not_one(actual)}:"):
                self._bind(size.name, actual, where)
            return
        names = [leaf.name for leaf in leaves(size) if isinstance(leaf, Name)]
        if all(name in self.variables and name not in self.unsure for name in names):
            self._dim_equals(axis, actual, self._expression(size), self.lines)
        elif self.depth or self.traced:
            raise TooGeneralError
        else:
            # A later argument binds the names. If none does, the NameError sends the call on.
            self._dim_equals(axis, actual, self._expression(size), self.epilogue)

    def _dim_equals(self, axis: Axis, actual: str, expected: str, lines: list[str]) -> None:
        wrong = self._differ(actual, expected)
        if axis.broadcast:
            wrong = f"{self._is_not_one(actual)} and {wrong}"
        lines.append(f"{'    ' * self.depth}if {wrong}: raise _gt_Miss")

    def _bind(self, name: str, actual: str, where: str) -> None:
        variable = size_code.variable(name)
        if name not in self.variables and not self.depth:
            self.variables[name], self.sources[name] = variable, where
            self._emit(f"{variable} = {actual}")
            return
        if name not in self.variables:
            self.variables[name], self.sources[name] = variable, f"_gt_from{variable}"
            self.prologue.append(f"{variable} = _gt_from{variable} = None")
            self.unsure.add(name)
        branch = "if"
        if name in self.unsure:
            self._emit(
                f"if {variable} is None: {variable} = {actual}; _gt_from{variable} = {where}"
            )
            branch = "elif"
            if not self.depth:
                self.unsure.remove(name)
        if self.traced and name.startswith("*"):
            wrong = f"not _gt_same_shape({actual}, {variable}, insist=True)"
        elif name == SAME_DEVICE:
            wrong = f"{actual} != {variable}"
        else:
            wrong = self._differ(actual, variable)
        self._emit(f"{branch} {wrong}: raise _gt_Miss")

    def _differ(self, left: str, right: str) -> str:
        return f"not _gt_known({left} == {right})" if self.traced else f"{left} != {right}"

    def _is_not_one(self, size: str) -> str:
        return f"_gt_known({size} != 1)" if self.traced else f"{size} != 1"

    def _expression(self, size: Expression) -> str:
        if self.traced and size_code.calls_a_builtin(size):
            raise TooGeneralError
        return size_code.expression(size)


def _is_braced(axis: Axis) -> bool:
    return isinstance(axis.size, Argument)
