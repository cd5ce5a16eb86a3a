"""Calling fsspec's clients for buckets: always with a time limit, also in a forked child and at exit."""

import asyncio
import contextvars
import errno
import os
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from cfgutil._support.extras import require
from cfgutil._support.processes import after_each_fork
from cfgutil._support.text import first_line

CALL_SECS = 15.0
# A call gets one more second for each of these that it moves.
_SLOWEST_BYTES_A_SEC = 100_000
_PACKAGES = {"gs": "gcsfs", "s3": "s3fs"}
_LOOP_THREADS = 4
_CALLS_AT_ONCE = 32
_NO_CONDITIONS = (
    "this store does not implement the request. A run needs conditional writes (If-None-Match) to keep two"
    " writers apart; upgrade the store, or log to a disk and copy the run up"
)


def call(scheme: str, method: str, *arguments: Any, size: int = 0, **keywords: Any) -> Any:
    """Call a method of the file system. `size` is how many bytes it moves. Every failure is an `OSError`."""
    seconds = CALL_SECS + size / _SLOWEST_BYTES_A_SEC
    url = f"{scheme}://{_key_in(method, arguments, keywords)}"
    require("fsspec", extra="cloud")
    require(_PACKAGES[scheme])
    try:
        client = _clients.get(scheme)
        if method == "call_s3":  # It leaves out who pays for the request, which the client's others send.
            keywords |= client.req_kw
        return getattr(client, method)(*arguments, timeout=seconds, **keywords)
    except TimeoutError:
        raise TimeoutError(errno.ETIMEDOUT, f"no answer within {seconds:.0f} seconds", url) from None
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, "No such file or bucket", url) from error
    except Exception as error:  # Each client has errors of its own, such as for a refused connection.
        if _may_be_the_login(error):
            _clients.drop(scheme)
        raise _translated(error, url) from error


def _key_in(method: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> str:
    if method == "call_s3":
        return f"{keywords['Bucket']}/{keywords.get('Key') or keywords['Prefix']}"
    if method == "call":
        return f"{arguments[-1]}/{keywords['prefix']}"
    return str(arguments[1 if method == "put_file" else 0])


def _s3_reply(error: Exception) -> tuple[int | None, str | None]:
    """The HTTP status, and S3's own name for the error. The reply to a HEAD request has no such name."""
    reply = getattr(error.__cause__, "response", None)
    if not isinstance(reply, dict):
        return None, None
    return reply.get("ResponseMetadata", {}).get("HTTPStatusCode"), reply.get("Error", {}).get("Code")


def _may_be_the_login(error: Exception) -> bool:
    """A client never reads its credentials again, so only a new one finds those that were renewed."""
    status, _ = _s3_reply(error)
    return (
        status in (400, 401, 403) or isinstance(error, _LoginFailed) or "Credentials" in type(error).__name__
    )


def _translated(error: Exception, url: str) -> OSError:
    """`OSError` picks its subclass by the number."""
    status, s3_code = _s3_reply(error)
    # s3fs knows a lost race only by a detail that some servers leave out.
    if isinstance(error, FileExistsError) or s3_code == "PreconditionFailed":
        return OSError(errno.EEXIST, os.strerror(errno.EEXIST), url)
    if s3_code == "ConditionalRequestConflict":
        return OSError(errno.EAGAIN, "another request for this object is under way", url)
    if status == 501:
        return OSError(errno.ENOSYS, _NO_CONDITIONS, url)
    if isinstance(error, _LoginFailed) or s3_code in ("ExpiredToken", "TokenRefreshRequired", "400"):
        return OSError(errno.EIO, f"the credentials may have expired ({first_line(error)}); renew them", url)
    # gcsfs gives a 403 as a plain error, with the missing permission on a later line.
    if isinstance(error, PermissionError) or str(error).startswith("Forbidden"):
        return OSError(errno.EACCES, " ".join(str(error).split()), url)
    return OSError(errno.EIO, first_line(error), url)


class _LoginFailed(Exception):
    pass


def map_at_once(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """After a failure, the work that has not begun is dropped."""
    callers = _clients.callers
    # If these threads waited for one another, they could all end up waiting.
    if callers is None or len(items) < 2 or threading.current_thread() in callers.threads:
        return list(map(work, items))
    context = contextvars.copy_context()
    return list(callers.map(lambda item: context.copy().run(work, item), items))


class _Workers(ThreadPoolExecutor):
    """Threads that still work at exit, when the standard pool refuses to.

    An event loop looks up host names in its pool, and a run that was left open is closed at exit.
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self.threads = [
            threading.Thread(target=self._serve, name="cfgutil-bucket-worker", daemon=True)
            for _ in range(count)
        ]
        for thread in self.threads:
            thread.start()

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, lambda: work(*arguments, **keywords)))
        return future

    def _serve(self) -> None:
        while True:
            future, work = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)


class _Clients:
    """This process's file systems, and the event loop that they run on."""

    def __init__(self) -> None:
        self._inherited: list[object] = []
        self._by_scheme: dict[str, Future[Any]] = {}
        self.forget()

    def forget(self) -> None:
        """A client does not survive a fork. It is kept from the collector, which would close its sockets."""
        self._inherited.append(self._by_scheme)
        self._by_scheme = {}
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.callers: _Workers | None = None
        """They start with the first call, since no thread can be started at exit."""

    def get(self, scheme: str) -> Any:
        with self._lock:
            if self._loop is None:
                self._start_loop()
            made = self._by_scheme.get(scheme)
            if made is None or (made.done() and made.exception()):
                # Making a client looks for credentials, which may ask the network and takes no time limit.
                made = self._by_scheme[scheme] = self._workers.submit(self._make, scheme)
        client = made.result(CALL_SECS)
        if scheme == "gs":
            self._renew_login(client.credentials)
        return client

    def drop(self, scheme: str) -> None:
        with self._lock:
            self._by_scheme.pop(scheme, None)

    def _renew_login(self, login: Any) -> None:
        """gcsfs would do so by itself, but it retries a login that has expired until our time is up."""
        if login.credentials is not None and not login.credentials.valid:
            failure = self._workers.submit(login.maybe_refresh).exception(CALL_SECS)
            if failure is not None:
                raise _LoginFailed(first_line(failure.__cause__ or failure))

    def _start_loop(self) -> None:
        self._workers = _Workers(_LOOP_THREADS)
        self.callers = _Workers(_CALLS_AT_ONCE)
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(self._workers)
        threading.Thread(target=self._loop.run_forever, name="cfgutil-buckets", daemon=True).start()

    def _make(self, scheme: str) -> Any:
        import fsspec

        # With cached listings, other writers' objects stay unseen, and gcsfs reads a replaced one short.
        options: dict[str, Any] = {"use_listings_cache": False, "skip_instance_cache": True}
        if scheme == "s3":
            options["max_concurrency"] = 1  # With more, each read first asks for the object's size.
            # botocore keeps ten connections. The user's own settings for it still hold.
            own = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            options["config_kwargs"] = {"max_pool_connections": _CALLS_AT_ONCE} | own
        return fsspec.filesystem(scheme, loop=self._loop, **options)


_clients = _Clients()
after_each_fork(_clients.forget)
