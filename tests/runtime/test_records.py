"""Every way to make a dataclass or a NamedTuple: subclasses, batches, copies."""

import copy
import dataclasses
import inspect
import pickle
from dataclasses import InitVar, dataclass
from typing import NamedTuple, TypedDict

import numpy as np
import pytest
import torch
from torch import Tensor, ones
from torch.utils._pytree import tree_map
from torch.utils.data import DataLoader

import gradtyped as gt
from gradtyped import Float, Int


@gt.checked
@dataclass
class Batch:
    x: Float[Tensor, "b"]
    y: Float[Tensor, "b"]


@dataclass
class Extended(Batch):
    step: int = 0


@dataclass(slots=True)
class Weighted(Extended):
    weights: "Float[Tensor, 'b'] | None" = None

    def __post_init__(self):
        self.step += 1


class Renamed(Weighted): ...


@dataclass(slots=True, frozen=True)
@gt.checked
class Below:
    x: Float[Tensor, "b"]
    y: Float[Tensor, "b"]


@dataclass(frozen=True)
class UnderBelow(Below): ...


@pytest.mark.parametrize("cls", [Extended, Weighted, Renamed, Below, UnderBelow])
def test_the_fields_of_every_related_dataclass_are_checked(cls):
    made = cls(ones(2), ones(2))
    assert list(inspect.signature(cls).parameters)[:2] == ["x", "y"]
    with pytest.raises(gt.TensorTypeError, match=r"__init__: self\.y: dim 0 is 3, but b is 2"):
        cls(ones(2), ones(3))
    with pytest.raises(gt.TensorTypeError):
        dataclasses.replace(made, y=ones(3))
    with gt.no_checks():
        cls(ones(2), ones(3))


def test_a_subclass_s_own_fields_and_post_init():
    assert Renamed(ones(2), ones(2)).step == 1
    with pytest.raises(gt.TensorTypeError, match="weights"):
        Weighted(ones(2), ones(2), weights=ones(3))


def test_post_init_and_init_subclass_run_as_they_do_unchecked():
    seen = []

    @gt.checked
    @dataclass
    class Base:
        x: Float[Tensor, "2"]

        def __init_subclass__(cls, tag=None):
            seen.append(tag)

    @dataclass
    class Child(Base, tag="child"):
        scale: InitVar[int] = 1

    class Scaling:
        def __post_init__(self, scale):
            self.x = torch.cat([self.x] * scale)

    @dataclass
    class Both(Child, Scaling): ...

    assert Both(ones(2), 3).x.shape == (6,)
    assert seen == ["child", None]


def test_a_subclass_is_built_in_compiled_code(quoted):
    @torch.compile(backend="eager", fullgraph=True)
    def total(x, y):
        return Extended(x, y).x.sum()

    assert total(ones(2), ones(2)) == 2
    with pytest.raises(Exception, match=quoted("dim 0 is 3")):
        total(ones(2), ones(3))


@gt.checked
class Sample(NamedTuple):
    x: Float[Tensor, "d"]
    pair: tuple[Float[Tensor, "d *rest"], Int[np.ndarray, "*any"]]
    label: int
    name: str


def sample():
    return Sample(ones(3), (ones(3, 4), np.arange(2)), 1, "one")


def test_a_batch_of_named_tuples_is_collated_moved_and_pickled():
    (batch,) = DataLoader([sample(), sample()], batch_size=2)
    moved = tree_map(lambda leaf: leaf.clone() if torch.is_tensor(leaf) else leaf, batch)
    rebuilt = type(batch)(*batch)._replace(x=2 * batch.x)
    for each in moved, rebuilt, copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)):
        assert type(each) is Sample
        assert (each.x.shape, each.label.tolist()) == ((2, 3), [1, 1])


def test_a_named_tuple_still_refuses_wrong_fields():
    (batch,) = DataLoader([sample(), sample()], batch_size=2)
    with pytest.raises(gt.TensorTypeError, match="x: it has 2 dims, not 1"):
        Sample(*batch)
    for wrong in ones(4), ones(2, 4), ones(3, dtype=torch.int64):
        with pytest.raises(gt.TensorTypeError):
            type(batch)(wrong, *batch[1:])
        with pytest.raises(gt.TensorTypeError):
            sample()._replace(x=wrong)


class Entry(NamedTuple):
    keys: Float[Tensor, "*b s d"]
    values: Float[Tensor, "*b s d"] | None


class Shifted(TypedDict):
    keys: Float[Tensor, "*b s d"]
    values: Float[Tensor, "*b s+0 d"] | Int[Tensor, "*b s d"]


def entries(kind, *sizes):
    return [kind(keys=ones(1, k, d), values=ones(1, v, d)) for k, v, d in sizes]


@pytest.mark.parametrize("kind", [Entry, Shifted])
def test_records_in_a_collection_share_only_the_names_of_the_signature(kind):
    @gt.checked
    def attend(cache: list[kind], x: Float[Tensor, "t d"], at: int) -> kind:
        return cache[at]

    for at in range(2):
        attend(entries(kind, (9, 9, 4), (8, 8, 4)), ones(2, 4), at)
    with pytest.raises(gt.TensorTypeError, match=r"cache\[1\].*values.*dim 1 is 9, but s.* is 8"):
        attend(entries(kind, (9, 9, 4), (8, 9, 4)), ones(2, 4), 0)
    with pytest.raises(gt.TensorTypeError, match="dim 2 is 5, but d is 4"):
        attend(entries(kind, (9, 9, 4), (8, 8, 5)), ones(2, 4), 0)


def test_a_holder_or_a_keyword_ties_the_records_and_a_lone_record_does_not():
    @dataclass
    class State:
        first: Entry
        layers: dict[int, Entry]
        scale: Float[Tensor, "d"]

    first, *rest = entries(Entry, (7, 7, 4), (9, 9, 4), (8, 8, 4))
    gt.check(State(first, dict(enumerate(rest)), ones(4)), State)
    with pytest.raises(gt.TensorTypeError, match="d is 4"):
        gt.check(State(first, dict(enumerate(entries(Entry, (9, 9, 5)))), ones(4)), State)
    gt.check(rest, list[Entry], d=4, b=(1,))
    with pytest.raises(gt.TensorTypeError, match="s is 9 from the keyword"):
        gt.check(rest, list[Entry], s=9)


def test_records_have_their_own_sizes_in_compiled_code(quoted):
    @torch.compile(backend="eager", fullgraph=True)
    @gt.checked
    def total(cache: list[Entry]) -> Float[Tensor, ""]:
        return sum(one.keys.sum() for one in cache)

    assert total(entries(Entry, (3, 3, 2), (2, 2, 2))) == 10
    with pytest.raises(Exception, match=quoted("dim 1 is 3")):
        total(entries(Entry, (3, 3, 2), (2, 3, 2)))
