"""Past patrols and attacks, as one row for each target in each period."""

import copy
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from baid.model.errors import LimitError, ModelError
from baid.stackelberg.checks import checked, checked_losses, checked_names
from baid.stackelberg.features import MOST_FEATURES, Feature
from baid.stackelberg.game import Floats
from baid.stackelberg.reading import MOST_ATTACKS, read_past
from baid.stackelberg.sheets import MOST_ROWS

Indices = NDArray[np.intp]


class History:
    """What she has seen. `features` is (periods, targets, features), and the other arrays are (periods, targets).

    Where periods have different targets, give flat arrays with one entry for each row, and label the rows with
    `periods`. Either way the attributes are flat, in order of period, and `sizes` counts each period's rows.
    """

    def __init__(
        self,
        features: ArrayLike,
        defender_values: ArrayLike,
        coverage: ArrayLike,
        attacks: ArrayLike,
        *,
        periods: ArrayLike | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        x = checked("features", features)
        columns = {
            "defender_values": checked_losses(defender_values),
            "coverage": checked("coverage", coverage, 0, 1),
            "attacks": checked("attacks", attacks, 0, MOST_ATTACKS),
        }
        if x.ndim != (3 if periods is None else 2) or not x.size:
            wanted = "(periods, targets, features)" if periods is None else "(rows, features)"
            raise ModelError(f"features has shape {x.shape}, but must be {wanted}, with at least one of each.")
        labels = np.indices(x.shape[:2])[0] if periods is None else np.asarray(periods)
        for name, column in (columns | {"periods": labels}).items():
            if column.shape != x.shape[:-1]:
                raise ModelError(f"{name} has shape {column.shape}, but features calls for {x.shape[:-1]}.")
        if labels.size > MOST_ROWS or x.shape[-1] > MOST_FEATURES:
            raise LimitError(
                f"A history may have {MOST_ROWS:,} rows and {MOST_FEATURES} features, but this one has "
                f"{labels.size:,} and {x.shape[-1]:,}. Leave out old periods or weak features."
            )
        names = [f"feature {i}" for i in range(x.shape[-1])] if feature_names is None else feature_names
        self.columns = tuple(map(Feature, checked_names(names, x.shape[-1], "features")))
        order = np.argsort(labels.ravel(), kind="stable")
        self.sizes: Indices = np.unique(labels, return_counts=True)[1]
        self.features = x.reshape(-1, x.shape[-1])[order]
        self.defender_values, self.coverage, self.attacks = (column.ravel()[order] for column in columns.values())

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, ignore: Sequence[str] = (), decimal: str | None = None) -> Self:
        """Read a CSV or xlsx file with the columns period, target, coverage, attacks and loss.

        Every other column is a feature, unless it is headed notes, remarks or comments, or `ignore` names it.
        `decimal` is "." or ",", for a file that leaves that in doubt.
        """
        columns, periods, arrays = read_past(path, ignore, decimal)
        history = cls(*arrays, periods=periods)
        history.columns = columns
        return history

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        return (
            f"{self.attacks.sum():,.0f} attacks in {len(self):,} periods, "
            f"from {len(self.attacks):,} rows with {len(self.columns)} feature{'s' * (len(self.columns) > 1)}"
        )

    def select(self, periods: ArrayLike | slice) -> Self:
        """The history of some periods, picked by position, by a mask or by a slice."""
        chosen = np.arange(len(self))[periods if isinstance(periods, slice) else np.atleast_1d(periods)]
        sizes = self.sizes[chosen]
        rows = np.repeat(self.starts[chosen] - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        return self.remade(sizes, *(array[rows] for array in self.arrays))

    def remade(self, sizes: Indices, *arrays: Floats) -> Self:
        """A history with the same columns and other rows, which are not checked."""
        other = copy.copy(self)
        vars(other).pop("_adder", None)
        other.sizes = sizes
        other.features, other.defender_values, other.coverage, other.attacks = arrays
        return other

    @property
    def arrays(self) -> tuple[Floats, ...]:
        return self.features, self.defender_values, self.coverage, self.attacks

    @property
    def starts(self) -> Indices:
        return self.sizes.cumsum() - self.sizes

    def informative(self) -> Self:
        """The periods in which he chose: those with an attack and more than one target."""
        return self.select((self.total(self.attacks) > 0) & (self.sizes > 1))

    def batches(self, rows: int, rng: np.random.Generator) -> Iterator[Self]:
        """The periods in random order, in sets of about that many rows."""
        order = rng.permutation(len(self))
        batch = (self.sizes[order].cumsum() - self.sizes[order]) // rows
        return (self.select(part) for part in np.split(order, np.flatnonzero(np.diff(batch)) + 1))

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Self, Self]]:
        """Pairs of periods to learn from and periods held out. Each period is held out once."""
        fold = rng.permutation(len(self)) % count
        return [(self.select(fold != i), self.select(fold == i)) for i in range(min(count, len(self)))]

    def games(self) -> Iterator[Indices]:
        """Row numbers as (periods, targets), once for each number of targets."""
        for size in np.unique(self.sizes):
            yield self.starts[self.sizes == size, None] + np.arange(size)

    def total(self, rows: Floats) -> Floats:
        """The sum over each period's rows."""
        return self._adder @ rows

    def spread(self, by_period: NDArray[Any]) -> NDArray[Any]:
        """Each period's entry, repeated for its rows."""
        return np.repeat(by_period, self.sizes, axis=0)

    def mean(self, rows: Floats, chances: Floats) -> Floats:
        """Each period's average of a matrix's rows, weighted by their chances."""
        return scipy.sparse.csr_array((chances, self._adder.indices, self._adder.indptr)) @ rows

    def log_chances(self, scores: Floats) -> Floats:
        """The log of a softmax within each period."""
        scores = scores - self.spread(np.maximum.reduceat(scores, self.starts))
        return scores - self.spread(np.log(self.total(np.exp(scores))))

    def log_likelihood(self, scores: Floats) -> float:
        return float(self.attacks @ self.log_chances(scores))

    def expected_attacks(self, scores: Floats) -> Floats:
        """Each period's attacks, shared among its targets as an attacker with these scores would on average."""
        return self.spread(self.total(self.attacks)) * np.exp(self.log_chances(scores))

    @cached_property
    def _adder(self) -> "scipy.sparse.csr_array":
        rows = len(self.attacks)
        return scipy.sparse.csr_array((np.ones(rows), np.arange(rows), np.append(self.starts, rows)))
