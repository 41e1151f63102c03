"""The best point of a set that cannot be listed: finalists from chains or a scan, then a local finish."""

from dataclasses import replace
from functools import partial

import numpy as np

from reductions.core.arrays import Array, Axis, Dim, Env, part, unboxed
from reductions.core.estimates import GROUPS, coarseness, estimates, replicated, sample, singles, spread
from reductions.core.evaluation import evaluate
from reductions.methods.aps import chain_seeds, finalists
from reductions.methods.monte_carlo import ROUNDING
from reductions.optimise.amounts import ascend
from reductions.optimise.genetic import evolve
from reductions.pilot.tuning import Tuning
from reductions.reduction import Reduction
from reductions.runtime import prng
from reductions.spaces import Bundles, Line, Shares

_PILOTED, _MOST_RUNS = 9, 3  # points on which a proposal is tuned, and searches
_PEAKS = 3  # of a scan, that are refined
_WINDOWS = np.array([[0.09], [0.05], [0.025], [0.01]])  # half widths, as shares of the range
_STENCIL = np.array([-1, -0.72, -0.43, -0.14, 0.14, 0.43, 0.72, 1])
_WORSE = 4.0  # standard errors; the highest tooth of a jagged objective often stands three above the truth


def search(reduction: Reduction, env: Env, rows: int) -> np.ndarray:
    """The best point found in each row: (coordinate, row).

    Draws follow one proposal throughout, so that the objective stands still. The point that a search ends at may
    rest on a tail that no scanned point did, and then it runs again with a proposal that covers both.
    """
    space, draw_all = reduction.space, not reduction.sums_finite
    if not (reduction.problem.random or draw_all):
        return _search(reduction, env, rows)

    def tuned(points: np.ndarray) -> Tuning:
        return reduction.tuned({**env, reduction.decision: space.value(points, (Axis.OPTION, Axis.ROW))}, draw_all)

    points = space.anywhere(partial(prng.uniform, chain_seeds(reduction, env, (_PILOTED, rows), salt=4)))
    if isinstance(space, Line):
        points = np.broadcast_to(np.linspace(0, 1, _PILOTED)[:, None], points.shape)
    for _ in range(_MOST_RUNS if reduction.tabulated or rows <= _PILOTED else 2):
        used = tuned(points)
        found = _search(reduction.with_effort(used), {**env, **used.env}, rows)
        needed, proposal = (unboxed(each.env, Axis.PROPOSAL) for each in (tuned(found[:, None]), used))
        if not needed or (proposal and proposal.covers(needed)):
            break
        points = np.concatenate([points, found[:, None]], 1)
    return found


def _search(reduction: Reduction, env: Env, rows: int) -> np.ndarray:
    space = reduction.space
    starts = None
    if reduction.method.name == "aps":  # chains draw the finite nodes too, so a proposal for the others is not theirs
        starts = finalists(reduction, _plain(env) if reduction.sums_finite else env, rows)
    if isinstance(space, Line):
        return _along_line(reduction, space, env, rows, starts)
    if isinstance(space, Bundles) and space.everything is not None and starts is None:
        sets = np.broadcast_to(space.everything[..., None], (*space.everything.shape, rows))
        return space.everything[:, reduction.worth(env, sets).argmax(0)]
    seeds = chain_seeds(reduction, env, (64 if reduction.few else 16, rows), salt=3)
    scan = space.anywhere(partial(prng.uniform, seeds))
    starts = scan if starts is None else np.concatenate([starts, scan], 1)
    if isinstance(space, Bundles):
        return evolve(reduction, space, env, starts)[:, 0]
    assert isinstance(space, Shares)
    return _smoothest(reduction, env, ascend(reduction, space, env, starts))


def _plain(env: Env) -> Env:
    return {dim: value for dim, value in env.items() if dim != Axis.PROPOSAL}


def _along_line(reduction: Reduction, space: Line, env: Env, rows: int, starts: np.ndarray | None) -> np.ndarray:
    cheap = reduction.method.cost < 3e7
    x = np.repeat(np.linspace(0, 1, 257 if cheap else 17)[:, None], rows, 1)
    if starts is not None:
        x = np.sort(np.concatenate([x, starts[0]]), 0)
    f = reduction.worth(env, x[None])
    x, f = np.pad(x, ((1, 1), (0, 0)), mode="edge"), np.pad(f, ((1, 1), (0, 0)), mode="edge")
    left, middle, right = f[:-2], f[1:-1], f[2:]
    best = middle.argmax(0)
    with np.errstate(invalid="ignore"):
        promising = middle + 2 * (middle - np.minimum(left, right)) > middle.max(0)
    peaks = np.where(promising & (middle >= left) & (middle >= right), middle, -np.inf)
    peaks[best, np.arange(rows)] = np.inf
    order = np.argsort(-peaks, axis=0, kind="stable")[: _PEAKS * (3 if cheap else 1)]
    rank, row = np.nonzero(np.take_along_axis(peaks, order, 0) > -np.inf)
    around = order[rank, row] + np.arange(3)[:, None]
    found, values, smooth = _zoom(reduction, space, part(env, Axis.ROW, row), x[around, row], f[around, row])
    by_row = np.lexsort((rank, -values, row))
    winners = by_row[np.searchsorted(row[by_row], np.arange(rows))]
    found = found[winners]
    rough = np.flatnonzero(~smooth[winners] & (found > 0) & (found < 1))
    if len(rough) and (reduction.problem.random or reduction.problem.averaged or not reduction.sums_finite):
        env = part(env, Axis.ROW, rough)
        both = np.stack([_fitted_top(reduction, env, found[rough]), found[rough]])
        found[rough] = _smoothest(reduction, env, both[None])[0]
    return found[None]


