"""The config that both earlier releases wrote tests/formats/config-1-gaps-*.yaml from."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic

import cfgutil


class Model(pydantic.BaseModel):
    n: int = 1


class Login(NamedTuple):
    server: str
    token: Annotated[str, cfgutil.Secret]


@dataclass
class Train:
    lr: float = 0.1
    keep: int | float = 1
    act: Callable = lambda x: x
    norm: Callable = lambda x: -x
    scale: Callable = functools.partial(operator.mul, 2)
    model: Model = field(default_factory=Model)
    weights: np.ndarray = field(default_factory=lambda: np.ones(2))
    loose: Any = field(default_factory=lambda: np.ones(2))
    extra: dict[str, Any] = field(default_factory=dict)
    login: Login = Login("", "")
    api_key: str = ""
    db: str = ""
    token: Annotated[str, cfgutil.Secret] = ""
    url: str = ""


def config(lr=0.01):
    return Train(
        lr=lr,
        keep=1.0,
        act=lambda x: 2 * x,
        scale=functools.partial(operator.mul, 3),
        model=Model(n=2),
        weights=np.zeros(2),
        extra={"init": lambda: 0},
        login=Login("host", "hunter2"),
        api_key="an-example-key",
        db="postgres://me:swordfish@host",
        token="an-example-token",
        url="https://an-example-token@host",
    )
