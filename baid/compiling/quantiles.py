"""Fast quantile functions. SciPy's take a microsecond a point for beta and gamma, and milliseconds for some counts."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

WORTH_A_TABLE = 2048  # points
_CELLS = 256  # of a table of quantiles, each with a cubic of its own
_REACH = 21.6  # in log odds, just past the most extreme uniform number of a plain draw
_LEAST = 1.01 / (1 + math.exp(_REACH))
_TOLERANCE = 1e-4  # the worst error that is accepted, as a shift of the log odds
_STEP, _MOST_STEPS = 16, 256  # counts whose probabilities are added up at a time, and how often
_WORTH_A_POLYNOMIAL = 256  # points; twice that for the beta, which is dear to fit, so that a table never needs it
_POINTS_PER_SHAPE = 2  # with fewer, the beta's polynomial is no faster than SciPy
_SHAPES_AT_ONCE = 512  # whose terms stay in the processor's cache
_MOST_SCORE, _MOST_SPREAD = 4.5, 1.5  # that the polynomials cover: gamma shapes from 0.44 up
_SCORE_DEGREE, _SHAPE_DEGREE = 22, 16
_DEGREES = np.arange(_SHAPE_DEGREE + 1.0)[:, None]  # the Chebyshev polynomial of degree k takes cos(t) to cos(kt)

Quantile = Callable[[np.ndarray], np.ndarray]


def tabulated(quantile: Quantile) -> Quantile:
    """A cubic spline in the log odds that stands in for `quantile`, or `quantile` itself if none is accurate."""
    width = 2 * _REACH / _CELLS
    values = quantile(1 / (1 + np.exp(_REACH - width * np.arange(-4, _CELLS + 5))))  # with knots to spare, for slopes
    if not np.isfinite(values).all():
        return quantile
    # A spline through every other point is checked at the rest. The full one is 16 times closer.
    middles = values[5:-5:2]
    missed = np.abs(np.polyval(_spline(values[::2]), 0.5) - middles) / 16
    slopes = np.abs(np.diff(values[4:-4:2])) / (2 * width)
    if (missed > _TOLERANCE * slopes + 1e-15 * np.abs(middles)).any():
        return quantile
    cubic, square, linear, constant = _spline(values[2:-2])

    def looked_up(u: np.ndarray) -> np.ndarray:
        if u.min() < _LEAST or u.max() > 1 - _LEAST:
            far = (u < _LEAST) | (u > 1 - _LEAST)
            found = looked_up(np.where(far, 0.5, u))
            found[far] = quantile(u[far])
            return found
        at = np.log(u / (1 - u))
        at += _REACH
        at *= 1 / width
        cell = at.astype(np.intp)
        at -= cell
        found = cubic.take(cell)
        for coefficients in (square, linear, constant):
            found *= at
            found += coefficients.take(cell)
        return found

    return looked_up


def _spline(values: np.ndarray) -> np.ndarray:
    """The cubics (power from 3 down, cell) of a Hermite spline through all but the two values at each end.

    Its slopes are five-point differences, which are as accurate as those of `CubicSpline` and ten times as quick.
    """
    slopes = (8 * (values[3:-1] - values[1:-3]) - (values[4:] - values[:-4])) / 12
    rise, left, right = np.diff(values[2:-2]), slopes[:-1], slopes[1:]
    return np.array([left + right - 2 * rise, 3 * rise - 2 * left - right, left, values[2:-3]])


def gamma(u: np.ndarray, shape: Any) -> np.ndarray:
    """Quantiles of the standard gamma distribution, for shapes that may differ from point to point.

    With the normal score z, and the spread s = 1 / sqrt(shape), log(x / shape) / s is smooth, and tends to z as s
    falls. A polynomial in both gives x to within 6 parts in a million. SciPy gets far tails and small shapes.
    """
    from scipy.special import gammaincinv

    shape = _valid(shape)
    if np.broadcast(u, shape).size < _WORTH_A_POLYNOMIAL:
        return gammaincinv(shape, u)
    return _mended(shape * np.exp(_log_ratio(_gamma_polynomial(), u, shape**-0.5)), gammaincinv, shape, u)


def beta(u: np.ndarray, a: Any, b: Any) -> np.ndarray:
    """Quantiles of the beta distribution, by the method of `gamma` and as closely.

    The odds x / (1 - x) are a ratio of two gamma variables. So their logarithm, less that of a / b, has the spread
    s = sqrt(1 / a + 1 / b), and the polynomial has a third variable: the share of s² that is due to a.
    """
    from scipy.special import betaincinv

    if np.broadcast(u, a, b).size < max(2 * _WORTH_A_POLYNOMIAL, _POINTS_PER_SHAPE * np.broadcast(a, b).size):
        return betaincinv(a, b, u)
    held_a, held_b = _valid(a), _valid(b)
    spread, share = np.sqrt(1 / held_a + 1 / held_b), held_b / (held_a + held_b)
    scaled = held_a * np.exp(_log_ratio(_beta_polynomial(), u, spread, share))
    return _mended(scaled / (scaled + held_b), betaincinv, a, b, u)


def _valid(shape: Any) -> np.ndarray:
    """A shape, or NaN where no distribution has it."""
    return np.where(np.greater(shape, 0) & np.isfinite(shape), shape, np.nan)


def _log_ratio(polynomial: np.ndarray, u: np.ndarray, spread: np.ndarray, *shares: np.ndarray) -> np.ndarray:
    """The spread times a polynomial from `_interpolated`. It is NaN where that does not reach."""
    from scipy.special import ndtri

    z, spread = ndtri(u) / _MOST_SCORE, np.where(spread <= _MOST_SPREAD, spread, np.nan)
    z = np.where(np.abs(z) <= 1, z, np.nan)
    angles = [np.arccos(2 * x.ravel() - 1) for x in (spread / _MOST_SPREAD, *shares)]
    by_score = np.empty((len(polynomial), spread.size))
    for start in range(0, spread.size, _SHAPES_AT_ONCE):
        terms, *others = (np.cos(_DEGREES * angle[start : start + _SHAPES_AT_ONCE]) for angle in angles)
        for other in others:
            terms = (terms[:, None] * other).reshape(-1, other.shape[1])
        by_score[:, start : start + _SHAPES_AT_ONCE] = polynomial @ terms
    *lower, top = by_score.reshape(-1, *spread.shape) * spread
    found = top * z
    for coefficient in lower[:0:-1]:
        found += coefficient
        found *= z
    return np.asarray(found + lower[0])


def _mended(found: np.ndarray, exact: Callable[..., np.ndarray], *arguments: Any) -> np.ndarray:
    """`found`, with `exact` of the arguments in place of each NaN."""
    if (rest := np.isnan(found)).any():
        found[rest] = exact(*(np.broadcast_to(argument, rest.shape)[rest] for argument in arguments))
    return found


def _interpolated(log_ratio: Callable[..., np.ndarray], shares: int) -> np.ndarray:
    """The polynomial through `log_ratio(z, spread, *shares) / spread` at Chebyshev points.

    It has a row for each power of the score, and a column for each product of Chebyshev polynomials in the rest.
    """
    scores, places = chebyshev.chebpts1(_SCORE_DEGREE + 1), chebyshev.chebpts1(_SHAPE_DEGREE + 1)
    z, spread, *rest = np.ix_(_MOST_SCORE * scores, _MOST_SPREAD * (places + 1) / 2, *[(places + 1) / 2] * shares)
    values = log_ratio(z, spread, *rest) / spread
    for _ in range(1 + shares):  # each turn takes the second axis, and puts it last
        values = np.tensordot(values, np.linalg.inv(chebyshev.chebvander(places, _SHAPE_DEGREE)), (1, 1))
    return np.linalg.solve(np.vander(scores, increasing=True), values.reshape(len(scores), -1))


@cache
def _gamma_polynomial() -> np.ndarray:
    from scipy.special import gammaincinv, ndtr

    return _interpolated(lambda z, spread: np.log(gammaincinv(spread**-2, ndtr(z)) * spread**2), shares=0)


@cache
def _beta_polynomial() -> np.ndarray:
    from scipy.special import betaincinv, ndtr

    def log_ratio(z: np.ndarray, spread: np.ndarray, share: np.ndarray) -> np.ndarray:
        a, b = 1 / (spread**2 * share), 1 / (spread**2 * (1 - share))
        ratios = np.log(betaincinv(a, b, ndtr(z)) / a)
        return np.asarray(ratios - ratios[::-1, :, ::-1])  # 1 - x is the quantile with the shapes and tails swapped

    return _interpolated(log_ratio, shares=1)


def summed(family: Any, u: np.ndarray, shapes: Sequence[Any]) -> np.ndarray:
    """The quantiles of a discrete SciPy family, by adding up its probabilities for all the cells at once."""
    u, low, high, *shapes = np.broadcast_arrays(u, *family.support(*shapes), *shapes)
    found = np.where(low <= high, low, np.nan).ravel()
    left, high, shapes = u.astype(float).ravel(), high.ravel(), [shape.ravel() for shape in shapes]
    at = np.flatnonzero(np.isfinite(found))
    for _ in range(_MOST_STEPS):
        masses = family.pmf(found[at] + np.arange(_STEP)[:, None], *(shape[at] for shape in shapes)).cumsum(0)
        passed = (masses < left[at]).sum(0)
        found[at], left[at] = np.minimum(found[at] + passed, high[at]), left[at] - masses[-1]
        # Rounding may leave a little of the uniform number when the tail has run out.
        at = at[(passed == _STEP) & (found[at] < high[at]) & ((left[at] > 1e-11 * u.flat[at]) | (masses[-1] > 1e-17))]
        if not len(at):
            break
    rest = np.union1d(at, np.flatnonzero(np.isinf(found)))  # long tails, and counts with no least value
    found[rest] = family.ppf(u.ravel()[rest], *(shape[rest] for shape in shapes))
    return found.reshape(u.shape)
