"""Threads and forked processes. Neither is sent its work, so both start in milliseconds, which joblib's do not."""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_inherited: dict[str, Callable[[int], Any]] = {}  # the task of a forked process


def on_threads(task: Callable[[int], Result], count: int, workers: int) -> Iterator[Result]:
    """`task` of each number below `count`, in order."""
    return _in_order(ThreadPoolExecutor(workers), task, count, workers)


def can_fork() -> bool:
    """A copy of a process has none of its threads, and would wait for ever on a lock that one of them held.

    BLAS prepares its own for that. Those of other libraries are OpenMP's, or show by having names.
    """
    import multiprocessing

    if sys.platform != "linux" or threading.active_count() > 1 or multiprocessing.parent_process():
        return False
    try:
        names = {path.read_bytes() for path in Path("/proc/self/task").glob("*/comm")}
    except OSError:  # a thread has just ended
        return False
    return len(names) == 1 and not ThreadpoolController().select(user_api="openmp")


def on_forks(task: Callable[[int], Result], count: int, workers: int) -> Iterator[Result]:
    """As `on_threads`. What fails in a copy is done again here, so a fault has its traceback and a death no effect."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    done = 0
    with suppress(Exception):
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherit, (task,))
        for result in _in_order(pool, _inherited_task, count, workers):
            yield result
            done += 1
    yield from map(task, range(done, count))


def _inherit(task: Callable[[int], Any]) -> None:
    from multiprocessing import parent_process

    def follow_parent() -> None:
        parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    _inherited["task"] = task
    gc.freeze()  # a collection would write to every inherited object, and so copy its page
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback of its own
    threading.Thread(target=follow_parent, daemon=True).start()


def _inherited_task(number: int) -> Any:
    return _inherited["task"](number)


def _in_order(pool: Executor, task: Callable[[int], Result], count: int, workers: int) -> Iterator[Result]:
    """Only a few are handed out ahead, so that results do not pile up. After a fault, none is waited for."""
    waiting: deque[Future[Result]] = deque()
    try:
        for number in range(count):
            waiting.append(pool.submit(task, number))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=not waiting, cancel_futures=True)
