"""An attempt's record: its entry in run_info.json, and the config and the diff that go with it."""

import sys
from collections.abc import Callable

from cfgutil._code.version import Code, named
from cfgutil._console.logs import inform, logger
from cfgutil._folders import Folder
from cfgutil._run.store import run_info, surroundings
from cfgutil._run.store.ending import Ending
from cfgutil._run.store.opening import Opening
from cfgutil._run.store.run_info import AttemptInfo, RunInfo
from cfgutil._support.text import printable

Write = Callable[[str, str | bytes], None]


class AttemptRecord:
    """Nothing is written before `save`, so that an attempt can still leave a run as it found it."""

    def __init__(self, folder: Folder, attempt_id: str, opening: Opening, earlier: RunInfo | None) -> None:
        """Raises `ValueError` if the folder holds a run with another config."""
        self.is_saved = False
        self._folder = folder
        self._opening = opening
        self._earlier = earlier
        self._files: dict[str, bytes] = {}
        self._kept_config: str | None = None
        self._news: str | None = None
        self._provenance = surroundings.provenance()
        self._modules = len(sys.modules)
        if opening.config is not None:
            self._plan_config()
        facts = opening.about | self._provenance.describe()
        if opening.parent is not None and earlier is None:
            facts["parent_settings"] = opening.parent.settings_unlike(opening.config)
        self._own = AttemptInfo(id=attempt_id, status="running", started=run_info.now(), **facts)
        self._saved_own: AttemptInfo | None = None
        if opening.save_diff:
            self._plan_diff()

    def place(self, start: int, inherited: RunInfo | None) -> None:
        """Say where the attempt's rows begin. `inherited` is the record of rows that were just copied."""
        if inherited is not None and self._opening.parent is not None:
            self.info = inherited.branch(self._opening.parent.name, self._own, start)
        elif self._earlier is None:
            self.info = RunInfo.of(self._own)
        elif self._opening.is_addition:
            self.info = self._earlier.with_addition(self._own, start)
        else:
            self.info = self._earlier.with_attempt(self._own, start, self._kept_config)
        latest = self.info.latest
        self._own = latest.additions[-1] if self._opening.is_addition else latest

    def save(self, write: Write) -> None:
        """Write what has changed. After a failure it can be called again."""
        for name in list(self._files):
            write(name, self._files[name])
            del self._files[name]
        if self._own is not self._saved_own:
            write(run_info.FILE, self._text())
            self._saved_own = self._own
        if self._news and not self.is_saved:
            inform(self._news)
        self.is_saved = True

    def refresh(self) -> None:
        """Note what has become known since the opening. A killed run never reaches its end to do so."""
        machine = self._own.machine or {}
        if machine["accelerators"] is None and (accelerators := surroundings.accelerators()):
            self._own = self._own.changed(machine=machine | {"accelerators": accelerators})
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            code = self._provenance.code().added_to(Code.read(self._own.code)).stored()
            self._own = self._own if code == self._own.code else self._own.changed(code=code)

    def end(self, ending: Ending, size: int) -> None:
        self._own = self._own.after(ending).changed(metrics_end=size)

    def is_the_latest(self) -> bool:
        """Whether no other attempt has begun since this one."""
        known = self.info if self.is_saved else self._earlier
        found = run_info.read(self._folder)
        return known is not None and found.spans(0)[-1].id == known.spans(0)[-1].id

    def announce(self, last_step: int | None) -> None:
        """Say what becomes of the run that was here."""
        if self._earlier is None:
            return
        place = printable(str(self._folder))
        verb = "Adding to" if self._opening.is_addition else "Continuing"
        sentences = [f"{verb} the run in {place}"]
        if last_step is not None:
            sentences[0] += f", which last logged step {last_step}"
        if not self._opening.is_addition:
            if last_step is not None and self._earlier.status == "finished":
                number = len(self._earlier.attempts)
                sentences.append(f"It had finished, and stays as it was in {place}@{number}")
            then = Code.read(self._earlier.latest.code)
            changed = then and then.changes(self._provenance.code().with_unloaded([then]))
            if changed:
                sentences.append(f"Its code has changed since then: {printable(named(changed))}")
        inform(". ".join(sentences))

    def _text(self) -> str:
        latest = self._own
        if self._opening.is_addition:
            latest = self.info.latest.changed(additions=(*self.info.latest.additions[:-1], self._own))
        return self.info.with_latest(latest).text()

    def _plan_config(self) -> None:
        from cfgutil._run.store import config_file

        config, may_differ = self._opening.config, self._opening.allow_config_change
        if self._opening.is_addition:
            config_file.check(self._folder, config, may_differ)
        else:
            plan = config_file.plan(self._folder, config, may_differ, is_restart=self._earlier is not None)
            self._files, self._kept_config, self._news = plan

    def _plan_diff(self) -> None:
        git = self._own.git
        if git is None or git["commit"] is None:
            logger.warning("save_diff has no effect, as the program is in no git repository with a commit")
            return
        if not git["dirty"]:
            return
        diff = self._provenance.diff
        if diff is None or len(diff) > surroundings.MOST_DIFF_BYTES:
            reason = "git could not give it" if diff is None else "it is larger than 1 MiB"
            logger.warning("The uncommitted diff is not saved: %s", reason)
            return
        git["diff"] = f"diff-{self._own.id}.patch" if self._folder.has("diff.patch") else "diff.patch"
        self._files[git["diff"]] = diff
