"""One name for each axis, from function to function. This only renames, and ties nothing."""

import enum
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gradtyped.checker.insight.signatures.forms import ArrayForm
from gradtyped.checker.insight.signatures.slots import RETURN
from gradtyped.checker.insight.signatures.trimming import PLACEHOLDER

# Far enough for a name to pass from a model down to its innermost helper.
PASSES = 3
BATCH_SPELLINGS = frozenset({"b", "bs", "bsz", "batch", "batch_size", "batchsize"})
# The names that say no more than an axis's role does.
_SPELLINGS = {
    "batch": BATCH_SPELLINGS | {"n"},
    "channels": {"c", "channels"},
    "height": {"h", "height"},
    "width": {"w", "width"},
    "length": {"l", "n", "s", "t", "seq", "length", "seqlen", "seq_len", "seq_length"},
    "heads": {"h", "heads", "n_head", "n_heads", "num_heads"},
}


class Origin(enum.IntEnum):
    """Where a name is from. A `NAMELESS` axis has a placeholder, which is never written."""

    NAMELESS = 0
    USUAL = 1
    CODE = 2
    DECLARED = 3


@dataclass(eq=False)
class Word:
    """An axis of a function. `role` is its usual name, whatever the code calls it."""

    text: str
    origin: Origin
    role: str | None = None


class Passed(NamedTuple):
    """An argument of the function at `line`, with the caller's word for each of its axes."""

    path: Path
    line: int
    parameter: str
    words: tuple[Word | None, ...]


@dataclass(eq=False)
class Names:
    """Those of one signature. `words` are by the text that its arrays hold."""

    path: Path
    line: int
    arrays: list[ArrayForm] = field(default_factory=list)
    parameters: dict[str, ArrayForm] = field(default_factory=dict)
    words: dict[str, Word] = field(default_factory=dict)
    passed: list[Passed] = field(default_factory=list)
    # The recorded arrays that have dim strings already.
    declared: list[ArrayForm] = field(default_factory=list)


def is_usual(name: str, role: str | None) -> bool:
    return name.lower() in BATCH_SPELLINGS or name.lower() in _SPELLINGS.get(role or "", ())


def share(signatures: Sequence[Names]) -> None:
    callers: dict[Word, list[Word]] = {}
    for own, given in _handed_on(signatures):
        callers.setdefault(own, []).append(given)
    callees: dict[Word, list[Word]] = {}
    for own, givers in callers.items():
        for given in givers:
            callees.setdefault(given, []).append(own)
    for _ in range(PASSES):
        for word, givers in callers.items():
            _adopt(word, givers, Origin.USUAL)
        for word, takers in callees.items():
            _adopt(word, takers, Origin.NAMELESS)
    for word, twins in _seen_alike(signatures).items():
        _adopt(word, twins, Origin.NAMELESS)
    files: dict[Path, list[Names]] = {}
    for names in signatures:
        files.setdefault(names.path, []).append(names)
    for in_file in files.values():
        wanted = _unified([word for names in in_file for word in names.words.values()], callers)
        for names in in_file:
            _rename(names, wanted)


def _handed_on(signatures: Sequence[Names]) -> Iterator[tuple[Word, Word]]:
    """A function's word, and that of a caller for the same axis."""
    by_place = {(names.path, names.line): names for names in signatures}
    for passed in (passed for names in signatures for passed in names.passed):
        names = by_place.get((passed.path, passed.line))
        if names and (array := names.parameters.get(passed.parameter)):
            for text, given in _aligned(array.words, passed.words):
                if given and text in names.words:
                    yield names.words[text], given


def _aligned(own: list[str], given: Sequence[Word | None]) -> Iterator[tuple[str, Word | None]]:
    run = next((at for at, text in enumerate(own) if text[0] in "*."), None)
    if run is not None or len(own) == len(given):
        yield from zip(own[:run], given, strict=False)
    if run is not None:
        yield from zip(reversed(own[run + 1 :]), reversed(given), strict=False)


