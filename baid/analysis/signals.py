"""News of an uncertain quantity, as one of a few states that she can observe.

Few values are told as they are, and one number as its band. A quantity with a draw for each of many states is told
as the choices that it favours, by an additive regression of her payoffs on those draws.
Coarser news is worth no more than the quantity itself, so the last two give lower bounds.
"""

import math
from collections.abc import Callable

import numpy as np

from baid.analysis.readings import Asking
from baid.analysis.resolve import Study
from baid.analysis.risk import Distribution
from baid.compiling.types import TypeBatch, shape_of
from baid.model.nodes import DEFENDER
from baid.queries.query import Forced
from reductions.core.arrays import Array, Axis, Dim, Env
from reductions.core.potentials import Potential
from reductions.runtime import prng

Classify = Callable[[TypeBatch], np.ndarray]

_MOST_STATES = 256  # values that she is told exactly; of more, she is told a band
_FEW_BANDS, _MOST_BANDS = 8, 64  # however dear each is, and however cheap
_PER_BAND, _WORK = 128, 1e10  # the fewest types or plays in a band, and the multiplications for all the bands
_FITTED, _KNOTS, _MOST_FEATURES = 2**14, 8, 512  # types, and hinges for each number and in all, to fit bands on
_POINTS, _MOST_SITUATIONS = 32, 64  # options that are not listed, and situations, in which her utilities are compared
_FAR = np.array([1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8])  # probabilities of tails


def bands(study: Study, samples: int) -> int:
    """The number of bands: as many as the samples can fill, and as she can afford to solve for."""
    cost = sum(entry.cost for entry in study.outcome.outline.hers)
    # Each band splits every class of persistent types, so there the work grows with the square of their number.
    most = _MOST_BANDS // (1 + study.outcome.outline.persistent)
    if any(study.game.domains[name].items for name in study.structure.moves(DEFENDER)):
        most = _FEW_BANDS  # each band is a search of its own, of many small steps
    return int(np.clip(min(samples // _PER_BAND, max(_WORK / max(cost, 1), _FEW_BANDS)), 2, most))


def _ranks(count: int) -> np.ndarray:
    """The levels between bands that are narrower in the tails, where a choice is likeliest to turn."""
    return (1 - np.cos(np.linspace(0, np.pi, count + 1)[1:-1])) / 2


def _midpoints(distinct: np.ndarray) -> np.ndarray:
    return (distinct[1:] + distinct[:-1]) / 2


def edges(values: np.ndarray, count: int) -> np.ndarray:
    """The edges of `count` bands for a sample of values."""
    distinct = np.unique(values)
    return _midpoints(distinct) if len(distinct) <= count else np.unique(np.quantile(values, _ranks(count)))


def edges_into_tails(number: Distribution, count: int) -> np.ndarray:
    """The edges of bands for a node. Its far tails get more, since a warning of a rare event may be worth most."""
    between = _midpoints(number.values)
    if len(between) < count:
        return between
    quantiles = [number.inverse(level) for level in (*_FAR, *_ranks(count), *(1 - _FAR))]
    places = np.searchsorted(between, quantiles)
    # A value with a probability of its own, such as no loss at all, gets a band to itself.
    atoms = places[number.probabilities[places] > 1 / count]
    return np.unique(between[np.clip([*places, *atoms - 1], 0, len(between) - 1)])


def draws(types: TypeBatch, name: str) -> np.ndarray:
    """A quantity as it is held: (cell, type)."""
    cells = {dim: size for dim, size in shape_of(types.sources.quantities[name]).items() if dim != Axis.ITEM}
    return types.value(name).filled({**cells, Axis.TYPE: types.count}).reshape(-1, types.count)


def of_quantity(study: Study, name: str, before: str) -> tuple[int, Classify]:
    """The number of states, and the function that gives each type's."""
    fitted = study.others.some(0, _FITTED) if study.others.sampled else study.others
    values = draws(fitted, name)
    finite = not fitted.sampled or study.game.domains[name].states is not None
    if finite and (distinct := np.unique(values, axis=1)).shape[1] <= _MOST_STATES:
        return distinct.shape[1], lambda types: _nearest(draws(types, name), distinct)
    count = bands(study, study.others.count if fitted.sampled else _FITTED)
    if len(values) == 1:
        cuts = edges(values[0], count)
        return len(cuts) + 1, lambda types: np.digitize(draws(types, name)[0], cuts)
    return _favoured(study, name, before, fitted, count)


def _nearest(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    from scipy.cluster.vq import vq

    return vq(values.T.astype(float), centres.T.astype(float))[0]


def _favoured(study: Study, name: str, before: str, fitted: TypeBatch, count: int) -> tuple[int, Classify]:
    values = draws(fitted, name)
    knots = np.quantile(values, np.linspace(0, 1, max(1, min(_KNOTS, _MOST_FEATURES // len(values))), False), axis=1)

    def features(types: TypeBatch) -> np.ndarray:
        hinges = np.maximum(draws(types, name), knots[..., None]).reshape(-1, types.count)
        return np.vstack([np.ones(types.count), hinges]).T

    payoffs, allowed = _payoffs(study, before, fitted)
    root = np.sqrt(fitted.shares().data.sum(0))[:, None]
    slopes = np.linalg.lstsq(features(fitted) * root, payoffs.reshape(fitted.count, -1) / root, rcond=None)[0]

    def choices(types: TypeBatch) -> np.ndarray:
        """One column for each situation and option, which marks the option that is favoured there."""
        best = np.where(allowed, (features(types) @ slopes).reshape(-1, *allowed.shape), -np.inf).argmax(-1)
        return (best[..., None] == np.arange(allowed.shape[-1])).reshape(types.count, -1).T

    patterns = choices(fitted)
    _, first, counts = np.unique(np.packbits(patterns, 0), axis=1, return_index=True, return_counts=True)
    common = patterns[:, first[np.argsort(-counts, kind="stable")[:count]]]
    return common.shape[1], lambda types: _nearest(choices(types), common)


def _payoffs(study: Study, before: str, types: TypeBatch) -> tuple[np.ndarray, np.ndarray]:
    """Her utility times its probability (type, situation, option), and which options can be taken in each situation."""
    outcome, game, space = study.outcome, study.game, study.game.domains[before].space
    population = study.population(types, individual=True)
    query = Asking(outcome, {})
    query.among(population)
    assert query.world
    query.terms = query.world.utilities
    seen: dict[Dim, int] = {}
    for node in reversed([node for node in study.structure.knows[before] if node in game.sizes]):
        if math.prod(seen.values()) * game.sizes[node] <= _MOST_SITUATIONS:
            seen[node] = game.sizes[node]
    at: Env = {}
    options = {before: game.sizes[before]} if space.listed else {Axis.OPTION: _POINTS}
    if not space.listed:
        seeds = prng.mix(np.array(outcome.solver.seed), np.arange(_POINTS))
        at = {before: space.value(space.anywhere(lambda i: prng.uniform(seeds, i)), (Axis.OPTION,))}
    forced: dict[Dim, Potential] = {before: Forced(before, game.allowed.get(before))}
    problem = query.problem((Axis.TYPE, *seen, before), True, forced)
    sums = query.measure(problem, {**at, Axis.REPLICATE: Array((), 0)}).sums
    sizes: dict[Dim, int] = {Axis.TYPE: types.count, **seen, **options}  # type: ignore[dict-item]
    shape = types.count, math.prod(seen.values()), -1
    mass, utility = (array.at(Axis.REPLICATE, 0).filled(sizes).reshape(shape) for array in sums[:2])
    return utility, mass.sum(0) > 0
