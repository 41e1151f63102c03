"""The best of options in a row, in a great many situations at once, from a scan that they all share.

Where a scan is smooth about its peak, a polynomial gives the top with no more evaluations. Elsewhere, as at a kink or
at the edge of a jump, the peak is narrowed by thirds. Arrays have axes (point, row).
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

_EVEN = 17  # points of the scan
_PROBES = np.array([1e-6, 1e-3])  # steps in from each end, which show a peak that is too close to it for the scan
SCAN = np.r_[np.linspace(0, 1, _EVEN), _PROBES / (_EVEN - 1), 1 - _PROBES / (_EVEN - 1)]
_QUARTIC = np.linalg.inv(np.vander(np.arange(-2.0, 3), increasing=True))  # from five values to coefficients
_MOST_TURNS = 16  # of narrowing, which leave a billionth of the range
_SAMPLE = 48  # smooth peaks that are checked first. If nearly all pass, the rest are trusted
_CHECKS = 16  # of a peak, that take about as long as narrowing it once
_LITTLE = 0.1  # of the spread of the values: a misfit that can cost at most about a fiftieth of that
_GROSS = 8  # how many times as many peaks may be narrowed whose misfit is more than that
_TEETH = 8  # steps of a sample's staircase, by which its highest tooth may stand above the truth

# The values at shares (point, row) of the way along the range of some rows, which are given by their numbers.
Worth = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Peak(IntEnum):
    """The kinds of top, from the one that moves most steadily with the situation."""

    SMOOTH = 0
    CORNER = 1  # at a kink, or at an end of the range
    RIVALLED = 2  # by another peak, to which the choice may jump
    EDGE = 3  # of a jump in value


class Peaks(NamedTuple):
    """By row: the best share of the range, its value, and its kind of `Peak`."""

    shares: np.ndarray
    values: np.ndarray
    kinds: np.ndarray


def highest(scan: np.ndarray, worth: Worth, terms: float, noise: float, together: bool, most: float) -> Peaks:
    """The top in each row, from the values at SCAN, which are -inf where an option is not allowed.

    Each value is a mean of so many `terms`, which leave some `noise` in it. Rows that are solved `together` are
    refined only as far as matters beside the differences among them. Otherwise no row depends on the others.
    Of the peaks whose fit is only a little off, the `most` that are furthest off are narrowed.
    """
    even, count = scan[:_EVEN], scan.shape[1]
    rising = even[1:] > even[:-1]
    several = np.flatnonzero((rising[1:] & ~rising[:-1]).any(0))
    at, rows = _promising(even, several)
    shares, values, bends, misfits = _fitted(even, at, rows)
    usual = values[:count][:: count // 512 | 1]
    usual = usual[np.isfinite(usual)]
    spread = float(np.median(np.abs(usual - np.median(usual)))) if together and len(usual) else 0.0
    for end, probes in (0, scan[_EVEN:-2]), (1, scan[-2:]):
        ends = np.flatnonzero((shares == end) & np.isfinite(values))
        gains = probes[:, rows[ends]].max(0) - values[ends]
        misfits[ends[gains > 5e-4 * spread + 1e-12 * np.abs(values[ends])]] = np.inf

    def check(some: np.ndarray) -> None:
        """Compare the fitted values with the true ones."""
        if len(some):
            missed = np.abs(worth(shares[None, some], rows[some])[0] - values[some])
            allowed = np.minimum(0.05 * bends[some], 2e-3 * spread) + np.minimum(0.25 * bends[some], 2 * noise)
            allowed += 1e-12 * np.abs(values[some])
            misfits[some] = np.where(missed > allowed, missed, 0)

    inner = np.flatnonzero((misfits == 0) & (shares > 0) & (shares < 1))
    check(first := inner[:: len(inner) // _SAMPLE | 1] if together else inner)
    if np.count_nonzero(misfits[first]) > len(first) / 16 and len(inner) <= _CHECKS * most:
        check(np.setdiff1d(inner, first))
    rough = np.flatnonzero((misfits > 0) & np.isfinite(values))
    if len(rough) > most:
        ranks, gross = np.argsort(np.argsort(-misfits[rough])), misfits[rough] > _LITTLE * spread + 8 * noise
        rough = rough[ranks < most * np.where(gross, _GROSS, 1)]
    kinds = np.where((misfits > 0) | (shares == 0) | (shares == 1), Peak.CORNER, Peak.SMOOTH)
    kinds[:count][several] = kinds[count:] = Peak.RIVALLED
    if len(rough):
        found = _narrowed(even[:, rows[rough]], at[rough], rows[rough], worth, terms, noise, spread)
        shares[rough], values[rough], kinds[rough] = found._replace(kinds=np.maximum(found.kinds, kinds[rough]))
    best = np.arange(count)
    better = count + np.flatnonzero(values[count:] > values[rows[count:]])
    best[rows[better]] = better
    return Peaks(shares[best], values[best], kinds[best])


def _promising(even: np.ndarray, several: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points and rows of each row's best peak; then of any second that might beat it, in rows with `several`."""
    count, best = even.shape[1], even.argmax(0)
    f = np.pad(even[:, several], ((1, 1), (0, 0)), "edge")
    left, middle, right = f[:-2], f[1:-1], f[2:]
    with np.errstate(invalid="ignore"):
        hopeful = (middle >= left) & (middle >= right) & (2 * middle - np.minimum(left, right) > middle.max(0))
    hopeful &= np.abs(np.arange(_EVEN)[:, None] - best[several]) > 1
    second, some = np.where(hopeful, middle, -np.inf).argmax(0), hopeful.any(0)
    return np.r_[best, second[some]], np.r_[np.arange(count), several[some]]


