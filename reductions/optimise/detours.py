"""The optimiser for routes whose objective has no known structure: a population of them, improved by detours."""

import numpy as np

from reductions.optimise.objective import Found, Objective, Optimiser, best_few
from reductions.paths import Paths
from reductions.runtime import prng

_ROUGH = 1024  # types or draws, on which routes are ranked
_MOST_TURNS = 60
_AGREED = 1e-3  # the share of the spread of random routes' values, within which two starts agree


def search(objective: Objective, space: Paths) -> Found:
    """The best route found in each row, from several starts that are improved apart."""
    starts, litter, patience = (4, 48, 6) if objective.few else (2, 12, 3)
    rng, rows = np.random.default_rng(prng.key(objective.seed, "detours")), objective.rows
    several = objective.at(np.tile(np.arange(rows), starts))
    scan = np.repeat(space.random(rng, 2 * litter * starts).T.reshape(space.width, -1, starts), rows, 2)
    values = several(1.0 * scan, _ROUGH)
    guide = _edge_costs(space, scan, values)
    spread = np.ptp(np.where(np.isfinite(values), values, np.nan_to_num(values.max(0), neginf=0)), axis=0)[:rows]
    (points, record), idle, count = best_few(scan, values, 2), 0, len(values)
    if objective.few or not np.isfinite(record[0]).all():  # a prize or a required edge may lie far off the usual ways
        for paths in space.covering(rng, scan.sum((1, 2)) == 0, litter):
            dealt = np.resize(np.arange(len(paths)), (-(-len(paths) // starts), starts))
            more = np.repeat(paths.T[:, dealt], rows, 2)
            values, count = np.concatenate([record, several(1.0 * more, _ROUGH)]), count + len(dealt)
            points, record = best_few(np.concatenate([points, more], 1), values, 2)
    for _ in range(_MOST_TURNS):
        children = _detours(space, points, guide, litter, rng)
        values = np.concatenate([record, several(1.0 * children, _ROUGH)])
        idle, count = idle + 1 if (values <= record[0]).all() else 0, count + litter
        points, record = best_few(np.concatenate([points, children], 1), values, 2)
        if idle >= patience:
            break
    ends = 1.0 * points[:, 0].reshape(space.width, starts, rows)
    values = objective(ends)
    agreed = int((values >= values.max(0) - _AGREED * spread).sum(0).min())
    tried = f"{starts * count:,} routes were tried, and {agreed} of {starts} starts ended at about the best value."
    return Found(best_few(ends, values, 1)[0][:, 0], tried=tried)


DETOURS = Optimiser("a search of detours", search)


def _edge_costs(space: Paths, points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A guess (row, edge) at what each edge costs, about 1 on average: a ridge regression of the routes' ranks."""
    routes, ranks = 1.0 * points.transpose(2, 1, 0), np.argsort(np.argsort(-values, 0, kind="stable"), 0).T
    routes -= routes.mean(1, keepdims=True)
    gram = routes @ routes.transpose(0, 2, 1) + np.eye(routes.shape[1])
    slopes = (routes * np.linalg.solve(gram, (ranks - ranks.mean())[..., None])).sum(1)
    return np.exp(np.clip(slopes / np.maximum(slopes.std(1, keepdims=True), 1e-300), -2, 2))


def _detours(space: Paths, points: np.ndarray, guide: np.ndarray, litter: int, rng: np.random.Generator) -> np.ndarray:
    """Routes (edge, child, row) that keep to the best route, or to the best two, but for some edges that are closed.

    The edges of the parents are cheap, so a child leaves them only to go round the closed ones.
    """
    best, second = points[:, 0].T, points[:, 1].T
    shape, hops = (litter, *best.shape), best.sum(1)[:, None]
    costs = rng.random(shape) ** rng.integers(1, 4, (litter, 1, 1)) * guide ** rng.integers(2, size=(litter, 1, 1))
    kept = best | second & (rng.random((litter, 1, 1)) < 0.3)
    closed = rng.random(shape) < hops ** rng.uniform(-1, -0.1, (litter, 1, 1))
    costs *= np.where(kept, np.where(closed, space.width, rng.choice([0.02, 0.3], (litter, 1, 1))), 1)
    # Half the children may meet the best route only at the ends of its closed edges, so that they can grow longer.
    met, opened = (space.touched(edges) for edges in (np.broadcast_to(best, shape), best & closed))
    barred = (met & ~opened)[..., space.ends].any(-1) & ~kept
    costs[::2] += space.width * barred[::2]
    return space.shortest(costs.reshape(-1, space.width)).reshape(shape).transpose(2, 0, 1)
