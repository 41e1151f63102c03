"""The sampled types that bear most on her utility, who stand in her errors for those further out than any sample."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from baid.solving.induction import Solver, World
from reductions.core.arrays import ONE, Array, Axis, Env, apply
from reductions.core.estimates import PSEUDO_TYPES, sample
from reductions.core.evaluation import evaluate
from reductions.core.planning import plan
from reductions.core.potentials import scope
from reductions.runtime import costs, prng

_TAIL = 32  # types from which a tail's index is read: to about a fifth
_HEAVIEST = 0.8  # of the index's reciprocal; at 1 the mean would be infinite
_DRAWS = 1024, 128, 16  # that rank the types: the first of these that is cheap
_SUMMING = 16  # how many times dearer than drawing it may be to sum the finite nodes, of which some state may be rare


class Outliers(NamedTuple):
    """The types at which her utility is furthest from its mean, the furthest first.

    The types that the sample missed lie `stretch` times as far out. They move as these do, which may be under one
    option of hers and not under its rival.
    """

    numbers: np.ndarray
    stretch: float


def _deviations(utility: Array, weights: np.ndarray) -> Array:
    """A utility by type or class, less its mean. TYPE is the last axis."""
    dims = (*scope(utility.dims, without=Axis.TYPE), Axis.TYPE)
    return Array(dims, utility.on(dims) - (utility.on(dims) @ weights / weights.sum())[..., None])


def among_classes(utilities: Iterable[Array], weights: np.ndarray) -> Outliers | None:
    """The outliers, if any table differs by class. The tail's index is the estimate of Hill (1975)."""
    tables = [_deviations(utility, weights).data for utility in utilities if Axis.TYPE in utility.dims]
    if not tables:
        return None
    apart = np.sum([np.abs(table).reshape(-1, len(weights)).max(0) for table in tables], 0)
    order = np.argsort(-apart, kind="stable")[:_TAIL]
    tail = np.log(apart[order] + 1e-300).repeat(np.clip(weights[order], 1, _TAIL).astype(int))[:_TAIL]
    return Outliers(np.resize(order, PSEUDO_TYPES), 1 / (1 - min(tail.mean() - tail[-1], _HEAVIEST)))


def among_types(solver: Solver, world: World, weights: np.ndarray) -> Outliers | None:
    """The outliers where her utility has no table, if a rule in her `world` names his type.

    They are ranked by what she expects when every move is made at random, so that no policy need be known.
    """
    if Axis.TYPE not in scope(*(p.parents for p in world.potentials), *(u.parents for u in world.utilities)):
        return None
    problem = solver.view(world._replace(roots=(Axis.TYPE,), whole=True), {}).remainder(())

    def drawn(draws: int, draw_all: bool) -> Env:
        return {**sample(problem, prng.key(solver.seed, "outliers"), draws, 1, draw_all), Axis.CENTRED: ONE}

    def cost(draws: int, draw_all: bool) -> float:
        return plan(problem, drawn(draws, draw_all), draw_all).cost

    draw_all = cost(_DRAWS[-1], False) > _SUMMING * cost(_DRAWS[-1], True)
    draws = next((count for count in _DRAWS if cost(count, draw_all) <= costs.CHEAP), _DRAWS[-1])
    utility = evaluate(problem, drawn(draws, draw_all), draw_all).value.at(Axis.GROUP, 0)
    if Axis.TYPE not in utility.dims:
        return None
    weighted = apply(np.multiply, _deviations(utility, weights), Array((Axis.TYPE,), weights))
    return among_classes([weighted], np.ones(len(weights)))


def pseudo_utilities(utility: Array, weights: np.ndarray, beyond: Outliers) -> Array:
    """A table of hers along the pseudo-types: in each cell the furthest from the mean, and last that `beyond`."""
    apart = _deviations(utility, weights)
    mean = apply(np.subtract, utility.at(Axis.TYPE, 0), apart.at(Axis.TYPE, 0)).on(apart.dims)
    furthest = np.take_along_axis(apart.data, np.abs(apart.data).argmax(-1)[..., None], -1)
    last = beyond.stretch * apart.data[..., beyond.numbers[0], None]
    return Array(apart.dims, mean + np.concatenate([*[furthest] * (PSEUDO_TYPES - 1), last], -1))


def pseudo_shares(weights: np.ndarray, beyond: Outliers) -> Array:
    """The pseudo-types as mixes of the sampled ones, by (REPLICATE, TYPE): each overshoots one of the outliers."""
    shares = weights / weights.sum()
    steps = beyond.stretch * weights[beyond.numbers] / weights.mean()
    mixes = np.outer(1 - steps, shares)
    mixes[np.arange(PSEUDO_TYPES), beyond.numbers] += steps
    return Array((Axis.REPLICATE, Axis.TYPE), mixes)