def _fitted(even: np.ndarray, at: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """For the quartic through the five points about each peak: its top, value and bend, and its misfit.

    That is how much the second differences disagree, and 0 if they agree as well as those of a smooth function do.
    """
    centre, peak = np.clip(at, 2, _EVEN - 3), even[at, rows]
    with np.errstate(all="ignore"):
        f = even[centre + np.arange(-2, 3)[:, None], rows] - peak
        a, b, c, d, e = _QUARTIC @ f
        x = start = (at - centre).astype(float)
        low, high = np.maximum(start - 1, -2), np.minimum(start + 1, 2)
        for _ in range(3):
            slope, bend = b + x * (2 * c + x * (3 * d + x * 4 * e)), 2 * c + x * (6 * d + x * 12 * e)
            x = np.clip(x - np.where(bend < 0, slope / bend, 0), low, high)
        gain = a + x * (b + x * (c + x * (d + x * e)))
        seconds = np.diff(f, 2, axis=0)
        bends = np.abs(seconds[1])
        # At an end from which the values fall away, the curvature need only be small beside that fall.
        fall = np.where(at == 0, -f[1], -f[3]) * ((np.abs(x) == 2) & (x == start))
        misfits = np.nan_to_num(np.ptp(seconds, axis=0), nan=np.inf, posinf=np.inf)
        misfits[misfits <= np.maximum(bends, fall) / 2 + 1e-12 * np.abs(peak)] = 0
    misfits[~np.isfinite(gain)], fitted = np.inf, np.isfinite(gain) & (gain > 0)
    return (centre + np.where(fitted, x, start)) / (_EVEN - 1), peak + np.where(fitted, gain, 0), bends, misfits


def _narrowed(
    even: np.ndarray, at: np.ndarray, rows: np.ndarray, worth: Worth, terms: float, noise: float, spread: float
) -> Peaks:
    """Narrow a bracket about each peak to a third in each turn, until its better side is nearly as good."""
    columns = np.arange(len(at))
    around = np.clip(at + np.arange(-1, 2)[:, None], 0, _EVEN - 1)
    x, f = SCAN[around], even[around, columns]
    finite = np.where(np.isfinite(even), even, f[1])
    tolerance = 1e-4 * np.minimum(np.ptp(finite[around, columns], axis=0), spread)
    fall = f[1] - np.sort(finite, 0)[-6]  # of the values near the peak, which bounds the steps that a sample makes
    tooth = np.maximum(2 * _TEETH * fall / terms, np.minimum(noise, fall / 4))
    active, calm = columns, np.zeros(len(at), int)
    for _ in range(_MOST_TURNS):
        (left, middle, right), (on_left, on_middle, on_right) = x[:, active], f[:, active]
        inner = middle + np.array([[2], [1], [1], [2]]) / 3 * (np.stack([left, left, right, right]) - middle)
        found = worth(inner, rows[active])
        xs = np.stack([left, *inner[:2], middle, *inner[2:], right])
        fs = np.stack([on_left, *found[:2], on_middle, *found[2:], on_right])
        order = np.array([3, 2, 4, 1, 5])  # the middle point wins ties
        around = order[fs[order].argmax(0)] + np.arange(-1, 2)[:, None]
        x[:, active], f[:, active] = np.take_along_axis(xs, around, 0), np.take_along_axis(fs, around, 0)
        drops = np.where(x[::2] != x[1], f[1] - f[::2], np.inf)
        calm = (calm + 1) * (drops.min(0) <= tolerance + 1e-13 * np.abs(f[1]))
        if not len(active := active[calm[active] < 2]):
            break
    drop = (f[1] - f[::2]).max(0)
    stepped = drop > 30 * (tolerance + drops.min(0))
    shares, values = x[1], f[1]
    if len(some := np.flatnonzero(drop < tooth)):
        # A sample makes a staircase, whose highest tooth is a worse guess than a parabola on the peak's smoother side.
        centres = np.clip(at[some] + np.arange(-3, 4)[:, None], 1, _EVEN - 2)
        before, on, after = (finite[centres + step, some] for step in (-1, 0, 1))
        bends = 2 * on - before - after
        tops = (centres + (after - before) / np.where(bends > 0, 2 * bends, np.inf))[1:-1]
        tops = np.clip(np.clip(tops, at[some] - 1, at[some] + 1) / (_EVEN - 1), 0, 1)
        changes = np.where(np.diff(centres, axis=0), np.abs(np.diff(bends, axis=0)), np.inf)
        slack = np.minimum(4 * tooth[some], np.maximum(_TEETH * drop[some] * stepped[some], 2 * noise))
        found = worth(tops, rows[some])
        close = found >= values[some] - slack
        smoothest = np.where(close, np.minimum(changes[1:], changes[:-1]), np.inf).argmin(0), np.arange(len(some))
        skewed = _skewed(tops[smoothest], found[smoothest], shares[some], rows[some], worth, noise)
        shares[some] = np.where(close[smoothest] & ~skewed, tops[smoothest], shares[some])
    return Peaks(shares, values, np.where(stepped & (drop > tooth), Peak.EDGE, Peak.SMOOTH))


def _skewed(
    tops: np.ndarray, values: np.ndarray, teeth: np.ndarray, rows: np.ndarray, worth: Worth, noise: float
) -> np.ndarray:
    """Which tops of parabolas a finer one would clearly move to about the highest teeth, as beside a cliff."""
    step = np.minimum(1 / (3 * (_EVEN - 1)), np.minimum(tops, 1 - tops))
    before, after = worth(np.stack([tops - step, tops + step]), rows)
    with np.errstate(all="ignore"):
        shift = step * (after - before) / (2 * (2 * values - before - after))
        return np.asarray((np.abs(after - before) > noise) & ((teeth - tops) / shift > 0.5))
