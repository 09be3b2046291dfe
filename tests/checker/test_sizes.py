"""Symbolic sizes against plain integer arithmetic."""

import itertools
import operator
import random

from gradtyped.checker.sizes.dims import Dim, Kind, product
from gradtyped.checker.sizes.verdicts import Verdict, judge

OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]


def test_the_normal_form_keeps_the_value():
    draw = random.Random(0)
    for _ in range(500):
        values = {Dim.named(name, Kind.ARGUMENT, None): draw.randint(1, 40) for name in "abc"}
        pool = [*values.items(), *((Dim.of(k), k) for k in (1, 2, 3, 4))]
        for _ in range(4):
            (a, x), (b, y) = draw.choices(pool, k=2)
            apply = draw.choice(OPERATORS if y else OPERATORS[:3])
            pool.append((apply(a, b), apply(x, y)))
        known = {size.symbol: Dim.of(value) for size, value in values.items()}
        size, value = pool[-1]
        assert size.substitute(known.get) == value or not size.is_named, size


def test_products_and_quotients_of_unrelated_unknowns_can_always_be_equal():
    unknowns = [Dim.unknown() for _ in range(6)]
    for places in itertools.product(range(4), repeat=len(unknowns)):
        top, bottom, other, other_bottom = (
            product(u for u, place in zip(unknowns, places, strict=True) if place == part)
            for part in range(4)
        )
        verdict = judge(top // bottom, other // other_bottom)
        assert verdict in (Verdict.REQUIREMENT, Verdict.EQUAL), places
