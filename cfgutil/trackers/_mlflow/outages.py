"""Waiting for a server that is down or busy. The client alone gives up, and loses the rows."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

from cfgutil._support import patience

_BUSY = (408, 429, 500, 502, 503, 504)


def through_outages(what: str, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call until the server takes it. The run decides how long to wait at its end."""
    work = functools.partial(call, *args, **kwargs)
    return patience.patiently(work, f"MLflow takes no {what}", seconds=math.inf, may_pass=_is_outage)


def once_it_is_free(call: Callable[[], Any]) -> Any:
    """For the first calls. A server that cannot be reached at all may be a wrong address."""
    return patience.patiently(call, "MLflow is busy", seconds=math.inf, may_pass=_is_busy)


def _is_outage(error: BaseException) -> bool:
    from requests.exceptions import ChunkedEncodingError, ConnectionError, Timeout

    is_away = isinstance(error.__context__, (ChunkedEncodingError, ConnectionError, Timeout))
    return is_away or _is_busy(error)


def _is_busy(error: BaseException) -> bool:
    """The client tells a status in four ways: after its retries, for an upload, with JSON and without."""
    from mlflow.exceptions import RestException
    from requests.exceptions import HTTPError, RetryError

    if isinstance(error.__context__, RetryError):
        return True
    if isinstance(error, HTTPError):
        return error.response is not None and error.response.status_code in _BUSY
    if isinstance(error, RestException):
        return error.get_http_status_code() in _BUSY  # type: ignore[no-untyped-call]
    named = re.search(r"failed with error code (\d+)", str(error))
    return named is not None and int(named[1]) in _BUSY
