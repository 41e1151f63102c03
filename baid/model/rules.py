"""A rule and the names of its parents."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from baid.model.errors import ModelError
from baid.model.loops import Origin
from baid.model.references import Survey

RNG = "rng"


class Keeper(Protocol):
    """The snapshot that keeps a rule for a solution, as far as the engine asks it."""

    survey: Survey

    def unchanged(self) -> AbstractContextManager[None]:
        """Refuse the calls inside if something that the rules read, and that could not be copied, has changed."""


@dataclass(frozen=True, eq=False, init=False)
class Rule:
    """A rule with the parents that it reads by position, for loops and for names that are not identifiers.

    It serves wherever a rule is taken: see :doc:`/docs/rules`.

    Parameters
    ----------
    function : callable or array_like or object
        A function with an argument for each parent, a table with an axis for each, or a constant.
    parents : list of str, optional
        The names of the parents, in order.

    Raises
    ------
    ModelError
        If a parent's name is not a string.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> game.derived("wear 0", 1)
    >>> for day in range(3):
    ...     game.derived(f"wear {day + 1}", baid.Rule(lambda before: 2 * before, [f"wear {day}"]))
    >>> game.solve().forecast("wear 3")
    {8: 1.0}
    """

    function: Any
    parents: tuple[str, ...]
    simulates: bool  # whether the function takes `rng`
    origin: Origin = field(repr=False)
    snapshot: Keeper | None = field(default=None, repr=False)  # which keeps the rule for a solution
    called: Any = field(default=None, repr=False)  # calls the user's function, and then the snapshot's copy of it
    entries: tuple[Any, ...] | None = field(default=None, repr=False)  # of a list, which may be one option and no table
    at_mean: bool = field(default=False, repr=False)  # whether a Dirichlet that it gives stands for its mean

    def __init__(self, function: Any, parents: Iterable[str] = ()) -> None:
        if isinstance(function, list):
            object.__setattr__(self, "entries", tuple(function))
        if isinstance(function, np.ndarray | list):
            try:
                function = np.array(function)
            except ValueError:  # its entries differ in shape, as the nodes of a route may
                function = np.fromiter(function, object)
            function.flags.writeable = False
        elif isinstance(function, dict):
            function = dict(function)
        elif isinstance(function, set):
            function = frozenset(function)
        object.__setattr__(self, "function", function)
        object.__setattr__(self, "parents", names(parents))
        object.__setattr__(self, "simulates", is_function(function) and RNG in _signature(function).parameters)
        object.__setattr__(self, "origin", Origin(function if is_function(function) else None))

    @property
    def is_function(self) -> bool:
        """Whether the rule is called with its parents, as a table and a constant are not.

        :meta private:
        """
        return is_function(self.function)

    def by_position(self, called: Callable[..., Any] | None = None) -> Callable[..., Any]:
        """A function of the parents, and then of any `rng`. That of a constant gives the constant.

        If there is a `called`, that is called in the place of the rule's own function.

        :meta private:
        """
        if not self.is_function:
            return lambda *_: self.function
        function = positional(self.function, len(self.parents), called or self.called)
        assert function is not None
        return function

    @property
    def is_table(self) -> bool:
        """Whether the rule is an array with at least one axis.

        :meta private:
        """
        return isinstance(self.function, np.ndarray) and self.function.ndim > 0


def names(items: str | Iterable[str]) -> tuple[str, ...]:
    """Node names as a tuple. One name may stand alone."""
    found = (items,) if isinstance(items, str) else tuple(items)
    for item in found:
        if not isinstance(item, str):
            raise ModelError(f"Nodes are named by strings, not by {item!r}.")
    return found


def plain(value: Any) -> Hashable:
    """A NumPy scalar as the Python value that it stands for."""
    return value.item() if isinstance(value, np.generic) else value


def is_function(rule: Any) -> bool:
    """SciPy's unfrozen distributions can be called too, but are no functions of parents."""
    return callable(rule) and not hasattr(rule, "ppf")


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # a built-in such as max publishes none
        return inspect.signature(lambda *values: None)


def arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the arguments that stand for parents: those with no default."""
    return _required(_signature(function))


def _required(signature: inspect.Signature) -> tuple[str, ...]:
    return tuple(
        name
        for name, argument in signature.parameters.items()
        if argument.default is argument.empty and name != RNG
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    )


def positional(function: Callable[..., Any], count: int, called: Any = None) -> Callable[..., Any] | None:
    """The function as one of `count` parents, followed by `rng` if it takes that. None, if they do not fit.

    If there is a `called`, that is called in the function's place.
    """
    signature, function = _signature(function), called or function
    named = _required(signature)
    slots = list(signature.parameters.values())
    extra = [RNG] if RNG in signature.parameters else []
    if len(named) == count and any((s.kind is s.KEYWORD_ONLY and s.name in named) or s.name == RNG for s in slots):
        return lambda *values: function(**dict(zip([*named, *extra], values)))
    try:
        signature.bind(*range(count), **dict.fromkeys(extra))
    except TypeError:
        return None
    return (lambda *values: function(*values[:-1], rng=values[-1])) if extra else function


def as_rule(rule: Any, parents: Sequence[str] | None, subject: str) -> Rule:
    """Settle what the parents of a user's rule are. `subject` names the rule in messages."""
    if isinstance(rule, Rule):
        if parents is not None and names(parents) != rule.parents:
            raise ModelError(f"{subject} has two lists of parents. Give them in baid.Rule or in parents=, not both.")
    elif parents is None:
        rule = Rule(rule, arguments(rule) if is_function(rule) else ())
    else:
        rule = Rule(rule, parents)
    if rule.is_function and positional(rule.function, len(rule.parents)) is None:
        raise ModelError(
            f"{subject} cannot be called with its {len(rule.parents)} parents {list(rule.parents)}. "
            "Give the function one argument for each parent."
        )
    return rule
