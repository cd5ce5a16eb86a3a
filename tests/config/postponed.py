"""Configs whose annotations are strings."""

from __future__ import annotations

import datetime
from dataclasses import InitVar, dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Annotated, ClassVar

from cfgutil import Secret

if TYPE_CHECKING:
    from decimal import Decimal


@dataclass
class Outer:
    @dataclass
    class Nested:
        width: int = 1

    opt: Later
    seed: int | None = None
    price: Decimal | None = None
    key: Annotated[Decimal, Secret] = 0
    nested: Nested = field(default_factory=Nested)
    date: date | None = None
    at: datetime.time | None = None
    scale: InitVar[int] = 1
    count: ClassVar[int] = 0


@dataclass
class Later:
    lr: float = 0.1


@dataclass
class Tree:
    value: int = 0
    children: list[Tree] = field(default_factory=list)
    left: Tree | None = None


def local_classes():
    @dataclass
    class Inner:
        lr: float = 0.1

    @dataclass
    class Item:
        n: int = 0

    @dataclass
    class Local:
        inner: Inner = field(default_factory=Inner)
        items: list[Item] = field(default_factory=list)
        again: Local | None = None

    return Local, Inner, Item


def built_beside_a_local_alias(load):
    Size = tuple[int, int]

    @dataclass
    class Local:
        size: Size

    return load(Local, {"size": ["1", "2"]})
