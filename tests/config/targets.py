"""Functions and classes for `Builds`, whose annotations are strings that only this module can resolve."""

from __future__ import annotations

import enum
import typing as tp
from dataclasses import dataclass, field

if tp.TYPE_CHECKING:
    from decimal import Decimal

Width = int
Tree = tp.Union[float, list["Tree"]]  # noqa: UP007


class Norm(enum.Enum):
    LAYER = "layer"
    RMS = "rms"


def block(
    width: Width,
    norm: Norm = Norm.LAYER,
    price: Decimal = 1,
    sizes: tp.Sequence[Decimal] = (),
    tree: Tree = 0.0,
):
    return width, norm, price, sizes, tree


@dataclass
class Encoder:
    """Turns tokens into vectors."""

    width: Width = 8
    """Size of each vector."""

    layers: list[Width] = field(default_factory=lambda: [1, 2])
    hidden: int = field(init=False, default=0)
