"""One call of `log` for several trials: it is copied and fetched once, and each run gets its share."""

import threading

from cfgutil._run.pipeline.call import Call, Fetched


class _Whole:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.fetched: Fetched | None = None
        self.fetching = threading.Lock()


class _Share(Call):
    def __init__(self, whole: _Whole, index: int) -> None:
        self._whole = whole
        self._index = index
        self.is_stacked = whole.call.is_stacked
        # The whole stays in memory for as long as any share waits.
        self.nbytes = whole.call.nbytes

    def is_ready(self) -> bool:
        return self._whole.fetched is not None or self._whole.call.is_ready()

    def fetch(self) -> Fetched:
        whole = self._whole
        with whole.fetching:
            whole.fetched = whole.fetched or whole.call.fetch()
        return whole.fetched.of_trial(self._index)


def shares_of(call: Call, trials: int) -> list[Call]:
    whole = _Whole(call)
    return [_Share(whole, index) for index in range(trials)]
