"""Entering each function of a module as a check does, to run it in another way."""

from gradtyped.checker.interpreter import declarations
from gradtyped.checker.interpreter.functions import run_body
from gradtyped.checker.state.run import Frame, Run
from gradtyped.checker.uses import functions
from gradtyped.checker.uses.modules import Entries
from gradtyped.checker.uses.units import Def
from gradtyped.checker.values.core import Keywords
from gradtyped.checker.values.definitions import Function


class Visitor(Entries):
    """Asking for the `outcome` of a function visits it, and the other methods of its class."""

    def visit(self, run: Run, function: Function, receiver: functions.Receiver | None) -> None:
        raise NotImplementedError

    def constructor_arguments(self, constructor: Function) -> Keywords:
        return {}

    def _function(
        self, run: Run, node: Def, receiver: functions.Receiver | None, *, as_preset: bool = False
    ) -> None:
        run.start_over(Frame(self._scope_in(self.parents[node]), None, 0))
        function = declarations.make_function(run, node)
        self.visit(run, function, receiver)
        if node.name == "__init__" and function.owner:  # The other methods start from its object.
            values = functions.enter(run, function, receiver)
            run_body(run, run.frame, values | self.constructor_arguments(function))
