"""Annotations and signatures, read so that a name which is not defined yet does not raise."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def annotations_of(cls: type) -> dict[str, Any]:
        return dict(get_annotations(cls, format=Format.FORWARDREF))

    def signature_of(function: Callable[..., object]) -> inspect.Signature:
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

else:

    def annotations_of(cls: type) -> dict[str, Any]:
        return dict(inspect.get_annotations(cls))

    def signature_of(function: Callable[..., object]) -> inspect.Signature:
        return inspect.signature(function)


def without_partials(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return function
