"""What mypy would leave unsaid: disabled codes, ignored modules and lines with ignore comments."""

import io
import re
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from gradtyped.checker.project.mypy_settings import BOOLEANS, Section
from gradtyped.checker.project.overrides import disabled_codes, ignores_errors
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.codes import OPT_IN

_IGNORE = re.compile(r"(?<!#)#\s*(?:type|mypy):\s*ignore\s*(?:\[([^\]#]*)\]\s*)?(?=#|$)", re.M)
_OPTION = re.compile(r'([\w-]+)(?:\s*=\s*("[^"]*"|[^,]*))?')


class Suppression:
    """For one module: its sections of the settings, then its comments, and what is `silenced`."""

    def __init__(self, module: Module, sections: Iterable[Section], silenced: set[str]) -> None:
        self._module = module
        self._sections = list(sections)
        self._silenced = silenced

    @cached_property
    def ignores_all(self) -> bool:
        return ignores_errors([*self._sections, self._inline]) or self.starts_with_ignore

    @property
    def starts_with_ignore(self) -> bool:
        """Whether an ignore comment stands above the first statement, and so covers all."""
        if not self._ignores or not self._module.tree.body:
            return False
        first = self._module.tree.body[0]
        lines = [node.lineno for node in (first, *getattr(first, "decorator_list", ()))]
        return min(self._ignores) < min(lines)

    def apply(self, diagnostics: list[Diagnostic]) -> list[Diagnostic]:
        if not diagnostics or self.ignores_all:
            return []
        disabled = disabled_codes([{"disable_error_code": OPT_IN}, *self._sections, self._inline])
        disabled |= self._silenced
        shown = (found for found in diagnostics if (found.code or "misc") not in disabled)
        return [found for found in shown if not self.is_ignored(found)]

    def is_ignored(self, diagnostic: Diagnostic) -> bool:
        """By a comment on its lines."""
        lines = range(diagnostic.line, diagnostic.end_line + 1)
        covering = (self._ignores[line] for line in lines if line in self._ignores)
        return any(not codes or (diagnostic.code or "misc") in codes for codes in covering)

    @cached_property
    def _ignores(self) -> dict[int, list[str]]:
        """The codes that each line ignores. None at all means every code."""
        found = {}
        for line, comment in self._comments(_IGNORE):
            if lists := [_listed(codes) for codes in _IGNORE.findall(comment.string)]:
                codes = [code.removeprefix("mypy:") for codes in lists for code in codes]
                found[line] = codes if all(lists) else []
        return found

    @cached_property
    def _inline(self) -> Section:
        codes: dict[str, list[str]] = {"enable_error_code": [], "disable_error_code": []}
        switches = {}
        for _, comment in self._comments(re.compile("^# mypy: ", re.M)):
            if comment.start[1] or not comment.string.startswith("# mypy: "):
                continue
            for option in _OPTION.finditer(comment.string, len("# mypy: ")):
                name, value = option[1].replace("-", "_"), (option[2] or "true").strip('" ')
                if name in codes:
                    codes[name] += _listed(value)
                elif name.removeprefix("no_") == "ignore_errors" and value.lower() in BOOLEANS:
                    switches["ignore_errors"] = BOOLEANS[value.lower()] != name.startswith("no_")
        return codes | switches

    def _comments(self, wanted: re.Pattern[str]) -> Iterator[tuple[int, tokenize.TokenInfo]]:
        """Splitting a file into tokens is slow, so it ends at the last likely line."""
        text = self._module.text
        end = max((match.end() for match in wanted.finditer(text)), default=None)
        if end is None:
            return
        last = text.count("\n", 0, end) + 1
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(text).readline):
                if token.start[0] > last:
                    return
                if token.type == tokenize.COMMENT:
                    yield token.start[0], token


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
