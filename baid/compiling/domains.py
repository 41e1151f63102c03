"""The values that a node can take, and the way between them and the numbers that the engine holds."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from baid.model.errors import ModelError, listed
from baid.model.options import Allocation, Budget, Interval, Subset, Unlisted
from baid.model.rules import plain
from reductions.core.arrays import Array, Axis
from reductions.spaces import Bundles, Continuum, Numbered, Shares, Space


@dataclass(frozen=True, eq=False)
class Domain:
    """Finite `states`, held by position; or amounts for `items`; or else one number.

    `whole` numbers are ints. A rule that was whole in every trial may yet give a fraction, which is kept as it is.
    """

    states: tuple[Hashable, ...] | None = None
    items: tuple[str, ...] | None = None
    whole: bool = False
    options: Unlisted | None = None

    @cached_property
    def index(self) -> dict[Hashable, int]:
        return {state: i for i, state in enumerate(self.states or ())}

    @cached_property
    def numeric(self) -> bool:
        kinds = set(map(type, self.states or ()))
        return kinds <= {int, float, bool} and self.column.dtype != object

    @cached_property
    def column(self) -> np.ndarray:
        """The states as an array."""
        states = self.states or ()
        kinds = set(map(type, states))
        if kinds <= {int, float, bool} or kinds == {str}:
            return np.array(states)
        return np.fromiter(states, object, len(states))

    @cached_property
    def space(self) -> Space:
        match self.options:
            case Interval(low=low, high=high):
                return Continuum(low, high)
            case Budget(names=names, total=total, most=most):
                return Shares(len(names), total, most)
            case Subset(costs=costs, budget=budget):
                return Bundles(tuple(costs.values()), budget)
        return Numbered(len(self.states or ()))

    def decode(self, held: Any) -> Any:
        """One value, as users see it."""
        if self.states is not None:
            return self.states[int(held)]
        if self.items is None:
            return int(held) if self.whole and float(held).is_integer() else float(held)
        return Allocation(zip(self.items, map(int if self.whole else float, held)))

    def array(self, held: np.ndarray) -> np.ndarray:
        """Many values, with any items along the first axis."""
        if self.states is not None:
            return self.column[held]
        if not self.whole:
            return held
        with np.errstate(invalid="ignore"):
            counts = held.astype(int)
        return counts if self.items or (counts == held).all() else held

    def decode_all(self, held: np.ndarray) -> Any:
        """Many values: an array, or a dict of arrays for a domain with items."""
        return self.array(held) if self.items is None else dict(zip(self.items, self.array(held)))

    def encode(self, name: str, value: Any) -> Array:
        """A value that a user gave for the node `name`."""
        if self.states is not None:
            if not isinstance(value, Hashable) or plain(value) not in self.index:
                raise ModelError(f"{name!r} has no state {value!r}. Its states are {listed(self.states)}.")
            return Array((), self.index[plain(value)])
        if self.items is None:
            low, high = (
                (self.options.low, self.options.high) if isinstance(self.options, Interval) else (-np.inf, np.inf)
            )
            if not (isinstance(value, Real) and np.isfinite(float(value)) and low <= float(value) <= high):
                raise ModelError(
                    f"{name!r} takes a number{f' from {low} to {high}' * bool(self.options)}, not {value!r}."
                )
            return Array((), float(value))
        return Array((Axis.ITEM,), self._amounts(name, self.items, value))

    def _amounts(self, name: str, items: tuple[str, ...], value: Any) -> np.ndarray:
        if self.whole and isinstance(value, set | frozenset | list | tuple):
            value = dict.fromkeys(value, 1)
        if not isinstance(value, Mapping) or not set(value) <= set(items):
            raise ModelError(f"{name!r} takes a dict of amounts for {listed(items)}, not {value!r}.")
        amounts, space = np.array([value.get(item, 0) for item in items], float), self.space
        if isinstance(space, Bundles):
            fits = np.isin(amounts, (0, 1)).all() and space.fits(amounts)
        else:
            assert isinstance(space, Shares)
            fits = np.abs(space.nearest(amounts) - amounts).max() <= 1e-4 * space.total  # amounts are typed rounded
        if not fits:
            raise ModelError(f"{name!r} cannot be {value!r}, which is outside {self.options}.")
        return amounts


def of_options(options: tuple[Hashable, ...] | Unlisted) -> Domain:
    if isinstance(options, tuple):
        return Domain(states=options)
    items = None if isinstance(options, Interval) else options.names
    return Domain(items=items, whole=isinstance(options, Subset), options=options)


NUMBER, WHOLE = Domain(), Domain(whole=True)
