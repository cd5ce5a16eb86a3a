"""What a path means when it is an argument: the same in every function of the package."""

import os
import re
from pathlib import Path

from cfgutil._support.text import printable

_URL = re.compile(r"[A-Za-z][\w+.-]+(::[\w+.-]+)*://")
# `Path("gs://bucket")` has lost one of its slashes.
_MANGLED_URL = re.compile(r"(gs|gcs|s3a?|az|abfss?|hdfs|hf|https?|file):/(?!/)")


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def refuse_mangled_url(text: str) -> None:
    """It would otherwise be taken for a local folder called `gs:`."""
    if _MANGLED_URL.match(text):
        raise ValueError(
            f"{printable(text)} is a URL that has lost a slash, as one does in a pathlib.Path;"
            " pass it as a str or an epath.Path"
        )


def local_path(path: str | os.PathLike[str], what: str = "a run's directory") -> Path:
    """The path with `~` expanded, and absolute, so that a later `os.chdir` does not move it."""
    text = os.fsdecode(path)
    if is_url(text) or _MANGLED_URL.match(text):
        raise ValueError(
            f"{what} must be on a local or mounted file system, and {text} is a URL;"
            " log to a local folder, and copy that"
        )
    if not text:
        raise ValueError(f"{what} cannot be an empty string; pass None to write no files")
    return Path(text).expanduser().absolute()
