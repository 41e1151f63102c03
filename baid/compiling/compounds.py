"""The law of a `Compound`: a count is drawn, and then the sum of that many sizes, each by inversion."""

import math
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from baid.compiling.convolutions import RepeatedSums, repeated_sums
from baid.compiling.distributions import Frozen, Law, Point, Scipy
from baid.compiling.inversions import QUANTILES

_MOST_VALUES = 32  # of a size that is not continuous, each of which takes a random number
_MOST_COUNTS = 256  # that are mixed into one table of quantiles
_SHAPE_STEP = 1 / 16  # in log units, between the shapes that have tables; quantiles are log-linear to about 1e-3
_MOST_SHAPES = 512  # tables of sums for one call of a rule


class CompoundLaw(Law):
    """The sum of `count` draws of `size`. It can be drawn from one uniform number if its `fewest_streams` is 1."""

    discrete = False

    def __init__(self, count: Law, size: Law) -> None:
        self.count, self.size = count, size
        self._values: list[Any] | None = None  # those of a size that is not continuous
        if not (count.discrete and count.whole) or isinstance(count, CompoundLaw):
            raise TypeError("the count of a Compound must be a whole number, or a distribution of whole numbers")
        if isinstance(count, Point):
            _checked(count.value)
        if size.discrete and not isinstance(size, Point):
            self._values = size.states()
        if isinstance(size, CompoundLaw) or (
            size.discrete and not isinstance(size, Point) and not 0 < len(self._values or ()) <= _MOST_VALUES
        ):
            raise TypeError(f"the size of a Compound must be continuous, or have at most {_MOST_VALUES} values")
        self.streams = 1 if isinstance(size, Point) else len(self._values or (0, 0))

    @property
    def parameters(self) -> Mapping[Hashable, Any]:  # type: ignore[override]
        parts = {"count": self.count, "size": self.size}
        return {(part, key): value for part, law in parts.items() for key, value in law.parameters.items()}

    @property
    def whole(self) -> bool:
        return False

    @property
    def cost(self) -> float:
        return self.count.cost + 80.0 * self.streams

    @property
    def fewest_streams(self) -> int:
        if self._values or any(np.ndim(value) for value in self.parameters.values()):
            return self.streams
        with suppress(ValueError):  # a fault in the count is raised, with its place, when it is drawn
            return 1 if len(self._counts[0]) <= _MOST_COUNTS else self.streams
        return self.streams

    def states(self) -> None:
        return None

    def probabilities(self, states: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
        raise TypeError("a Compound, which has no list of states")

    def density(self, x: np.ndarray) -> Any:
        raise TypeError("a Compound has no likelihood, so it cannot be evidence. Observe a binned copy of it instead")

    def mean(self) -> Any:
        return self.count.mean() * self.size.mean()

    def quantile(self, u: np.ndarray) -> Any:
        if isinstance(self.size, Point):
            return self.drawn(u)
        if self.fewest_streams > 1:
            raise TypeError("this Compound takes several random numbers, and here it has one. Make it a chance node")
        counts, chances = self._counts
        if not counts.any():
            return np.zeros(np.shape(u))
        # The sum is 0 where the count is. That atom lies between the negative sums and the positive ones.
        (values, scores), none = self._mixture, chances[counts == 0].sum()
        lower, upper = np.where(u < 0, 1 + u, u) / (1 - none), np.where(u < 0, -u, 1 - u) / (1 - none)
        negative = special.ndtr(np.interp(0, values, scores, -40, 40))
        at = np.where(lower < negative, special.ndtri(np.minimum(lower, 1)), -special.ndtri(np.minimum(upper, 1)))
        return np.where((lower < negative) | (upper < 1 - negative), np.interp(at, scores, values), 0.0)

    far_quantile = quantile

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The values of a count that does not vary from cell to cell, but for tails of 1e-15; and their chances."""
        low, high = _checked(self.count.quantile(np.array([1e-15, 1 - 1e-15])) + np.zeros(2))
        counts = self.count.states() or range(int(low), int(min(high, low + _MOST_COUNTS)) + 1)
        pairs = np.array(list(self.count.probabilities(tuple(counts))), float)
        return _checked(pairs[:, 0]), pairs[:, 1]

    @cached_property
    def _mixture(self) -> tuple[np.ndarray, np.ndarray]:
        counts, chances = (array[self._counts[0] > 0] for array in self._counts)
        return _own_sums(self.size).mixed(counts, chances)

    def drawn(self, u: np.ndarray, *others: np.ndarray) -> Any:
        if not (others or isinstance(self.size, Point)):
            return self.quantile(u)
        counts = _checked(self.count.far_quantile(u) if u.min() < 0 else self.count.quantile(u))
        if isinstance(self.size, Point):
            return counts * self.size.value
        if len(others) < self.streams - 1:
            raise TypeError("this Compound takes more random numbers than the rule's usual results do")
        if self._values:
            return self._multinomial(counts, others)
        scores, size = special.ndtri(others[0]), self.size
        if not isinstance(size, Frozen):
            return _own_sums(size).at(counts, scores)
        shapes = [np.asarray(size.given[shape], float) for shape in size.shapes]
        scale = np.asarray(size.given.get("scale", 1.0))
        standard = _shaped(size, shapes, counts, scores)
        return counts * size.given.get("loc", 0.0) + np.where(scale > 0, scale, np.nan) * standard

    def _multinomial(self, counts: np.ndarray, uniforms: tuple[np.ndarray, ...]) -> Any:
        """How many of the losses take each value in turn is binomial, among those that are left."""
        *firsts, (last, _) = pairs = list(self.size.probabilities(tuple(self._values or ())))[::-1]
        total, left = 0.0, sum(chance for _, chance in pairs)
        valid = (np.abs(left - 1) <= 1e-4) & (np.min(np.broadcast_arrays(*(p for _, p in pairs)), 0) >= 0)
        for (value, chance), u in zip(firsts, uniforms):
            taken = QUANTILES["binomial"](u, counts, np.clip(chance / np.maximum(left, 1e-300), 0, 1))
            total, counts, left = total + taken * value, counts - taken, left - chance
        return np.where(valid, total + counts * last, np.nan)


def _checked(counts: Any) -> np.ndarray:
    counts = np.asarray(counts, float)
    if not ((counts >= 0) & (counts == np.floor(counts)) & (counts < 2**62)).all():
        raise ValueError("the count of a Compound must be a whole number from 0 up. Check its parameters")
    return counts


def _own_sums(size: Law) -> RepeatedSums:
    """The sums of a size whose parameters are plain numbers."""
    assert isinstance(size, Scipy)
    if isinstance(size, Frozen):
        return _family_sums(_Family(size), tuple((key, float(value)) for key, value in size.given.items()))
    if any(np.ndim(value) for value in size.parameters.values()):
        raise TypeError("a size whose parameters follow a continuous node must be a frozen one, such as stats.lognorm")
    return _distribution_sums(size.distribution)


@lru_cache(64)
def _distribution_sums(distribution: Any) -> RepeatedSums:
    return repeated_sums(Scipy(distribution).far_quantile, *map(float, distribution.support()))


class _Family:
    """A SciPy family as a key of a cache. Freezing copies the family, so SciPy's own are known by their class."""

    def __init__(self, size: Frozen) -> None:
        self.family, kind = size.family, type(size.family)
        own = kind.__module__ == "scipy.stats._continuous_distns" and kind.__name__.endswith("_gen")
        self._key = kind if own else size.family

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Family) and self._key is other._key


