"""Waiting for a server that is down."""

import logging
import time
from collections.abc import Callable
from typing import Any

from cfgutil._support.text import first_line

_logger = logging.getLogger(__name__)

_RETRY_SECS = 1.0


class Patience:
    """Calls until the server answers; the client alone gives up after four minutes, and loses the rows.

    The run decides how long to wait at its end.
    """

    def __init__(self, what: str) -> None:
        self._what = what
        self._has_warned = False

    def __call__(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return call(*args, **kwargs)
            except Exception as error:
                if not _is_outage(error):
                    raise
                if not self._has_warned:
                    self._has_warned = True
                    _logger.warning(
                        "MLflow takes no %s (%s); they wait until it does", self._what, first_line(error)
                    )
            time.sleep(_RETRY_SECS)


def _is_outage(error: Exception) -> bool:
    from requests.exceptions import ChunkedEncodingError, ConnectionError, RetryError, Timeout

    return isinstance(error.__context__, (ChunkedEncodingError, ConnectionError, RetryError, Timeout))
