"""An importance proposal for the uniform numbers from which all nodes are drawn.

Each number is a coordinate, and is cut into bins that are a quarter of a normal deviation wide, out to a tail of
1e-16. A component gives each coordinate a histogram over those bins, as the VEGAS algorithm does (Lepage, 1978).
The proposal mixes a few components with the prior, so no weight exceeds one over the prior's share.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

STEP, BINS = 0.25, 64
SCORES = STEP * (np.arange(BINS) - (BINS - 1) / 2)  # the normal score at the middle of each bin
TINY = 2.0**-53  # the least distance of a uniform number from 0 or 1
_THINNER = 32  # how many times fewer draws than another's a bin may get, and still count as covered

_TAILS = np.array([0.0, *(math.erfc(-(score + STEP / 2) / math.sqrt(2)) / 2 for score in SCORES[: BINS // 2])])
PRIOR = np.concatenate([np.diff(_TAILS), np.diff(_TAILS)[::-1]])  # the probability of each bin
_STARTS = np.concatenate([_TAILS[:-1], -_TAILS[:0:-1]])  # in the upper half, less 1, so that they stay exact


def within(bins: np.ndarray, fractions: np.ndarray | float) -> np.ndarray:
    """The uniform numbers that lie so far into their bins."""
    return np.clip((bins >= BINS // 2) + (_STARTS[bins] + fractions * PRIOR[bins]), TINY, 1 - TINY)


def log_ratios(histograms: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """The log of a component's density over the prior's: histograms (coordinate, bin) at bins (coordinate, draw)."""
    with np.errstate(divide="ignore"):
        return np.take_along_axis(np.log(histograms / PRIOR), bins, 1).sum(0)


@dataclass(frozen=True, eq=False)
class Proposal:
    """`histograms` (component, coordinate, bin) are for the stretched `coordinates`. Component 0 is the prior."""

    coordinates: np.ndarray
    histograms: np.ndarray
    shares: np.ndarray

    @cached_property
    def _knots(self) -> np.ndarray:
        """By coordinate, the cumulative histograms of all components in one rising row, each raised by 2."""
        sums = np.pad(self.histograms.cumsum(2), ((0, 0), (0, 0), (1, 0)))
        raised = sums / sums[..., -1:] + 2 * np.arange(len(self.shares))[:, None, None]
        return raised.swapaxes(0, 1).reshape(len(self.coordinates), -1)

    @cached_property
    def _logs(self) -> np.ndarray:
        """The log of each density over the prior's: (coordinate, component, bin), without the prior."""
        with np.errstate(divide="ignore"):
            return np.log(self.histograms[1:] / PRIOR).swapaxes(0, 1).copy()

    def covers(self, other: "Proposal") -> bool:
        """Whether it goes often enough to nearly every bin that the other's components go to."""
        ours = dict(zip(self.coordinates.tolist(), np.tensordot(self.shares, self.histograms, 1)))
        theirs = zip(other.coordinates.tolist(), np.tensordot(other.shares, other.histograms, 1))
        return all(wanted[wanted > _THINNER * ours.get(i, PRIOR)].sum() < 0.1 for i, wanted in theirs)

    def draw(self, picker: np.ndarray, uniforms: Iterable[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """The numbers for each stretched coordinate, and the weight of each draw. `picker` picks its component."""
        raised = 2.0 * np.searchsorted(self.shares.cumsum()[:-1], picker)
        places = np.tile(np.arange(BINS + 1.0), len(self.shares))
        numbers, logs = [], np.zeros((len(self.shares) - 1, *picker.shape))
        for knots, table, u in zip(self._knots, self._logs, uniforms):
            place = np.interp(raised + u, knots, places)
            bins = np.minimum(place.astype(np.intp), BINS - 1)
            numbers.append(within(bins, place - bins))
            logs += table.take(bins, 1)
        return numbers, 1 / (self.shares[0] + np.tensordot(self.shares[1:], np.exp(np.minimum(logs, 600)), 1))
