"""How an attempt ended."""

import traceback
from typing import NamedTuple, Self

from cfgutil._support.known_secrets import SECRETS
from cfgutil._support.text import cut

_LONGEST_TEXT = 100_000


class Ending(NamedTuple):
    """How an attempt ended. `error` is the class of an exception, or the name of a signal."""

    status: str = "finished"
    error: str | None = None
    message: str | None = None
    traceback: str | None = None

    @classmethod
    def of(cls, error: BaseException | None) -> Self:
        if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
            return cls()
        try:
            message = str(error)
        except Exception:  # The user's own `__str__` must not keep the run from closing.
            message = ""
        lines = "".join(traceback.format_exception(error)).rstrip()
        masked = SECRETS.masked(message)
        if masked != message:  # It may be a secret that is too short to be looked for in other text.
            lines = lines.replace(f": {message}", f": {masked}")
        return cls("failed", type(error).__name__, masked, SECRETS.masked_inside(lines))

    def shortened(self) -> Self:
        """The end of a traceback says the most."""
        return self._replace(
            message=self.message and cut(self.message, _LONGEST_TEXT),
            traceback=self.traceback and self.traceback[-_LONGEST_TEXT:],
        )
