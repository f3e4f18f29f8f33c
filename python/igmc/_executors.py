"""Tasks on any `concurrent.futures.Executor`, with their common data sent once to each worker."""

import concurrent.futures
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any

from . import _lib

#: How many runs' data a worker keeps.
_MOST_KEPT = 4
#: Each takes a thread here while it waits.
_MOST_MEMBERS_AT_ONCE = 64
#: Seconds between looks for Ctrl-C.
_TICK = 0.1

_kept: dict[str, Any] = {}
#: The data of the runs that this process started, which its threads and forks need never be sent.
_own: dict[str, Any] = {}


class _Lacking:
    """A worker's answer when it does not have the data yet."""


def _work(key: str, pickled: bytes | None, function: Callable[[Any, Any], Any], argument: Any) -> Any:
    value = _own.get(key, _kept.get(key))
    if value is None:
        if pickled is None:
            return _Lacking()
        value = _kept[key] = pickle.loads(pickled)
        for old in list(_kept)[:-_MOST_KEPT]:
            _kept.pop(old, None)
    return function(value, argument)


def _same(pickled: bytes) -> bytes:
    return pickled


def _dumps(value: Any) -> bytes:
    try:
        import cloudpickle
    except ImportError:
        return pickle.dumps(value)
    return cloudpickle.dumps(value)


def capacity(executor: Executor) -> int:
    """How many tasks keep the workers busy."""
    if hasattr(executor, "_client"):
        return 2 * max(sum(executor._client.nthreads().values()), 1)
    return getattr(executor, "_max_workers", None) or 4 * (os.cpu_count() or 1)


class Shared:
    """A value that many tasks need.

    Dask is given it as a task's result, which it copies once to each worker and restores if they die. Other
    executors get tasks without it, and a task that finds its worker lacking is sent again with it.
    """

    def __init__(self, executor: Executor, value: Any) -> None:
        if not callable(getattr(executor, "submit", None)) or hasattr(executor, "get_executor"):
            raise TypeError(
                "executor must be a concurrent.futures.Executor; for Dask, pass client.get_executor()"
            )
        self._executor, self._key = executor, uuid.uuid4().hex
        self._pickled: bytes | None = None
        self._remote = None
        if hasattr(executor, "_client"):
            self._remote = executor._client.submit(_same, _dumps(value), key=f"igmc-data-{self._key}")
        _own[self._key] = value

    def close(self) -> None:
        _own.pop(self._key, None)
        self._remote = None

    def map(
        self, function: Callable[[Any, Any], Any], arguments: Iterable[Any], most: int
    ) -> Generator[Any, None, None]:
        """Yields each `function(value, argument)` as it ends, or None while waiting. `most` run at once."""
        waiting, running = list(arguments)[::-1], dict[Future[Any], Any]()

        def submit(argument: Any, data: Any) -> None:
            running[self._executor.submit(_work, self._key, data, function, argument)] = argument

        try:
            while waiting or running:
                while waiting and len(running) < most:
                    submit(waiting.pop(), self._remote)
                done, _ = concurrent.futures.wait(running, _TICK, concurrent.futures.FIRST_COMPLETED)
                for future in done:
                    argument, result = running.pop(future), future.result()
                    if isinstance(result, _Lacking):
                        self._pickled = self._pickled or _dumps(_own[self._key])
                        submit(argument, self._pickled)
                    else:
                        yield result
                yield None
        finally:
            for future in running:
                future.cancel()


def _train_member(examples: tuple[Any, ...], order: bytes) -> Any:
    return _lib.train_member(order, *examples)


class MemberTrainer:
    """Trains the networks of a fit on an executor. The library calls it from `capacity` threads at once."""

    def __init__(self, executor: Executor) -> None:
        self.capacity = min(capacity(executor), _MOST_MEMBERS_AT_ONCE)
        self._executor, self._lock = executor, threading.Lock()
        self._shared: dict[int, Shared] = {}

    def close(self) -> None:
        for shared in self._shared.values():
            shared.close()

    def has(self, key: int) -> bool:
        return key in self._shared

    def share(self, key: int, examples: tuple[Any, ...]) -> None:
        with self._lock:
            if key not in self._shared:
                self._shared[key] = Shared(self._executor, examples)

    def train(self, key: int, order: bytes) -> Iterator[Any]:
        return self._shared[key].map(_train_member, [order], 1)
