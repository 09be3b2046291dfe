"""`gt.restore_training`: go on from a saved training state."""

import os
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gradtyped.model.checkpoint import paths, reading
from gradtyped.model.checkpoint.training import ranks, workers
from gradtyped.model.checkpoint.training.folder import SavedRank, data_folders, discard_mark
from gradtyped.model.checkpoint.training.generators import GeneratorPart, global_generators
from gradtyped.model.checkpoint.training.ignoring import Ignored
from gradtyped.model.checkpoint.training.part import Part
from gradtyped.model.checkpoint.training.parts import parts_of
from gradtyped.model.checkpoint.training.values import ValuePart
from gradtyped.model.errors import CheckpointError
from gradtyped.model.spec.building import for_real

Plan = list[tuple[Part, Any]]


def restore_training(
    state: MutableMapping[str, Any],
    path: str | os.PathLike[str],
    *,
    missing_ok: bool = False,
    ignore: Sequence[str] = (),
) -> bool:
    """Restore what `gt.save_training` saved: all of it or, after an error, nothing.

    Whatever can change in place does, and other values, such as numbers, are put into `state`.
    Under `torch.distributed` every rank must call this. There may be more or fewer than before.

    Args:
        missing_ok: Where nothing has been saved yet, change nothing and return False.
        ignore: Patterns for what to leave as it is, or what only one side has: parts, and
            values inside plain ones, as in "args.epochs". Each must fit something.
    """
    folder, ignored = Path(path).expanduser(), Ignored(ignore)
    try:
        with for_real():
            named = ranks.together(lambda: parts_of(state, ignored))
            ranks.together(lambda: _check(named))
            if not ranks.on_first(lambda: _is_there(folder, missing_ok)):
                return False
            parts = {name: one for name, one in named.items() if name not in ignored}
            generators = global_generators()
            own = _generators_of_its_own([*parts.values(), *generators.values()])

            def prepare() -> tuple[str, Plan]:
                saved = SavedRank(folder, ranks.rank())
                paired = _paired(parts, saved, ignored)
                return saved.manifest.folder, _plan(paired, generators, own, saved)

            name, plan = ranks.together(lambda: reading.between_saves(folder, prepare))
            if len(set(ranks.of_each(name))) > 1:
                raise CheckpointError("another program saved to it while the ranks were reading")
            ignored.refuse_idle()
            _apply(plan)
    except CheckpointError as error:
        raise CheckpointError(f"{os.fspath(path)}: {error}") from error.__cause__
    workers.renew_persistent_workers()
    return True


def _check(parts: Mapping[str, Part]) -> None:
    for part in parts.values():
        part.check()


def _is_there(folder: Path, missing_ok: bool) -> bool:
    finished = [one for one in data_folders(folder) if not discard_mark(one).exists()]
    if (folder / paths.TRAINING_NAME).is_file():
        return True
    if finished:
        raise CheckpointError(
            f"it has the data of a saved run, {finished[0].name}, but no {paths.TRAINING_NAME}, as "
            "after an incomplete copy: copy that file too or, to start again, move the data away"
        )
    # To start again in silence would lose a run that was saved in another way.
    if folder.is_file() or any(folder.glob(".metadata")) or any(folder.glob("*/.metadata")):
        raise CheckpointError("this is not a folder that gt.save_training wrote")
    if not missing_ok:
        raise FileNotFoundError(
            f"there is no training state in {folder}: for a first run, pass missing_ok=True"
        )
    return False


def _generators_of_its_own(parts: Sequence[Part]) -> list[Part]:
    """The generators that the program has seeded differently on this rank and on the first."""
    if ranks.count() == 1:
        return []
    digests = {part.name: part.digest() for part in parts if isinstance(part, GeneratorPart)}
    of_first = ranks.of_first(digests)
    return [part for part in parts if digests.get(part.name) != of_first.get(part.name)]


def _paired(parts: Mapping[str, Part], saved: SavedRank, ignored: Ignored) -> dict[str, Part]:
    """The part to take each saved one. Any that is on one side alone is refused."""
    if saved.manifest.weights_differ and saved.manifest.ranks != ranks.count():
        raise CheckpointError(
            f"each of its {saved.manifest.ranks} ranks had weights or gradients of its own, "
            "so it needs as many"
        )
    paired = dict(parts)
    for name in sorted({*parts, *saved.parts}):
        was, content = saved.parts.get(name, ("absent", None))
        now = parts[name].kind if name in parts else "absent"
        if name in ignored or was == now:
            continue
        is_state_dict = was == ValuePart.kind and isinstance(content, dict)
        if is_state_dict and name in parts and hasattr(parts[name].live, "load_state_dict"):
            paired[name] = Part(name, parts[name].live)
        else:
            raise CheckpointError(
                f"{name!r} was {was} when the state was saved, and is {now} now: "
                f"make them agree, or pass ignore=[{name!r}]"
            )
    return paired


def _plan(
    parts: Mapping[str, Part], generators: Mapping[str, Part], own: list[Part], saved: SavedRank
) -> Plan:
    pairs = [(part, saved.parts[name][1]) for name, part in parts.items()]
    # These come last, since loading another part may draw from them.
    pairs += [
        (one, saved.generators[name][1])
        for name, one in generators.items()
        if name in saved.generators
    ]
    # A new rank that took the first one's stream would repeat its draws.
    kept = own if ranks.rank() >= saved.manifest.ranks else []
    plan = [(part, part.prepare(state, saved)) for part, state in pairs if part not in kept]
    saved.finish()
    return plan


def _apply(plan: Plan) -> None:
    undoers: list[Callable[[], None]] = []

    def apply_all() -> None:
        undoers.extend(part.undoer() for part, _ in plan)
        for part, state in plan:
            try:
                part.apply(state)
            except Exception as error:
                raise CheckpointError(f"{part.name} refused its saved state: {error}") from error

    try:
        ranks.together(apply_all)
    except BaseException:
        for undo in undoers:
            # What refuses one state may refuse another, and must not keep the rest from theirs.
            with suppress(Exception):
                undo()
        raise
