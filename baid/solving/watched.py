"""The arrays on which a rule is tried. They see what spot checks would miss, if it changes values only rarely."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_ORDERING = {np.sort, np.argsort, np.partition, np.unique, np.diff, np.roll}
_PASSED_OVER = ("numpy.", __name__)
_TRUSTED = ("scipy.", "baid.solving.")  # which reduce over their arguments only to check them

_mixings: ContextVar[list[str]] = ContextVar("mixings")


@contextmanager
def watching() -> Iterator[list[str]]:
    """Collects the operations by which a rule lets one cell of a `Watched` array bear on another."""
    token = _mixings.set([])
    try:
        yield _mixings.get()
    finally:
        _mixings.reset(token)


class Counting(np.ndarray):
    """Refuses to add truth values, since NumPy's True + True is True."""

    def __add__(self, other: Any) -> Any:
        if self.dtype == bool and np.asarray(other).dtype == bool:
            raise TypeError("a sum of truth values")
        return super().__add__(other)

    __radd__ = __iadd__ = __add__


class Watched(Counting):
    """Also reports reductions, running sums and sorts over its cells. `np.asarray` of it is no longer watched."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **kwargs: Any) -> Any:
        if method in ("reduce", "accumulate") and (self.ndim == 1 or kwargs.get("axis", 0) is None):
            _report(ufunc.__name__)
        kwargs = {key: tuple(map(_bare, value)) if key == "out" else _bare(value) for key, value in kwargs.items()}
        return _watched(getattr(ufunc, method)(*map(_bare, inputs), **kwargs))

    def __array_function__(self, func: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(func, types, args, kwargs)
        if self.ndim == 1 and (func in _ORDERING or isinstance(result, np.generic)):
            _report(func.__name__)
        return _watched(result)


def _bare(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Watched) else value


def _watched(value: Any) -> Any:
    return value.view(Watched) if type(value) is np.ndarray else value


def _report(operation: str) -> None:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_PASSED_OVER):
        frame = frame.f_back
    if not (frame and frame.f_globals.get("__name__", "").startswith(_TRUSTED)):
        _mixings.get([]).append(operation)
