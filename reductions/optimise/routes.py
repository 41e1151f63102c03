"""The optimiser for a route that rules read only through sums: a shortest path if that is exact, and else labels."""

from functools import partial

import numpy as np

from reductions.core.ledger import Ledger, Untraceable
from reductions.optimise import detours, hulls
from reductions.optimise.labels import Labelling
from reductions.optimise.objective import Found, Objective, Optimiser, best_few
from reductions.optimise.totals import (
    ROUNDING,
    Shape,
    Totals,
    bounded,
    fits,
    in_pieces,
    index,
    or_else,
    shape_of,
    traced,
)
from reductions.paths import Paths
from reductions.runtime import thresholds

_TURNS = 3  # of shortest paths for the slopes at the last, which give labels a good path to beat


def ranges_of(ledger: Ledger, space: Paths) -> tuple[np.ndarray, np.ndarray]:
    """Bounds on each of a ledger's sums, over all paths."""
    weights = ledger.weights[:, : space.width]
    ordered, most = np.sort(weights, 1), min(space.nodes - 1, space.width)
    low, high = np.minimum(ordered[:, :most], 0).sum(1), np.maximum(ordered[:, -most:], 0).sum(1)
    return low + space.distances(np.maximum(weights, 0))[:, space.target], high


def _totals(objective: Objective, space: Paths) -> Totals:
    ledger = traced(objective, space.fewest)
    return bounded(objective, ledger, *ranges_of(ledger, space))


def _optimise(objective: Objective, space: Paths) -> Found:
    totals = _totals(objective, space)
    if objective.rows > totals.most_rows:
        return in_pieces(_optimise, totals.most_rows, objective, space)
    shape = shape_of(totals)
    slopes, rises = index(totals, shape)
    costs = space.reduced(-totals.combined(slopes))
    (taken, tight, tied), gap = space.cheapest(np.maximum(costs, 0)), 0.0
    if len(rest := np.flatnonzero(~rises | (costs < 0).any(1))):
        some, shape = totals.at(rest), shape.at(rest)
        for sign, slot in zip(shape.signs, some.slots):
            if (sign[:, None] * totals.ledger.weights[slot] > 0).any():
                raise Untraceable  # some edges are rewards, so a detour or a cycle may pay
        start, best, costs[rest] = _climb(some, space, taken[rest])
        taken[rest], gap = _improved(some, space, shape, start, best)
        _, tight[rest], tied[rest] = space.cheapest(costs[rest])
    if tied.any() and objective.reduction.tiebreak:
        rows = np.flatnonzero(tied)
        taken[rows] = _untied(objective.at(rows), space, taken[rows], tight[rows], np.maximum(costs[rows], 0))
    return Found(1.0 * taken.T, float(gap), "Partial routes were extended up to a limit on the work." * bool(gap))


ROUTES = Optimiser("shortest paths", partial(or_else, _optimise, detours.search), fits, proves=True)


def _improved(
    totals: Totals, space: Paths, shape: Shape, taken: np.ndarray, best: np.ndarray
) -> tuple[np.ndarray, float]:
    """The best paths (row, edge) and their gap, given good ones and their values.

    Where all rows weigh the same two sums on a large graph, their hull is found once, and may leave labels no work.
    """
    slots, signs, upper, rows = totals.slots, shape.signs, np.full(len(best), np.inf), np.arange(len(best))
    alike = (slots == slots[:, :1]).all() and (signs == signs[:, :1]).all() and np.count_nonzero(signs[:, 0]) == 2
    if alike and space.width >= thresholds.current().hull_edges:
        benefits = (signs[:, :1] * totals.ledger.weights[slots[:, 0]])[signs[:, 0] != 0]
        found = hulls.hull(benefits, lambda profits: space.shortest(-profits), ROUNDING)
        values, bounds, proved = hulls.along(totals, signs[:, 0], found.gains, ROUNDING)
        taken = np.where((values.max(0) > best)[:, None], found.points[values.argmax(0)], taken)
        best, upper, rows = np.maximum(best, values.max(0)), bounds.max(0), np.flatnonzero(~proved)
    if not len(rows):
        return taken, 0.0
    labelling = Labelling(totals.at(rows), space, shape.at(rows), taken[rows], best[rows])
    labelling.run()
    taken[rows], short = labelling.taken, labelling.gaps > 0
    return taken, np.minimum(labelling.gaps[short], upper[rows][short] - labelling.best[short]).max(initial=0)


def _climb(totals: Totals, space: Paths, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Good paths (row, edge), their values, and the costs of the edges by the slopes there."""
    points, found = 1.0 * taken.T[:, None], list[tuple[np.ndarray, ...]]()
    while len(found) < _TURNS and not any(((points[:, 0].T > 0) == paths).all() for paths, _, _ in found):
        values, slopes = totals.gradient(totals.of(points))
        costs = np.maximum(-totals.combined(slopes[:, 0]), 0)
        found.append((points[:, 0].T > 0, values[0], costs))
        if len(found) < _TURNS:
            points = 1.0 * space.shortest(costs).T[:, None]
    paths, values, costs = map(np.array, zip(*found))
    best = values.argmax(0), np.arange(len(taken))
    return paths[best], values[best], costs[best]


def _untied(objective: Objective, space: Paths, taken: np.ndarray, tight: np.ndarray, his: np.ndarray) -> np.ndarray:
    """Among the paths of `tight` arcs, which are cheapest for `his` costs, the one that the tie-break prefers.

    That is exact where the tie-break follows one linear index on those paths. Its costs may be negative, but adding a
    multiple of his own mends that and adds the same to every one of them.
    """
    tie, found, closed = objective.tiebreak, [taken], np.full(taken.shape, np.inf)
    assert tie
    closed[np.nonzero(tight)[0], space.edges[np.nonzero(tight)[1]]] = 0
    try:
        hers = _totals(tie, space)
        for _ in range(_TURNS):
            wishes = -hers.combined(hers.gradient(hers.of(1.0 * found[-1].T[:, None]))[1][:, 0])
            lift = np.divide(-wishes, his, out=np.zeros(his.shape), where=his > 0).max(1, initial=0)
            found.append(space.shortest(np.maximum(wishes + lift[:, None] * his, 0) + closed))
    except Untraceable:
        pass
    rng = np.random.default_rng(objective.seed)  # a tie-break that is not linear gets some more to choose from
    found += [space.shortest(rng.random(his.shape) + closed) for _ in range(32 if objective.few else 4)]
    points = 1.0 * np.stack(found).transpose(2, 0, 1)
    values = objective(points)
    tied = values >= values[0] - ROUNDING * np.abs(values[0])
    return best_few(points, np.where(tied, tie(points), -np.inf), 1)[0][:, 0].T > 0
