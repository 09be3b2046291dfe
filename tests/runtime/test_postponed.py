from __future__ import annotations

import gc
import importlib
import multiprocessing
import weakref
from dataclasses import dataclass

import pytest
import torch
from torch import Tensor, ones

import gradtyped as gt
from gradtyped import Float, TensorTypeError, checked


class Node:
    Row = Float[Tensor, "2"]

    def list(self): ...

    @checked
    def join(self, other: Node, rows: list[Row], later: Later | None = None) -> Node:
        return other


@dataclass
class Later:
    row: Float[Tensor, "n"]


def test_the_class_itself_its_aliases_and_later_names():
    Node().join(Node(), [ones(2)], Later(ones(1)))
    for bad in [(1, []), (Node(), [ones(3)]), (Node(), [], Later(ones(1, 1)))]:
        with pytest.raises(TensorTypeError):
            Node().join(*bad)


def make_class(size):
    class Base:
        def __init_subclass__(cls):
            cls.method = checked(cls.method)

    Sized = Float[Tensor, f"{size}"]

    class Local(Base):
        def method(self, x: Sized, other: Local | After) -> Float[Tensor, f"{size}"]:
            return x

    class After: ...

    return Local


def test_locals_resolve_after_their_function_has_returned():
    two, three = make_class(2)(), make_class(3)()
    two.method(ones(2), two)
    three.method(ones(3), three)
    for bad in [(ones(3), two), (ones(2), three)]:
        with pytest.raises(TensorTypeError):
            two.method(*bad)


def test_a_class_defined_anew_means_itself():
    for _ in range(2):

        class Again:
            @checked
            def same(self) -> Again:
                return self

        assert isinstance(Again().same(), Again)


def test_other_locals_are_not_kept_alive():
    def define():
        large, Alias = ones(9), Float[Tensor, "2"]

        @checked
        def function(x: Alias): ...

        return function, weakref.ref(large)

    function, large = define()
    gc.collect()
    assert large() is None
    function(ones(2))


def test_what_cannot_resolve_is_named_on_every_call():
    @checked
    def missing(x: list[Nowhere]): ...

    @checked
    def malformed(x: Float[Tensor, "a,b"]): ...

    for _ in range(2):
        with pytest.raises(gt.AnnotationError, match=r"missing: x: cannot resolve 'list\[Nowhere"):
            missing([])
    with pytest.raises(gt.AnnotationError, match=r"malformed: x: .*separate dims with spaces"):
        malformed(ones(1, 1))


def test_a_hint_for_static_checkers_alone_warns_and_the_rest_is_checked():
    @checked
    def function(queue: multiprocessing.Queue[int], x: Float[torch.Tensor, "2"]): ...

    with pytest.warns(UserWarning, match=r"queue: 'multiprocessing.Queue\[int\]' is not checked"):
        function(None, ones(2))
    with pytest.raises(TensorTypeError):
        function(None, ones(3))


def test_names_under_type_checking(write):
    write("shop/__init__.py", "")
    write("shop/config.py", "from shop import layers\nclass Config: ...")
    write(
        "shop/layers.py",
        """
        from __future__ import annotations
        import typing
        from gradtyped import checked

        if typing.TYPE_CHECKING:
            import never_imported
            from _typeshed import StrPath
            from jaxtyping import Float
            from torch import Tensor as T
            from .config import Config
            Image = Float[T, "3 h w"]

        @checked
        def show(image: Image, config: Config, path: StrPath): ...
        """,
    )
    layers = importlib.import_module("shop.layers")
    config = importlib.import_module("shop.config").Config()
    with pytest.warns(UserWarning, match="'StrPath' is not checked: No module named '_typeshed'"):
        layers.show(ones(3, 2, 2), config, "a")
    for bad in [(ones(1, 2, 2), config), (ones(3, 2, 2), None)]:
        with pytest.raises(TensorTypeError):
            layers.show(*bad, "a")
    assert "Config" not in vars(layers)


@pytest.mark.parametrize("annotation", ["Maybe", "'Maybe'", "Maybe | int", "'aliases.Maybe'"])
def test_an_imported_alias_resolves_in_its_own_module(write, annotation):
    write("aliases.py", "import typing\nMaybe = typing.Optional['Thing']\nclass Thing: ...")
    imports = "import aliases, gradtyped\nfrom aliases import Maybe"
    write("user.py", f"{imports}\n@gradtyped.checked\ndef function(x: {annotation}): ...")
    user = importlib.import_module("user")
    user.function(user.aliases.Thing())
    with pytest.raises(TensorTypeError, match="expected: Thing"):
        user.function("thing")
