"""The version of each module that wrote a checkpoint, which tells its load hooks what to upgrade.

torch keeps them in a state dict's `_metadata`, by the path of the module.
"""

import json
from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec.walk import unwrapped

Versions: TypeAlias = Mapping[str, Mapping[str, Any]]

# The field of a safetensors file that lists the modules whose version is not the first.
FIELD = "gradtyped.versions"
_FIRST = {"version": 1}


def of_state(state: object, prefix: str = "") -> dict[str, Mapping[str, Any]]:
    noted = getattr(state, "_metadata", None)
    return {
        unwrapped(f"{prefix}{path}".removesuffix(".")): note
        for path, note in (noted.items() if isinstance(noted, Mapping) else ())
        if isinstance(note, Mapping)
    }


def attached(state: Mapping[str, Any], source: object) -> OrderedDict[str, Any]:
    """The items of `state`, with the versions of the state dict `source`."""
    return noting(state, source._metadata) if hasattr(source, "_metadata") else OrderedDict(state)


def noting(items: Mapping[str, Any], noted: Versions) -> OrderedDict[str, Any]:
    result = OrderedDict(items)
    vars(result)["_metadata"] = noted
    return result


def to_field(state: object) -> dict[str, str]:
    if not hasattr(state, "_metadata"):
        return {}
    later = {path: note for path, note in of_state(state).items() if note != _FIRST}
    return {FIELD: json.dumps(later, skipkeys=True, default=lambda _: None)}


def from_field(metadata: Mapping[str, str]) -> Versions:
    if FIELD not in metadata:
        return {}
    try:
        later = {path: dict(note) for path, note in json.loads(metadata[FIELD]).items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CheckpointError(f"the list of module versions is damaged: {error!r}") from None
    return defaultdict(_FIRST.copy, later)
