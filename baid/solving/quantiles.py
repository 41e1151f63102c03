"""Quantile functions made fast by a spline, since SciPy's take about a microsecond a point for beta and gamma."""

import math
from collections.abc import Callable

import numpy as np

WORTH_A_TABLE = 2048  # points
_CELLS = 256
_REACH = 21.6  # in log odds, just past the most extreme uniform number of a plain draw
_LEAST = 1.01 / (1 + math.exp(_REACH))
_TOLERANCE = 1e-4  # the worst error that is accepted, as a shift of the log odds

Quantile = Callable[[np.ndarray], np.ndarray]


def tabulated(quantile: Quantile) -> Quantile:
    """A cubic spline in the log odds that stands in for `quantile`, or `quantile` itself if none is accurate."""
    from scipy.interpolate import CubicSpline

    steps = np.arange(_CELLS + 1.0)
    width = 2 * _REACH / _CELLS
    values = quantile(1 / (1 + np.exp(_REACH - width * steps)))
    if not np.isfinite(values).all():
        return quantile
    # A spline through every other point is checked at the rest. The full one is 16 times closer.
    missed = np.abs(CubicSpline(steps[::2], values[::2])(steps[1::2]) - values[1::2]) / 16
    slopes = np.abs(np.diff(values[::2])) / (2 * width)
    if (missed > _TOLERANCE * slopes + 1e-15 * np.abs(values[1::2])).any():
        return quantile
    cubic, square, linear, constant = np.ascontiguousarray(CubicSpline(steps, values).c)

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
