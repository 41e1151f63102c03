"""Copies of functions that read copies of their variables, and ways to tell that something has changed."""

import copy
import copyreg
import pickle
import sys
import zlib
from collections import ChainMap, deque
from collections.abc import Collection
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType, MethodWrapperType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from baid.model.references import (
    ATTRIBUTE,
    CELL,
    DEFAULT,
    GLOBAL,
    Kind,
    Reference,
    Survey,
    defaults,
    is_flat,
    variables,
)

MODULE_NAMES = ("__name__", "__builtins__", "__package__", "__file__")


def with_fields(record: Any, **fields: Any) -> Any:
    """A copy of a frozen record with other fields. Unlike `dataclasses.replace`, it does not call the constructor."""
    made = copy.copy(record)
    vars(made).update(fields)
    return made


def mend_scipy_copies() -> None:
    """In SciPy 1.17 a copy or a pickle of any `Normal` is the standard one. This says how to make them instead."""
    if normal := getattr(sys.modules.get("scipy.stats"), "Normal", None):
        copyreg.pickle(normal, lambda law: (_bare, (normal,), vars(law)))


def _bare(kind: type) -> Any:
    return object.__new__(kind)


class _Checksum:
    """A file that keeps only a checksum of what is written to it."""

    def __init__(self) -> None:
        self.value = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data.raw() if isinstance(data, pickle.PickleBuffer) else data, self.value)


def _is_broadcast(thing: Any) -> bool:
    return type(thing) is np.ndarray and not thing.flags.writeable and 0 in thing.strides


def _unrepeated(array: np.ndarray) -> np.ndarray:
    """The part of a broadcast array that takes memory."""
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def checksum(thing: Any) -> int | None:
    """A number that changes with the contents of some data, or None if it cannot be pickled."""
    sink = _Checksum()
    pickler = pickle.Pickler(sink, 5)
    pickler.fast = True  # equal values give equal bytes, whether or not they are one object
    try:
        pickler.dump(_unrepeated(thing) if _is_broadcast(thing) else thing)
    except Exception:
        return None
    return sink.value


def alike(old: Any, new: Any, depth: int = 3) -> bool:
    """Whether a variable that held `old`, and now holds `new`, means what it did."""
    if old is new:
        return True
    if isinstance(old, FunctionType) and isinstance(new, FunctionType):
        before, after = (variables(function) | defaults(function) for function in (old, new))
        same = old.__code__ == new.__code__ and before.keys() == after.keys()
        return same and (not depth or all(alike(before[label], after[label], depth - 1) for label in before))
    if hasattr(old, "kwds") and hasattr(new, "kwds"):  # frozen distributions, which hold the shared random state
        old, new = ((one.dist.name, getattr(one.dist, "pk", 0), one.args, one.kwds) for one in (old, new))
    return (found := checksum(old)) is not None and found == checksum(new)


class Copier:
    """Copies what a survey found, except for the things whose ids are `shared`. Those that resist are `failed`."""

    def __init__(self, survey: Survey, shared: Collection[int]) -> None:
        self.found, self.failed = survey.found, list[Any]()
        self._copies: dict[int, Any] = {key: survey.found[key].thing for key in shared}
        self._spaces: dict[int, dict[str, Any]] = {}
        self._unfilled: deque[Reference] = deque()

    def __call__(self, thing: Any) -> Any:
        """Empty copies are made first and filled later, since things may refer to each other."""
        made = self._made(thing)
        while self._unfilled:
            found = self._unfilled.popleft()
            try:
                self._fill(found, self._copies[id(found.thing)])
            except Exception:
                self.failed.append(found.thing)
        return made

    def _made(self, thing: Any) -> Any:
        key = id(thing)
        found = self.found.get(key)
        if key not in self._copies and found and found.kind in (Kind.OPEN, Kind.DATA):
            try:
                self._copies[key] = self._whole(thing) if found.kind is Kind.DATA else self._empty(found)
            except Exception:
                self._copies[key] = thing
                self.failed.append(thing)
        return self._copies.get(key, thing)

    def _whole(self, thing: Any) -> Any:
        if isinstance(thing, list | tuple | set | frozenset | deque):  # of plain values
            return copy.copy(thing)
        if _is_broadcast(thing):
            return np.broadcast_to(_unrepeated(thing).copy(), thing.shape)
        memo: Any = ChainMap({}, self._copies)  # a copy that fails halfway leaves nothing behind
        made = copy.deepcopy(thing, memo)
        self._copies.setdefault(id(self), []).append(memo.maps[0].pop(id(memo), None))  # so that no id is used again
        self._copies.update(memo.maps[0])
        return made

    def _empty(self, found: Reference) -> Any:
        thing = found.thing
        if isinstance(thing, tuple | frozenset):
            base: Any = tuple if isinstance(thing, tuple) else frozenset
            return thing if is_flat(thing) else base.__new__(type(thing), map(self._made, thing))
        if isinstance(thing, MethodType):
            return MethodType(self._made(thing.__func__), self._made(thing.__self__))
        if isinstance(thing, BuiltinMethodType | MethodWrapperType):
            return getattr(self._made(thing.__self__), thing.__name__)
        if isinstance(thing, FunctionType):
            old = thing.__globals__
            space = self._spaces.setdefault(id(old), {name: old[name] for name in MODULE_NAMES if name in old})
            cells = tuple(self._copies.setdefault(id(cell), CellType()) for cell in thing.__closure__ or ())
            made: Any = FunctionType(thing.__code__, space, thing.__name__, None, cells)
            made.__doc__, made.__qualname__, made.__module__ = thing.__doc__, thing.__qualname__, thing.__module__
        else:
            made = SimpleNamespace() if isinstance(thing, ModuleType) else copy.copy(thing)
        if made is thing:
            raise TypeError("there can be only one of it")
        self._unfilled.append(found)
        return made

    def _fill(self, found: Reference, made: Any) -> None:
        container = isinstance(made, dict | list | set | deque)
        if container and is_flat(found.parts) and is_flat(found.parts.values()):
            return
        if container:
            made.clear()
            for key, part in found.parts.items():
                if isinstance(made, dict):
                    made[self._made(key)] = self._made(part)
                else:
                    (made.add if isinstance(made, set) else made.append)(self._made(part))
            return
        parts = {label: self._made(part) for label, part in found.parts.items()}

        def at(place: str) -> dict[str, Any]:
            return {name: part for (where, name), part in parts.items() if where == place}

        if isinstance(made, partial):
            made.__setstate__((*at(ATTRIBUTE).values(), vars(found.thing).copy()))  # type: ignore[attr-defined]
            return
        for name, part in at(ATTRIBUTE).items():
            object.__setattr__(made, name, part)
        if isinstance(made, FunctionType):
            made.__globals__.update(at(GLOBAL))
            for name, part in at(CELL).items():
                (made.__closure__ or ())[made.__code__.co_freevars.index(name)].cell_contents = part
            values, count = at(DEFAULT), len(found.thing.__defaults__ or ())
            made.__defaults__, made.__kwdefaults__ = tuple(values.values())[:count], dict([*values.items()][count:])
        elif isinstance(made, np.vectorize):
            vars(made)["_ufunc"] = {}  # its cache holds the old function
