"""What is known of the files that are not open."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from gradtyped.cli.lsp import problems
from gradtyped.cli.lsp.sweep import Job, swept

# A sweep starts once the user has not typed for this long.
QUIET_SECONDS = 0.5


class Background:
    def __init__(self) -> None:
        # Of each file that has been checked, also one that has none.
        self.diagnostics: dict[Path, list[types.Diagnostic]] = {}
        self.refusals: dict[Path, str] = {}
        # The data files that the checks have looked for, and those that changed meanwhile.
        self.asked: set[Path] = set()
        self.changed: set[Path] = set()

    async def renew(
        self, job: Callable[[], Job], codec: PositionCodec, on_change: Callable[[], None]
    ) -> None:
        while True:
            await asyncio.sleep(QUIET_SECONDS)
            self.changed, checked, refusals = set(), set(), {}
            async with aclosing(swept(job())) as results:
                async for result in results:
                    if "path" in result:
                        checked.add(path := Path(result["path"]))
                        found = [problems.of_sweep(each, codec) for each in result["found"]]
                        is_new = found != self.diagnostics.get(path, [])
                        self.diagnostics[path] = found
                        if is_new:
                            on_change()
                    elif "asked" in result:
                        self.asked = set(map(Path, result["asked"]))
                    # A folder without Python files is refused too, and is no trouble.
                    elif problems.in_settings(Path(result["folder"]), result["refusal"]):
                        refusals[Path(result["folder"])] = result["refusal"]
            self.diagnostics = {path: self.diagnostics[path] for path in checked}
            self.refusals = refusals
            on_change()
            if self.asked.isdisjoint(self.changed):
                return
