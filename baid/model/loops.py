"""Refuse functions that were made in a loop and read its variable, since they all see that variable's last value.

Loops are found in the bytecode, which is there whether or not the source is.
"""

import dis
import gc
import inspect
import linecache
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from baid.model.copies import alike
from baid.model.entries import CONSTANTS, ITEM, Entry, entries, instructions
from baid.model.references import ATTRIBUTE, CELL, GLOBAL, defaults, is_library, usage, variables

Variable = tuple[str, str]  # whether it is a global, a cell, an attribute or an item, and its name
_STORES = {"STORE_DEREF": CELL, "STORE_GLOBAL": GLOBAL, "STORE_NAME": GLOBAL, "STORE_ATTR": ATTRIBUTE}
_UNSET = object()


class Origin:
    """What was so when a rule was stated: the lines that were running, and the variables of it and of its helpers."""

    def __init__(self, function: Any = None) -> None:
        self.running: list[tuple[CodeType, int, int]] = []  # some code, the place in it, and the id of its globals
        self.package = ""  # of the code that stated the rule
        self.values: dict[FunctionType, dict[Variable, Any]] = {}
        self.entries: dict[FunctionType, dict[str, Entry]] = {}
        frame = inspect.currentframe() if function else None
        while frame:
            module = frame.f_globals.get("__name__") or "__main__"
            if not self.package and not (is_library(module) and module.startswith("baid.")):
                self.package = module.partition(".")[0]
            if self._is_users(module):
                self.running.append((frame.f_code, frame.f_lasti, id(frame.f_globals)))
            frame = frame.f_back
        waiting = [function]
        while waiting:
            thing = waiting.pop()
            if isinstance(thing, FunctionType) and self._is_users(thing.__globals__.get("__name__")):
                if thing not in self.values:
                    self.values[thing], self.entries[thing] = variables(thing), entries(thing)
                    waiting += filter(callable, (*self.values[thing].values(), *defaults(thing).values()))
            elif isinstance(thing, partial):
                waiting += filter(callable, (thing.func, *thing.args, *thing.keywords.values()))
            elif isinstance(thing, MethodType):
                waiting.append(thing.__func__)
            elif callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ()):
                waiting.append(thing.__wrapped__)

    def _is_users(self, module: str | None) -> bool:
        return not is_library(module) or (module or "").partition(".")[0] == self.package

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()


class _Loop(NamedTuple):
    start: int
    end: int
    stores: dict[Variable, list[int]]  # where each variable is set, other than to a constant


@lru_cache(maxsize=256)
def _loops(code: CodeType) -> list[_Loop]:
    if dis.opmap["FOR_ITER"] not in code.co_code[::2]:
        return []
    steps = instructions(code)
    loops = [_Loop(step.offset, step.argval, {}) for step in steps if step.opname == "FOR_ITER"]
    for before, step in pairwise(steps):
        if before.opname in CONSTANTS:
            variable = (ITEM, before.argval) if step.opname == "STORE_SUBSCR" else None
        else:
            variable = (_STORES[step.opname], step.argval) if step.opname in _STORES else None
        for loop in loops:
            if variable and loop.start < step.offset < loop.end:
                loop.stores.setdefault(variable, []).append(step.offset)
    return loops


@lru_cache(maxsize=256)
def _makers(root: CodeType) -> dict[tuple[Any, ...], tuple[tuple[CodeType, CodeType], ...]]:
    """For the code of each function inside `root`, the codes around it, each with the next one in."""
    found: dict[tuple[Any, ...], tuple[tuple[CodeType, CodeType], ...]] = {}
    for inner in root.co_consts:
        if isinstance(inner, CodeType):
            found[_key(inner)] = ((root, inner),)
            found |= {key: (*chain, (root, inner)) for key, chain in _makers(inner).items()}
    return found


