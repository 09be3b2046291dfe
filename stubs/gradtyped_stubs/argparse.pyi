"""A parser keeps, for each option, the value that a run without arguments gives it."""

from types import SimpleNamespace as Namespace

from gradtyped_stubs import add_option, asks_for_options, fill_namespace, forget, part_of

class ArgumentParser:
    def __init__(self, *texts, parents=(), prefix_chars="-", argument_default=None, **options):
        asks_for_options()
        self._values = {}
        self._commands = None
        for parent in parents:
            self._values.update(parent._values)
        if prefix_chars != "-" or argument_default is not None:
            self._values = part_of(None)

    def add_argument(self, *flags, **options):
        return _Action(self._values, add_option(self._values, flags, options))

    @property
    def _actions(self):
        forget(self._values)
        return part_of(None)

    _option_string_actions = _actions

    def add_argument_group(self, *texts, **options):
        return self

    def add_mutually_exclusive_group(self, *, required=False):
        return _OneOf(self) if required else self

    def set_defaults(self, **values):
        self._values.update(values)

    def add_subparsers(self, *, dest="_command", **options):
        self._commands = _Commands(dest)
        return self._commands

    def _defaults(self):
        values = dict(self._values)
        if self._commands is not None and self._commands.first is not None:
            values[self._commands.dest] = self._commands.name
            values.update(self._commands.first._defaults())
        return values

    def parse_args(self, args=None, namespace=None):
        if namespace is None and asks_for_options(args):
            return fill_namespace(Namespace(), self._defaults())
        forget(namespace)
        return part_of(None)

    def parse_known_args(self, args=None, namespace=None):
        return self.parse_args(args, namespace), [] if asks_for_options(args) else part_of(None)

    parse_intermixed_args = parse_args
    parse_known_intermixed_args = parse_known_args

    def print_help(self, file=None): ...
    def print_usage(self, file=None): ...

class _Action:
    def __init__(self, values, dest):
        object.__setattr__(self, "_values", values)
        object.__setattr__(self, "dest", dest)

    def __setattr__(self, name, value):
        if name == "default" and not isinstance(value, str):  # A string goes through `type`.
            self._values[self.dest] = value
        elif name in ("default", "nargs", "required", "type"):
            self._values[self.dest] = part_of(None)
        elif name == "dest":
            forget(self._values)

class _OneOf:
    """One of these options must be given, so none of them is sure to have its default."""

    def __init__(self, parser):
        self.parser = parser

    def add_argument(self, *flags, **options):
        return self.parser.add_argument(*flags, **{**options, "required": True})

class _Commands:
    """The scenario is a run of the first subcommand."""

    def __init__(self, dest):
        self.dest = dest
        self.name = self.first = None

    def add_parser(self, name, **options):
        parser = ArgumentParser(**options)
        if self.first is None:
            self.name, self.first = name, parser
        return parser
