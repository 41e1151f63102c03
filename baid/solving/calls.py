"""Call a user's function on many values of its parents: on arrays where that is safe, else one value at a time."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from numbers import Real
from typing import Any

import numpy as np

from baid.model.errors import ModelError, situation
from baid.solving import purity
from baid.solving.grids import (
    Column,
    Index,
    Results,
    aligned,
    argument,
    groups,
    has_items,
    piece_shape,
    plain_values,
    take,
)
from baid.solving.laws import Law, Listed, Point, Scipy, law_of
from baid.solving.streams import Stream
from reductions.arrays import Axis, layout

_MANY = 512  # combinations of finite parents, past which they too are tried as arrays
_STACK = 256  # cells, from which plain calls are gathered into arrays
_KEYS = 64  # of dicts that are gathered
_SLOW = 20_000  # calls


class _Watched(np.ndarray):
    """Refuses to add truth values: NumPy's True + True is True, and spot checks could miss that."""

    def __add__(self, other: Any) -> Any:
        if self.dtype == bool and np.asarray(other).dtype == bool:
            raise TypeError("a sum of truth values")
        return super().__add__(other)

    __radd__ = __iadd__ = __add__


class Caller:
    """`excused(results, index)` says whether a piece can never occur, so that a failure there does not matter."""

    def __init__(
        self,
        function: Callable[..., Any],
        subject: str,
        where: tuple[str, int] | None,
        excused: Callable[[Results, Index], bool],
        trusted: bool = False,
        chance: bool = False,
    ) -> None:
        self.function, self.subject, self.where, self.excused, self.trusted = function, subject, where, excused, trusted
        self.ways: list[frozenset[int]] = []  # which arguments go as arrays, fastest first
        self.slow = False
        self.loops = False
        self.chance, self._unstackable = chance, False
        self._reach = 0.0  # the largest whole number for which arrays were checked, since theirs overflow unseen

    def __call__(self, columns: Sequence[Column]) -> Results:
        """The first call settles the fastest way that gives the same values as plain calls do."""
        with np.errstate(all="ignore"):
            if self.ways or self.trusted:
                return self._call(columns)
            results, drew = purity.draws_globally(lambda: self._call(columns))
            if drew or not self._repeats(results):
                raise ModelError(f"{self.subject} {purity.FAULT}", self.where)
            return results

    def _call(self, columns: Sequence[Column]) -> Results:
        reach = max(
            (np.abs(c.values.data).max() for c in columns if c.domain and c.domain.whole and not c.domain.items),
            default=0,
        )
        if not self.ways or (reach > self._reach and self.ways[0]):
            self._settle(columns)
            self._reach = reach
        *hopeful, last = self.ways
        for way in hopeful:
            try:
                return self._run(columns, way)
            except Exception:
                continue
        return self._run(columns, last, final=True)

    def _repeats(self, results: Results) -> bool:
        columns, shape = results.columns, tuple(results.sizes.values())
        data = [aligned(column, results.sizes, full=True) for column in columns]
        cells: list[Index] = [
            np.unravel_index(int(share * math.prod(shape)), shape) for share in (0.999999, 0.38, 0.71)
        ]

        def call(place: int) -> Law:
            return self._alone(columns, [values[(..., *cells[place])] for values in data], self.ways[0])

        return purity.repeats(call, lambda first, again: _same(first, again, (1,), (0,)), self.chance)

    def _settle(self, columns: Sequence[Column]) -> None:
        every = range(len(columns))
        if self.trusted:
            self.ways = [frozenset(every)]
            return
        continuous = {i for i in every if columns[i].states is None}
        numeric = {i for i, c in enumerate(columns) if c.domain and c.states and c.domain.numeric}
        uncertain = {i for i in numeric if columns[i].uncertain}
        many = math.prod(len(c.states or [0]) for c in columns if not c.uncertain) > _MANY
        wishes = (continuous | (numeric if many else uncertain), continuous | uncertain, continuous, set[int]())
        ways = list(self.ways or dict.fromkeys(map(frozenset, wishes)))
        while ways[0] and not self._agrees(columns, ways[0]):
            del ways[0]
        self.ways, self.loops = ways, bool(continuous - ways[0])

    def _agrees(self, columns: Sequence[Column], way: frozenset[int]) -> bool:
        rng = np.random.default_rng(0)
        try:
            results = self._run(columns, way, kind=_Watched)
            data = [aligned(column, results.sizes, full=True) for column in columns]
            for index, law in results.pieces:
                arrays = [take(values, index, column) for column, values in zip(columns, data)]
                shape = piece_shape(results.sizes, index)
                for cell in _spots(
                    law, [arrays[i] for i in way if not has_items(columns[i])], shape, rng, len(results.pieces)
                ):
                    values = [array[(..., *cell)] for array in arrays]
                    if not _same(law, self._alone(columns, values, way), shape, cell):
                        return False
        except Exception:
            return False
        return True

    def _alone(self, columns: Sequence[Column], values: Sequence[np.ndarray], way: frozenset[int]) -> Law:
        """The result for one cell. A function that was written for arrays gets arrays of one value."""
        plain = [c.domain.decode(v) if c.domain else Stream(v) for c, v in zip(columns, values)]
        try:
            return law_of(self.function(*plain))
        except Exception:
            ones = {i: argument(columns[i], values[i][..., None], np.ndarray) for i in way}
            return law_of(self.function(*(ones.get(i, value) for i, value in enumerate(plain))))

    def _run(
        self, columns: Sequence[Column], way: frozenset[int], final: bool = False, kind: type = np.ndarray
    ) -> Results:
        looped = [i for i in range(len(columns)) if i not in way]
        lead, rest = (layout(columns[i].values for i in some) for some in (looped, way))
        sizes = {dim: size for dim, size in (lead | rest).items() if dim != Axis.ITEM}
        shape = tuple(size for dim, size in lead.items() if dim != Axis.ITEM)
        results, data = Results(sizes, [], columns), [aligned(column, sizes) for column in columns]
        depth = len(sizes) - len(shape)
        if not way and math.prod(shape) >= _STACK and not self._unstackable:
            if law := self._stacked(columns, data, shape):
                self.slow |= math.prod(shape) > _SLOW or any(column.states is None for column in columns)
                return results._replace(pieces=[((), law)])
            self._unstackable = True
        for index, values in groups([columns[i] for i in looped], [data[i] for i in looped], shape, depth):
            arguments = dict(zip(looped, values))
            arguments |= {i: argument(columns[i], take(data[i], index, columns[i]), kind) for i in way}
            try:
                law = law_of(self.function(*(arguments[i] for i in range(len(columns)))))
                _check_shapes(law, piece_shape(sizes, index) if way else ())
            except Exception as error:
                if self.excused(results, index):
                    continue
                if not final:
                    raise
                at = situation(results.values_at(results.first_cell(index)))
                raise ModelError(f"{self.subject} failed{at}. {type(error).__name__}: {error}", self.where) from error
            results.pieces.append((index, law))
        self.slow |= len(results.pieces) > _SLOW or any(columns[i].states is None for i in looped)
        return results

    def _stacked(self, columns: Sequence[Column], data: Sequence[np.ndarray], shape: tuple[int, ...]) -> Law | None:
        """Plain calls for every cell as one law, if they all give numbers or all give dicts of numbers."""
        if all(column.states for column in columns) and math.prod(len(c.states or ()) for c in columns) < math.prod(
            shape
        ):
            return None  # many cells are alike, and one call serves them all
        try:
            first = next(found := map(self.function, *map(plain_values, columns, data, repeat(shape))))
            if not isinstance(first, Real | dict):
                return None
            values: list[Any] = [first, *found]
            keys = dict.fromkeys(chain.from_iterable(values)) if isinstance(first, dict) else ()
            if len(keys) > _KEYS and all(list(value.values()) == [1] for value in values):
                values, keys = list(chain.from_iterable(values)), ()
            if len(keys) > _KEYS:
                return None
            arrays = [np.array([value.get(key, 0) for value in values]) for key in keys] or [np.array(values)]
        except Exception:  # a call for each cell will find the fault, and name its cell
            return None
        if any(array.dtype.kind not in "bif" or array.ndim > 1 for array in arrays):
            return None
        arrays = [array.reshape(shape) for array in arrays]
        return Listed(dict(zip(keys, arrays))) if keys else Point(arrays[0])

    @property
    def cost(self) -> float | None:
        """Of one cell, in multiplications, if each takes a call of its own."""
        return None if not self.loops else 2e4 if self._unstackable else 500.0