def _key(code: CodeType) -> tuple[Any, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_freevars, code.co_varnames, usage(code).globals


@lru_cache(maxsize=32)
def _compiled(source: str) -> CodeType:
    with suppress(SyntaxError, ValueError):
        return compile(source, "", "exec", dont_inherit=True)
    return compile("", "", "exec")


@lru_cache(maxsize=256)
def _place(outer: CodeType, inner: CodeType) -> int:
    return next((step.offset for step in dis.get_instructions(outer) if step.argval is inner), -1)


def _made_in(function: FunctionType, origin: Origin) -> Iterator[tuple[CodeType, _Loop]]:
    """The loops in which a function was made, from the inside out. Code that has finished is compiled again."""
    code = function.__code__
    if function.__globals__.get(code.co_qualname) is function:
        return  # no later function of that name has been made
    roots = [root for root, *_ in reversed(origin.running) if root.co_filename == code.co_filename]
    around = next((_makers(root)[_key(code)] for root in roots if _key(code) in _makers(root)), None)
    if around is None:
        around = _makers(_compiled("".join(linecache.getlines(code.co_filename)))).get(_key(code), ())
    for outer, inner in around:
        yield from ((outer, loop) for loop in _loops(outer)[::-1] if loop.start < _place(outer, inner) < loop.end)


def _home(function: FunctionType, variable: Variable) -> int:
    """The id of the cell or the module that holds a variable, which tells it from others of that name."""
    if variable[0] == CELL:
        return id((function.__closure__ or ())[function.__code__.co_freevars.index(variable[1])])
    return id(function.__globals__)


class LateBinding:
    """Looks for a loop's variable that has moved on since a function was made, among the functions of one diagram."""

    def __init__(self) -> None:
        self._first: dict[tuple[CodeType, Variable, int], tuple[FunctionType, Any]] = {}
        self._first_entries: dict[tuple[CodeType, str, int], Any] = {}
        self._around: dict[int, list[tuple[CodeType, _Loop]]] = {}  # by the id of a function's code

    def variable(self, functions: Iterable[FunctionType], origin: Origin) -> str | None:
        """The name of such a variable, for the functions that a rule reaches."""
        for function in functions if origin.running else ():
            now, then = variables(function), origin.values.get(function)
            for variable, value in now.items():
                old = value if then is None else then.get(variable, _UNSET)
                if not isinstance(value, ModuleType) and self._late(function, variable, old, value, origin):
                    return variable[1]
            if text := next(self._overwritten(function, origin), None):
                return text
        return None

    def _overwritten(self, function: FunctionType, origin: Origin) -> Iterator[str]:
        """The entries that a loop uses as it would a variable, as in `settings["cost"] = cost`."""
        then = origin.entries.get(function, {})
        for text, new in entries(function).items() if then else ():
            if (old := then.get(text)) and old.holder is new.holder:
                first = self._first_entries.setdefault((function.__code__, text, id(old.holder)), old.value)
                changed = not alike(old.value, new.value) and self._stated_in_loop(old.step, 0, origin)
                if changed or not alike(first, old.value):
                    yield text

    def _late(self, function: FunctionType, variable: Variable, old: Any, new: Any, origin: Origin) -> bool:
        home = _home(function, variable)
        sibling, first = self._first.setdefault((function.__code__, variable, home), (function, old))
        if not alike(first, old) and (first is not _UNSET or not alike(old, new)):
            return True  # the same code was stated twice, with two values in one variable
        if not alike(old, new) and self._stated_in_loop(variable, home, origin):
            return True
        if id(function.__code__) not in self._around:
            self._around[id(function.__code__)] = list(_made_in(function, origin))
        for depth, (code, loop) in enumerate(self._around[id(function.__code__)]):
            if variable not in loop.stores:
                continue
            direct = function in origin.values  # and not one of a list or a dict of functions, which may fill later
            if any(loop.start < at < loop.end and (other is code or other == code) for other, at, _ in origin.running):
                return not (direct or depth or sibling is function)
            # The loop had ended before the rule was stated. That is harmless only if it made no other function.
            elsewhere = direct and not code.co_flags & inspect.CO_GENERATOR
            return sibling is not function or (elsewhere and _has_sibling(function, variable))
        return False

    @staticmethod
    def _stated_in_loop(variable: Variable, home: int, origin: Origin) -> bool:
        """Whether a loop that was running sets the variable, and only before it states the rule."""
        return any(
            loop.start < max(loop.stores.get(variable, [at])) < at < loop.end
            for code, at, space in origin.running
            if variable[0] != GLOBAL or space == home
            for loop in _loops(code)
        )


def _has_sibling(function: FunctionType, variable: Variable) -> bool:
    gc.collect()
    others = [other for other in gc.get_referrers(function.__code__) if isinstance(other, FunctionType)]
    return sum(_home(other, variable) == _home(function, variable) for other in others) > 1