@lru_cache(2 * _MOST_SHAPES)
def _family_sums(family: _Family, parameters: tuple[tuple[str, float], ...]) -> RepeatedSums:
    frozen = family.family(**dict(parameters))
    return repeated_sums(Frozen(frozen).far_quantile, *map(float, frozen.support()))


def _shaped(size: Frozen, shapes: list[np.ndarray], counts: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Sums before `loc` and `scale`. Shapes that vary from cell to cell are interpolated between a few with tables."""
    family = _Family(size)
    if not any(shape.ndim for shape in shapes):
        return _family_sums(family, tuple(zip(size.shapes, map(float, shapes)))).at(counts, scores)
    counts, scores, *shapes = np.broadcast_arrays(counts, scores, *shapes)
    sides = list(map(_neighbours, shapes))
    if math.prod(len(np.unique(pair[0][0])) for pair in sides) > _MOST_SHAPES:
        raise ValueError("the shapes of a Compound's size range too widely. Give them a few values each")
    logs, plain = np.zeros(counts.shape), np.zeros(counts.shape)
    for corner in product(*sides):
        weights = np.prod([weight for _, weight in corner], 0)
        points, kinds = np.unique(np.stack([near.ravel() for near, _ in corner], 1), axis=0, return_inverse=True)
        for kind, point in enumerate(points.tolist()):
            cells = kinds.reshape(counts.shape) == kind
            found = _family_sums(family, tuple(zip(size.shapes, point))).at(counts[cells], scores[cells])
            logs[cells] += weights[cells] * np.log(np.where(found > 0, found, np.nan))
            plain[cells] += weights[cells] * found
    return np.where(np.isnan(logs), plain, np.exp(logs))


def _neighbours(shape: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The shapes with tables on either side of each value, and their weights. Whole numbers have their own."""
    if not (shape % 1).any() or shape.min() == shape.max():
        return [(shape, np.ones(shape.shape))]
    positive = shape.min() > 0
    places = np.floor((np.log(shape) if positive else np.arcsinh(shape)) / _SHAPE_STEP)
    low, high = ((np.exp if positive else np.sinh)((places + side) * _SHAPE_STEP) for side in (0, 1))
    return [(low, (high - shape) / (high - low)), (high, (shape - low) / (high - low))]
