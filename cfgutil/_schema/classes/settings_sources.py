"""Where a `BaseSettings` reads its values. Its own `__init__` may decide that, as by `_env_prefix`."""

import inspect
import threading
from typing import Any

_HOOK = "settings_customise_sources"
_LOCK = threading.RLock()


class _Found(BaseException):
    """It ends a construction once the sources are known, past any `except Exception` in the class."""


def sources_of(cls: Any) -> list[Any]:
    """The class is called as far as its hook for sources, so nothing is validated. Raises ValueError."""
    with _LOCK:
        own, hook, thread = vars(cls).get(_HOOK), getattr(cls, _HOOK), threading.current_thread()

        def intercept(called: type, *arguments: Any, **named: Any) -> Any:
            sources = hook.__func__(called, *arguments, **named)
            if called is cls and threading.current_thread() is thread:
                raise _Found(*(source for source in sources if source is not named.get("init_settings")))
            return sources

        setattr(cls, _HOOK, classmethod(intercept))
        try:
            cls(**dict.fromkeys(_required_by(cls.__init__)))
        except _Found as found:
            return list(found.args)
        except Exception as error:
            problem = f"{cls.__name__}() raises {error!r} before it reads the environment"
            raise ValueError(f"{problem}; let its __init__ do without arguments") from None
        finally:
            if own:
                setattr(cls, _HOOK, own)
            else:
                delattr(cls, _HOOK)
    return []


def _required_by(init: Any) -> list[str]:
    _, *parameters = inspect.signature(init).parameters.values()
    named = (each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return [each.name for each in named if each.default is each.empty]
