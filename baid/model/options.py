"""Sets of options that cannot be listed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from types import MappingProxyType
from typing import Any

from baid.model.errors import LimitError, ModelError

MOST_ITEMS = 500


def _number(value: Any, subject: str, least: float = -math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or float(value) < least:
        raise ModelError(f"{subject} must be a finite number{' from 0 up' if least == 0 else ''}, not {value!r}.")
    return float(value)


def _items(names: Iterable[str], subject: str) -> tuple[str, ...]:
    items = tuple(names)
    if isinstance(names, str | set | frozenset) or not items or len(set(items)) < len(items):
        raise ModelError(f"{subject} needs a list of different names, not {names!r}.")
    if len(items) > MOST_ITEMS:
        raise LimitError(f"{subject} has {len(items):,} items, and the limit is {MOST_ITEMS}. Group some of them.")
    return items


@dataclass(frozen=True, init=False)
class Interval:
    """The options of a decision that is any number in a range. A rule reads the number.

    Parameters
    ----------
    low, high : float
        The ends, which are options too.

    Raises
    ------
    ModelError
        If an end is not a finite number, or `low` is above `high`.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> D.decision("effort", baid.Interval(0, 10))
    >>> D.utility(lambda effort: -((effort - 3) ** 2))
    >>> round(game.solve(rng=0).decide("effort"), 1)
    3.0
    """

    low: float
    high: float

    def __init__(self, low: float, high: float) -> None:
        object.__setattr__(self, "low", _number(low, "The low end of an Interval"))
        object.__setattr__(self, "high", _number(high, "The high end of an Interval"))
        if self.low > self.high:
            raise ModelError(f"Interval({low}, {high}) is empty. Put the low end first.")


@dataclass(frozen=True, init=False)
class Budget:
    """The options of a decision that shares a total among named items.

    A rule reads one amount as `cover["gate"]`. A solution returns an option as a hashable dict. To pass one in, use a
    dict, in which a missing item is 0.

    Parameters
    ----------
    names : list of str
        The items.
    total : float
        The most that the amounts may sum to.
    most : float, optional
        The most that one item may get, by default `total`. The least is 0.

    Raises
    ------
    ModelError
        If the names are not a list of different ones, or a number is negative or not finite.
    LimitError
        If there are over 500 items.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> D.decision("cover", baid.Budget(["gate", "yard"], total=3, most=2))
    >>> D.utility(lambda cover: 2 * cover["gate"] + cover["yard"])
    >>> {item: round(amount, 1) for item, amount in game.solve(rng=0).decide("cover").items()}
    {'gate': 2.0, 'yard': 1.0}
    """

    names: tuple[str, ...]
    total: float
    most: float

    def __init__(self, names: Iterable[str], total: float, most: float | None = None) -> None:
        object.__setattr__(self, "names", _items(names, "A Budget"))
        object.__setattr__(self, "total", _number(total, "The total of a Budget", 0))
        object.__setattr__(self, "most", self.total if most is None else _number(most, "The most of a Budget", 0))


@dataclass(frozen=True, init=False, eq=False)
class Subset:
    """The options of a decision that picks any set of items whose costs fit a budget.

    A rule reads `controls["firewall"]` as 0 or 1. A solution returns an option as a hashable dict. To pass one in, use
    a list of the chosen names, or a dict in which a missing item is 0.

    Parameters
    ----------
    costs : dict
        `{item: cost}`.
    budget : float
        The most that the chosen items may cost in all.

    Raises
    ------
    ModelError
        If `costs` is not a dict with some items, or a number is negative or not finite.
    LimitError
        If there are over 500 items.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> D.decision("controls", baid.Subset({"firewall": 2, "training": 2}, budget=3))
    >>> D.utility(lambda controls: 5 * controls["firewall"] + controls["training"])
    >>> game.solve(rng=0).decide("controls")
    {'firewall': 1, 'training': 0}
    """

    costs: Mapping[str, float]
    budget: float

    def __init__(self, costs: Mapping[str, float], budget: float) -> None:
        if not isinstance(costs, Mapping):
            raise ModelError(f"A Subset takes a dict of items and their costs, not {costs!r}.")
        checked = {name: _number(costs[name], f"The cost of {name!r}", 0) for name in _items(costs, "A Subset")}
        object.__setattr__(self, "costs", MappingProxyType(checked))
        object.__setattr__(self, "budget", _number(budget, "The budget of a Subset", 0))

    @property
    def names(self) -> tuple[str, ...]:
        """The items, in order."""
        return tuple(self.costs)


class Allocation(dict[str, float]):
    """One option of a Budget or a Subset: an amount for each name. It can be a key of a dict."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


Unlisted = Interval | Budget | Subset
