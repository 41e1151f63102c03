"""How a run reads all that lies outside the rule: modules, helpers, tables and objects. None of them is changed."""

import builtins
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial, reduce
from traceback import walk_tb
from types import BuiltinFunctionType, CellType, FunctionType, MethodType
from typing import Any, NoReturn

from baid.compiling.batches.bytecode import is_blind
from baid.compiling.batches.counterparts import AGGREGATES, counterpart, quickest, varies
from baid.compiling.batches.joining import joined
from baid.compiling.batches.lockstep import Lockstep, Unsupported
from baid.compiling.batches.numbers import Numbers, each
from baid.compiling.batches.parts import JOIN, in_parts
from baid.compiling.batches.wrappers import ATOMS, Wrapper, call_plainly, is_wrapper, unwrapped
from baid.compiling.freezing import Quick
from baid.model.references import CELL, GLOBAL, Survey, usage, variables

# These use their arguments only through operators, so they work on numbers of a run and on proxies as they are.
_BUILTINS = """abs all any dict divmod enumerate filter format frozenset getattr isinstance iter len list map next pow
    range repr reversed round set slice sorted tuple zip"""
_GENERIC = {id(getattr(builtins, name)) for name in _BUILTINS.split()} | {
    *map(id, (math.floor, math.ceil, math.trunc, math.prod, operator.itemgetter, operator.attrgetter)),
    *map(id, (reduce, partial, Counter, defaultdict)),
    *(id(getattr(operator, name)) for name in ("add", "sub", "mul", "truediv", "neg", "lt", "le", "gt", "ge", "eq")),
}
_GENERIC_MODULES = ("itertools", "_bisect", "_heapq")
# These have an effect, or look at their caller or at addresses.
_BARRED = {*map(id, (print, open, input, eval, exec, globals, locals, vars, dir, id, setattr, delattr, super))}
_CHANGES = {"append", "appendleft", "add", "extend", "insert", "update", "setdefault", "pop", "remove", "clear"}
# A run raises these only where a plain call would. Any other error is proxied, so that `except` fails on it.
_CATCHABLE = (ArithmeticError, LookupError, ValueError, AssertionError, StopIteration)
_LOOK_UPS = {"get", "index", "count"}
_OURS = ("baid.model.rules", "baid.analysis.money")  # modules whose functions are wrapped round the user's


