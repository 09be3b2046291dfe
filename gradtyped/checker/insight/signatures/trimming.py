"""Leaving out what would tell a reader nothing, and what then has nothing to stand on."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from gradtyped.checker.insight.signatures.forms import MANY, ArrayForm, Form, Group, arrays_in
from gradtyped.checker.insight.signatures.slots import RETURN, Slot

PLACEHOLDER = "unnamed_"
_NAME = re.compile(r"\{[^}]*\}|\b(?:min|max)\(|([^\W\d]\w*)")


def trimmed(slots: Sequence[Slot], declared: Collection[str]) -> list[Slot]:
    """`declared` are the names that the function's annotations bind already."""
    slots = [slot._replace(form=_copy(slot.form)) for slot in slots]
    _name_whole_shapes([array for slot in slots for array in arrays_in(slot.form)], declared)
    while True:
        before = [array.words for slot in slots for array in arrays_in(slot.form)]
        _blank_the_unbound(slots, declared)
        slots = [slot for slot in slots if any(a.is_telling for a in arrays_in(slot.form))]
        if before == [array.words for slot in slots for array in arrays_in(slot.form)]:
            return slots


def _copy(form: Form) -> Form:
    if isinstance(form, Group):
        return Group(form.kind, tuple(map(_copy, form.parts)))
    return replace(form) if isinstance(form, ArrayForm) else form


def _name_whole_shapes(arrays: Sequence[ArrayForm], declared: Collection[str]) -> None:
    """Arrays of one shape, with no axis that has a name, can still say that they are alike."""
    shapes = Counter(tuple(array.words) for array in arrays)
    uses = Counter(word for array in arrays for word in array.words)
    for words, count in shapes.items() if "shape" not in declared and "*shape" not in uses else ():
        is_nameless = (
            re.fullmatch(rf"\*\w+|{PLACEHOLDER}\d*", w) and uses[w] == count for w in words
        )
        if words and count > 1 and all(is_nameless) and words[0].lstrip("*") not in declared:
            for array in arrays:
                array.words = ["*shape"] if tuple(array.words) == words else array.words
            return


def _blank_the_unbound(slots: Sequence[Slot], declared: Collection[str]) -> None:
    """An expression can use only the names of the arguments before it that are always there."""
    bound = set(declared)
    told = (array for slot in slots for array in arrays_in(slot.form) if array.is_telling)
    uses = Counter(
        [*(word for array in told for word in array.words), *(f"*{n}" for n in declared)]
    )
    for slot in slots:
        certain = [*arrays_in(slot.form, skipping=(*MANY, "optional"))] * (slot.name != RETURN)
        for array in arrays_in(slot.form):
            old, array.words, known = array.words, [], set(bound)
            for word in old:
                needed = set() if word.isidentifier() else {*_NAME.findall(word)} - {""}
                if word[0] == "*":
                    word = "..." if uses[word] < 2 and len(old) == 1 else word
                elif PLACEHOLDER in word or not needed <= known:
                    word = "_"
                array.words.append(word)
                known |= {word} if array in certain else set()
            bound = known if array.is_telling else bound
