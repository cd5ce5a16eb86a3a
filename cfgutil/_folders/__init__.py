"""A folder, on a disk or in a bucket. Runs and sweeps reach their files through nothing else."""

import os
import re

from cfgutil._folders.absences import trusting_listings
from cfgutil._folders.bucket import SCHEMES, Bucket
from cfgutil._folders.disk import Disk
from cfgutil._folders.folder import Folder, Listing, Stat
from cfgutil._folders.surveys import surveying
from cfgutil._support.local_paths import is_url, local_path, refuse_mangled_url
from cfgutil._support.text import printable

__all__ = ["Bucket", "Folder", "Listing", "Stat", "is_url", "open_folder", "surveying", "trusting_listings"]


def open_folder(place: str | os.PathLike[str]) -> Folder:
    """The folder at a path, a URL, an `epath.Path` or a saved run. It need not exist, and nothing is read."""
    if isinstance(place, Folder):
        return place
    text = os.fsdecode(place)
    refuse_mangled_url(text)
    if not is_url(text):
        return Disk(local_path(text))
    scheme, _, rest = text.partition("://")
    if scheme not in SCHEMES:
        raise ValueError(
            f"{printable(text)} cannot hold runs; give a local or mounted folder, or a gs:// or s3:// URL"
        )
    parts = [part for part in rest.split("/") if part not in ("", ".")]
    if not re.match(r"\w[\w.-]*(/|\Z)", rest) or ".." in parts:
        raise ValueError(f"{printable(text)} is not a URL of the form {scheme}://bucket/folder")
    return SCHEMES[scheme](scheme, "/".join(parts))
