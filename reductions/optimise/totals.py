"""An objective as a function of a few weighted sums of an option's items, and the shape that probes show it to have.

Sums have axes (sum, candidate, row). Rules are black boxes, so a shape is one that no probe has contradicted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from reductions.core.arrays import Array, Axis, Dims, boxed
from reductions.core.ledger import Ledger, Untraceable
from reductions.optimise import enumeration
from reductions.optimise.objective import Found, Objective, best_few
from reductions.reduction import Reduction
from reductions.runtime import memory, prng, thresholds
from reductions.runtime.parallel import cuts, working
from reductions.spaces import Space

Set = TypeVar("Set", bound=Space)

ROUNDING = 1e-12  # of a value, as a share of its size
VAST = 1e100  # stands for a slope that has no known bound
_PROBING = 3e6  # multiplications that the probes of a shape may take, unless that leaves too few
_NEAREST, _FINEST = 1e-4, 1e-30  # the least step of probes, as a share of a sum's range: usually, and for tiny weights
_PER_DECADE = 8  # probes, where the weights of a sum span many decades
_ITEMS_AT_ONCE = 2048  # over all the rows of a general search
_CLOSE = 1e-4  # the share of a value, under which a gap is not worth a second search
_MARGIN = 0.05  # the share by which a slope may lie beyond those that were measured
_LEVEL = 1e-7  # the share by which two points of one value may differ in a linear index


@dataclass(frozen=True)
class Totals:
    """`numbers` holds each row's number in the ledger. `low` and `high` (sum, 1, row) bound every option's sums."""

    objective: Objective
    ledger: Ledger
    numbers: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __call__(self, sums: np.ndarray) -> np.ndarray:
        """The values (candidate, row). Sums are held within their bounds, outside which a rule may fail."""
        held = np.empty((1 + len(self.low), sums.shape[1], len(self.numbers)))
        held[0], held[1:] = self.numbers, np.clip(sums, self.low, self.high)
        return _values(self.objective, self.ledger, held)

    def at(self, rows: np.ndarray) -> "Totals":
        """The same function for some of the rows."""
        return Totals(
            self.objective.at(rows), self.ledger, self.numbers[rows], self.low[..., rows], self.high[..., rows]
        )

    def ragged(self, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The values of sums (point, sum), of which each lies in a row of its own."""
        order = np.argsort(rows, kind="stable")
        present, first, column = np.unique(rows[order], return_index=True, return_inverse=True)
        rank, some = np.arange(len(rows)) - first[column], self.at(present)
        padded = np.repeat(some.low, rank.max() + 1, 1)
        padded[:, rank, column] = sums[order].T
        values = np.empty(len(rows))
        values[order] = some(padded)[rank, column]
        return values

    @property
    def slots(self) -> np.ndarray:
        """The ledger's number for each sum (sum, row)."""
        return self.ledger.slots[self.numbers].T

    @property
    def origin(self) -> np.ndarray:
        """The value of each sum (sum, 1, row) that is nearest to 0."""
        return np.asarray(np.clip(0, self.low, self.high))

    @property
    def finest(self) -> np.ndarray:
        """Half the least weight of each sum (sum, 1, row), as a share of its range; or `_NEAREST` if that is less."""
        sizes = np.abs(self.ledger.weights)
        least = sizes.min(1, where=sizes > 0, initial=np.inf)[self.slots][:, None]
        with np.errstate(divide="ignore"):
            return np.asarray(np.clip(least / 2 / (self.high - self.low), _FINEST, _NEAREST))

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(prng.key(self.objective.seed, "probes"))

    @property
    def most_rows(self) -> int:
        """The most rows whose probes and weights fit in memory together."""
        return max(1, memory.for_store() // 8 // (len(self.low) * max(64 * len(self.low), self.ledger.width, 2048)))

    def affordable(self, work: float) -> float:
        """How many points in each row can be evaluated with so many multiplications."""
        return work / (self.objective.reduction.unit * len(self.numbers))

    def of(self, points: np.ndarray) -> np.ndarray:
        """The sums of points (item, candidate, row)."""
        return np.stack(
            [np.einsum("ri,icr->cr", self.ledger.weights[slot, : len(points)], points) for slot in self.slots]
        )

    def combined(self, slopes: np.ndarray) -> np.ndarray:
        """The weights (..., row, item) of the linear index that gives each sum its slope (sum, ..., row)."""
        slots, weights = self.slots, self.ledger.weights
        if (slots == slots[:, :1]).all():
            return np.tensordot(slopes, weights[slots[:, 0]], (0, 0))
        return np.sum([slope[..., None] * weights[slot] for slope, slot in zip(slopes, slots)], 0)

    def gradient(self, sums: np.ndarray, share: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
        """The values at some sums, and the slopes there, by differences over a `share` of each sum's range."""
        count, step = len(sums), share * (self.high - self.low)
        step = np.where(sums + step > self.high, -step, step)
        moved = sums[:, None] + np.eye(count, count + 1)[..., None, None] * step[:, None]
        values = self(moved.reshape(count, -1, sums.shape[2])).reshape(count + 1, *sums.shape[1:])
        return values[-1], _ratio(values[:-1], values[-1], step)


def _ratio(after: np.ndarray, before: np.ndarray, step: np.ndarray) -> np.ndarray:
    """A difference over its step, or 0 where that is not a finite number."""
    with np.errstate(all="ignore"):
        return np.nan_to_num((after - before) / step, nan=0, posinf=0, neginf=0)


def _values(objective: Objective, ledger: Ledger, held: np.ndarray) -> np.ndarray:
    others = dict.fromkeys(ledger.decisions, Array((Axis.ITEM, Axis.OPTION, Axis.ROW), held))
    try:
        return replace(objective, env={**objective.env, **others, Axis.LEDGER: boxed(ledger)})(held)
    except Exception as error:  # a rule need not work for sums that no option has, and a search will find other faults
        raise Untraceable from error


def traced(objective: Objective, reference: np.ndarray, also: Dims = (), width: int = 0) -> Ledger:
    """The sums that the objective reads at the option `reference`. The decisions in `also` are traced with it."""
    ledger = Ledger((objective.reduction.decision, *also), reference, max(width, len(reference)))
    record(objective, ledger)
    ledger.close(objective.rows)
    return ledger


def record(objective: Objective, ledger: Ledger) -> None:
    """Enter an objective's sums in a ledger that is still open. Other workers would write to copies of it."""
    with working(1, False, thresholds.current().memory, False):
        _values(objective, ledger, np.arange(objective.rows, dtype=float)[None, None])


def bounded(objective: Objective, ledger: Ledger, low: np.ndarray, high: np.ndarray) -> Totals:
    """The function of a ledger's sums, given the least and the greatest value of each."""
    return Totals(objective, ledger, np.arange(objective.rows), *(end[ledger.slots.T][:, None] for end in (low, high)))


class Shape(NamedTuple):
    """How a monotone objective follows each sum (sum, row). `signs` is 1 if it rises, -1 if it falls, and else 0.

    A sum is `apart` if it adds a smooth term of its own, which bends one way only. The size of its slope then lies
    from `least` to `most`, and it is `concave` or not. Of any other sum only the sign is known.
    """

    signs: np.ndarray
    apart: np.ndarray
    least: np.ndarray
    most: np.ndarray
    concave: np.ndarray

    def at(self, rows: np.ndarray | int) -> "Shape":
        """The shape in some of the rows."""
        return Shape(*(array[:, rows] for array in self))


def _near_zero(totals: Totals, most: int) -> np.ndarray:
    """More probes (sum, probe, row) where some weights dwarf others: on logarithmic scales, from the least weight up.

    They lie on each side of the `origin`, where options without the large weights fall.
    """
    low, high, origin, finest = totals.low, totals.high, totals.origin, totals.finest
    if finest.min() >= _NEAREST:
        return low[:, :0]
    count = int(min(-_PER_DECADE * np.log10(finest.min()), most))
    down = (origin > low) & ((np.arange(count) % 2 == 1)[:, None] | (origin == high))
    exponents = (np.arange(count)[:, None] + totals.rng.uniform(0.1, 0.9, low.shape[2])) / count
    return np.asarray(origin + (np.where(down, low, high) - origin) * finest**exponents)


def shape_of(totals: Totals) -> Shape:
    """Move each sum over its range, with the others at their least, at their greatest, at random, and near 0.

    Rows get different probes, so an objective that is not monotone in one is taken to be so in none: `Untraceable`.
    """
    (count, _, rows), rng, span = totals.low.shape, totals.rng, totals.high - totals.low
    half = int(np.clip(totals.affordable(_PROBING) / (8 * count), max(3, 8 / rows), 128))
    shares = rng.random((count, 4, rows)) ** np.array([1, 1, 1, 4])[:, None]
    shares[:, 0], shares[:, 1] = 0, 1
    bases = totals.low + shares * span
    bases[:, 3:] = np.where(totals.low < 0, totals.origin, bases[:, 3:])
    even = (np.arange(half)[:, None] + rng.uniform(0.1, 0.9, rows)) / half
    ends = np.tile([[0], [_NEAREST], [1 - _NEAREST], [1]], rows)
    usual = np.vstack([ends, even, _NEAREST**even])  # on an even scale and on a logarithmic one
    lines = np.sort(np.hstack([totals.low + usual * span, _near_zero(totals, 8 * half)]), 1)
    sums = np.where(np.eye(count, dtype=bool)[..., None, None, None], lines[:, None], bases[:, None, :, None])
    values = totals(sums.reshape(count, -1, rows)).reshape(count, 4, -1, rows)
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    small = np.sort(sizes, 2)[:, :, sizes.shape[2] // 8, None]  # a value near 0 may be what larger terms left
    noise = ROUNDING * np.maximum(np.maximum(sizes[:, :, 1:], sizes[:, :, :-1]), small)
    rises = (values[:, :, 1:] > values[:, :, :-1] + noise).any((1, 2))
    falls = (values[:, :, 1:] < values[:, :, :-1] - noise).any((1, 2))
    if (rises & falls).any():
        raise Untraceable
    steps = np.diff(lines, axis=1)[:, None]
    slopes, errors = _ratio(values[:, :, 1:], values[:, :, :-1], steps), _ratio(noise, np.zeros(1), steps)
    # A vast term of another sum rounds this one's away, so its bends are read where the values are least.
    clearest = small.argmin(1, keepdims=True)
    value, slope, error = (np.take_along_axis(array, clearest, 1) for array in (values, slopes, errors))
    apart = (np.abs(slopes - slope) <= errors + error).all((1, 2)) & np.isfinite(values).all((1, 2))
    value, slope, error = value[:, 0], slope[:, 0], error[:, 0]
    bends, slack = np.diff(slope, axis=1), error[:, 1:] + error[:, :-1]
    concave, convex = (bends <= slack).all(1), (bends >= -slack).all(1)
    apart &= (concave | convex | ~apart).all()
    straight = np.abs(_ratio(value[:, -1], value[:, 0], span[:, 0]))
    least, most = (1 - _MARGIN) * np.abs(slope).min(1), (1 + _MARGIN) * np.abs(slope).max(1)
    least, most = (np.where(concave & convex, straight, bound) for bound in (least, most))
    return Shape(1.0 * rises - falls, apart, least * apart, np.where(apart, most, VAST), concave & apart)


class Index(NamedTuple):
    """The `slopes` (sum, row) of a linear index, and the rows in which the objective `rises` with that index alone."""

    slopes: np.ndarray
    rises: np.ndarray


def index(totals: Totals, shape: Shape) -> Index:
    """The linear index of a monotone objective, as `exp(-risk - haste * hours)` has one.

    Steps in each sum that change the value alike change such an index alike, however curved the objective is. The
    index is then tested: a point must be worth what the point of the same index on the diagonal of the bounds is.
    """
    if shape.apart.all():  # terms of their own follow one index only if they are linear, or there is just one
        alone, linear = np.count_nonzero(shape.signs, 0) <= 1, (shape.least == shape.most).all(0)
        return Index(shape.signs * shape.most, alone | linear)
    signs = shape.signs[:, None]
    (count, _, rows), spans = signs.shape, signs * (totals.high - totals.low)
    top = np.where(signs > 0, totals.high, totals.low)
    shares, each = np.full((count, rows), _NEAREST), np.eye(count, count + 1)[..., None]
    for _ in range(4):
        values = totals(top - np.hstack([each, each[:, :-1] / 2]) * shares[:, None] * spans)
        whole, half = (_ratio(values[count], drops, shares) for drops in (values[:count], values[count + 1 :]))
        rates = np.where(whole > 0, np.maximum(4 * half - whole, whole / 2), 0)  # for the whole range of each sum
        # The next steps all give one drop, which is small enough for the objective to be nearly straight over it.
        bends = np.abs(_ratio(2 * half, whole, whole)) / shares
        drop = (rates * _NEAREST / np.clip(bends, 1, 1e6))[rates.argmax(0), np.arange(rows)]
        shares = np.clip(_ratio(drop, np.zeros(1), rates), _NEAREST**3, 1)
    rates = np.where(rates.any(0), rates, spans[:, 0] != 0)  # a step in one sum has no slope, and is yet an index
    rates = _ratio(rates, np.zeros(1), rates.sum(0))
    probes = int(np.clip(totals.affordable(_PROBING) / 8, 12, 256))
    shares = totals.rng.random((count, probes, rows)) * totals.finest ** totals.rng.random((probes, rows))
    shares[:, ::2] *= np.arange(count)[:, None, None] == np.arange(0, probes, 2)[:, None] // 2 % count
    level = np.broadcast_to((rates[:, None] * shares).sum(0), shares.shape)
    found = totals(top - spans * np.hstack([shares, level * (1 - _LEVEL), level * (1 + _LEVEL)]))
    values, above, below = found.reshape(3, probes, rows)
    noise = 1e-2 * ROUNDING * np.abs(np.where(np.isfinite(values), values, 0))
    level_holds = ((values <= above + noise) & (values >= below - noise)).all(0)
    return Index(_ratio(rates, np.zeros(1), spans[:, 0]), level_holds & ((rates > 0) == (spans[:, 0] != 0)).all(0))


def fits(reduction: Reduction) -> bool:
    """Whether rules read the option only through sums, and its options are too many to try at no cost."""
    count = reduction.space.count
    return reduction.totalled and (count is None or count > thresholds.current().few_sets)


Run = Callable[[Objective, Set], Found]


def in_pieces(run: Run[Set], most: int, objective: Objective, space: Set) -> Found:
    """What an optimiser finds, if it has the memory for only so many rows at once."""
    rows = np.arange(objective.rows)
    found = [run(objective.at(rows[cut]), space) for cut in cuts(len(rows), max(1, most))]
    return max(found, key=lambda piece: piece.gap)._replace(points=np.hstack([piece.points for piece in found]))


def or_else(structured: Run[Set], general: Run[Set], objective: Objective, space: Set, second: bool = True) -> Found:
    """What the `structured` optimiser finds, or a `general` search if the rules lack the shape that it needs.

    With `second`, an answer that is not proved is also compared with that of the general search.
    """
    listed = space.everything is not None
    other = partial(in_pieces, enumeration.ENUMERATION.run if listed else general, _ITEMS_AT_ONCE // space.width)
    try:
        found = structured(objective, space)
    except Untraceable:
        return other(objective, space)
    if not found.gap or not (second and (listed or objective.few)):
        return found
    if not listed and (
        space.width > _ITEMS_AT_ONCE or found.gap < _CLOSE * np.abs(objective(found.points[:, None])).min()
    ):
        return found
    rival = other(objective, space)
    if not rival.gap:
        return rival
    points = np.stack([found.points, rival.points], 1)
    values = objective(points)
    gained = _ratio(values.max(0), values[0], np.ones(1)).min()
    return Found(
        best_few(points, values, 1)[0][:, 0], max(found.gap - float(gained), 0), f"{found.tried} {rival.tried}"
    )
