"""Replacing a file so that a reader, or a crash, sees the old content or the new and never a part."""

import contextlib
import errno
import os
import re
from collections.abc import Iterable

DRAFT = re.compile(r"\.[0-9a-f]{12}\.tmp")
"""The name of a file that is being written, or whose writer was killed."""


def draft_name() -> str:
    return f".{os.urandom(6).hex()}.tmp"


def write_atomically(
    path: str | os.PathLike[str], content: str | bytes | Iterable[bytes], *, durably: bool = True
) -> None:
    """Replace the file at `path`. A link keeps pointing at it, and it keeps its permissions."""
    data = content.encode() if isinstance(content, str) else content
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    draft = os.path.join(os.path.dirname(target), draft_name())
    try:
        with open(draft, "xb") as file:
            with contextlib.suppress(OSError):
                os.chmod(draft, os.stat(target).st_mode)
            file.writelines([data] if isinstance(data, bytes) else data)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        _replace(draft, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno is not None:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def _replace(draft: str, target: str) -> None:
    try:
        os.replace(draft, target)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP):
            raise
        raise OSError(
            error.errno,
            "this file system cannot rename a file, so none can be replaced safely. If it is a mounted"
            " bucket, give its gs:// or s3:// URL in place of the path",
        ) from None
