"""`Runs`: what a function that trains several trials at once holds."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

from cfgutil._run.pipeline.call import Call
from cfgutil._run.pipeline.shares import shares_of
from cfgutil._run.run import Run, live_run


class Runs(Sequence[Run]):
    """The runs of the trials in one call of a sweep with `together`, in the order of their configs.

    >>> import dataclasses, numpy, tempfile
    >>> from cfgutil import sweep
    >>> Train = dataclasses.make_dataclass("Train", [("lr", float, 0.1)])
    >>> def train(configs, runs):
    ...     losses = numpy.array([[config.lr, config.lr / 2] for config in configs])
    ...     runs.log({"loss": losses}, step=[0, 1])
    ...     return losses[:, -1]
    >>> results = sweep.run(train, Train, sweep.combine(lr=[1, 2]), tempfile.mkdtemp(), together=["lr"])
    >>> [result.value for result in results]
    [0.5, 1.0]
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs = tuple(runs)

    def log(self, values: Any, step: Any = None) -> None:
        """Like `Run.log`, for values whose first axis is the trials. `step` is the same for all of them.

        A run that the trainer has closed is passed over, so one trial can be given up while the others go on.
        """
        lives = list(map(live_run, self._runs))
        takers = {index: live for index, live in enumerate(lives) if not live.was_closed}
        for live in takers.values() or lives:
            live.check()
        shares = shares_of(Call(values, step, trials=len(lives)), len(lives))
        for index, live in takers.items():
            live.put_share(shares[index])

    def flush(self) -> None:
        """Wait until all that was logged is safely on the disk or in the bucket, for each of the runs."""
        for run in self._runs:
            run.flush()

    def __len__(self) -> int:
        return len(self._runs)

    @overload
    def __getitem__(self, index: int) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> "Runs": ...
    def __getitem__(self, index: int | slice) -> "Run | Runs":
        return Runs(self._runs[index]) if isinstance(index, slice) else self._runs[index]

    def __repr__(self) -> str:
        return f"<Runs of {len(self)} trials>"