def _fitted_top(reduction: Reduction, env: Env, x: np.ndarray) -> np.ndarray:
    """The top of a parabola that is fitted about `x`, on other draws than those that led there.

    Noise spoils a narrow window and a bad fit spoils a wide one. Both show in the residuals, which pick the window.
    """
    centres = np.clip(x, _WINDOWS, 1 - _WINDOWS)
    points = (centres + _STENCIL[:, None, None] * _WINDOWS).reshape(1, -1, len(x))
    values = replace(reduction, seed=prng.key(reduction.seed, "fit")).worth(env, points).reshape(len(_STENCIL), -1)
    powers = np.vander(_STENCIL, 3)
    with np.errstate(all="ignore"):
        fit = np.linalg.pinv(powers) @ values
        bend, slope, _ = fit.reshape(3, *centres.shape)
        tops = centres + _WINDOWS * np.clip(-slope / (2 * bend), -1, 1)
        misfit = (values - powers @ fit).std(0).reshape(centres.shape)
        errors = np.where(-bend > 6 * misfit, _WINDOWS * misfit / (-bend - 6 * misfit), np.inf)
    tops = np.where((bend < 0) & np.isfinite(tops), np.clip(tops, 0, 1), x)
    return np.take_along_axis(tops, errors.argmin(0)[None], 0)[0]


def _parabola(x: np.ndarray, f: np.ndarray) -> np.ndarray:
    """The top and the bend of the parabola through a bracket. They are NaN if it has no top inside."""
    with np.errstate(all="ignore"):
        rise, fall = (f[1] - f[0]) / (x[1] - x[0]), (f[1] - f[2]) / (x[2] - x[1])
        bend = (rise + fall) / (x[2] - x[0])
        top = (x[0] + x[1] + rise / bend) / 2
    return np.where((x[0] < top) & (top < x[2]) & np.isfinite(bend), [top, bend], np.nan)


def _zoom(
    reduction: Reduction, space: Line, env: Env, x: np.ndarray, f: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Narrow brackets (left, best, right) to a third in each round. It needs no slope, so it finds a jump's edge.

    Gives the best points, their values, and whether each is a smooth peak, on whose top the parabolas agree.
    """
    last, active, smooth = _parabola(x, f), np.arange(x.shape[1]), np.zeros(x.shape[1], bool)
    for turn in range(1, 16):
        left, middle, right = x[:, active]
        inner = middle + np.array([[2], [1], [1], [2]]) / 3 * (np.stack([left, left, right, right]) - middle)
        values = reduction.worth(part(env, Axis.ROW, active), inner[None])
        xs, fs = (
            np.concatenate([a[:1, active], b[:2], a[1:2, active], b[2:], a[2:, active]])
            for a, b in ((x, inner), (f, values))
        )
        order = np.array([3, 2, 4, 1, 5])  # the middle point wins ties
        around = order[fs[order].argmax(0)] + np.arange(-1, 2)[:, None]
        x[:, active], f[:, active] = np.take_along_axis(xs, around, 0), np.take_along_axis(fs, around, 0)
        (top, bend), width = _parabola(x[:, active], f[:, active]), x[2, active] - x[0, active]
        # At a kink or a jump, the bend grows as the bracket narrows.
        steady = np.abs(bend - last[1, active]) < 0.1 * bend
        smooth[active] = steady & (turn > 1) & (np.abs(top - last[0, active]) < 10 * space.resolution)
        last[:, active] = top, bend
        active = active[~smooth[active] & (width > 2 * space.resolution)]
        if not len(active):
            break
    return np.where(smooth, last[0], x[1]), f[1], smooth


def _smoothest(reduction: Reduction, env: Env, points: np.ndarray) -> np.ndarray:
    """The first of the points (coordinate, option, row) that is not clearly worse than the best.

    Sampled types and draws make an objective jagged, and the highest tooth is a worse guess than a parabola.
    """
    problem, draw_all = reduction.problem, not reduction.sums_finite
    env = {**env, reduction.decision: reduction.space.value(points, (Axis.OPTION, Axis.ROW))}
    seed, draws = prng.key(reduction.seed, "check"), 2 * reduction.samples * reduction.effort
    fresh = sample(problem, seed, draws, GROUPS, draw_all)
    found = estimates(replicated(evaluate(problem, {**env, **fresh}, draw_all)))
    shape: dict[Dim, int] = {Axis.OPTION: points.shape[1], Axis.ROW: points.shape[2]}
    values = np.where(reduction.permits(env).filled(shape), found.value.filled(shape), -np.inf)
    errors = found.errors.filled({Axis.GROUP: GROUPS, **shape})
    paired = errors - np.take_along_axis(errors, values.argmax(0)[None, None], 1)
    stderr = spread(Array((Axis.GROUP, *shape), paired)).data
    if fresh or problem.averaged:
        count = problem.sizes[Axis.TYPE] if problem.averaged else draws
        each = singles(
            problem, env if draw_all or not problem.averaged else _plain(env), seed, draw_all or problem.averaged
        )
        stderr = np.maximum(stderr, coarseness(each).filled(shape) / count)
    good = values >= values.max(0) - _WORSE * stderr - ROUNDING * np.abs(values.max(0))
    return np.take_along_axis(points, good.argmax(0)[None, None], 1)[:, 0]
