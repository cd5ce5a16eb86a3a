"""A sweep's Optuna study. One of its trials is called a draw here, since two may stand for one of ours."""

import copy
import functools
import math
import random
import threading
from typing import Any, Literal

from cfgutil._folders import Folder
from cfgutil._run.store import claim
from cfgutil._run.store.run_info import refuse_newer_format
from cfgutil._support.patience import patiently
from cfgutil._support.text import printable
from cfgutil.sweep._folder import ATTEMPTS
from cfgutil.sweep._outcome import Outcome
from cfgutil.sweep._search.space import DamagedStudy, Search, locks_in

FILE = "study.log"
FORMAT = 1
_NAME = "sweep"
_GOAL = "cfgutil"


class Study:
    def __init__(self, root: Folder, search: Search, call: str) -> None:
        """`call` is unique to one call of the sweep, or to one job."""
        if root.local is None:
            raise ValueError(
                f"a search cannot be kept in a bucket, since its study is a file that all workers append to;"
                f" use a local or shared file system in place of {root}"
            )
        self._root = root
        self._path = root.local / FILE
        self._history = root / f"{ATTEMPTS}/{FILE}"
        self._search = search
        self._call = call
        new_locks = {id(lock): threading.Lock() for lock in locks_in(search.sampler)}
        self._sampler = copy.deepcopy(search.sampler, new_locks)
        self._own_draws = 0

    @functools.cached_property
    def _storage(self) -> Any:
        from cfgutil.sweep._search.journal import open_journal

        return open_journal(self._path, self._call)

    def locked(self) -> claim.Claim:
        """Hold this to count and then ask. Workers that did so side by side would draw too many."""
        return patiently(
            lambda: claim.acquire(self._history, math.inf), f"{printable(str(self._root))} cannot be written"
        )

    def exists(self) -> bool:
        return any(study.study_name == _NAME for study in self._storage.get_all_studies())

    def create(self) -> None:
        import optuna

        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces each new study.
        try:
            optuna.create_study(storage=self._storage, study_name=_NAME, direction=self._direction())
        finally:
            optuna.logging.set_verbosity(verbosity)

    def set_aside(self) -> None:
        """Keep a copy, and delete the study. Other processes have the journal open, so that must stay."""
        self._history.write(self._history.free_name("{}.log"), self._root.read(FILE))
        try:
            self._storage.delete_study(self._storage.get_study_id_from_name(_NAME))
        except DamagedStudy:
            self._root.remove(FILE)

    def check_goal(self, space: dict[str, Any]) -> None:
        """Record what is searched for, or refuse a change. Optuna would mix the old scores with the new."""
        study = self._load()
        goal = {"format": FORMAT, "metric": self._search.metric, "space": space}
        if _GOAL not in study.user_attrs:
            study.set_user_attr(_GOAL, goal)
        old = study.user_attrs[_GOAL]
        refuse_newer_format(old, FORMAT, f"{self._root}/{FILE}")
        if not (isinstance(old, dict) and isinstance(old.get("space"), dict) and "metric" in old):
            raise self.refusal([f"its attribute {_GOAL!r} is damaged"])
        changes = _changed_axes(old["space"], space)
        if old["metric"] != goal["metric"]:
            changes.append(f"the metric: {old['metric']!r} -> {goal['metric']!r}")
        if study.direction.name.lower() != self._direction():
            changes.append(f"the direction: {study.direction.name.lower()} -> {self._direction()}")
        if changes:
            raise self.refusal(changes)

    def refusal(self, changes: list[str]) -> ValueError:
        return ValueError(
            "\n  ".join([f"{self._root} holds another search:", *changes])
            + "\nChoose another directory, or pass rerun=True to set that search aside."
        )

    def draws(self, *states: str) -> list[Any]:
        """Optuna's frozen trials. By default all but those that a user has enqueued and nobody has taken."""
        from optuna.trial import TrialState

        wanted = tuple(TrialState[name] for name in states or ("COMPLETE", "PRUNED", "FAIL", "RUNNING"))
        study_id = self._storage.get_study_id_from_name(_NAME)
        return list(self._storage.get_all_trials(study_id, deepcopy=False, states=wanted))

    def draw(self, number: int) -> Any:
        return self._storage.get_trial(self._id_of(number))

    def ask(self, count: int) -> Any:
        """A new live draw, with no parameters yet. `count` is how many there are."""
        study = self._load(self._sampler_for(count))
        self._own_draws += 1
        return study.ask()

    def take_over(self, number: int) -> Any:
        """The live draw of that number, whichever process began it."""
        import optuna

        return optuna.trial.Trial(self._load(), self._id_of(number))

    def report(self, number: int, step: int, value: float) -> bool:
        """Record a value, and return whether the pruner gives the draw up.

        Optuna's own `report` keeps a step's first value, and pruners look at the highest step. A trainer that
        has gone back to a checkpoint is to be judged by where it stands now.
        """
        self._storage.set_trial_intermediate_value(self._id_of(number), step, float(value))
        draw = copy.copy(self.draw(number))
        draw.intermediate_values = {at: each for at, each in draw.intermediate_values.items() if at <= step}
        study = self._load()
        return bool(study.pruner.prune(study, draw))

    def _id_of(self, number: int) -> int:
        study_id = self._storage.get_study_id_from_name(_NAME)
        return int(self._storage.get_trial_id_from_study_id_trial_number(study_id, number))

    def tell(self, number: int, outcome: Outcome) -> None:
        from optuna.trial import TrialState

        states = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
        score = outcome.score if outcome.status == "finished" else None
        try:
            self._load(self._sampler).tell(number, score, states[outcome.status], skip_if_finished=True)
        except RuntimeError as error:
            # A sampler that has tried a whole grid asks Optuna's own loop to stop, once the result is stored.
            if "Study.stop" not in str(error):
                raise

    def _sampler_for(self, count: int) -> Any:
        """Samplers with one seed draw the same points, in two workers or after a restart."""
        from optuna.samplers import TPESampler

        seed = self._search.seed
        if self._sampler is None:
            return TPESampler(seed=None if seed is None else random.Random(f"{seed} {count}").getrandbits(32))
        if count != self._own_draws:
            self._sampler.reseed_rng()
        return self._sampler

    def _load(self, sampler: Any = None) -> Any:
        import optuna

        return optuna.load_study(
            study_name=_NAME,
            storage=self._storage,
            sampler=sampler or optuna.samplers.RandomSampler(),
            pruner=self._search.pruner or optuna.pruners.NopPruner(),
        )

    def _direction(self) -> Literal["maximize", "minimize"]:
        return "maximize" if self._search.maximize else "minimize"


def _changed_axes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    changed = (path for path in old | new if not _is_same_axis(old.get(path), new.get(path)))
    return [f"the space of {path}: {_shown(old.get(path))} -> {_shown(new.get(path))}" for path in changed]


def _is_same_axis(old: Any, new: Any) -> bool:
    return old is not None and new is not None and old.keys() == new.keys() and _agree(old, new)


def _agree(old: Any, new: Any) -> bool:
    """A choice may be an instance, whose class may have gained a field. A dict's keys are in its label."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_agree(old[key], new[key]) for key in old.keys() & new.keys())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_agree, old, new))
    return repr(old) == repr(new)


def _shown(axis: Any) -> str:
    if axis is None:
        return "absent"
    if "values" in axis:
        return repr(axis["values"])
    step = f" in steps of {axis['step']}" if axis["step"] not in (None, 1) else ""
    return f"{axis['low']} to {axis['high']}{step}{', on a log scale' if axis['log'] else ''}"
