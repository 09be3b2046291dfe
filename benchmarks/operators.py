"""The checker against torch's operator samples: `python -m benchmarks.operators [NAME ...]`.

Every sample of every entry of `op_db` runs on the CPU in five dtypes, as a function, under its
aliases, as a method and in place. A name is exact if the checker gives the true shape and dtype of
all of them. One dim may be unknown where torch marks the operator as depending on the data.
"""

import argparse
import warnings
from collections import Counter
from fnmatch import fnmatch
from random import Random

from benchmarks.agreement import op_db
from benchmarks.agreement.verdicts import Verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="patterns, such as 'linalg.*'")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME", help="patterns to skip")
    parser.add_argument("--show", type=int, default=2, help="examples for each name and verdict")
    parser.add_argument("--inexact", action="store_true", help="show inexact results too")
    parser.add_argument("--missed", action="store_true", help="show uncaught error inputs")
    parser.add_argument(
        "--blur",
        type=int,
        metavar="SEED",
        help="hide random parts of the arguments; what the checker then requires of the hidden "
        "sizes, such as that a slice fits, can show as wrong",
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    blur = None if options.blur is None else Random(options.blur)
    shown_from = Verdict.INEXACT if options.inexact else Verdict.WRONG
    calls: Counter[Verdict] = Counter()
    refused: Counter[bool] = Counter()
    exact: dict[str, bool] = {}
    for name, entries in op_db.entries().items():
        wanted, skipped = (
            any(fnmatch(name, p) for p in ps) for ps in (options.names, options.skip)
        )
        if skipped or not wanted:
            continue
        own: Counter[Verdict] = Counter()
        for entry in entries:
            for verdict, detail in op_db.judgements(entry, blur=blur):
                own[verdict] += 1
                if verdict >= shown_from and own[verdict] <= options.show:
                    print(f"{verdict.name}: {detail}", flush=True)
            for detail, caught in op_db.refusals(entry):
                refused[caught] += 1
                if options.missed and not caught:
                    print(f"MISSED: {detail}")
        calls += own
        exact[name] = set(own) == {Verdict.EXACT}
    print("\nNot exact, or without a CPU sample:", *sorted(n for n in exact if not exact[n]))
    print(f"\n{sum(exact.values())} of {len(exact)} names are exact on all their samples")
    print(
        f"{calls.total()} calls:",
        ", ".join(f"{n} {v.name.lower()}" for v, n in sorted(calls.items())),
    )
    share = refused[True] / max(refused.total(), 1)
    print(f"{refused[True]} of {refused.total()} shape and dtype error inputs caught ({share:.0%})")
    return int(max(calls, default=Verdict.EXACT) >= Verdict.WRONG)


if __name__ == "__main__":
    raise SystemExit(main())
