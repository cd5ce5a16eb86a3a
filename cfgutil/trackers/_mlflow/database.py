"""MLflow's SQLite store: making one, and moving one."""

import contextlib
import functools
import os
import sqlite3
import uuid
from pathlib import Path

from cfgutil._support.atomic import draft_name, write_atomically
from cfgutil._support.extras import require


def uri_of(path: Path) -> str:
    return str(require("sqlalchemy", extra="mlflow").URL.create("sqlite", database=str(path)))


def path_in(uri: str) -> Path | None:
    """The file that a tracking URI names, if it is a SQLite store."""
    if not uri.startswith("sqlite:///"):
        return None
    name = require("sqlalchemy", extra="mlflow").make_url(uri).database
    return Path(name).absolute() if name and not name.startswith((":memory:", "file:")) else None


def create(path: Path) -> None:
    """Make an empty store unless there is one.

    Left to MLflow that takes seconds, and a kill or a second trial in the middle of it would ruin the file.
    """
    # MLflow never closes a pool's connections, and a sweep would run out of file descriptors.
    os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(draft_name())
    write_atomically(draft, _empty())
    try:
        os.link(draft, path)
    except OSError:  # Another trial was quicker, or this file system has no links.
        if not path.exists():
            draft.replace(path)
    draft.unlink(missing_ok=True)


@functools.cache
def _empty() -> bytes:
    """It is made in memory, since on a disk each of MLflow's hundreds of changes would wait for a sync."""
    name = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with contextlib.closing(sqlite3.connect(name, uri=True)) as store:
        require("mlflow", extra="mlflow").MlflowClient(f"sqlite:///{name}&uri=true")
        return store.serialize()


def point_artifacts_at(path: Path, root: str) -> None:
    """A store keeps the whole address of its artifacts, and MLflow has no call that changes one."""
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        ours = "artifact_location LIKE '%/mlflow/artifacts' AND artifact_location != :root"
        moved = f"SELECT run_uuid FROM runs JOIN experiments USING (experiment_id) WHERE {ours}"
        for (run_id,) in store.execute(moved, {"root": root}).fetchall():
            address = f"{root}/{run_id}/artifacts"
            store.execute("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", (address, run_id))
            _forget_address(run_id)
        store.execute(f"UPDATE experiments SET artifact_location = :root WHERE {ours}", {"root": root})


def _forget_address(run_id: str) -> None:
    """The client remembers it for as long as the process lives, and has no public way to forget."""
    from mlflow.tracking._tracking_service import utils

    getattr(utils, "_artifact_repos_cache", {}).pop(run_id, None)
