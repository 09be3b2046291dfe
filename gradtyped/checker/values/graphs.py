"""The memory that tensors share, and the part of autograd's graph that holds on to it."""

from __future__ import annotations

from collections.abc import Iterator

from gradtyped.checker.sizes.dims import next_serial


class Storage:
    """What a tensor shares with its views."""

    __slots__ = ("is_one_of_many", "saved_at")

    def __init__(self) -> None:
        self.saved_at: object = None  # The last place that saved it for the backward pass.
        # Its tensor stands for any of several, so two uses of it may not meet.
        self.is_one_of_many = False


class Step:
    """An operation on the way to a tensor, and what it has saved for the backward pass.

    `spoiled` is the finding of a write that has changed something saved here or before.
    """

    __slots__ = ("earlier", "saved", "serial", "spoiled")

    def __init__(
        self,
        earlier: tuple[Step, ...],
        saved: tuple[Storage, ...] = (),
        spoiled: object = None,
    ) -> None:
        self.earlier = earlier
        self.saved = saved
        self.spoiled: object = spoiled or next(filter(None, (s.spoiled for s in earlier)), None)
        self.serial = next_serial()

    def back_to(self, serial: int = 0) -> Iterator[Step]:
        """This step and those before it, as far as they are no older than `serial`."""
        seen, pending = {self}, [self]
        while pending:
            yield (step := pending.pop())
            fresh = [one for one in step.earlier if one not in seen and one.serial >= serial]
            seen.update(fresh)
            pending += fresh


def common_step(a: Step | None, b: Step | None) -> Step | None:
    """Where paths meet: what both lead through. A spoiled graph on either one counts."""
    for step in a, b:
        if step is not None and step.spoiled:
            return step
    if a is None or b is None:
        return None
    older, younger = (a, b) if a.serial <= b.serial else (b, a)
    return older if older in younger.back_to(older.serial) else None
