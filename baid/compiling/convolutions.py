"""The quantiles of the sum of n independent draws of a continuous distribution, by repeated convolution.

A sum is held as its quantiles at fixed normal scores, and convolved by quadrature over those scores. Unlike a Fourier
transform on an even grid, that keeps its relative accuracy far into a tail, however heavy or light the tail is.
Quadrature needs smooth quantiles. A size without them, such as a histogram, is cut into bins whose means are added.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import splev, splrep

_REACH = 8.0  # normal scores, for tails of 6e-16
SCORES = np.linspace(-_REACH, _REACH, 1025)  # close enough for straight lines between them to err by about 1e-5
_KNOTS = slice(None, None, 16)  # the scores at which a convolution is worked out
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_BITS = 4  # significant bits of the counts that have tables. Between two such, quantiles are linear to about 5e-4.
_WEIGHTS_OF_SCORES = np.exp(-(SCORES**2) / 2) / np.exp(-(SCORES**2) / 2).sum()
_BINS, _POINTS_PER_BIN = 512, 64  # the points place a jump in a size's quantiles to within 3e-4 of a score
_EDGES = np.linspace(-_REACH, _REACH, _BINS + 1)
_MOST_MISS = 0.01  # in scores, by which a spline through the knots may miss a size that counts as smooth
_MOST_DRIFT = 3e-4  # the share by which quadrature may move the mean of a sum; bins move it about as far


class Sum:
    """A distribution from `low` to `high`, by its `values` at `SCORES`.

    Values are interpolated on a scale on which they are nearly linear in the score: the log of the distance from
    each end that there is, or else the inverse hyperbolic sine.
    """

    def __init__(self, values: np.ndarray, low: float, high: float) -> None:
        middle = len(values) // 2
        self.low, self.high, self._centre = low, high, values[middle]
        self._spread = (values[middle + middle // 8] - values[middle - middle // 8]) / 2
        self.values, self.warped = values, self.warp(values)

    def warp(self, x: np.ndarray) -> np.ndarray:
        if np.isinf(self.low) and np.isinf(self.high):
            return np.arcsinh((x - self._centre) / (8 * self._spread))
        # Very near an end, values differ by rounding alone.
        least = 1e-300 + 1e-16 * max(abs(end) for end in (self.low, self.high) if np.isfinite(end))
        above, below = (np.log(np.clip(gap, least, 1e300)) for gap in (x - self.low, self.high - x))
        return above if np.isinf(self.high) else -below if np.isinf(self.low) else above - below

    def unwarp(self, t: np.ndarray) -> np.ndarray:
        if np.isinf(self.high):
            return self._centre + 8 * self._spread * np.sinh(t) if np.isinf(self.low) else self.low + np.exp(t)
        return self.high - np.exp(-t) if np.isinf(self.low) else self.low + (self.high - self.low) * special.expit(t)

    def score(self, x: np.ndarray) -> np.ndarray:
        return np.interp(self.warp(x), self.warped, SCORES, -40, 40)

    def at(self, scores: np.ndarray) -> np.ndarray:
        return self.unwarp(np.interp(scores, SCORES, self.warped))

    def __add__(self, other: "Sum") -> "Sum":
        """The sum of two independent draws.

        At the sum s of two quantiles of the same score, the tail past s holds where both draws are past their
        quantiles, or where one is short of its own and the other makes up for that.
        """
        scores, totals = SCORES[_KNOTS], self.values[_KNOTS] + other.values[_KNOTS]
        signs = np.where(scores < 0, -1.0, 1.0)
        tails = special.ndtr(-signs * scores) ** 2
        for short, rest in ((self, other), (other, self))[: 1 if other is self else 2]:
            # The rest cannot make up for more than its own end allows.
            ends = np.clip(signs * short.score(totals - np.where(signs > 0, rest.high, rest.low)), -_REACH, _REACH)
            halves = np.maximum(signs * scores - ends, 0)[:, None] / 2
            inner = ends[:, None] + halves * (1 + _NODES)
            needed = rest.score(totals[:, None] - short.at(signs[:, None] * inner))
            terms = np.exp(-(inner**2) / 2) * special.ndtr(-signs[:, None] * needed) * halves
            tails += (2 if other is self else 1) * terms @ _WEIGHTS / np.sqrt(2 * np.pi)
        found = -signs * special.ndtri(np.clip(tails, 1e-300, 1 - 1e-16))
        rough = Sum(totals, self.low + other.low, self.high + other.high)
        return rough.through(found, rough.warped)

    def through(self, scores: np.ndarray, warped: np.ndarray) -> "Sum":
        """The distribution, with the same ends, whose warped values lie on a spline through these points."""
        rising = np.r_[True, (scores[1:] > np.maximum.accumulate(scores)[:-1] + 1e-3) & (np.diff(warped) > 0)]
        scores, warped = scores[rising], warped[rising]
        within = np.clip(SCORES, scores[0], scores[-1])
        slopes = np.where(within > SCORES, *(np.diff(warped) / np.diff(scores))[[0, -1]])
        smooth = splev(within, splrep(scores, warped)) + slopes * (SCORES - within)
        return Sum(self.unwarp(np.minimum(np.maximum.accumulate(smooth), 700)), self.low, self.high)


class BinnedSum:
    """A distribution by its `means` between the scores of `_EDGES`. Sums keep the mean, whatever its shape."""

    def __init__(self, means: np.ndarray) -> None:
        self.means, self.values = means, np.interp(SCORES, (_EDGES[1:] + _EDGES[:-1]) / 2, means)

    @classmethod
    def of(cls, quantile: Callable[[np.ndarray], np.ndarray]) -> "BinnedSum":
        edges = np.linspace(-_REACH, _REACH, _BINS * _POINTS_PER_BIN + 1)
        scores = ((edges[1:] + edges[:-1]) / 2).reshape(_BINS, -1)
        return cls(np.average(_at_scores(quantile, scores), 1, np.exp(-(scores**2) / 2)))

    def __add__(self, other: "BinnedSum") -> "BinnedSum":
        """Add each pair of means, and bin the totals. Each half is counted from its own end, to keep its tail."""
        tails = special.ndtr(_EDGES[: _BINS // 2 + 1])
        tails[0] = 0
        chances = np.r_[np.diff(tails), np.diff(tails)[::-1]]
        order = np.argsort(totals := np.add.outer(self.means, other.means).ravel())
        totals, chances = totals[order], np.outer(chances, chances).ravel()[order]
        halves = []
        for way in 1, -1:
            mass, moment = (np.r_[0, np.cumsum(part[::way])] for part in (chances, chances * totals))
            halves.append((np.diff(np.interp(tails, mass, moment)) / np.diff(tails))[::way])
        return BinnedSum(np.maximum.accumulate(np.concatenate(halves)))


def _at_scores(quantile: Callable[[np.ndarray], np.ndarray], scores: np.ndarray) -> np.ndarray:
    tails = special.ndtr(-np.abs(scores))
    return quantile(np.where(scores > 0, -tails, tails))


@dataclass(frozen=True)
class _Size:
    """A distribution as a key of a cache. It is known by its `values` at `SCORES`, since a rule may make it anew."""

    values: bytes
    low: float
    high: float
    quantile: Callable[[np.ndarray], np.ndarray] = field(compare=False)


def repeated_sums(quantile: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> "RepeatedSums":
    """The sums of a distribution from `low` to `high`, from its `quantile`, in which -u stands for 1 - u."""
    return _kept_sums(_Size(np.asarray(_at_scores(quantile, SCORES), float).tobytes(), low, high, quantile))


class RepeatedSums:
    """The sums of any number of draws of a distribution."""

    def __init__(self, size: _Size) -> None:
        values = np.frombuffer(size.values)
        if not np.isfinite(values).all():
            raise ValueError("the size of a Compound has quantiles that are not finite. Check its parameters")
        self._tables: dict[int, Any] = {1: Sum(values, size.low, size.high)}  # all Sums, or all BinnedSums
        if not self._is_smooth():
            self._tables = {1: BinnedSum.of(size.quantile)}

    def _is_smooth(self) -> bool:
        """Whether a spline follows the size, and its sums keep their mean, if a far tail does not carry that."""
        size, body = self._tables[1], np.abs(SCORES) < 5
        spline = size.through(SCORES[_KNOTS], size.warped[_KNOTS])
        shares = np.abs(size.values) * _WEIGHTS_OF_SCORES
        apart = np.abs(spline.values - size.values) > _MOST_DRIFT * np.abs(size.values[np.abs(SCORES) < 1]).max()
        if (body & apart & (np.abs(size.score(spline.values) - SCORES) > _MOST_MISS)).any():
            return False
        drifts = ((self._table(n).values / n - size.values) @ _WEIGHTS_OF_SCORES for n in (2, 4, 8))
        heavy = shares[np.abs(SCORES) > 7].sum() > _MOST_DRIFT * shares.sum()
        return heavy or all(abs(drift) <= _MOST_DRIFT * shares.sum() for drift in drifts)

    def _table(self, count: int) -> Any:
        if count not in self._tables:
            part = 1 if count % 2 else count // 2
            self._tables[count] = self._table(part) + self._table(count - part)
        return self._tables[count]

    def at(self, counts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The quantiles of the sums of whole `counts` of draws, at normal `scores`."""
        counts = np.asarray(counts, np.int64)
        if counts.max() <= 2**_BITS:
            return self._tabled(counts, scores)
        spacing = np.int64(1) << np.maximum(np.frexp(counts)[1] - _BITS, 0)
        below = counts // spacing * spacing
        found = self._tabled(below, scores)
        if (below != counts).any():
            above = self._tabled(np.where(below < counts, below + spacing, below), scores)
            found += (counts - below) / spacing * (above - found)
        return found

    def _tabled(self, counts: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The same for counts that have tables, by a parabola through the three nearest scores."""
        if counts.max() < 2**12:  # counting is much faster than sorting
            met = np.bincount(counts.ravel()) > 0
            distinct, row = np.flatnonzero(met), (met.cumsum() - 1).take(counts)
        else:
            distinct, row = np.unique(counts, return_inverse=True)
        rows = np.stack([self._table(int(n)).values if n else np.zeros(len(SCORES)) for n in distinct]).ravel()
        places = (np.clip(scores, -_REACH, _REACH) - SCORES[0]) / (SCORES[1] - SCORES[0])
        nearest = np.clip(np.rint(places), 1, len(SCORES) - 2)
        cells, offsets = row * len(SCORES) + nearest.astype(np.intp), places - nearest
        before, middle, after = rows.take(cells - 1), rows.take(cells), rows.take(cells + 1)
        parabola = middle + offsets * ((after - before) + offsets * (after - 2 * middle + before)) / 2
        return np.asarray(np.clip(parabola, before, after))  # it would overshoot at a jump

    def mixed(self, counts: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rising values and their normal scores, for a sum whose count has these chances. No count is 0."""
        rows = self.at(counts[:, None], SCORES)
        values = np.unique(np.quantile(rows[:, ::2], np.linspace(0, 1, 4096), method="nearest"))
        scores = np.stack([np.interp(values, row, SCORES, -40, 40) for row in rows])
        below, above = (chances @ special.ndtr(sign * scores) / chances.sum() for sign in (1, -1))
        return values, np.clip(np.where(below < 0.5, special.ndtri(below), -special.ndtri(above)), -40, 40)


_kept_sums = lru_cache(64)(RepeatedSums)
