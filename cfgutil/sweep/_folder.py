"""What a sweep keeps for one trial: trial.json beside the run's files, a claim, and earlier attempts."""

import contextlib
import errno
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from cfgutil._folders import Folder
from cfgutil._points import Point
from cfgutil._run.read.stored_run import StoredRun
from cfgutil._run.store import claim, moves, run_info
from cfgutil._run.store.claim import Claim
from cfgutil._support.patience import is_passing, patiently
from cfgutil._support.text import printable
from cfgutil.sweep import _return_value
from cfgutil.sweep._outcome import Outcome

T = TypeVar("T")

FILE = "trial.json"
FORMAT = 1
ATTEMPTS = ".attempts"
_STALLS = "stalls.json"


class Record(NamedTuple):
    """The content of trial.json. An attempt writes it as it begins, and again as it ends."""

    outcome: Outcome
    overrides: Point
    attempt_id: str | None


class TrialFolder:
    def __init__(self, root: Folder, name: str) -> None:
        self.name = name
        self.run = root / name
        self._history = root / f"{ATTEMPTS}/{name}"

    def claim(self, patience_secs: float = 0) -> Claim:
        """Keep other processes from running the trial, or raise `Busy`.

        The run's own claim is not enough. It moves when the folder is set aside, and it is released before
        the outcome is written.
        """
        return claim.acquire(self._history, patience_secs)

    def is_claimed(self) -> bool:
        return claim.is_held(self._history)

    def is_in_use(self) -> bool:
        """Whether a sweep runs the trial, or anything else has its run open."""
        return self.is_claimed() or claim.is_held(self.run)

    def patiently(self, call: Callable[[], T], *, keeps_a_result: bool = False) -> T:
        """Outlast a full disk or an outage. To keep a trial's result, wait for as long as that takes."""
        what = f"{printable(str(self.run))} cannot be used"
        if keeps_a_result:
            return patiently(call, what, seconds=math.inf, may_pass=_may_be_mended)
        return patiently(call, what)

    def was_ever_claimed(self) -> bool:
        return self._history.exists()

    def is_foreign(self) -> bool:
        """Whether it holds what no sweep has made. `run_directory` names a run as a trial is named."""
        if self.run.has(FILE) or moves.is_under_way(self.run):
            return False
        files, folders = self.run.list()
        if not self.was_ever_claimed():
            return bool(files or folders)
        with contextlib.suppress(FileNotFoundError, ValueError):
            return bool(run_info.read(self.run).latest.name != self.name)
        return False

    def reserve(self) -> Claim | None:
        """Keep other processes from handing the trial out, while a worker starts up and claims it."""
        reservation = self._history / "reservation"
        if claim.is_held(reservation):
            return None
        try:
            return claim.acquire(reservation)
        except claim.Busy:
            return None

    def finish_move(self) -> None:
        """Complete a `set_aside` that was cut short."""
        moves.finish(self.run)

    def set_aside(self) -> None:
        """Move an earlier attempt away, checkpoints and all, so that none of it is lost or reused."""
        moves.set_aside(self.run, self._history)

    def read(self) -> Record | None:
        """None if no attempt has begun, or if the file is damaged."""
        stored = self.run.read_json(FILE)
        if stored is None:
            return None
        run_info.refuse_newer_format(stored, FORMAT, f"{self.run}/{FILE}")
        with contextlib.suppress(TypeError, ValueError):
            return None if moves.is_under_way(self.run) else _decoded(stored)
        return None

    def outcome(self) -> Outcome:
        """How the last attempt ended. One that is under way, or that never began, counts as interrupted."""
        record = self.read()
        return (
            Outcome("interrupted") if record is None or record.outcome.status == "running" else record.outcome
        )

    def write(self, record: Record) -> None:
        text = json.dumps(_encoded(record), indent=2) + "\n"
        # A trial with a torn record counts as interrupted, so the first one is not worth a wait for the disk.
        if record.outcome.status != "running" or not self.run.create(FILE, text):
            self.run.write(FILE, text)

    def amend(self, outcome: Outcome) -> None:
        """Replace the outcome of the last attempt, which has ended."""
        record = self.read()
        if record is not None:
            self.write(record._replace(outcome=outcome))
            if outcome.status == "failed" and self.run.has(run_info.FILE):
                self._fail_run(outcome)

    def _fail_run(self, outcome: Outcome) -> None:
        """A run that the sweep has cut short, as at a timeout, knows only that it was interrupted."""
        with contextlib.suppress(claim.Busy, ValueError), claim.acquire(self.run):
            info = run_info.read(self.run)
            if info.status in ("running", "interrupted"):
                self.run.write(run_info.FILE, info.with_latest(info.latest.after(outcome.ending)).text())

    def reopen(self, *, even_if_finished: bool = False) -> Outcome:
        """Let a failed or pruned trial be handed out again. Return how it stands then."""
        with contextlib.suppress(claim.Busy), self.claim():
            outcome = self.outcome()
            if outcome.has_ended and (even_if_finished or outcome.status != "finished"):
                self.amend(outcome._replace(status="interrupted", score=None))
        return self.outcome()

    def saved_run(self) -> StoredRun | None:
        return StoredRun(self.run) if self.run.has(run_info.FILE) else None

    def note_stall(self) -> int:
        """Note an attempt that was cut short. Return how many in a row have logged no step that is new."""
        furthest, count = self._stalls()
        step = self._last_step()
        count = 0 if step > furthest else count + 1
        self._history.write(_STALLS, json.dumps({"step": max(step, furthest), "count": count}))
        return count

    def forget_stalls(self) -> None:
        self._history.remove(_STALLS)

    def _stalls(self) -> tuple[int, int]:
        """The furthest step so far, and how many attempts in a row have not passed it."""
        match self._history.read_json(_STALLS):
            case {"step": int(furthest), "count": int(count)}:
                return furthest, count
        return -1, 0

    def _last_step(self) -> int:
        with contextlib.suppress(ValueError):  # A damaged run has not got further.
            run = self.saved_run()
            if run is not None:
                return max((digest.step for digest in run.digests().values()), default=-1)
        return -1


def _may_be_mended(error: BaseException) -> bool:
    """A login that has expired, or a limit on the size of files, is the user's to see to."""
    return is_passing(error) or getattr(error, "errno", None) in (errno.EACCES, errno.EFBIG, errno.EROFS)


def _encoded(record: Record) -> dict[str, Any]:
    outcome = record.outcome
    stored: dict[str, Any] = {"format": FORMAT, "status": outcome.status}
    if outcome.status == "finished":
        stored["value"] = outcome.value
    if outcome.error is not None:
        stored["error"] = outcome.error
    if outcome.score is not None:
        stored["score"] = outcome.score
    stored |= {"overrides": record.overrides, "attempt": record.attempt_id}
    return {key: _return_value.encode(value) for key, value in stored.items()}


def _decoded(stored: Any) -> Record | None:
    content = _return_value.decode(stored)
    match content:
        case {"status": "finished", "value": _} | {"status": "pruned" | "failed" | "interrupted" | "running"}:
            outcome = Outcome(
                content["status"], content.get("value"), content.get("error"), content.get("score")
            )
            if isinstance(outcome.error, str | None) and isinstance(outcome.score, float | int | None):
                return Record(outcome, dict(content.get("overrides", {})), content.get("attempt"))
    return None
