"""What a run gets for each kind of parent: numbers, the options of a Budget, a Subset or a Route, or `rng`."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from baid.compiling.batches.lockstep import Lockstep, Unsupported
from baid.compiling.batches.numbers import SCALARS, Numbers, checked, each, numbers, operand
from baid.compiling.batches.wrappers import Opaque, unwrapped
from baid.compiling.grids import Column, argument


def fits(column: Column) -> bool:
    """Whether a run can hold the values of a column for many cells at once."""
    if column.domain is None or column.states is None:
        return True
    kinds = column.domain.kinds
    return column.domain.numeric and (bool not in kinds or kinds == {bool})


def argument_of(column: Column, held: np.ndarray, run: Lockstep, seen: Callable[[Any], Any]) -> Any:
    """The argument for a column that `fits`. `seen` gives the proxy of a real thing."""
    domain = column.domain
    if domain is None:
        return Draws(run, argument(column, held, np.ndarray), seen)
    if domain.items is not None:
        return AmountNumbers(run, argument(column, held, np.ndarray), seen)
    if domain.states is None:
        values = np.array(held, float) if domain.whole else np.asarray(held, float)
        whole = domain.whole and values == np.floor(values)
    else:
        values, whole = domain.column[held], False
        if values.dtype.kind != "f":
            return numbers(run, values)
        if int in domain.kinds:
            whole = np.array([type(state) is int for state in domain.states])[held]
    return checked(run, values, whole is not False and (bool(whole.all()) or whole), False)


def _array(value: Any) -> Any:
    """A weight or a parameter, with values that a check will accept in the cells that are not active."""
    return value.run.sound(value.array()) if type(value) is Numbers else unwrapped(value)


def _guarded(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """An error in one cell must not reach the rule as if it were in all."""
    try:
        return function(*arguments, **named)
    except Exception:
        raise Unsupported from None


class AmountNumbers(Opaque, Mapping[Hashable, Any]):
    """An option of a Budget, a Subset or a Route in each cell. `amounts` is what a rule on arrays would get."""

    def __init__(self, run: Lockstep, amounts: Any, seen: Callable[[Any], Any]) -> None:
        self._run, self._amounts, self._seen = run, amounts, seen

    def __len__(self) -> int:
        return len(self._amounts)

    def __iter__(self) -> Iterator[Hashable]:
        return map(self._seen, self._amounts)

    def __getitem__(self, item: Hashable) -> Numbers:
        return self._numbers(self._amounts[unwrapped(item)])

    def _numbers(self, values: Any) -> Numbers:
        missing = self._run.active.ndim - np.ndim(values)
        return numbers(self._run, np.asarray(values)[(None,) * missing])

    def total(self, weights: Any) -> Numbers:
        if type(weights) is dict:
            return self._numbers(_guarded(self._amounts.total, {unwrapped(k): _array(w) for k, w in weights.items()}))
        return self._numbers(_guarded(self._amounts.total, unwrapped(weights)))

    def __and__(self, other: Any) -> "AmountNumbers":
        amounts = other._amounts if type(other) is AmountNumbers else unwrapped(other)
        return AmountNumbers(self._run, _guarded(lambda: self._amounts & amounts), self._seen)

    __rand__ = __and__


@cache
def _parameters(method: str) -> list[str]:
    """The names of the parameters of a Generator's method, if it can draw for many cells at once."""
    from baid.compiling.inversions import QUANTILES  # which loads SciPy

    if method != "integers" and method not in QUANTILES:
        raise Unsupported
    return ["low", "high"] if method == "integers" else list(inspect.signature(QUANTILES[method]).parameters)[1:]


class Draws(Opaque):
    """A simulator's `rng`. Cells on one path have drawn equally many numbers, so each gets what a plain call would."""

    def __init__(self, run: Lockstep, streams: Any, seen: Callable[[Any], Any]) -> None:
        self._run, self._streams, self._seen = run, streams, seen

    def __getattr__(self, name: str) -> Any:
        names = _parameters(name)

        def draw(*arguments: Any, **named: Any) -> Numbers:
            given = {*map(type, arguments), *map(type, named.values())}
            if len(arguments) > len(names) or named.keys() - {*names, "endpoint"} or given - {Numbers, *SCALARS}:
                raise Unsupported
            parameters = {key: _array(value) for key, value in named.items()}
            found = _guarded(getattr(self._streams, name), *map(_array, arguments), **parameters)
            return numbers(self._run, found, numpy=name == "integers")

        return draw

    def choice(self, a: Any, *, p: Any = None) -> Any:
        from baid.compiling.inversions import item

        items = np.asarray(unwrapped(a))
        if items.ndim > 1:
            raise Unsupported
        count = len(items) if items.ndim else int(items)
        if type(p) in (list, tuple) and Numbers in map(type, p) and len(p) == count:
            weights = np.stack(np.broadcast_arrays(*(operand(self._run, weight).floats for weight in p)))
            self._run.leave(~((weights.min(0) >= 0) & (np.abs(weights.sum(0) - 1) < 1e-9)))  # for NumPy to judge
            picks = item(self._streams.random(), weights)
        else:
            picks = _guarded(self._streams.choice, count, p=unwrapped(p))
        return each(items.take, [numbers(self._run, picks)], self._seen) if items.ndim else numbers(self._run, picks)
