"""His moves as chance nodes in her view, with the replicates that give her standard errors."""

from collections.abc import Hashable

import numpy as np

from baid.solving.outliers import Outliers, pseudo_shares
from reductions.core.arrays import Array, Axis, Dim, Env, Span, apply, concatenate
from reductions.core.estimates import PSEUDO_TYPES, REPLICATES
from reductions.core.potentials import Factor, Potential, ProbabilityTable, Uniform, evenly, scope

_PSEUDO_WEIGHT = 2.0  # in types
_FEW_TYPES, SUMMED_TYPES = 16, 1024  # that are summed over, where more are drawn: in plays, and on grids
_FRESH = "fresh types", None  # an axis that no node has


def pseudo_types(node: Dim, size: int, support: Factor | None) -> Array:
    """Attackers that no sample holds, along TYPE: one moves at random, one first and one last among the allowed.

    The fourth moves at random too, unless it is made to copy one of the `Outliers`.
    """
    even = evenly(node, size, support, {})
    dims = (node, *(dim for dim in even.dims if dim != node))
    shares = even.on(dims)
    ranks = np.cumsum(shares > 0, 0) * (shares > 0)
    return Array((Axis.TYPE, *dims), np.stack([shares, ranks == 1, ranks == ranks.max(0), shares]))


def replicates(sums: Array, totals: np.ndarray, pseudo: Array | None) -> Array:
    """Averages along REPLICATE, from sums along GROUP whose weights add up to `totals`."""
    if len(totals) == 1:
        pooled = sums.at(Axis.GROUP, 0)
        return Array(pooled.dims, pooled.data / totals[0])
    rest = {dim: size for array in (pseudo, sums) if array for dim, size in array.sizes.items()}
    rest = {dim: size for dim, size in rest.items() if dim not in (Axis.GROUP, Axis.REPLICATE)}
    groups, count = sums.filled({Axis.GROUP: len(totals), **rest}), totals.sum()
    pooled = groups.sum(0, keepdims=True) / count
    # To first order, so that a group whose types all have no weight does no harm.
    apart = pooled + (groups - np.multiply.outer(totals, pooled[0])) / totals.mean()
    odd = pseudo.filled({Axis.REPLICATE: PSEUDO_TYPES, **rest}) if pseudo else np.repeat(pooled, PSEUDO_TYPES, 0)
    mixed = pooled + (odd - pooled) * _pseudo_share(count)
    return Array((Axis.REPLICATE, *rest), np.concatenate([pooled, apart, mixed]))


def averaged(node: Dim, sums: Array, totals: np.ndarray, support: Factor | None) -> ProbabilityTable:
    """One move averaged over the types, on its own."""
    if Axis.GROUP not in sums.dims:
        return ProbabilityTable(node, sums, support)
    pseudo = pseudo_types(node, sums.sizes[node], support)
    return ProbabilityTable(
        node, replicates(sums, totals, Array((Axis.REPLICATE, *pseudo.dims[1:]), pseudo.data)), support
    )


def type_potential(weights: np.ndarray, with_pseudo_types: bool, beyond: Outliers | None = None) -> ProbabilityTable:
    """The hidden type, from weights (group, type). Pseudo-types come last, or else are mixes that lie `beyond`."""
    pseudo = pseudo_shares(weights.sum(0), beyond) if beyond else None
    if with_pseudo_types:
        weights = np.pad(weights, ((0, 0), (0, PSEUDO_TYPES)))
        pseudo = Array(
            (Axis.REPLICATE, Axis.TYPE), np.eye(PSEUDO_TYPES, weights.shape[1], weights.shape[1] - PSEUDO_TYPES)
        )
    return ProbabilityTable(Axis.TYPE, replicates(Array((Axis.GROUP, Axis.TYPE), weights), weights.sum(1), pseudo))


def pseudo_moves(move: Potential) -> Potential:
    """A move at random, as the pseudo-types make it in their replicates."""
    if not move.listed or (move.support and not move.support.looked_up):
        return move
    size = move.distribution({}).sizes[move.node]
    table = pseudo_types(move.node, size, move.support)
    rows = np.maximum(np.arange(REPLICATES) - (REPLICATES - PSEUDO_TYPES), 0)
    return ProbabilityTable(move.node, Array((Axis.REPLICATE, *table.dims[1:]), table.data[rows]), move.support)


