"""The finish of a search over amounts. Points have axes (coordinate, candidate, row)."""

import math
from collections.abc import Callable

import numpy as np

from reductions.core.arrays import Axis, Env, part
from reductions.reduction import Reduction
from reductions.runtime import prng
from reductions.spaces import Shares

Worth = Callable[[np.ndarray], np.ndarray]

_ROUGH, _ALL = 1024, 2**30  # types or draws
_STEPS = np.array([1 / 16, 1 / 4, 1 / 2, 1, 2])[:, None]  # of a Newton step
_WIDE = 128  # amounts, beyond which an evolution strategy has too few turns to learn how they vary together


def best_few(points: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-values, axis=0, kind="stable")[:count]
    return np.take_along_axis(points, order[None], 1), np.take_along_axis(values, order, 0)


def ascend(reduction: Reduction, space: Shares, env: Env, starts: np.ndarray) -> np.ndarray:
    """Candidates for the optimum, from the smoothest to the sharpest.

    Differences over a wide step see through the jags of a sample. Where the objective really jumps, as it does
    when a known attacker switches, they mislead, and an evolution strategy follows the edge instead.
    """
    rows, few = starts.shape[2], reduction.few
    jagged = reduction.problem.averaged
    scale = min(space.most, 4 * space.total / space.width)
    if not scale:
        return starts[:, :1]

    def worth(samples: int, env: Env = env) -> Worth:
        return lambda points: reduction.worth(env, points, samples)

    count = 1 if not few else 3 if space.width > 12 else 6
    points: np.ndarray = best_few(starts, worth(_ROUGH)(starts), count)[0].reshape(space.width, -1)
    several = part(env, Axis.ROW, np.tile(np.arange(rows), count))
    points = _settle(worth(_ROUGH, several), space, points, 0.2 * scale, 8).reshape(space.width, count, rows)
    point = best_few(points, worth(8 * _ROUGH)(points), 1)[0][:, 0]
    found = [_settle(worth(4 * _ROUGH), space, point, 0.15 * scale, 4)]
    if jagged:  # a line search would chase the jags, so full steps of several widths are averaged
        for step in 0.12, 0.1, 0.08, 0.065, 0.05:
            found.append(_newton(worth(_ALL), space, found[-1], step * scale))
        found = [np.mean(found[2:], 0), found[0]]
    else:
        for step in 0.03, 0.005, 0.001:
            found.append(_settle(worth(_ALL), space, found[-1], step * scale, 8))
        found = found[1:]
    tried = np.concatenate([np.stack(found, 1), starts], 1)
    point = best_few(tried, worth(2 * _ROUGH)(tried), 1)[0]
    if few and not jagged:  # each way in which he may reply has a peak of its own, so many starts get a short run
        point = np.concatenate([point, points, best_few(starts, worth(_ROUGH)(starts), 4 * count)[0]], 1)
        several = part(env, Axis.ROW, np.tile(np.arange(rows), point.shape[1]))
        ends = _adapt(worth(256, several), space, point.reshape(space.width, -1), 0.2 * scale, 40, reduction.seed)
        ends = ends.reshape(point.shape)
        point = best_few(ends, worth(2 * _ROUGH)(ends), 1)[0]
    turns = (24 if jagged else 400) if few else 12
    return np.stack([*found, _adapt(worth(2 * _ROUGH), space, point[:, 0], 0.1 * scale, turns, reduction.seed)], 1)


def _settle(worth: Worth, space: Shares, x: np.ndarray, step: float, turns: int) -> np.ndarray:
    """Newton steps, each with a search along its line and along that of the last two."""
    last = x
    for _ in range(turns):
        direction = (_newton(worth, space, x, step) - x)[:, None]
        onward = direction + (x - last)[:, None]
        tries = space.nearest(x[:, None] + np.concatenate([_STEPS * direction, _STEPS[2:] * onward], 1))
        found, values = best_few(tries, worth(tries), 1)
        last, x = x, np.where(np.isfinite(values), found[:, 0], x)
        if np.abs(x - last).max() < 1e-3 * step:
            break
    return x


def _newton(worth: Worth, space: Shares, x: np.ndarray, step: float) -> np.ndarray:
    """The best point of a sum of parabolas, one for each amount, fitted to probes about `x` (coordinate, row)."""
    width = space.width
    # Where the budget is spent, an amount can grow only at the cost of the others that are free to shrink.
    free = x * (space.most - x) + 1e-9 * space.most * x
    givers = (free / np.maximum(free.sum(0), 1e-300) * (space.total - x.sum(0) < step))[:, None]
    ways = np.concatenate([np.eye(width)[..., None] - givers, -givers], 1)
    up, down = (np.concatenate([room, np.full_like(room[:1], end)]) for room, end in ((space.most - x, step), (x, 0)))
    # Near a bound both probes go the same way, so that they still show a slope and a bend.
    first = np.where(up < step / 3, -np.minimum(down, step) / 2, np.minimum(up, step))
    second = np.where(down < step / 3, first / 2, -np.minimum(down, step))
    probes = space.nearest(x[:, None] + np.concatenate([first * ways, second * ways], 1))
    values = worth(np.concatenate([x[:, None], probes], 1))
    with np.errstate(invalid="ignore"):
        gains = (values[1:] - values[0]).T[..., None]
    moves = (probes - x[:, None]).T / step * np.isfinite(gains)  # (row, probe, coordinate)
    gains = np.nan_to_num(gains, posinf=0, neginf=0)
    fit = _fitted(np.concatenate([moves, -(moves**2) / 2], 2), gains)
    bends = fit[:, width:]
    usual = np.median(np.abs(bends), 1, keepdims=True) + 1e-6 * np.abs(gains).max(1, keepdims=True) + 1e-300
    bends = np.maximum(bends, usual / 3)
    slopes = _fitted(moves, gains + moves**2 @ fit[:, width:] / 2)
    return _top(space, x, slopes[..., 0].T / step, bends[..., 0].T / step**2, 2 * step + 0.05 * space.most)


