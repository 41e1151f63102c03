"""The values that a node can take, and the way between them and the numbers that the engine holds."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from numbers import Real
from typing import Any

import numpy as np

from baid.compiling.amounts import AmountArrays, read_only
from baid.model.errors import ModelError, listed
from baid.model.items import Items, edges_of, simple_path
from baid.model.options import Interval, Route, Unlisted
from baid.model.rules import plain
from reductions.core.arrays import Array, Axis
from reductions.paths import Paths
from reductions.spaces import Numbered, Space

CHOSEN = (set, frozenset, list, tuple)  # the forms in which the chosen items of a Subset or a Route may be given
_SHOWN = 16  # items in a message


@dataclass(frozen=True, eq=False)
class Domain:
    """Finite `states`, held by position; or amounts for `items`; or else one number.

    `whole` numbers are ints. A rule that was whole in every trial may yet give a fraction, which is kept as it is.
    """

    states: tuple[Hashable, ...] | None = None
    items: tuple[Any, ...] | None = None
    whole: bool = False
    options: Unlisted | None = None
    binned: bool = False  # whether the states are only the range of whole numbers that some plays showed

    @cached_property
    def index(self) -> dict[Hashable, int]:
        return {state: i for i, state in enumerate(self.states or ())}

    @cached_property
    def kinds(self) -> frozenset[type]:
        """The types of the states."""
        return frozenset(map(type, self.states or ()))

    @cached_property
    def numeric(self) -> bool:
        return self.kinds <= {int, float, bool} and self.column.dtype != object

    @cached_property
    def column(self) -> np.ndarray:
        """The states as an array."""
        states = self.states or ()
        if self.kinds <= {int, float, bool} or self.kinds == {str}:
            return np.array(states)
        return np.fromiter(states, object, len(states))

    @cached_property
    def named(self) -> Items:
        """The items, with any other names for them."""
        options = self.options
        return edges_of(options.names, options.directed) if isinstance(options, Route) else Items(self.items or ())

    @cached_property
    def nodes(self) -> tuple[Hashable, ...]:
        """The nodes of a Route's graph, in the order of their numbers."""
        return tuple(dict.fromkeys(chain.from_iterable(self.items or ())))

    @cached_property
    def space(self) -> Space:
        return self.options.space() if self.options else Numbered(len(self.states or ()))

    def decode(self, held: Any) -> Any:
        """One value, as users see it."""
        if self.states is not None:
            return self.states[int(held)]
        if self.items is None:
            return int(held) if self.whole and float(held).is_integer() else float(held)
        held = np.asarray(held)
        if isinstance(self.options, Route) and isinstance(self.space, Paths) and (nodes := self.space.walk(held)):
            return simple_path(self.named, [self.nodes[node] for node in nodes])
        return self.named.option(held.astype(int if self.whole else float).tolist())

    def argument(self, held: np.ndarray, kind: type) -> Any:
        """Many values, as a rule reads them. `kind` is the class of its arrays."""
        return (
            read_only(self.array(held), kind)
            if self.items is None
            else AmountArrays(self.named, (held,), self.whole, kind)
        )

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
        return self.array(held) if self.items is None else self.named.option(self.array(held))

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
        return Array((Axis.ITEM,), self._amounts(name, value))

    def _amounts(self, name: str, value: Any) -> np.ndarray:
        given, space = value, self.space
        if self.whole and isinstance(value, CHOSEN):
            given = list(value)
            if isinstance(self.options, Route) and given[:1] == [self.options.source]:
                given = list(pairwise(given))
        try:
            if isinstance(given, list) and self.whole:
                given = dict.fromkeys((tuple(item) if isinstance(item, list) else item for item in given), 1)
            amounts = self.named.vector(given).reshape(space.width)
        except (TypeError, ValueError) as error:
            form = "a list of nodes or of edges" if isinstance(space, Paths) else None
            form = form or f"a dict of amounts for {listed(self.items or ())}"
            raise ModelError(f"{name!r} takes {form}, not {value!r}. {error}") from None
        if isinstance(space, Paths):
            if not space.walk(amounts):
                ends = f"from {self.nodes[space.source]!r} to {self.nodes[space.target]!r}"
                raise ModelError(f"{name!r} cannot be {value!r}, which is no path {ends} that visits each node once.")
            return amounts
        if not space.holds(amounts):
            whole = self.options if space.width <= _SHOWN else f"the budget of its {type(self.options).__name__}"
            raise ModelError(f"{name!r} cannot be {value!r}, which is outside {whole}.")
        return amounts


def of_options(options: tuple[Hashable, ...] | Unlisted) -> Domain:
    if isinstance(options, tuple):
        return Domain(states=options)
    return Domain(items=options.names, whole=options.binary, options=options)


NUMBER, WHOLE = Domain(), Domain(whole=True)
