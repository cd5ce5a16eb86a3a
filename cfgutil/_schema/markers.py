"""The markers that users put inside `Annotated`, and the one that stands for a name that was not found."""

from collections.abc import Callable

__all__ = ["Incidental", "Public", "Renamed", "Secret"]


class Renamed:
    """Marks a field whose old keys are still read, with a warning.

    A name with a dot is a path from the top of the config. On a class in a union, it is the class's old name.

    >>> import cfgutil, dataclasses, typing
    >>> @dataclasses.dataclass
    ... class Optim:
    ...     lr: typing.Annotated[float, cfgutil.Renamed("learning_rate")] = 0.1
    >>> cfgutil.load(Optim, {"learning_rate": 0.5})
    Optim(lr=0.5)
    """

    def __init__(self, *old_names: str) -> None:
        if not old_names or not all(isinstance(name, str) for name in old_names):
            raise TypeError('Renamed takes the old names of the field, as in Renamed("learning_rate")')
        self._old_names = old_names

    def __repr__(self) -> str:
        return f"Renamed({', '.join(map(repr, self._old_names))})"


class Secret:
    """Marks a field that is masked in help, errors and diffs, and left out of everything that is recorded.

    >>> import cfgutil, dataclasses, typing
    >>> @dataclasses.dataclass
    ... class Hub:
    ...     token: typing.Annotated[str, cfgutil.Secret] = ""
    ...     repo: str = "models"
    >>> cfgutil.to_dict(Hub(token="abc"))
    {'repo': 'models'}
    """


class Public:
    """Marks a field that holds no secret, though its name or its value looks like a credential.

    >>> import cfgutil, dataclasses, typing
    >>> @dataclasses.dataclass
    ... class Puzzle:
    ...     password: typing.Annotated[str, cfgutil.Public] = "sesame"
    >>> cfgutil.to_dict(Puzzle())
    {'password': 'sesame'}
    """


class Incidental:
    """Marks a field or section that does not change a run's result, such as an output folder.

    It is saved and shown, but is no part of a fingerprint, a trial's identity or a restart's check.

    >>> import cfgutil, dataclasses, typing
    >>> @dataclasses.dataclass
    ... class Train:
    ...     lr: float = 0.1
    ...     log_every: typing.Annotated[int, cfgutil.Incidental] = 10
    >>> cfgutil.fingerprint(Train(log_every=1)) == cfgutil.fingerprint(Train())
    True
    """


class Unresolved:
    """Marks the `Any` that stands for this text. `resolves` says whether it has been defined since."""

    def __init__(self, text: str, resolves: Callable[[], bool]) -> None:
        self.text = text
        self.resolves = resolves
