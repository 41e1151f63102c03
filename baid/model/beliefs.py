"""Ways to state what the attacker believes when she is unsure of it."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

from baid.model.errors import LimitError, ModelError

MOST_LEVELS = 100

Setting = float | str


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """Probabilities that he knows and she does not.

    They are drawn once for each type and each combination of parents. Give it, or return it from a function, as his
    rule of a chance node, an uncertain quantity or a belief. It cannot be a rule of hers.

    Parameters
    ----------
    weights : dict
        `{state: weight}`. The mean is in proportion to the weights, and larger ones mean less doubt. A state of weight
        0 never occurs.

    Raises
    ------
    ModelError
        If `weights` is not a dict.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> A.decision("raid", [0, 1])
    >>> game.chance("success", {0: 0.9, 1: 0.1}, attacker=baid.Dirichlet({0: 1, 1: 1}))
    >>> A.utility(lambda raid, success: raid * (success - 0.7))
    >>> round(game.solve(types=1024, rng=0).forecast("raid")[1], 1)
    0.3
    """

    weights: Mapping[Hashable, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping):
            raise ModelError(f"Dirichlet takes a dict of states and their weights, not {self.weights!r}.")
        object.__setattr__(self, "weights", dict(self.weights))


@dataclass(frozen=True)
class Around:
    """His probabilities for a chance node scatter around hers. Give it as `attacker=`.

    Parameters
    ----------
    concentration : float
        His probabilities are Dirichlet, with weights that are this many times hers. A larger one keeps them closer.

    Raises
    ------
    ModelError
        If `concentration` is not a positive number.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> A.decision("raid", [0, 1])
    >>> game.chance("success", {0: 0.5, 1: 0.5}, attacker=baid.Around(2))
    >>> A.utility(lambda raid, success: raid * (success - 0.7))
    >>> round(game.solve(types=1024, rng=0).forecast("raid")[1], 1)
    0.3
    """

    concentration: float

    def __post_init__(self) -> None:
        if not (isinstance(self.concentration, Real) and 0 < self.concentration < math.inf):
            raise ModelError(f"Around takes a positive number, not {self.concentration!r}.")


@dataclass(frozen=True, eq=False)
class LevelK:
    """A belief by which he best-responds to a level k-1 defender, who does so to a level k-2 attacker, and so on.

    Level 0 is uniform over the allowed options. Give it to `Attacker.believes`.

    Parameters
    ----------
    k : int
        His level, from 1 up.
    start : rule, optional
        What replaces level 0 for her decision. It needs an odd `k`.

    Raises
    ------
    ModelError
        If `k` is not a whole number from 1 up, or is even and there is a `start`.
    LimitError
        If `k` is over 100.

    Examples
    --------
    >>> import baid
    >>> from baid.examples.marshals import game
    >>> [game.replace(guard=baid.LevelK(k)).solve().decide("guard") for k in (1, 2)]
    ['long haul', 'regional']
    """

    k: int
    start: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise ModelError(f"LevelK takes a whole number from 1 up, not {self.k!r}.")
        if self.k > MOST_LEVELS:
            raise LimitError(
                f"LevelK({self.k:,}) is past the limit of {MOST_LEVELS}. See game.levels() for where they repeat."
            )
        if self.start is not None and self.k % 2 == 0:
            raise ModelError(
                f"LevelK({self.k}) goes down to a level-0 attacker, so a start for her decision would never be used. "
                "Use an odd k, or leave out start."
            )


class Tuned:
    """Its settings are numbers, or names of his uncertain quantities. `ranges` holds the bounds of each."""

    ranges: ClassVar[Mapping[str, tuple[float, float]]]

    def __post_init__(self) -> None:
        for field, setting in self.settings.items():
            if not isinstance(setting, str):
                self.check(field, setting)

    @property
    def settings(self) -> dict[str, Setting]:
        """Each setting by its name.

        :meta private:
        """
        return {field: getattr(self, field) for field in self.ranges}

    def check(self, field: str, value: Any) -> None:
        """Refuse a value that is out of the range of the setting `field`.

        :meta private:
        """
        low, high = self.ranges[field]
        if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
            setting = getattr(self, field)
            found = f"{setting!r} can be" if isinstance(setting, str) else "It is"
            raise ModelError(
                f"The {field} of {type(self).__name__} must be a finite number from {low:g} to {high:g}, or the name "
                f"of an uncertain quantity that is one. {found} {value!r}."
            )


@dataclass(frozen=True)
class Anticipation(Tuned):
    """A belief by which he works out her policy, but allows for her errors.

    It needs her policy first, so it cannot end the mutual guessing of a simultaneous block.

    Parameters
    ----------
    error : float or str, default 0
        The probability with which he thinks that she takes an allowed option at random, or the name of an uncertain
        quantity of his.

    Raises
    ------
    ModelError
        If `error` is not from 0 to 1.

    Examples
    --------
    She would stop any raid, but he counts on a slip:

    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> A.decision("raid", [0, 1])
    >>> D.decision("stop", [0, 1], observes=["raid"])
    >>> D.utility(lambda raid, stop: -stop - 5 * raid * (1 - stop))
    >>> A.utility(lambda raid, stop: raid * (9 - 10 * stop))
    >>> A.believes("stop", baid.Anticipation(0.4))
    >>> round(game.solve().forecast("raid")[1], 2)
    1.0
    """

    error: Setting = 0.0
    ranges: ClassVar = {"error": (0, 1)}


@dataclass(frozen=True, eq=False, init=False)
class Mixture:
    """She is unsure how he thinks: each type holds one of several beliefs, or has one of several behaviours.

    Give it to `Attacker.believes` or `Attacker.responds`. Which part a type has is an uncertain quantity, so she can
    forecast it and learn of it.

    Parameters
    ----------
    parts : list or dict
        The beliefs or the behaviours. A dict labels them.
    weights : list of float or dict
        The probability of each part.
    name : str, optional
        The name of the quantity. Mixtures of one name and the same weights share it.

    Raises
    ------
    ModelError
        If the weights do not match the parts or do not sum to 1, or a part is a Mixture.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D, A = game.defender, game.attacker
    >>> A.decision("raid", [0, 1])
    >>> A.utility(lambda raid: raid)
    >>> A.responds(baid.Mixture({"planner": baid.Rational(), "chancer": baid.Quantal(0)}, [0.5, 0.5], "kind"))
    >>> round(game.solve().forecast("kind", raid=1)["planner"], 2)
    0.67
    """

    parts: Mapping[Hashable, Any]
    weights: Mapping[Hashable, float]
    name: str | None

    def __init__(self, parts: Iterable[Any], weights: Iterable[float], name: str | None = None) -> None:
        labelled = dict(parts) if isinstance(parts, Mapping) else dict(enumerate(parts))
        shares: list[Any] = (
            [weights.get(label) for label in labelled] if isinstance(weights, Mapping) else list(weights)
        )
        if len(shares) != len(labelled) or not all(isinstance(share, Real) and float(share) >= 0 for share in shares):
            raise ModelError(
                f"A Mixture takes a weight from 0 up for each of its {len(labelled)} parts, not {weights!r}."
            )
        if not abs(sum(shares) - 1) <= 1e-4:
            raise ModelError(f"The weights of a Mixture sum to {sum(shares):.6g}, and must sum to 1.")
        if any(isinstance(part, Mixture) for part in labelled.values()):
            raise ModelError("A Mixture cannot hold another. List all the parts in one, and multiply their weights.")
        for field, value in ("parts", labelled), ("weights", dict(zip(labelled, shares))), ("name", name):
            object.__setattr__(self, field, value)

    @classmethod
    def poisson(cls, mean: float, most: int = 6, name: str = "level") -> "Mixture":
        """Mix level-k thinkers in the proportions that a Poisson distribution gives their levels.

        Parameters
        ----------
        mean : float
            The mean of the distribution, before it is cut to levels 1 to `most`.
        most : int, default 6
            The highest level, up to 100.
        name : str, default "level"
            The name of the uncertain quantity that holds his level.

        Returns
        -------
        Mixture
            A belief, whose parts are labelled by level.

        Raises
        ------
        ModelError
            If `mean` or `most` is out of range.

        Examples
        --------
        >>> import baid
        >>> from baid.examples.marshals import game
        >>> solution = game.replace(guard=baid.Mixture.poisson(2, most=2)).solve()
        >>> round(solution.forecast("level")[2], 2)
        0.5
        """
        if not (isinstance(mean, Real) and 0 < mean < 1e3 and isinstance(most, Integral) and 1 <= most <= MOST_LEVELS):
            raise ModelError(f"Mixture.poisson takes a positive mean and up to 100 levels, not {mean!r} and {most!r}.")
        odds = {k: mean**k / math.factorial(k) for k in range(1, most + 1)}
        return cls({k: LevelK(k) for k in odds}, [share / sum(odds.values()) for share in odds.values()], name)
