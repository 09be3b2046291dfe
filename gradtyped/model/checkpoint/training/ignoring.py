"""The `ignore` patterns of a restore."""

import difflib
from collections.abc import Sequence

from gradtyped.model.checkpoint.matching import as_patterns, matches_any
from gradtyped.model.checkpoint.training import ranks
from gradtyped.model.errors import CheckpointError


class Ignored:
    """It remembers the names that it was asked about, to tell which patterns did nothing."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = as_patterns(patterns)
        self._names: set[str] = set()

    def __contains__(self, name: str) -> bool:
        if self.patterns:
            self._names.add(name)
        return matches_any(name, self.patterns)

    def refuse_idle(self) -> None:
        """Every rank calls this, since a part may be on one of them alone."""
        if not self.patterns:
            return
        names = sorted({name for each in ranks.of_each(self._names) for name in each})
        for pattern in self.patterns:
            if not any(matches_any(name, [pattern]) for name in names):
                raise CheckpointError(
                    f"ignore={pattern!r} fits nothing in the state, saved or present: "
                    f"{_advice(pattern, names)}"
                )


def _advice(pattern: str, names: list[str]) -> str:
    above = [name for name in names if pattern.startswith(f"{name}.")]
    if above and not any(name.startswith(f"{above[-1]}.") for name in names):
        return (
            f"{above[-1]!r} is restored whole or not at all; for part of a model's weights, "
            "use gt.load with ignore= and partial="
        )
    close = difflib.get_close_matches(pattern, names, 1)
    return f"did you mean {close[0]!r}?" if close else "remove it"