def _check_shapes(law: Law, shape: tuple[int, ...]) -> None:
    for value in law.parameters.values():
        if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim):
            found = np.shape(value)
            if len(found) > len(shape) or any(n not in (1, size) for n, size in zip(found[::-1], shape[::-1])):
                raise ValueError(f"it gave an array of shape {found} where one value was due")


def _spots(
    law: Law, arrays: list[np.ndarray], shape: tuple[int, ...], rng: np.random.Generator, pieces: int
) -> list[Index]:
    """The cells in which a result is checked: some at random, and where each argument is at an extreme."""
    size = math.prod(shape)
    # Making a SciPy distribution is slow, and one that varies from cell to cell has not been collapsed.
    if pieces > 4 and isinstance(law, Scipy) and any(np.size(value) > 1 for value in law.parameters.values()):
        cells = [int(rng.integers(size))]
    else:
        cells = [0, size - 1, *rng.integers(size, size=max(1, (32 if isinstance(law, Point) else 6) // pieces))]
        cells += [int(extreme(array)) for array in arrays[:8] for extreme in (np.argmin, np.argmax)]
    return [np.unravel_index(cell, shape) if shape[1:] else (cell,)[: len(shape)] for cell in set(cells)]


def _same(many: Law, one: Law, shape: tuple[int, ...], cell: Index) -> bool:
    ours, theirs = many.parameters, one.parameters
    if type(many) is not type(one) or ours.keys() != theirs.keys():
        return False
    for key, value in ours.items():
        a = value
        if isinstance(value, np.ndarray):
            a = value[cell] if value.shape == shape else np.broadcast_to(value, shape)[cell]
        b = theirs[key].item() if isinstance(theirs[key], np.ndarray) else theirs[key]
        if not (
            a == b or (a != a and b != b) or math.isclose(a, b, rel_tol=1e-6 if isinstance(a, np.float32) else 1e-9)
        ):
            return False
    return True
