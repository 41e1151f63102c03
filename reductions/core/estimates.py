"""Expected utilities with their standard errors.

Along REPLICATE, position 0 pools all the types and the next GROUPS positions hold independent groups of them.
Each later position adds one pseudo-attacker to the pool: no standard error is put below the change that he makes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reductions.core.arrays import ZERO, Array, Axis, Dim, Env, Span, apply
from reductions.core.evaluation import Sums, draws, evaluate
from reductions.core.planning import Problem
from reductions.runtime import prng

GROUPS, PSEUDO_TYPES = prng.GROUPS, 4
REPLICATES = 1 + GROUPS + PSEUDO_TYPES
_PSEUDO = slice(1 + GROUPS, None)
POOLED: dict[Dim, Array] = {Axis.REPLICATE: Array((), 0)}


class Estimates(NamedTuple):
    """Expected utilities, with what their standard errors are read from."""

    mass: Array
    value: Array
    errors: Array  # along GROUP: how far each group is from `value`
    floor: Array

    @property
    def stderr(self) -> Array:
        return apply(np.maximum, spread(self.errors), self.floor)


def spread(errors: Array) -> Array:
    """The standard error of the mean of independent groups."""
    count = errors.sizes.get(Axis.GROUP, 1)
    if count == 1:
        return ZERO
    return errors.reduce(lambda data, axis: data.std(axis, ddof=1) / math.sqrt(count), Axis.GROUP)


def sample(problem: Problem, seed: int, samples: int, groups: int = 1, draw_all: bool = False) -> dict[Dim, Array]:
    """The randomness for about `samples` evaluations. Sampled types count towards them, and bring their own groups."""
    if not (draw_all or problem.random):
        return {}
    if problem.paired and not draw_all:
        groups, samples = 1, samples // problem.sizes[Axis.TYPE]
    return draws(seed, groups, 2 ** int(math.log2(max(1, samples // groups))))


def first_types(problem: Problem, count: int) -> dict[Dim, Array]:
    """An environment that lets a few sampled types stand for all."""
    if problem.averaged and count < problem.sizes[Axis.TYPE]:
        return {Axis.TYPE: Span(Axis.TYPE, 0, count)}
    return {}


def replicated(sums: Sums) -> Sums:
    """Pair each group of draws with its own group of types."""
    return Sums(*map(_replicated, sums))


def _replicated(array: Array) -> Array:
    if array.sizes.get(Axis.GROUP, 1) == 1:
        return array.at(Axis.GROUP, 0)
    rest = {dim: size for dim, size in array.sizes.items() if dim not in (Axis.REPLICATE, Axis.GROUP)}
    data = array.filled({Axis.REPLICATE: REPLICATES, Axis.GROUP: GROUPS, **rest})
    rows = data.mean(1)
    rows[1 : 1 + GROUPS] = data[1 + np.arange(GROUPS), np.arange(GROUPS)]
    return Array((Axis.REPLICATE, *rest), rows)


def residuals(groups: Sums, pooled: Sums) -> Array:
    """Each group's error in the ratio of utility to mass, to first order. It copes with groups that have no mass."""
    return apply(
        lambda utility, mass, value, whole: (utility - value * mass) / np.where(whole > 0, whole, np.inf),
        *(groups.utility, groups.mass, pooled.value, pooled.mass),
    )


def estimates(sums: Sums) -> Estimates:
    """Read sums that are laid out along REPLICATE."""
    pooled = Sums(*(array.at(Axis.REPLICATE, 0) for array in sums))
    errors = residuals(sums, pooled)
    if Axis.REPLICATE not in errors.dims:
        return Estimates(pooled.mass, pooled.value, ZERO, ZERO)
    groups, pseudo_types = (errors.at(Axis.REPLICATE, cut) for cut in (slice(1, 1 + GROUPS), _PSEUDO))
    floor = pseudo_types.reduce(lambda data, axis: np.abs(data).max(axis), Axis.REPLICATE)
    renamed = Array((Axis.GROUP if dim == Axis.REPLICATE else dim for dim in groups.dims), groups.data)
    return Estimates(pooled.mass, pooled.value, renamed, floor)


def pseudo_changes(sums: Sums) -> Array:
    """The change that each pseudo-attacker makes to the expected utility, along REPLICATE."""
    return residuals(*(Sums(*(array.at(Axis.REPLICATE, cut) for array in sums)) for cut in (_PSEUDO, 0)))


def singles(problem: Problem, env: Env, seed: int, draw_all: bool, count: int = 16) -> Sums:
    """The sums of single draws, along GROUP."""
    seeds = Array((Axis.GROUP,), prng.mix(np.array(seed), np.arange(count)))
    return evaluate(problem, {**env, **POOLED, Axis.SEED: seeds}, draw_all)


def coarseness(each: Sums, pooled: Sums | None = None) -> Array:
    """The range of the effects of single draws. Groups of n even draws can agree exactly and be this over n off."""
    effects = residuals(each, pooled or pool(each))
    return effects.reduce(np.ptp, Axis.GROUP) if Axis.GROUP in effects.dims else ZERO


def pool(groups: Sums) -> Sums:
    """The mean of the sums along GROUP."""
    return Sums(*(array.reduce(np.mean, Axis.GROUP) for array in groups))


def shaken(pooled: Array, errors: Array, choose: Callable[[Array], Array]) -> Array:
    """A choice that rests on estimates, along REPLICATE if their errors (along GROUP) could have changed it.

    Each group shifts the estimates by about one standard error, and the choice is made again, as in a bootstrap.
    """
    chosen, root = choose(pooled), math.sqrt(GROUPS)
    if Axis.GROUP not in errors.dims:
        return chosen
    changes = apply(np.subtract, choose(apply(lambda value, error: value + error / root, pooled, errors)), chosen)
    if not changes.data.any():
        return chosen
    rest = {dim: size for dim, size in changes.sizes.items() if dim != Axis.GROUP}
    rows = np.repeat(chosen.filled(rest)[None], REPLICATES, 0)
    rows[1 : 1 + GROUPS] += root * changes.filled({Axis.GROUP: GROUPS, **rest})
    return Array((Axis.REPLICATE, *rest), rows)
