"""What a path means when it is an argument: the same in every function that writes to a local disk."""

import os
import re
from pathlib import Path

# `Path("gs://bucket")` has already lost one of its slashes.
_URL = re.compile(r"[A-Za-z][\w+.-]+(::[\w+.-]+)*://|(gs|gcs|s3a?|az|abfss?|hdfs|hf|https?|file):/")


def local_path(path: str | os.PathLike[str], what: str = "a run's directory") -> Path:
    """The path with `~` expanded, and absolute, so that a later `os.chdir` does not move it."""
    text = os.fsdecode(path)
    if _URL.match(text):
        raise ValueError(
            f"{what} must be on a local or mounted file system, and {text} is a URL;"
            " log to a local folder, and copy that"
        )
    if not text:
        raise ValueError(f"{what} cannot be an empty string; pass None to write no files")
    return Path(text).expanduser().absolute()
