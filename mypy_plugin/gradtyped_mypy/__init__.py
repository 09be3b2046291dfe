"""The mypy plugin: `plugins = ["gradtyped_mypy"]`. The only code that imports mypy."""

from mypy.plugin import Plugin

from gradtyped_mypy.hooks import TensorPlugin


def plugin(version: str) -> type[Plugin]:
    return TensorPlugin
