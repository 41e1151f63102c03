"""What a function can reach by name, itself or through those that it calls. That tells which checks it needs."""

import random
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

Generator = np.random.Generator | np.random.RandomState | random.Random

_MOST_SEEN = 256  # objects
_MOST_ITEMS = 16  # of a list or a dict that is searched
_LIBRARIES = ("numpy", "scipy", "baid.model.", "baid.solving.")
_MAKERS = {"default_rng", "Generator", "RandomState", "Random", "SystemRandom", "secrets", "urandom"}
_REDUCERS = {
    *("all", "any", "max", "min", "amax", "amin", "nanmax", "nanmin", "argmax", "argmin", "ptp", "count_nonzero"),
    *("sum", "nansum", "prod", "mean", "nanmean", "average", "median", "quantile", "percentile", "std", "var"),
    *("cumsum", "cumprod", "reduce", "accumulate", "sort", "argsort", "partition", "unique", "diff", "roll"),
}


class Reach(NamedTuple):
    generators: tuple[Generator, ...] = ()
    makes_generators: bool = False
    may_reduce: bool = False
    has_store: bool = False  # anything in which it could keep a result


def reach(function: Callable[..., Any]) -> Reach:
    seen: dict[int, Any] = {}
    used: set[str] = set()
    queue = deque[tuple[Any, frozenset[str]]]([(function, frozenset())])
    while queue and len(seen) < _MOST_SEEN:
        thing, names = queue.popleft()
        if id(thing) in seen or isinstance(thing, int | float | str | None):
            continue
        seen[id(thing)] = thing
        with suppress(Exception):  # an object may refuse to be looked into
            inner = thing.__func__ if isinstance(thing, MethodType) else thing
            if isinstance(inner, FunctionType) and not (inner.__module__ or "").startswith(_LIBRARIES):
                names |= _names(inner.__code__)
                used |= names
            elif callable(thing):
                used.add(getattr(thing, "__name__", ""))
            if not isinstance(thing, Generator | np.ndarray):
                queue.extend((part, names) for part in _parts(thing, names))
    found = [thing for thing in seen.values() if isinstance(thing, Generator)]
    stateful = tuple(generator for generator in found if not isinstance(generator, random.SystemRandom))
    makes = len(stateful) < len(found) or bool(used & _MAKERS)
    store = any(not (callable(thing) or isinstance(thing, ModuleType | tuple)) for thing in seen.values())
    return Reach(stateful, makes, bool(used & _REDUCERS), store)


def _names(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _parts(thing: Any, names: frozenset[str]) -> Iterable[Any]:
    """What code that uses `names` can get from an object."""
    if isinstance(thing, MethodType | BuiltinMethodType):
        yield from (thing.__self__, getattr(thing, "__func__", None))
    elif isinstance(thing, partial):
        yield from (thing.func, *thing.args, *thing.keywords.values())
    elif isinstance(thing, FunctionType):
        if not (thing.__module__ or "").startswith(("numpy", "scipy")):
            yield from (*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values())
            yield from (thing.__globals__.get(name) for name in sorted(_names(thing.__code__)))
            yield from (cell.cell_contents for cell in thing.__closure__ or ())
    elif isinstance(thing, list | tuple | dict):
        if len(thing) <= _MOST_ITEMS:
            yield from thing.values() if isinstance(thing, dict) else thing
    else:
        if isinstance(call := vars(type(thing)).get("__call__"), FunctionType):
            names |= _names(call.__code__)
            yield call
        for space in vars(thing), vars(type(thing)):
            yield from (space[name] for name in sorted(names) if name in space)