def _fitted(design: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Least squares in each row. A slight ridge leaves at 0 what the probes do not show."""
    gram = design.swapaxes(1, 2) @ design
    diagonal = np.einsum("rii->ri", gram)
    diagonal += 1e-12 * diagonal.max(1, keepdims=True) + 1e-100
    return np.linalg.solve(gram, design.swapaxes(1, 2) @ targets)


def _top(space: Shares, x: np.ndarray, slopes: np.ndarray, bends: np.ndarray, reach: float) -> np.ndarray:
    """The best point within `reach` of `x`, by bisection on the price of a unit of the budget."""
    least, most = np.maximum(x - reach, 0), np.minimum(x + reach, space.most)
    low, high = np.zeros(x.shape[1]), np.maximum((slopes + bends * reach).max(0), 0)
    for _ in range(50):
        price = (low + high) / 2
        over = np.clip(x + (slopes - price) / bends, least, most).sum(0) > space.total
        low, high = np.where(over, price, low), np.where(over, high, price)
    return space.nearest(np.clip(x + (slopes - low) / bends, least, most))


def _root(shape: np.ndarray) -> np.ndarray:
    squares, axes = np.linalg.eigh(shape)
    return (axes * np.sqrt(np.maximum(squares, 1e-14))[:, None]) @ axes.swapaxes(1, 2)


def _adapt(worth: Worth, space: Shares, x: np.ndarray, spread: float, turns: int, seed: int) -> np.ndarray:
    """The best point that CMA-ES meets (Hansen, 2016), with one strategy for each row.

    In a wide space the covariance is kept diagonal (Ros and Hansen, 2008), so that a candidate costs linear time.
    """
    width, rows = x.shape
    wide = width > _WIDE
    counted = _WIDE // 2 if wide else width
    size = 16 + 2 * counted if turns > 12 else 8 + counted
    weights = math.log(size / 2 + 0.5) - np.log(np.arange(1, size // 2 + 1))
    weights /= weights.sum()
    mass = 1 / (weights @ weights)
    learn = min(0.5, 2 * (mass - 2 + 1 / mass) / ((width + 2) ** 2 + mass) + 2 / ((width + 1.3) ** 2 + mass))
    learn = min(0.5, learn * (width + 2) / 3) if wide else learn
    forget = (mass + 2) / (width + mass + 5)
    rng = np.random.default_rng(prng.key(seed, "adapt"))
    mean, sigma, path = x.T, np.full((rows, 1), spread), np.zeros((rows, width))
    shape = np.ones((rows, 1, width)) if wide else np.tile(np.eye(width), (rows, 1, 1))
    best, record = x[:, None], worth(x[:, None])
    for _ in range(turns):
        normals = rng.standard_normal((size, width))
        steps = normals * np.sqrt(shape) if wide else normals @ _root(shape)  # (row, candidate, coordinate)
        points = space.nearest((mean[:, None] + sigma[:, None] * steps).T)
        values = worth(points)
        best, record = best_few(np.concatenate([best, points], 1), np.concatenate([record, values]), 1)
        elite = np.argsort(-values, axis=0, kind="stable")[: len(weights)].T
        chosen = np.take_along_axis(steps, elite[..., None], 1)
        mean = mean + sigma * (weights @ chosen)
        seen = (weights @ chosen**2)[:, None] if wide else (chosen.swapaxes(1, 2) * weights) @ chosen
        shape = (1 - learn) * shape + learn * seen
        path = (1 - forget) * path + math.sqrt(forget * (2 - forget) * mass) * (weights @ normals[elite])
        sigma *= np.exp(
            forget / (1 + forget) * (np.linalg.norm(path, axis=1, keepdims=True) / math.sqrt(width - 0.5) - 1)
        )
        # Outside the set the objective is flat, so the mean is kept near enough to feel its way back.
        reach = sigma * np.sqrt(np.einsum("rij->r" if wide else "rii->r", shape))[:, None]
        outside = mean - space.nearest(mean.T).T
        mean = mean - outside * np.maximum(
            0, 1 - reach / np.maximum(np.linalg.norm(outside, axis=1, keepdims=True), 1e-300)
        )
        if reach.max() < 1e-5 * spread:
            break
    return best[:, 0]
