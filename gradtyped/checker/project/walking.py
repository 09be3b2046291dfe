"""Which files and folders under a folder are the project's own."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gradtyped.checker.project.ignoring import Ignores, repository_of
from gradtyped.checker.project.listings import Listings

_NEVER_ENTERED = re.compile(r"\..*|__pycache__|node_modules|(site|dist)-packages|.*\.egg(-info)?")
# Where setuptools puts copies of the source, in `build`.
_BUILD_OUTPUT = re.compile(r"lib|(lib|bdist|temp)\..+|scripts-\d.*|__editable__.*")
# transformers generates its models from these, which need not run as they are.
_EXCLUDED_BY_DEFAULT = re.compile(r"/transformers/models/[^/]+/modular_[^/]+\.py$")
# A survey is for imports that nothing else resolves, and must stay quick beside a data set.
SURVEY_DEPTH = 4
SURVEY_FOLDERS = 400
SURVEY_BRANCHES = 100


class Walker:
    def __init__(self, folder: Path, excludes: Sequence[str], listings: Listings) -> None:
        """`excludes` are mypy's regular expressions, for paths from `folder`."""
        self._folder = folder
        self.excludes = excludes
        self._listings = listings
        self._ignores = Ignores(folder, listings.consulted)

    def files(self, start: Path, skip: Callable[[Path, str], None]) -> Iterator[Path]:
        """The Python files and notebooks. A folder that is asked for by name is always entered."""
        self._ignores.enter(start, anew=self.leaves_out(start, within=repository_of(start)))
        closed: list[OSError] = []
        for name, children, files in os.walk(start, onerror=closed.append):
            self._listings.consulted.add(folder := Path(name))
            if folder != start and any(child.endswith(".dist-info") for child in children):
                children.clear()
                continue
            children[:] = [
                child
                for child in children
                if not (
                    self._is_generated(folder / child) or self._is_excluded(folder / child, "/")
                )
            ]
            stubs = {file[:-1] for file in files if file.endswith(".pyi")}
            for file in (f for f in files if f.endswith((".py", ".ipynb")) and f[0] != "."):
                if self._is_excluded(folder / file, ""):
                    continue
                if file in stubs:
                    skip(folder / file, f"as for mypy, {file}i stands for it; name it to check it")
                else:
                    yield folder / file
        for error in closed:
            skip(Path(error.filename), f"the folder cannot be listed: {error.strerror}")

    def survey(self, top: Path, *, packages: bool) -> list[Path]:
        """The folders nearest to `top`. It does not ask `leaves_out`, which is slow to start."""
        found, level = [top], [top]
        for _ in range(SURVEY_DEPTH):
            branches = ((folder, self._listings.of(folder).folders) for folder in level)
            below = [f / n for f, names in branches if len(names) <= SURVEY_BRANCHES for n in names]
            level = [
                folder
                for folder in sorted(below)[: SURVEY_FOLDERS - len(found)]
                if not self._is_generated(folder)
                and not (listing := self._listings.of(folder)).has_distributions
                and (packages or not listing.is_package)
            ]
            found += level
        return found

    def reaches(self, file: Path) -> bool:
        """Whether a walk from the project's folder would give this file."""
        steps = [step for step in file.parents if self._folder in step.parents]
        is_out = self._is_excluded(file, "") or self.leaves_out(file.parent, within=self._folder)
        return self._folder in file.parents and not (is_out or any(map(self._is_generated, steps)))

    def leaves_out(self, folder: Path, *, within: Path) -> bool:
        """Whether a walk from `within` would stop short of this folder."""
        steps = (step for step in (folder, *folder.parents) if within in step.parents)
        return any(self._is_excluded(step, "/") for step in steps)

    def _is_generated(self, folder: Path) -> bool:
        if _NEVER_ENTERED.fullmatch(folder.name):
            return True
        if folder.parent.name == "build" and _BUILD_OUTPUT.fullmatch(folder.name):
            return not self._listings.of(folder.parent).is_package
        return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))

    def _is_excluded(self, path: Path, ending: str) -> bool:
        if _EXCLUDED_BY_DEFAULT.search(path.as_posix()):
            return True
        if self.excludes:
            relative = os.path.relpath(path, self._folder).replace(os.sep, "/") + ending
            if any(re.search(pattern, relative) for pattern in self.excludes):
                return True
        return self._ignores.covers(path, ending)
