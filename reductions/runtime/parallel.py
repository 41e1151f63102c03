"""Run independent pieces of work on several cores, and hand back their results in order."""

import os
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple, TypeVar
from weakref import WeakSet

import numpy as np

from reductions.runtime import blas, forks, memory, pools, thresholds
from reductions.runtime.thresholds import Thresholds

Item = TypeVar("Item")
Result = TypeVar("Result")

_BAR_AFTER = 1.0  # seconds, within which a bar would only flicker
_MOST_PARCEL = 128  # items


class _Settings(NamedTuple):
    """Who may share the work of the current solve, and whether it shows a bar."""

    n_jobs: int | None = 1
    progress: bool | None = False
    started: float = 0.0
    # Plain Python only slows down on threads. It may read a file or a database, so it forks only if asked to.
    plain: bool = False
    jobs: WeakSet[Generator[Any, None, None]] | None = None  # the results of `share`, which may still have workers


# Workers do not inherit this, so work inside a piece stays on its own core.
_settings: ContextVar[_Settings] = ContextVar("workers", default=_Settings())  # noqa: B039


@contextmanager
def working(n_jobs: int | None, progress: bool | None, budget: int, plain: bool) -> Iterator[None]:
    """Let `share` use workers and show a bar. Neither is left afterwards, even if an error cuts a job short."""
    jobs = WeakSet[Generator[Any, None, None]]()
    with _set(_Settings(n_jobs, progress, time.monotonic(), plain, jobs), replace(thresholds.current(), memory=budget)):
        try:
            yield
        finally:
            for job in list(jobs):
                job.close()


@contextmanager
def _set(settings: _Settings, limits: Thresholds) -> Iterator[None]:
    memory.warm_up()
    token = _settings.set(settings)
    try:
        # Ignoring underflow is NumPy's default, which a program may have changed.
        with thresholds.using(limits), blas.one_thread(), np.errstate(under="ignore"):
            yield
    finally:
        _settings.reset(token)


def plain_python() -> None:
    """Until `working` ends, treat the work as `plain`."""
    _settings.set(_settings.get()._replace(plain=True))


class _Team(NamedTuple):
    """The workers that a job gets."""

    backend: str  # "threads" or "elsewhere", if joblib.parallel_config chose one
    size: int  # of that backend
    cores: int  # to use on this machine


@cache
def _joblib() -> ModuleType:
    """Importing joblib sets a variable, which every program that this one starts would inherit."""
    unset = "KMP_INIT_AT_FORK" not in os.environ
    import joblib

    if unset:
        os.environ.pop("KMP_INIT_AT_FORK", None)
    return joblib


@cache
def _cores() -> int:
    return _joblib().cpu_count()


def _team(settings: _Settings) -> _Team:
    parallel = _joblib().parallel
    backend, configured = parallel.get_active_backend()
    chosen = type(backend) is type(parallel.get_active_backend(prefer="threads")[0])
    n_jobs = settings.n_jobs or configured or (1 if settings.plain and not chosen else -1)
    cores = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
    if not chosen or isinstance(backend, parallel.ThreadingBackend):
        return _Team("threads" * chosen, cores, cores)
    return _Team("elsewhere", backend.effective_n_jobs(n_jobs), min(cores, _cores()))


def elsewhere(cost: float) -> int:
    """How many workers a job would be sent to, who share nothing with this process. 0, if it would stay here."""
    settings, limits = _settings.get(), thresholds.current()
    team = _team(settings) if cost >= limits.worth_sending and settings.n_jobs != 1 else None
    return team.size if team and team.backend == "elsewhere" else 0


def cuts(count: int, most: int) -> list[slice]:
    """Equal pieces of at most `most` items, and an even number of them, so that workers finish together."""
    pieces = 1 if count <= most else min(count, 2 * -(-count // (2 * most)))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def _alone(function: Callable[[Item], Result], item: Item, limits: Thresholds) -> Result:
    pools.check_wanted()
    with _set(_Settings(), limits):
        return function(item)


def share(
    function: Callable[[Item], Result], items: Sequence[Item], cost: float, label: str = "", local: bool = False
) -> Iterator[Result]:
    """`function` of each item, in order. `cost` is the whole job's, and `label` names it on a progress bar.

    `local` work leaves too much behind to send anywhere, and stays on this process's threads.
    """
    pools.check_wanted()
    if len(items) == 1:
        return iter([function(items[0])])
    settings = _settings.get()
    results = _results(function, items, cost, local, settings, thresholds.current())
    if settings.progress is not False:
        results = _with_bar(results, len(items), label, settings.progress)
    if settings.jobs is not None:
        settings.jobs.add(results)
    return results


def _results(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    cost: float,
    local: bool,
    settings: _Settings,
    limits: Thresholds,
) -> Generator[Result, None, None]:
    """Workers are picked when the first result is asked for, so that no thread can start between that and a fork."""
    count = len(items)

    def task(number: int) -> Result:
        return _alone(function, items[number], limits)

    least = limits.worth_sending if time.monotonic() - settings.started < limits.young_solve else limits.worth_threads
    team = _team(settings) if settings.n_jobs != 1 and cost >= least else _Team("", 1, 1)
    # Plain Python takes far longer than its multiplications suggest.
    long = cost >= (min(limits.worth_sending, limits.worth_forking) if settings.plain else limits.worth_forking)
    if not local and (size := elsewhere(cost)):
        yield from _sent(function, items, size, limits)
    elif team.cores > 1 and not (local or team.backend) and long and forks.can_fork():
        yield from pools.on_forks(task, count, min(count, team.cores))
    elif team.cores > 1 and not settings.plain:
        yield from pools.on_threads(task, count, min(count, team.cores))
    else:
        yield from map(task, range(count))


def _sent(function: Callable[[Item], Result], items: Sequence[Item], size: int, limits: Thresholds) -> Iterator[Result]:
    """The results from `size` workers of joblib's. The function, which holds the model, is pickled once a parcel."""
    import multiprocessing

    joblib, start_method = _joblib(), multiprocessing.get_start_method(allow_none=True)
    try:
        pool = joblib.Parallel(size, return_as="generator", batch_size=min(_MOST_PARCEL, -(-len(items) // (4 * size))))
        yield from pool(joblib.delayed(_alone)(function, item, limits) for item in items)
    finally:
        multiprocessing.set_start_method(start_method, force=True)  # joblib fixes it, if the program has not


def _with_bar(
    results: Generator[Result, None, None], total: int, label: str, progress: bool | None
) -> Generator[Result, None, None]:
    started = time.monotonic()
    with closing(results):
        for done, result in enumerate(results, 1):
            yield result
            if done < total and (progress or time.monotonic() - started > _BAR_AFTER):
                yield from _bar()(results, label, total, initial=done, leave=False, disable=False if progress else None)


@cache
def _bar() -> type:
    from tqdm import TqdmWarning

    with warnings.catch_warnings(action="ignore", category=TqdmWarning):  # a notebook without widgets gets a text bar
        from tqdm.auto import tqdm
    from tqdm.std import TqdmDefaultWriteLock

    class ProgressBar(tqdm):
        monitor_interval = 0  # its thread would stay, and keep later work from forking

    ProgressBar.set_lock(
        TqdmDefaultWriteLock.th_lock
    )  # making tqdm's other lock would fix multiprocessing's start method
    return ProgressBar
