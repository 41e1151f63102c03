"""Hold BLAS and OpenMP to one thread, so that their sums never change order, and give back the limits that they had."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

Limits = dict[LibController, int]

_lock = threading.RLock()
_holders: set[object] = set()
_owed: Limits = {}  # the limits of the whole process, which the last holder to leave puts back


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Uses may be nested, and may overlap on several threads in any order."""
    holder, found = object(), Limits()
    try:
        with _lock:
            _holders.add(holder)
            found = {library: count for library in _controller().lib_controllers if (count := library.num_threads) != 1}
            _set(dict.fromkeys(found, 1))
        yield
    finally:
        with _lock:
            _holders.discard(holder)
            if not _holders:
                found |= _owed
                _owed.clear()
            elif found:
                _owed.update({library: found.pop(library) for library in _process_wide(found)})
            _set(found)


def _process_wide(held: Limits) -> list[LibController]:
    """The libraries that another thread sees held too. OpenMP's limit, and in some builds BLAS's, is for one thread."""
    with ThreadPoolExecutor(1) as other:
        return other.submit(lambda: [library for library in held if library.num_threads == 1]).result()


def _set(limits: Mapping[LibController, int]) -> None:
    for library, count in limits.items():
        library.set_num_threads(count)
    if limits:
        # threadpoolctl 3.8 ignores all other threads until the one that set a limit has left a block such as this.
        with _controller().limit():
            pass
