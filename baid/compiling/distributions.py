"""One face for all that a rule can return. Parameters are numbers, or arrays that broadcast together."""

import math
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property, partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from baid.compiling.quantiles import WORTH_A_TABLE, Quantile, beta, gamma, summed, tabulated
from baid.model.rules import plain
from reductions.importance.bins import TINY

_MOST_SUPPORT = 2048  # a discrete distribution with more values is drawn, not summed
ATOM = 1e30  # the density of a value that has a probability of its own, beside values that have none
_ROUNDING = 1e-13  # the share by which a count plus its `loc` may miss the value that it stands for
# SciPy searches for each of their quantiles on its own, which takes ten times as long.
_COUNTS = {"poisson": "poisson", "binom": "binomial", "nbinom": "negative_binomial"}


class Law:
    """A distribution. `parameters` pin it down, so that two calls of a rule can be compared."""

    parameters: Mapping[Hashable, Any]
    discrete = True
    loc: Any = 0  # what SciPy adds to a discrete distribution's counts
    streams = 1  # the uniform numbers that one draw takes

    @property
    def fewest_streams(self) -> int:
        """The uniform numbers that a draw takes if the law may make a table for itself."""
        return self.streams

    @property
    def whole(self) -> bool:
        """Whether all the values that `states` does not list are whole numbers."""
        return True

    @property
    def cost(self) -> float:
        """The multiplications that one draw takes."""
        return 10.0

    def states(self) -> list[Hashable] | None:
        """The values that it names, or None if they cannot be listed."""
        raise NotImplementedError

    def probabilities(self, states: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
        """Pairs of a value and its probability. The value may be one that is not in `states`."""
        raise NotImplementedError

    def quantile(self, u: np.ndarray) -> Any:
        raise NotImplementedError

    def far_quantile(self, u: np.ndarray) -> Any:
        """As `quantile`, but a negative `u` stands for 1 + u, which may be too close to 1 for a float."""
        return self.quantile(np.where(u < 0, 1 + np.minimum(u, -TINY), u))

    def drawn(self, u: np.ndarray, *others: np.ndarray) -> Any:
        """A value from as many uniform numbers as it takes. The first is as for `far_quantile`."""
        return self.far_quantile(u) if u.min(initial=0) < 0 else self.quantile(u)

    def density(self, x: np.ndarray) -> Any:
        raise NotImplementedError

    def log_density(self, x: np.ndarray) -> Any:
        return np.log(self.density(x))

    def log_likelihood(self, x: np.ndarray) -> Any:
        """The log density; or where there is none, that of a like normal, which shows the way to possible values."""
        found = self.log_density(x)
        if not np.isneginf(found).any():
            return found
        low, high = (self.quantile(np.array(share)) for share in (0.16, 0.84))
        spread = np.where(high > low, (high - low) / 2, 1.0)
        normal = -0.5 * ((x - (low + high) / 2) / spread) ** 2 - np.log(2.5 * spread)
        return np.where(np.isneginf(found), normal + self.discrete * math.log(ATOM), found)

    def mean(self) -> Any:
        raise NotImplementedError


class Point(Law):
    """A value for certain."""

    def __init__(self, value: Any) -> None:
        self.value = plain(value[()] if isinstance(value, np.ndarray) and not value.ndim else value)
        self.parameters = {None: self.value}

    def states(self) -> list[Hashable]:
        return list(dict.fromkeys(self.value.ravel().tolist())) if isinstance(self.value, np.ndarray) else [self.value]

    def probabilities(self, states: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
        return ((state, self.value == state if isinstance(self.value, np.ndarray) else 1) for state in self.states())

    def quantile(self, u: np.ndarray) -> Any:
        return self.value

    def density(self, x: np.ndarray) -> Any:
        return ATOM * (x == self.value)

    def mean(self) -> Any:
        return self.value


class Listed(Law):
    """A distribution that is given as `{state: probability}`."""

    def __init__(self, weights: Mapping[Hashable, Any]) -> None:
        self.parameters = weights

    def states(self) -> list[Hashable]:
        return list(map(plain, self.parameters))

    def probabilities(self, states: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
        return iter(self.parameters.items())

    def quantile(self, u: np.ndarray) -> Any:
        *below, total = np.cumsum(np.broadcast_arrays(*self.parameters.values()), 0)
        valid = (np.abs(total - 1) <= 1e-4) & (np.min(np.broadcast_arrays(*self.parameters.values()), 0) >= 0)
        return np.where(valid, np.array(self.states(), float)[sum(bound < u * total for bound in below)], np.nan)

    def density(self, x: np.ndarray) -> Any:
        return ATOM * sum(p * (x == state) for state, p in self.parameters.items())

    def mean(self) -> Any:
        return sum(p * state for state, p in self.parameters.items())


class Unsure(Listed):
    """A Dirichlet, whose parameters are weights."""

    def at_mean(self) -> Listed:
        total = sum(self.parameters.values())
        with np.errstate(all="ignore"):  # weights that are all 0 are reported with the table
            return Listed({state: np.divide(weight, total) for state, weight in self.parameters.items()})


class Scipy(Law):
    """A SciPy distribution of the newer kind."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        self.discrete = any(kind.__name__ == "DiscreteDistribution" for kind in type(distribution).__mro__)
        self._table: Quantile | None = None

    @cached_property
    def parameters(self) -> Mapping[Hashable, Any]:  # type: ignore[override]
        return {share: self._exact(np.array(share)) for share in (0.03, 0.5, 0.9)} | {"mean": self.distribution.mean()}

    @property
    def whole(self) -> bool:
        return self.discrete and not np.any(np.mod(self.loc, 1))

    def states(self) -> list[Hashable] | None:
        counts = self._counts() if self.discrete else None
        if counts is None or (locs := np.unique(self.loc)).size * counts.size > max(counts.size, _MOST_SUPPORT):
            return None
        return np.unique(np.add.outer(locs if np.any(locs % 1) else locs.astype(int), counts)).tolist()

    def _counts(self) -> np.ndarray | None:
        """The values of a discrete distribution before `loc` is added, or None if they are too many to list."""
        low, high = (bound(ends) for bound, ends in zip((np.fmin.reduce, np.fmax.reduce), self._support()))
        if math.isnan(high - low):
            return np.zeros(0, int)
        return None if high - low >= _MOST_SUPPORT else np.arange(round(low), round(high) + 1)

    @property
    def cost(self) -> float:
        return 30.0 if self.fixed else 500.0

    def _support(self) -> Iterator[np.ndarray]:
        return (np.ravel(end - self.loc).astype(float) for end in self.distribution.support())

    def probabilities(self, states: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
        if not self.discrete:
            raise TypeError("a continuous distribution, which has no list of states")
        numbers = [state for state in states if isinstance(state, Real)]
        if not self.whole:  # of two states that only rounding parts, such as 0.14 + 1 and 1.14, one has the probability
            ranked: list[Any] = sorted(numbers)
            twins = {b for a, b in pairwise(ranked) if b - a <= 4 * _ROUNDING * (abs(b) + np.abs(self.loc).max())}
            numbers = [state for state in numbers if state not in twins]
        depth = max(np.ndim(value) for value in (0, *self.parameters.values()))
        return zip(numbers, self._pmf(np.array(numbers, float).reshape(-1, *[1] * depth)))

    def _pmf(self, x: np.ndarray) -> Any:
        return self.distribution.pmf(x)

    def _exact(self, u: np.ndarray) -> Any:
        found = self.distribution.icdf(np.abs(u))
        return np.where(u < 0, self.distribution.iccdf(np.abs(u)), found) if u.min() < 0 else found

    @property
    def fixed(self) -> bool:
        """Whether its shape is the same in every cell, so that one table of quantiles serves them all."""
        return not np.ndim(self._exact(np.array(0.5)))

    def quantile(self, u: np.ndarray) -> Any:
        if self.discrete or u.size < WORTH_A_TABLE or not self.fixed:
            return self._exact(u)
        self._table = self._table or tabulated(self._exact)
        return self._table(u)

    def far_quantile(self, u: np.ndarray) -> Any:
        return super().far_quantile(u) if self.discrete else self.quantile(u)

    def density(self, x: np.ndarray) -> Any:
        return ATOM * self._pmf(x) if self.discrete else self.distribution.pdf(x)

    def log_density(self, x: np.ndarray) -> Any:
        if not self.discrete:
            return self.distribution.logpdf(x)
        return math.log(ATOM) + (self.distribution.logpmf(x) if self.whole else np.log(self._pmf(x)))

    def mean(self) -> Any:
        return self.distribution.mean()


class Frozen(Scipy):
    """A frozen SciPy distribution. The commonest ones skip SciPy's checks, which cost more than their sums."""

    def __init__(self, distribution: Any) -> None:
        self.distribution, self.family, self._table = distribution, distribution.dist, None
        self.discrete = hasattr(self.family, "pmf")
        self.name = type(self.family).__name__.removesuffix("_gen")
        self.shapes = (self.family.shapes or "").replace(",", " ").split()
        self.given = dict(zip([*self.shapes, "loc", "scale"], distribution.args)) | distribution.kwds
        if self.discrete and "loc" in self.given:
            self.loc = np.asarray(self.given["loc"])

    @property
    def parameters(self) -> Mapping[Hashable, Any]:  # type: ignore[override]
        return {(self.name, name): value for name, value in self.given.items()}

    def states(self) -> list[Hashable] | None:
        if self.name == "bernoulli" and "loc" not in self.given:
            return [0, 1]
        return super().states()

    def probabilities(self, states: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, Any]]:
        if self.name == "bernoulli" and "loc" not in self.given:
            p = np.asarray(self.given["p"], float)
            return iter([(0, 1 - p), (1, p)])
        return super().probabilities(states)

    def _pmf(self, x: np.ndarray) -> Any:
        if "loc" not in self.given:
            return self._mass(x)
        counts = self._nearest(x - self.loc)
        return self._mass(counts) * (np.abs(counts + self.loc - x) <= _ROUNDING * (np.abs(x) + np.abs(self.loc)))

    def _nearest(self, x: np.ndarray) -> np.ndarray:
        """The counts that are nearest to `x`."""
        return np.rint(x)

    def _mass(self, x: np.ndarray) -> Any:
        """The probabilities of counts, before `loc` is added."""
        by_scipy = partial(self.family.pmf, x, *(self.given[shape] for shape in self.shapes))
        if self.name != "binom":
            return by_scipy()
        from scipy.special import binom

        n, p = np.asarray(self.given["n"], float), np.asarray(self.given["p"], float)
        if not (p.min() >= 0 and p.max() <= 1 and n.min() >= 0 and (n % 1 == 0).all()):
            return by_scipy()
        # The powers are taken before n and x meet, on small arrays, if they stay far from overflow.
        q, inside = np.where(p < 1, 1 - p, 1), (x >= 0) & (x <= n.max()) & (x % 1 == 0)
        if n.max() * np.log(q.min() / 2) < -600:
            return by_scipy()
        table = np.where(inside & (x <= n), binom(n, x), 0) * (p / q) ** (x * inside)
        table *= q**n
        if (p == 1).any():  # few cells are, as a rule, so they are found without a pass over the whole table
            places = zip(np.nonzero(sure := (p == 1).reshape((1,) * (table.ndim - p.ndim) + p.shape)), sure.shape)
            at = tuple(place if size > 1 else slice(None) for place, size in places)
            table[at] = np.broadcast_to(x == n, table.shape)[at]
        return table

    def _exact(self, u: np.ndarray) -> Any:
        shapes = [self.given[shape] for shape in self.shapes]
        if self.name in _COUNTS and not np.isnan(self.family.support(*shapes)[0]).any():
            from baid.compiling.inversions import QUANTILES

            return self.loc + QUANTILES[_COUNTS[self.name]](u, *shapes)
        if self.discrete:
            return self.loc + summed(self.family, u, shapes) if self._searched else self.distribution.ppf(u)
        lower, upper = self.family.ppf, self.family.isf
        if self.name == "beta":  # far in a tail, SciPy's own methods warn that their search gave up
            from scipy.special import betainccinv

            lower, upper = beta, lambda u, a, b: betainccinv(a, b, u)
        if self.name in ("gamma", "erlang", "chi2"):
            lower = (lambda u, df: 2 * gamma(u, np.divide(df, 2))) if self.name == "chi2" else gamma
        found = np.array(lower(np.abs(u), *shapes))
        if u.min() < 0:
            far, *parts = np.broadcast_arrays(u < 0, -u, *shapes)
            found[far] = upper(*(part[far] for part in parts))
        return found

    @property
    def fixed(self) -> bool:
        return not any(np.ndim(self.given[shape]) for shape in self.shapes)

    @property
    def _searched(self) -> bool:
        """Whether it is a count whose shapes vary, and for each of whose quantiles SciPy would search on its own."""
        from scipy.stats import rv_discrete

        return self.discrete and type(self.family)._ppf is rv_discrete._ppf and not self.fixed

    @property
    def cost(self) -> float:
        if not self._searched:
            return super().cost
        middle = summed(self.family, np.array(0.5), [np.ravel(self.given[shape])[:1] for shape in self.shapes])
        return 200.0 * (16 + np.nan_to_num(np.abs(middle)).max())

    def _counted(self, u: np.ndarray) -> Any:
        """Quantiles from one running sum of probabilities. SciPy sums them for each draw, if it has no formula."""
        from scipy.stats import rv_discrete

        shapes = [self.given[shape] for shape in self.shapes]
        formula = type(self.family)._cdf is not rv_discrete._cdf
        low = self.family.ppf(2.0**-50, *shapes) if formula else self.family.support(*shapes)[0]
        for count in (2**6, 2**10, 2**14, 2**16, 2**22)[: 4 if formula else None] if np.isfinite(low) else ():
            masses = self.family.pmf(low + np.arange(count), *shapes)
            rest = self.family.sf(low + count - 1, *shapes) if formula else 1 - masses.sum()
            # Added up from the far end, so that the upper tail keeps its digits.
            above = np.cumsum(np.append(rest if formula or rest > 1e-13 else 0, masses[:0:-1]))
            if above[0] < 1 - u.max():
                return self.loc + low + count - np.searchsorted(above, 1 - u, side="right")
        if np.isfinite(low) and not formula:
            raise ValueError("the tail of its distribution is too heavy to draw from. Use one with a lighter tail")
        return self._exact(u)

    def quantile(self, u: np.ndarray) -> Any:
        if self.discrete:
            return self._counted(u) if self.fixed else self._exact(u)
        return self.given.get("loc", 0.0) + self._scale * self._standard(u)

    @property
    def _scale(self) -> np.ndarray:
        scale = np.asarray(self.given.get("scale", 1.0))
        return np.where(scale > 0, scale, np.nan)

    def _standard(self, u: np.ndarray) -> Any:
        """The quantiles of a continuous distribution, before `loc` and `scale`."""
        if self.name == "uniform":
            return u + (u < 0) if u.min() < 0 else u
        if self.name not in ("norm", "lognorm"):
            return super().quantile(u)
        from scipy.special import ndtri

        scores = np.sign(u) * ndtri(np.abs(u)) if u.min() < 0 else ndtri(u)
        if self.name == "norm":
            return scores
        return np.exp(np.where(np.greater(self.given["s"], 0), self.given["s"], np.nan) * scores)

    def density(self, x: np.ndarray) -> Any:
        return np.exp(self.log_density(x)) if self.name == "norm" else super().density(x)

    def log_density(self, x: np.ndarray) -> Any:
        if self.name != "norm":
            return super().log_density(x)
        return -0.5 * ((x - self.given.get("loc", 0.0)) / self._scale) ** 2 - np.log(math.tau**0.5 * self._scale)


class Tabled(Frozen):
    """A frozen distribution that is given by a vector: `rv_discrete(values=...)`, or `poisson_binom`."""

    _searched = False

    @property
    def parameters(self) -> Mapping[Hashable, Any]:  # type: ignore[override]
        return {"loc": self.loc, **dict(zip(self._counts().tolist(), self._masses))}

    def _counts(self) -> np.ndarray:
        return self.family.xk if hasattr(self.family, "xk") else np.arange(len(self._masses))

    @cached_property
    def _masses(self) -> np.ndarray:
        """The probability of each count, along the first axis."""
        if hasattr(self.family, "xk"):
            return self.family.pk
        trials = np.moveaxis(np.asarray(self.given["p"], float), -1, 0)
        masses = np.zeros((len(trials) + 1, *trials.shape[1:]))
        masses[0] = np.where(((trials >= 0) & (trials <= 1)).all(0), 1, np.nan)
        for p in trials:
            masses[1:], masses[0] = masses[1:] * (1 - p) + masses[:-1] * p, masses[0] * (1 - p)
        return masses

    @property
    def whole(self) -> bool:
        return super().whole and self._counts().dtype.kind != "f"

    def _nearest(self, x: np.ndarray) -> np.ndarray:
        counts = self._counts()
        return counts[np.searchsorted((counts[1:] + counts[:-1]) / 2, x)]

    def _mass(self, x: np.ndarray) -> Any:
        return sum(p * (x == count) for count, p in zip(self._counts(), self._masses))

    @property
    def fixed(self) -> bool:
        return self._masses.ndim == 1

    def quantile(self, u: np.ndarray) -> Any:
        *below, total = np.cumsum(self._masses, 0)
        at = np.searchsorted(below, u * total) if self.fixed else sum(bound < u * total for bound in below)
        return np.where(total > 0, self.loc + self._counts()[at], np.nan)

    def mean(self) -> Any:
        return self.loc + np.tensordot(self._counts(), self._masses, 1)
