"""A tail scan pushes one coordinate at a time ever further into a tail, while the others stay as in some plain draws.

It shows which single tails carry a share of an expectation, and whether the last decades of one still add to it.
"""

import math
from collections.abc import Sequence

import numpy as np

from reductions.core.faults import HUGE
from reductions.importance.bins import BINS, PRIOR, SCORES, within
from reductions.importance.cross_entropy import Component
from reductions.importance.gates import Gates
from reductions.pilot.integrand import Integrand

OUTLIER = 12.0  # how many times a signal's mean size one draw must weigh, for plain draws to serve it badly
_SCORES, _CHANCES = SCORES[BINS // 2 :], PRIOR[BINS // 2 :]  # of the rungs, which are the bins from the middle out
# Rungs: the first that plain draws seldom reach, and those of a quick scan.
_FIRST, _COARSE = 5, np.array([8, 11, 15, 19, 23, 27, 31])
_EDGE = _SCORES > 7.5  # tails of 3e-14
_NEAR_EDGE = (_SCORES > 5.5) & ~_EDGE  # the decades before the edge, which show whether a tail is dying out
_STEADY = 1.3  # growth from rung to rung. A polynomial of a normal score grows less there, and a heavy tail more

Side = tuple[int, int]  # a coordinate, and -1 for its lower tail or 1 for its upper


def coarse_rungs(reach: float) -> np.ndarray:
    """Rungs about one normal deviation apart, out to a normal score."""
    return _COARSE[_SCORES[_COARSE] < reach]


def _bins(sign: int | np.ndarray, rungs: np.ndarray) -> np.ndarray:
    return np.where(np.greater(sign, 0), BINS // 2 + rungs, BINS // 2 - 1 - rungs)


def _bases(sides: Sequence[Side], repeats: int, count: int) -> np.ndarray:
    """Which of `count` plain draws each side is pushed from: (side, 1, repeat)."""
    return (7 * np.array([coordinate for coordinate, _ in sides], int)[:, None, None] + np.arange(repeats)) % count


def points(plain: np.ndarray, sides: Sequence[Side], rungs: np.ndarray, repeats: int, gates: Gates) -> np.ndarray:
    """Uniform numbers (coordinate, point): a few `plain` ones for each side, pushed to each rung with gates open."""
    coordinate, sign = np.array(sides, int).reshape(-1, 2).T[..., None, None]
    shape = len(sides), len(rungs), repeats
    found = plain[:, np.broadcast_to(_bases(sides, repeats, plain.shape[1]), shape).ravel()]
    pushed = within(_bins(sign, rungs[:, None]), (np.arange(repeats) + 0.5) / repeats)
    found[np.broadcast_to(coordinate, shape).ravel(), np.arange(found.shape[1])] = pushed.ravel()
    for (i, _), columns in zip(sides, np.arange(found.shape[1]).reshape(len(sides), shape[1] * repeats)):
        for gate in gates.get(i, ()):
            found[gate.coordinate, columns] = gate.ajar
    return found


def changes(signals: np.ndarray, plain: np.ndarray, sides: Sequence[Side], repeats: int) -> np.ndarray:
    """How far the signals at a scan's points are from those of the `plain` draws: (signal, side, rung, repeat)."""
    pushed = signals.reshape(len(signals), len(sides), -1, repeats)
    return np.abs(pushed - plain[:, _bases(sides, repeats, plain.shape[1])])


def steep(moved: np.ndarray, rungs: np.ndarray, sizes: np.ndarray, negligible: float) -> np.ndarray:
    """Which sides may carry more than a negligible share of a signal's size, by the `changes` at coarse rungs."""
    beyond = np.array([_CHANCES[rung:].sum() for rung in (_FIRST, *rungs[:-1])])
    most = moved.max(-1)
    return np.asarray((most * (most > OUTLIER * sizes[:, None, None]) @ beyond > negligible * sizes[:, None]).any(0))


class TailScan:
    """The signals at every rung of some sides. Methods take `sizes`, the mean size of each signal as now known."""

    def __init__(
        self,
        integrand: Integrand,
        sides: Sequence[Side],
        plain: np.ndarray,
        signals: np.ndarray,
        reach: float,
        gates: Gates,
    ) -> None:
        """Scan the tails, given some `plain` draws and their `signals`."""
        self.sides, self.rungs = sides, np.flatnonzero(reach > _SCORES)[_FIRST:]
        self._width, self._cells, self._chances = len(plain), integrand.cells, _CHANCES[self.rungs]
        self._bulk, self._gates = np.abs(signals).mean(1), gates
        self._open = np.array([[math.prod(gate.bins @ PRIOR for gate in gates.get(i, ()))] for i, _ in sides])
        repeats = int(np.clip(integrand.count / (2 * len(sides) * len(self.rungs)), 1, 16))
        step, pieces = max(1, integrand.capacity // (len(self.rungs) * repeats)), []
        for some in (sides[start : start + step] for start in range(0, len(sides), step)):
            utility, mass = integrand.sums(points(plain, some, self.rungs, repeats, gates))
            moved = changes(integrand.signals(utility, mass), signals, some, repeats)
            pieces.append((moved.mean(-1), moved.max(-1), mass.reshape(self._cells, *moved.shape[1:]).mean(-1)))
        self._means, self._peaks, self._masses = (np.concatenate(arrays, 1) for arrays in zip(*pieces))

    def sizes(self, known: np.ndarray) -> np.ndarray:
        """The sizes, raised to what the tails alone carry."""
        sizes = np.maximum(known, (self._means * self._open @ self._chances).max(1))
        return np.maximum(sizes, sizes * self._shares(sizes).sum((1, 2)))

    def _shares(self, sizes: np.ndarray) -> np.ndarray:
        """What each rung carries of each signal, where it is an outlier: (signal, side, rung)."""
        relative = self._means / np.maximum(sizes, 1e-300)[:, None, None]
        return relative * (relative > OUTLIER) * self._chances * self._open

    def component(self, sizes: np.ndarray, negligible: float) -> list[Component]:
        """One that pushes about one coordinate in each draw, if single tails carry more than a negligible share."""
        shares = self._shares(sizes).max(0)
        totals = shares.sum(1)
        if totals.sum() <= negligible:
            return []
        wishes = np.sqrt(totals * (totals > negligible / len(totals)))
        # An event may begin inside the bin before the first that met it, and another may lie anywhere beyond.
        shares = np.maximum(shares, np.pad(shares[:, 1:], ((0, 0), (0, 1))) / 4)
        met, beyond = (a / np.maximum(a.sum(1, keepdims=True), 1e-300) for a in (shares, shares.cumsum(1) > 0))
        histograms = np.zeros((self._width, BINS))
        for (coordinate, sign), row, wish in zip(self.sides, 0.9 * met + 0.1 * beyond, wishes / wishes.sum()):
            histograms[coordinate, _bins(sign, self.rungs)] = wish * row
        for i, pushed in [(i, histograms[i].sum()) for i in self._gates]:
            for gate in self._gates[i]:
                histograms[gate.coordinate] += pushed * PRIOR * gate.bins / (PRIOR @ gate.bins)
        for i in [*(i for i in range(self._width) if i not in self._gates), *self._gates]:
            # What is pushed only while its gates are open must then be pushed all the more often.
            histograms[i] /= math.prod(histograms[gate.coordinate] @ gate.bins for gate in self._gates.get(i, ()))
            histograms[i] /= max(1, histograms[i].sum())
            histograms[i] += max(1 - histograms[i].sum(), 0) * PRIOR
        return [Component(histograms, float(totals.sum()))]

    def edge(self, sizes: np.ndarray, zone: np.ndarray = _EDGE) -> np.ndarray:
        """The share of each cell's utility (cell, side) that the last decades carry, while it is still growing."""
        utilities = slice(self._cells, 2 * self._cells)
        shares, peaks = self._shares(sizes)[utilities] @ zone[self.rungs], self._peaks[utilities]
        if not len(shares):
            return shares
        # Where the situation itself lies at the edge, so does all its utility, however mild that is.
        apart = self._masses @ (self._chances * _EDGE[self.rungs]) < 1e-6 * sizes[: self._cells, None]
        return shares * apart * (peaks[..., -1] > 4 * peaks[..., -5]) * (peaks[..., -5] > 0)

    def runaway(self) -> int | None:
        """A coordinate whose tail takes a utility past what a float can hold."""
        over = (self._peaks[self._cells : 2 * self._cells] > HUGE * 1e-20).any((0, 2))
        return self.sides[int(over.argmax())][0] if over.any() else None

    def heavy(self, sizes: np.ndarray) -> int | None:
        """A coordinate whose last decades add to the whole of an expectation, so that no sample could give it."""
        edge, near = self.edge(sizes), self.edge(sizes, _NEAR_EDGE)
        if not len(edge):
            return None
        mass, size, bulk = (
            a[i * self._cells :][: self._cells, None] for a, i in ((sizes, 0), (sizes, 1), (self._bulk, 1))
        )
        # Plain draws may never open a side's gates, so its first rung stands for its bulk.
        first = self._means[self._cells : 2 * self._cells, :, 0] * self._open.T * _CHANCES[_FIRST:].sum()
        bulk = np.maximum(bulk, first * (self._open.T < 1))
        # The far flank of a bounded utility grows as a heavy tail does, but is all but 0 in size and in plain draws.
        carried = (edge > 0.01) & ((edge * size > 1e-4 * mass) | (bulk > 0.01 * size))
        endless = (edge > 1e-5) & (edge > 0.15 * near) & (near > edge / 2) & (bulk > 0.01 * size)
        # A bounded loss that begins near the edge rises in one step, and a heavy tail in most of them.
        last = self._peaks[self._cells : 2 * self._cells, :, -5:]
        steady = (last[..., 1:] > _STEADY * last[..., :-1]).sum(-1) > 1
        found = ((carried | endless) * steady * edge).max(0)
        return self.sides[int(found.argmax())][0] if found.any() else None
