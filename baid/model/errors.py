"""The errors that a diagram can raise, and the phrases that their messages share."""

import difflib
from collections.abc import Collection, Iterable, Mapping

from reductions.core.faults import ProblemError


class ModelError(ProblemError):
    """The model, or a question about it, is faulty. It is a `ValueError`, and :doc:`/docs/errors` lists the messages.

    Parameters
    ----------
    message : str
        It names the node, the values at fault and the remedy.
    where : tuple, optional
        The file and line at which the faulty node was stated, if one node is to blame. It is kept as an attribute.

    Examples
    --------
    >>> import baid
    >>> try:
    ...     baid.Interval(3, 1)
    ... except baid.ModelError as error:
    ...     print(error)
    Interval(3, 1) is empty. Put the low end first.
    """

    def __init__(self, message: str, where: tuple[str, int] | None = None) -> None:
        super().__init__(message)
        self.where = where


class UnsettledError(ModelError):
    """An expectation is carried by ever rarer values of a node, so that no sample could give it."""


class LimitError(RuntimeError):
    """The model is too large to solve as asked: see :doc:`/docs/limits`.

    It is a `RuntimeError`, whose message names the way out.

    Examples
    --------
    >>> import baid
    >>> try:
    ...     baid.LevelK(1000)
    ... except baid.LimitError as error:
    ...     print(error)
    LevelK(1,000) is past the limit of 100. See game.levels() for where they repeat.
    """


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def situation(values: Mapping[str, object]) -> str:
    """A phrase such as " when patrols=2, spotted=1", or nothing."""
    return " when " + ", ".join(f"{name}={value!r}" for name, value in values.items()) if values else ""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    close = difflib.get_close_matches(str(name), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def check_asked(name: str, decisions: Collection[str], whose: str, given: Collection[str]) -> None:
    """A question must be about one of `decisions`, and cannot give that one too."""
    if name not in decisions:
        raise ModelError(
            f"{name!r} is not one of {whose} decisions ({listed(decisions)}).{suggestion(name, decisions)}"
        )
    if name in given:
        raise ModelError(f"{name!r} is the decision that is asked about, so it cannot be given too.")


def check_node(name: str, nodes: Collection[str]) -> None:
    if name not in nodes:
        raise ModelError(f"There is no node {name!r}.{suggestion(name, nodes)} The nodes are {listed(nodes)}.")
