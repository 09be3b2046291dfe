"""What the checker proposes for a probe: uses, options and precisions."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gradtyped.checker.api import File, Project, Unreadable, Use, precisions_of


def task_of(project: Project, file: File) -> dict[str, Any] | None:
    """The models that can be built, for `probing.building`."""
    models = [*_models(file)]
    path = (project.folder / file.path).resolve()
    root = path.parents[file.module.name.count(".") + (path.stem == "__init__")]
    task = {
        "path": str(path),
        "module": file.module.name,
        "roots": [str(root), str(project.folder)],
    }
    return task | {"models": models} if models else None


def _models(file: File) -> Iterator[dict[str, Any]]:
    for row in file.models():
        usual = row.cells["defaults"]
        for use in filter(_can_be_built, usual.uses[:1]):
            options = filter(_can_be_built, row.cells["options"].uses)
            yield {
                "name": row.model,
                "line": row.line,
                "use": use._asdict(),
                "is_failing": usual.verdict == "fails",
                "options": [option._asdict() for option in options],
            }


def _can_be_built(use: Use) -> bool:
    return bool(use.build) and use.is_complete and (use.device, use.precision) == ("cpu", "float32")


def precisions(project: Project, paths: list[Path]) -> dict[str, tuple[str, ...]]:
    """Those to try in each file, and under "" in any other."""
    targets = project.settings.targets
    found = {"": targets.precisions or ()}
    for path in paths:
        with suppress(OSError, Unreadable):
            if b"autocast" in path.read_bytes():  # Parsing all of a large package takes seconds.
                project.bound_memory()
                found[str(path)] = precisions_of(project.open(path).module, targets)
    return found


def interpreter(python: str | None) -> str:
    """The one that `--python` names, or else the project's environment, or else this one."""
    if python and not Path(python).is_dir():
        return python
    homes = [python] if python else [os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")]
    return next((str(Path(home, "bin", "python")) for home in homes if home), sys.executable)
