"""The mypy plugin: `plugins = ["gradtyped_mypy"]`. The only code that imports mypy."""

from mypy.options import Options
from mypy.plugin import Plugin

from gradtyped_mypy.daemon import DaemonPlugin
from gradtyped_mypy.hooks import TensorPlugin


class _ForThisBuild(Plugin):
    """mypy asks for a class before it says whether it runs as a daemon."""

    def __new__(cls, options: Options) -> Plugin:  # type: ignore[misc]
        return (DaemonPlugin if options.fine_grained_incremental else TensorPlugin)(options)


def plugin(version: str) -> type[Plugin]:
    return _ForThisBuild
