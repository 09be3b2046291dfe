"""Values with named fields: dataclasses, namespaces and named tuples. Enums are kept like them."""

import dataclasses
import sys
from argparse import Namespace
from collections.abc import Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Any

from gradtyped.model.errors import CheckpointError


def is_record(value: object) -> bool:
    return _is_record_class(type(value))


def fields_of(record: Any) -> dict[str, Any]:
    """With what `__post_init__` or the program has added."""
    if isinstance(record, Enum):
        return {"value": record.value}
    names = [one for one in _declared(type(record)) if hasattr(record, one)]
    return {name: getattr(record, name) for name in names} | getattr(record, "__dict__", {})


def is_frozen(record: Any) -> bool:
    if dataclasses.is_dataclass(record):
        return bool(getattr(record, "__dataclass_params__").frozen)  # noqa: B009
    return isinstance(record, tuple | Enum)


def class_name(value: object) -> str:
    return f"{type(value).__module__}:{type(value).__qualname__}"


def rebuild(name: str, fields: dict[str, Any], like: object, place: str) -> Any:
    """A field that was added since the save is as in `like`, or else has its default."""
    cls = _class_for(name, like, place)
    if isinstance(like, cls):
        fields = fields_of(like) | fields
    try:
        if issubclass(cls, Enum):
            return cls(fields["value"])
        fields = {
            one: fields[one] if one in fields else _default(cls, one) for one in _declared(cls)
        } | fields
        if issubclass(cls, tuple):
            return tuple.__new__(cls, [fields[one] for one in _declared(cls)])
        made = (
            SimpleNamespace.__new__(cls)
            if issubclass(cls, SimpleNamespace)
            else object.__new__(cls)
        )
        for key, value in fields.items():
            object.__setattr__(made, key, value)
    except (ValueError, AttributeError) as error:
        raise CheckpointError(f"{place} no longer fits {cls.__name__}: {error}") from None
    return made


def _is_record_class(cls: type) -> bool:
    if issubclass(cls, tuple):
        return hasattr(cls, "_fields")
    if dataclasses.is_dataclass(cls):
        return not issubclass(cls, Mapping | list) and not hasattr(cls, "load_state_dict")
    return issubclass(cls, Namespace | SimpleNamespace | Enum)


def _declared(cls: Any) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(cls._fields) if issubclass(cls, tuple) else []


def _default(cls: Any, name: str) -> Any:
    if name in getattr(cls, "_field_defaults", ()):
        return cls._field_defaults[name]
    if field := getattr(cls, "__dataclass_fields__", {}).get(name):
        if field.default_factory is not dataclasses.MISSING:
            return field.default_factory()
        if field.default is not dataclasses.MISSING:
            return field.default
    raise ValueError(f"its field {name} was not saved, and has no default")


def _class_for(name: str, like: object, place: str) -> type:
    """Only a class that the program has already, so that a file cannot have any code run."""
    module, _, path = name.partition(":")
    found: object = sys.modules.get(module)
    for step in path.split("."):
        found = getattr(found, "__dict__", {}).get(step)
    if class_name(like) != name and isinstance(found, type) and _is_record_class(found):
        return found
    if is_record(like):
        return type(like)
    raise CheckpointError(
        f"{place} was a {path}, which {module} does not define now: import it, or put an "
        "instance there before restoring"
    )
