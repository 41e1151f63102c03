"""Run independent pieces of work on several cores, and hand back their results in order."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

from reductions import pools, room

Item = TypeVar("Item")
Result = TypeVar("Result")

# Multiplications. Less work is over before it has been handed out.
WORTH_THREADS, WORTH_SENDING, WORTH_FORKING = 4e6, 1e8, 5e8
_YOUNG = 0.5  # seconds, within which small jobs are not worth importing joblib for
_BAR_AFTER = 1.0
_MOST_PARCEL = 128  # items


class _Settings(NamedTuple):
    n_jobs: int | None = 1
    progress: bool | None = False
    started: float = 0.0
    # Plain Python only slows down on threads. It may read a file or a database, so it forks only if asked to.
    plain: bool = False


# Workers do not inherit this, so work inside a piece stays on its own core.
_settings: ContextVar[_Settings] = ContextVar("workers", default=_Settings())  # noqa: B039


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def working(n_jobs: int | None, progress: bool | None, memory: int, plain: bool) -> Iterator[None]:
    """Let `share` use workers and show a bar. BLAS keeps to one thread, so that its sums never change order."""
    with _set(_Settings(n_jobs, progress, time.monotonic(), plain), memory), _controller().limit(limits=1):
        yield


@contextmanager
def _set(settings: _Settings, memory: int) -> Iterator[None]:
    room.warm_up()
    tokens = _settings.set(settings), room.budget.set(memory)
    try:
        yield
    finally:
        _settings.reset(tokens[0])
        room.budget.reset(tokens[1])


def plain_python() -> None:
    """Until `working` ends, treat the work as `plain`."""
    _settings.set(_settings.get()._replace(plain=True))


class _Team(NamedTuple):
    backend: str  # "threads" or "elsewhere", if joblib.parallel_config chose one
    size: int  # of that backend
    cores: int  # to use on this machine


@cache
def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def _team(settings: _Settings) -> _Team:
    from joblib.parallel import ThreadingBackend, get_active_backend

    backend, configured = get_active_backend()
    chosen = type(backend) is type(get_active_backend(prefer="threads")[0])
    n_jobs = settings.n_jobs or configured or (1 if settings.plain and not chosen else -1)
    cores = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    if not chosen or isinstance(backend, ThreadingBackend):
        return _Team("threads" * chosen, cores, cores)
    return _Team("elsewhere", backend.effective_n_jobs(n_jobs), min(cores, _cores()))


def elsewhere(cost: float) -> int:
    """How many workers a job would be sent to, who share nothing with this process. 0, if it would stay here."""
    settings = _settings.get()
    team = _team(settings) if cost >= WORTH_SENDING and settings.n_jobs != 1 else None
    return team.size if team and team.backend == "elsewhere" else 0


def cuts(count: int, most: int) -> list[slice]:
    """Equal pieces of at most `most` items, and an even number of them, so that workers finish together."""
    pieces = 1 if count <= most else min(count, 2 * -(-count // (2 * most)))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def _alone(function: Callable[[Item], Result], item: Item, memory: int, home: int | None = None) -> Result:
    """`home` is the process that sent the work. In any other, BLAS has yet to be held to one thread."""
    with _set(_Settings(), memory), nullcontext() if home in (None, os.getpid()) else _controller().limit(limits=1):
        return function(item)


def share(
    function: Callable[[Item], Result], items: Sequence[Item], cost: float, label: str = "", local: bool = False
) -> Iterator[Result]:
    """`function` of each item, in order. `cost` is the whole job's, and `label` names it on a progress bar.

    `local` work leaves too much behind to send anywhere, and stays on this process's threads.
    """
    if len(items) == 1:
        return iter([function(items[0])])
    results, progress = _results(function, items, cost, local), _settings.get().progress
    return results if progress is False else _with_bar(results, len(items), label, progress)


def _results(function: Callable[[Item], Result], items: Sequence[Item], cost: float, local: bool) -> Iterator[Result]:
    settings, memory, count = _settings.get(), room.budget.get(), len(items)

    def task(number: int) -> Result:
        return _alone(function, items[number], memory)

    if not local and (size := elsewhere(cost)):
        from joblib import Parallel, delayed

        # The function, which holds the model, is pickled once for each parcel.
        pool = Parallel(size, return_as="generator", batch_size=min(_MOST_PARCEL, -(-count // (4 * size))))
        return pool(delayed(_alone)(function, item, memory, os.getpid()) for item in items)
    least = WORTH_SENDING if time.monotonic() - settings.started < _YOUNG else WORTH_THREADS
    if settings.n_jobs != 1 and cost >= least and (team := _team(settings)).cores > 1:
        if not (local or team.backend) and cost >= WORTH_FORKING and pools.can_fork():
            return pools.on_forks(task, count, min(count, team.cores))
        if not settings.plain:
            return pools.on_threads(task, count, min(count, team.cores))
    return map(task, range(count))


def _with_bar(results: Any, total: int, label: str, progress: bool | None) -> Iterator[Any]:
    started = time.monotonic()
    for done, result in enumerate(results, 1):
        yield result
        if done < total and (progress or time.monotonic() - started > _BAR_AFTER):
            from tqdm.auto import tqdm

            class Bar(tqdm):
                monitor_interval = 0  # its thread would stay, and keep later work from forking

            yield from Bar(results, label, total, initial=done, leave=False, disable=False if progress else None)
