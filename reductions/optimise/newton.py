"""Newton steps over amounts, on finite differences. Points have axes (coordinate, row)."""

import numpy as np

from reductions.optimise.objective import Worth, best_few
from reductions.spaces import Shares

_STEPS = np.array([1 / 16, 1 / 4, 1 / 2, 1, 2])[:, None]  # of a Newton step


def settle(worth: Worth, space: Shares, x: np.ndarray, step: float, turns: int) -> np.ndarray:
    """Newton steps, each with a search along its line and along that of the last two."""
    last = x
    for _ in range(turns):
        direction = (advance(worth, space, x, step) - x)[:, None]
        onward = direction + (x - last)[:, None]
        tries = space.nearest(x[:, None] + np.concatenate([_STEPS * direction, _STEPS[2:] * onward], 1))
        found, values = best_few(tries, worth(tries), 1)
        last, x = x, np.where(np.isfinite(values), found[:, 0], x)
        if np.abs(x - last).max() < 1e-3 * step:
            break
    return x


def advance(worth: Worth, space: Shares, x: np.ndarray, step: float) -> np.ndarray:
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