def _seen_alike(signatures: Sequence[Names]) -> dict[Word, list[Word]]:
    """For a run's nameless axes, the words of the arrays that had all of the same shapes."""
    twins: dict[tuple[int, ...], list[tuple[Names, ArrayForm]]] = {}
    every = ((names, array) for names in signatures for array in (*names.arrays, *names.declared))
    arrays = [(names, array) for names, array in every if array.ranks == {len(array.words)} != {1}]
    for names, array in arrays:
        for shape in {shape for _, shape in array.seen}:
            twins.setdefault(shape, []).append((names, array))
    found: dict[Word, list[Word]] = {}
    for names, array in arrays:
        alike = set.intersection(*({*twins[shape]} for shape in {s for _, s in array.seen}))
        for at, text in enumerate(array.words):
            if text in names.words and names.words[text].origin is Origin.NAMELESS:
                others = (word_for(a.words[at], n) for n, a in alike)
                named = [other for other in others if other and other.origin]
                if len({other.role or other.text for other in named}) == 1:
                    found.setdefault(names.words[text], sorted(named, key=lambda w: w.text))
    return found


def word_for(text: str, names: Names) -> Word | None:
    """`{self.heads}` is known to other functions as `heads`."""
    found = re.fullmatch(r"(?:\{(?:\w+\.)*)?([a-zA-Z]\w*)\}?", text)
    return names.words.get(text) or (Word(found[1], Origin.CODE) if found else None)


def _adopt(word: Word, others: Sequence[Word], up_to: Origin) -> None:
    """A name that several callers disagree on is no better than a usual one."""
    better = [other for other in others if other.origin > word.origin]
    if word.origin > up_to or not better:
        return
    best = _best(better)
    if len({other.text for other in others if other.origin}) == 1:
        word.text, word.origin = best.text, min(best.origin, Origin.CODE)
    elif not word.origin:
        word.text, word.origin = best.role or best.text, Origin.USUAL
    word.role = word.role or best.role


def _best(words: Sequence[Word]) -> Word:
    count = Counter(word.text for word in words)
    return max(words, key=lambda word: (word.origin, count[word.text], len(word.text), word.text))


def _unified(words: Sequence[Word], callers: dict[Word, list[Word]]) -> dict[Word, str]:
    """The name that each word of a file should have."""
    groups: dict[Word, object] = {word: word for word in words}
    for word in words:
        if is_usual(word.text, word.role):
            groups[word] = "batch" if is_usual(word.text, None) else word.role
    for _ in range(PASSES):
        for word in words:
            theirs = {groups.get(given) for given in callers.get(word, ()) if given.origin}
            if groups[word] is word and len(theirs) == 1 and None not in theirs:
                (group,) = theirs
                groups[word] = groups[group] if isinstance(group, Word) else group
    members: dict[object, list[Word]] = {}
    for word in words:
        group = groups[word]
        members.setdefault(groups[group] if isinstance(group, Word) else group, []).append(word)
    return {
        word: text for group in members.values() for text in [_best(group).text] for word in group
    }


def _rename(names: Names, wanted: dict[Word, str]) -> None:
    """Two axes of a signature never get one name, since that would tie them."""
    new = {w: w[1:] for array in names.arrays for w in array.words if w[0] == "*"}
    arguments = [(name, a) for name, a in names.parameters.items() if name != RETURN]
    owners = {text: name.strip("_") for name, a in reversed(arguments) for text in a.words}
    fixed = Origin.DECLARED, Origin.NAMELESS
    new |= {text: text for text, word in names.words.items() if word.origin in fixed}
    # An argument's axis has the first claim to a name.
    for text in sorted(names.words, key=lambda t: (t not in owners, -names.words[t].origin)):
        word = names.words[text]
        # Two axes that the code calls alike are one, or else broadcast: they must not look apart.
        is_apart = text in owners and word.origin is Origin.USUAL and word.role != "batch"
        choices = wanted[word], word.text, *[f"{owners.get(text)}_{wanted[word]}"] * is_apart
        free = (each for each in choices if each not in new.values())
        new.setdefault(text, next(free, f"{PLACEHOLDER}0{len(new)}"))
    for array in names.arrays:
        # Braces are matched whole, so that what is inside them stays.
        array.words = [
            re.sub(r"\{[^}]*\}|\*?\w+", lambda m: _new(m[0], m.start(), new), w)
            for w in array.words
        ]


def _new(text: str, at: int, new: dict[str, str]) -> str:
    """A star opens the name of a run, or else multiplies."""
    if text[0] == "*":
        return "*" + new.get(text[1:], text[1:]) if at else text
    return new.get(text, text)