class Surroundings:
    """The proxies and the copies of functions for one call of a rule. `packages` are the user's.

    If the copies are `parted`, the paths through each of their branches are joined again.
    """

    def __init__(self, packages: Collection[str], parted: bool) -> None:
        self.survey, self.parted = Survey((), packages), parted
        self.run = Lockstep(0)
        self.depth = 0  # of the calls of the user's functions that are under way
        self._within: set[Any] = set()  # the cached functions among those
        self._proxies: dict[int, Proxy] = {}
        self._copies: dict[FunctionType, FunctionType] = {}

    def seen(self, thing: Any) -> Any:
        """What a run gets for a real thing. That is always the same proxy, so `is` holds."""
        kind = type(thing)
        if kind in ATOMS or id(thing) in _GENERIC or (kind is type and issubclass(thing, _CATCHABLE)):
            return thing
        if kind is tuple:
            return thing if ATOMS.issuperset(map(type, thing)) else tuple(map(self.seen, thing))
        if id(thing) not in self._proxies:
            proxy = _MappingProxy if isinstance(thing, Mapping) else Proxy
            if isinstance(thing, Sequence) and not isinstance(thing, str):
                proxy = _SequenceProxy
            self._proxies[id(thing)] = proxy(thing, self)
        return self._proxies[id(thing)]

    def is_open(self, thing: Any) -> bool:
        """Whether it is a function that a run may go into."""
        return type(thing) is FunctionType and (self.survey.is_users(thing) or thing.__module__ in _OURS)

    def call(self, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """Call a real thing with the values of a run."""
        kind, seen = type(function), self.seen
        if self.is_open(function):
            return self._enter(function, arguments, named)
        if kind is Quick:
            return self.call(function.rule.function, arguments, named)
        if kind is partial:
            given = {key: seen(value) for key, value in function.keywords.items()}
            return self.call(function.func, [*map(seen, function.args), *arguments], given | named)
        if kind is MethodType and self.is_open(function.__func__):
            return self._enter(function.__func__, [seen(function.__self__), *arguments], named)
        if callable(function) and self.is_open(kind.__call__):
            return self._enter(kind.__call__, [seen(function), *arguments], named)
        if id(function) in _BARRED:
            raise Unsupported
        if id(function) in _GENERIC or getattr(function, "__module__", None) in _GENERIC_MODULES:
            return function(*arguments, **named)
        if kind is BuiltinFunctionType and function in AGGREGATES:
            return AGGREGATES[function](*arguments, **named)
        if kind is BuiltinFunctionType and type(function.__self__) in (dict, list):
            if function.__name__ == "copy":  # which is the run's own, to write into
                return type(function.__self__)(seen(function.__self__))
            if function.__name__ == "get" and varies(arguments[1:]):
                table, (key, default) = seen(function.__self__), arguments
                return table[key] if key in table else default  # noqa: SIM401
            if function.__name__ in _LOOK_UPS and varies(arguments[:1]) and not named:
                rest = unwrapped(tuple(arguments[1:]))
                return self.look_up(lambda key: function(key, *rest), arguments[0])
        if varies([*arguments, *named.values()]):
            if hasattr(kind, "cache_info") and self.is_open(function.__wrapped__):
                return self._cached(function, arguments, named)
            try:
                if other := counterpart(function):
                    return other(*arguments, **named)
            except Exception:  # which may be due to a cell that is not active
                raise Unsupported from None
        return seen(call_plainly(quickest(function), arguments, named))

    def look_up(self, function: Callable[[Any], Any], key: Any) -> Any:
        """What a function of one key gives, where the key may be a number that varies or a tuple of some."""
        if type(key) is Numbers:
            return each(function, [key], self.seen)
        if type(key) is tuple and Numbers in map(type, key):
            parts = [part if type(part) is Numbers else unwrapped(part) for part in key]
            return each(lambda *row: function(row), parts, self.seen)
        return self.seen(function(unwrapped(key)))

    def line_of(self, error: BaseException) -> tuple[str, int] | None:
        """The file and line at which an error last passed through one of the user's functions."""
        own = {id(copy.__globals__) for function, copy in self._copies.items() if function.__module__ not in _OURS}
        steps = [(frame, line) for frame, line in walk_tb(error.__traceback__) if id(frame.f_globals) in own]
        return (steps[-1][0].f_code.co_filename, steps[-1][1]) if steps else None

    def _enter(self, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        if function not in self._copies:
            self._copies[function] = self._copy(function)
        call = partial(self._copies[function], *arguments, **named)
        self.depth += 1
        try:
            return joined(self.run, call, [*arguments, *named.values()]) if self.depth > 1 else call()
        finally:
            self.depth -= 1

    def _cached(self, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """Go into a function under `functools.cache`. A recursion needs its cache, and so goes on in plain calls."""
        if function in self._within:
            parts = [part if type(part) is Numbers else unwrapped(part) for part in arguments]
            return each(partial(function, **unwrapped(named)), parts, self.seen, typed=True)
        self._within.add(function)
        try:
            return self._enter(function.__wrapped__, arguments, named)
        finally:
            self._within.remove(function)

    def _copy(self, function: FunctionType) -> FunctionType:
        """A function with the same code, whose variables hold proxies."""
        code, found, seen = function.__code__, variables(function), self.seen
        if not is_blind(code, {name: value for (_, name), value in found.items()}):
            raise Unsupported
        inbuilt = vars(builtins)
        space = {name: seen(inbuilt[name]) for name in usage(code).globals if name in inbuilt}
        space |= {name: seen(value) for (place, name), value in found.items() if place == GLOBAL}
        space["__builtins__"] = {"__import__": partial(self._imported, function.__globals__)}
        if self.parted:
            code, space[JOIN] = in_parts(code, code.co_filename, (GLOBAL, "sum") not in found), self._join
        cells = [CellType(seen(found[CELL, n])) if (CELL, n) in found else CellType() for n in code.co_freevars]
        copy = FunctionType(code, space, None, seen(function.__defaults__), tuple(cells))
        copy.__kwdefaults__ = {name: seen(value) for name, value in (function.__kwdefaults__ or {}).items()}
        return copy

    def _join(self, part: FunctionType) -> Any:
        return joined(self.run, part, (), part.__closure__ or ())

    def _imported(self, space: dict[str, Any], name: str, _: Any, *rest: Any) -> Any:
        return self.seen(__import__(name, space, *rest))


class Proxy(Wrapper):
    """Reads like the thing that it wraps, and gives proxies of its parts. It refuses to change the thing."""

    __slots__ = ("_surroundings_",)
    __array_ufunc__ = None
    _surroundings_: Surroundings

    def __init__(self, thing: Any, surroundings: Surroundings) -> None:
        object.__setattr__(self, "_wrapped_", thing)
        object.__setattr__(self, "_surroundings_", surroundings)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` sees."""
        return type(self._wrapped_)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value._wrapped_ if is_wrapper(value) else value, self._wrapped_)

    def __getattr__(self, name: str) -> Any:
        if name in _CHANGES and isinstance(self._wrapped_, Collection):
            raise Unsupported
        return self._surroundings_.seen(getattr(self._wrapped_, name))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self._surroundings_.call(self._wrapped_, arguments, named)

    def __getitem__(self, key: Any) -> Any:
        surroundings, thing = self._surroundings_, self._wrapped_
        if surroundings.is_open(method := getattr(type(thing), "__getitem__", None)):
            return surroundings.call(method, [self, key], {})
        return surroundings.look_up(partial(operator.getitem, thing), key)

    def __contains__(self, key: Any) -> Any:
        return self._surroundings_.look_up(partial(operator.contains, self._wrapped_), key)

    def __iter__(self) -> Iterator[Any]:
        return map(self._surroundings_.seen, self._wrapped_)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._surroundings_.seen, reversed(self._wrapped_))

    def _refuse(self, *_: Any) -> NoReturn:
        raise Unsupported

    __setattr__ = __delattr__ = __setitem__ = __delitem__ = _refuse


@Mapping.register
class _MappingProxy(Proxy):
    """One that `match` takes for a mapping."""

    __slots__ = ()


@Sequence.register
class _SequenceProxy(Proxy):
    """One that `match` takes for a sequence."""

    __slots__ = ()


def _forwarded(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Proxy, *others: Any) -> Any:
        return self._surroundings_.seen(call_plainly(function, [*others, self] if reflected else [self, *others], {}))

    return method


for _function in (bool, len, hash, str, repr, format, int, float, round, abs, operator.index, operator.neg):
    setattr(Proxy, f"__{_function.__name__}__", _forwarded(_function))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Proxy, f"__{_name}__", _forwarded(getattr(operator, _name)))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"):
    setattr(Proxy, f"__{_name}__", _forwarded(getattr(operator, f"__{_name}__")))
    setattr(Proxy, f"__r{_name}__", _forwarded(getattr(operator, f"__{_name}__"), reflected=True))
    setattr(Proxy, f"__i{_name}__", Proxy._refuse)
