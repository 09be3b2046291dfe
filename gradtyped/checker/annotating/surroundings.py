"""The other files of the project that an edit can affect."""

import re
from collections.abc import Sequence
from pathlib import Path

from gradtyped.checker.project.file import File
from gradtyped.checker.project.layout import Search
from gradtyped.checker.project.project import Project
from gradtyped.checker.project.settings import folders_upward

_MANIFESTS = "pyproject.toml", "setup.*", "requirements*.txt", "environment*.y*ml", "Pipfile"
_NEEDS = re.compile(r"dependencies|install_requires|^torch\b", re.M)
_HAS_JAXTYPING = re.compile(r"jaxtyping|(?<!tool\.)\bgradtyped\b")


def users(project: Project, files: Sequence[File]) -> list[Path]:
    """Those whose imports name one of these modules, or a module that does."""
    own, searches = _paths(project, files), _searches(project, files)
    found, pending = set(own), sorted(own)
    while pending:
        path = pending.pop()
        name = path.parent.name if path.stem == "__init__" else path.stem
        imports = re.compile(rf"(\bfrom\b.*|\bimport\b(.*|\s*\([^)]*))\b{re.escape(name)}\b")
        for other in _holding(project, searches, name) - found:
            if imports.search(other.read_text("utf-8", errors="replace")):
                found.add(other)
                pending.append(other)
    return [project.shown(path) for path in sorted(found - own)]


def lacks_jaxtyping(project: Project) -> bool:
    """Whether it is not installed, or the project lists what it needs and does not list that."""
    if project.resolver.imports()("jaxtyping") is None:
        return True
    for folder in folders_upward(project.folder):
        files = (file for pattern in _MANIFESTS for file in folder.glob(pattern) if file.is_file())
        texts = [file.read_text("utf-8", errors="replace") for file in files if file.stat().st_size]
        if any(_NEEDS.search(text) for text in texts):
            return not any(_HAS_JAXTYPING.search(text) for text in texts)
    return False


def _paths(project: Project, files: Sequence[File]) -> set[Path]:
    return {project.resolver.absolute(file.path) for file in files}


def _searches(project: Project, files: Sequence[File]) -> set[Search]:
    resolver = project.resolver
    return {resolver.layout.place(resolver.absolute(f.path), f.module.text)[1] for f in files}


def _holding(project: Project, searches: set[Search], word: str) -> set[Path]:
    return {path for search in searches for _, path in project.resolver.files_holding(search, word)}
