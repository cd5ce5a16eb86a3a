"""Keeping a sweep from reusing or resuming trials that other code has made."""

from collections.abc import Collection
from typing import NamedTuple

from cfgutil._code.version import FUNCTION, Code, named
from cfgutil._console.logs import logger
from cfgutil._run.store import accepted_code, run_info
from cfgutil._run.store.run_info import AttemptInfo
from cfgutil._support.text import listed, printable
from cfgutil.sweep._folder import TrialFolder
from cfgutil.sweep._plan import Plan


class _Stored(NamedTuple):
    folder: TrialFolder
    attempt: AttemptInfo
    code: Code


def check_imports(plan: Plan) -> None:
    """Trials in this process would run the old code, and those in a worker the new."""
    if plan.scope.outdated and plan.accept_code is not True:
        raise RuntimeError(
            f"{listed(plan.scope.outdated)} changed after this program imported it, so the trials would not"
            " run the code that is in the file. Reload it with importlib.reload, run again the imports of"
            " names from it, and those of modules that use them; or restart the program or the kernel"
        )


def check_stored(plan: Plan, names: Collection[str], *, statuses: Collection[str]) -> None:
    """Raise if any of these trials that has one of `statuses` is of other code, unless that is accepted."""
    today, other = _of_other_code(plan, names, statuses)
    if other and plan.accept_code not in (True, today.hash):
        raise ValueError("\n".join(map(printable, _refusal(plan, today, other, names))))
    for folder, attempt, code in other:
        accepted_code.accept(folder.run, attempt, code, today)


def warn_of_edits(plan: Plan, names: Collection[str]) -> None:
    """A worker imports the files when it starts, so the trials of one call may have different code."""
    today, other = _of_other_code(plan, names, ["finished", "pruned"])
    if other:
        changed = sorted({key for stored in other for key in stored.code.changes(today)})
        message = (
            f"The code was edited during the sweep, so its trials have not all run the same {named(changed)}"
        )
        logger.warning("%s", printable(message))


def set_aside_unfinished(plan: Plan, names: Collection[str]) -> None:
    """A rerun must not take up the checkpoints of other code either."""
    for stored in _of_other_code(plan, names, ["interrupted"] if plan.resume else [])[1]:
        with stored.folder.claim():
            stored.folder.set_aside()


def _of_other_code(
    plan: Plan, names: Collection[str], statuses: Collection[str]
) -> tuple[Code, list[_Stored]]:
    def read(folder: TrialFolder) -> _Stored | None:
        try:
            attempt = run_info.read(folder.run).latest
        except (FileNotFoundError, ValueError):
            return None
        status = folder.outcome().status
        # `submit` marks a failed trial as interrupted when it queues it again.
        is_kept = status in statuses and (status, attempt.status) != ("interrupted", "failed")
        code = accepted_code.code_of(folder.run, attempt) if is_kept else None
        return code and _Stored(folder, attempt, code)

    found = list(filter(None, plan.root.map(read, list(map(plan.folder, names)))))
    today = plan.scope.code().with_unloaded(stored.code for stored in found)
    return today, [stored for stored in found if stored.code.changes(today)]


def _refusal(plan: Plan, today: Code, other: list[_Stored], names: Collection[str]) -> list[str]:
    changed = {key for stored in other for key in stored.code.changes(today)}
    count = "1 trial" if len(other) == 1 else f"{len(other):,} trials"
    lines = [f"{plan.root} holds {count} of other code: {listed([each.folder.name for each in other], 3)}"]
    if FUNCTION in changed:
        then = next(each.code.digests[FUNCTION] for each in other if FUNCTION in each.code.changes(today))
        lines.append(f"  {_other_function(then, today.digests[FUNCTION])}")
    if changed - {FUNCTION}:
        lines.append(f"  Changed since: {named(sorted(changed - {FUNCTION}))}")
    rest = map(plan.folder, set(names) - {each.folder.name for each in other})
    done = sum(outcome.is_done for outcome in plan.root.map(TrialFolder.outcome, list(rest)))
    with_them = f" with the other {done:,} that {'has' if done == 1 else 'have'} ended," if done else ""
    return [
        *lines,
        f"Pass rerun=True to set them aside and run them again,{with_them}",
        f'or accept_code="{today.hash}" if the change does not affect their results.',
    ]


def _other_function(then: str, now: str) -> str:
    """After a function's name comes `#` and the digest of what it holds, if it holds anything."""
    old, new = (named([function.partition("#")[0]]) for function in (then, now))
    if old == new:
        return f"The function {new} has changed, or the values that it holds have."
    return f"Their function was {old}, and this one is {new}, which may be meant for another directory."