def with_pseudo_types(sums: Array, pseudo: Array, count: int) -> Array:
    """Replicates for `count` types, with what the pseudo-types give mixed into theirs."""
    share = Array((Axis.REPLICATE,), (np.arange(REPLICATES) >= REPLICATES - PSEUDO_TYPES) * _pseudo_share(count))
    return apply(lambda sums, pseudo, share: sums + share * (pseudo - sums), sums, pseudo, share)


def _pseudo_share(count: float) -> float:
    return _PSEUDO_WEIGHT / (count + _PSEUDO_WEIGHT)


def followed_by_pseudo_types(table: Array, pseudo: Array | None, beyond: Outliers | None = None) -> Array:
    """A table by class, extended to the pseudo-types. They copy the first class, unless `pseudo` holds theirs.

    The last of them copies the furthest of the outliers instead, if they are given.
    """
    if Axis.TYPE not in table.dims:
        return table
    pseudo = pseudo or table.at(Axis.TYPE, 0)
    last = table.at(Axis.TYPE, int(beyond.numbers[0])) if beyond else pseudo.at(Axis.TYPE, -1)
    parts = [table, pseudo.at(Axis.TYPE, slice(-1)), last]
    return concatenate(parts, Axis.TYPE, [table.sizes[Axis.TYPE], PSEUDO_TYPES - 1, 1])


def redrawn(strategy: Potential, weights: np.ndarray, on_grids: bool = False) -> list[Potential]:
    """A strategy that has no table, as a fresh type plays it; and the potential of that type, if it is drawn.

    A stage that is solved `on_grids` asks for it in few situations, and sums over the types so as to stay smooth.
    """
    if Axis.TYPE not in strategy.parents:
        return [strategy]
    if strategy.listed and weights.shape[1] <= (SUMMED_TYPES if on_grids else _FEW_TYPES):
        return [SummedOverTypes(strategy, weights)]
    fresh = FreshType(strategy.node, weights)
    return [Redrawn(strategy, fresh), fresh]


class SummedOverTypes(Potential):
    """A listed move, averaged over the types wherever it is asked for."""

    def __init__(self, strategy: Potential, weights: np.ndarray) -> None:
        self.strategy, self.shares = strategy, Array((_FRESH,), weights.sum(0) / weights.sum())
        self.node, self.support, self.cost = strategy.node, strategy.support, strategy.cost * weights.shape[1]
        self.parents = scope(strategy.parents, without=Axis.TYPE)
        self.terms = weights.shape[1] * (weights.shape[1] > _FEW_TYPES)

    def distribution(self, env: Env) -> Array:
        each = self.strategy.distribution({**env, Axis.TYPE: Array((_FRESH,), np.arange(self.shares.data.size))})
        return apply(np.multiply, each, self.shares).reduce(np.sum, _FRESH)


class FreshType(Potential):
    """A type that is drawn for one move alone."""

    listed = False

    def __init__(self, move: Hashable, weights: np.ndarray) -> None:
        self.node = Axis.TYPE, move
        # In the order of their numbers' reversed bits, evenly spaced types are a run of the sample, and so even too.
        numbers = np.arange(weights.shape[1])
        self.order = np.lexsort([numbers >> bit & 1 for bit in reversed(range(len(numbers).bit_length()))])
        self.table = ProbabilityTable(self.node, Array((self.node,), weights.sum(0)[self.order] / weights.sum()))

    def draw(self, env: Env, uniform: Uniform, rare: float) -> tuple[Array, Array | None]:
        places = self.table.draw({}, uniform, 0.0)[0]
        return Array(places.dims, self.order[places.data]), None


class Redrawn(Potential):
    """A strategy as it is played by a type that is drawn for that move alone."""

    def __init__(self, strategy: Potential, fresh: FreshType) -> None:
        self.strategy, self.fresh = strategy, fresh.node
        self.count = fresh.table.table.data.size
        self.node, self.listed, self.streams = strategy.node, strategy.listed, strategy.streams
        self.cost, self.support, self.by_play = strategy.cost, strategy.support, strategy.by_play
        self.parents = tuple(self.fresh if parent == Axis.TYPE else parent for parent in strategy.parents)

    def _seen(self, env: Env) -> Env:
        return {**env, Axis.TYPE: env.get(self.fresh) or Array((self.fresh,), Span(self.fresh, 0, self.count).data)}

    def distribution(self, env: Env) -> Array:
        return self.strategy.distribution(self._seen(env))

    def probability(self, env: Env) -> Array:
        return self.strategy.probability(self._seen(env))

    def draw(self, env: Env, uniform: Uniform, rare: float) -> tuple[Array, Array | None]:
        return self.strategy.draw(self._seen(env), uniform, rare)
