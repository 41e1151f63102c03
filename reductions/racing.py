"""Compare options on common random numbers, spending more draws only where the lead is unclear."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reductions import noise
from reductions.arrays import Array, Axis, Dim, Env, layout, part
from reductions.estimates import coarseness, residuals, sample, spread
from reductions.evaluation import Sums
from reductions.planning import plan
from reductions.reduction import Reduction

ROUNDING = 8 * np.finfo(float).eps  # of a sum, as a share of the sum of its absolute terms
_CHEAP = 3e7  # multiplications that any round may spend
_SURE = 4096  # options that this many draws cannot part are taken to tie
_STUBBORN = 0.8  # the share of unparted types that four times the draws must leave so, for theirs to be true ties
_NEAR = 3  # standard errors
_MOST = 2**18

Axes = dict[Dim, int]


def race(reduction: Reduction, env: Env, contenders: Array, draw_all: bool) -> tuple[Array, Array]:
    """The best of the contenders in each row and situation, with those that tie; and the mass found there.

    With `draw_all`, every given node is in `env`.
    """
    problem, decision = reduction.problem, reduction.decision
    free = {dim: problem.sizes[dim] for dim in reduction.given if dim not in env}
    shape = {decision: problem.sizes[decision], **free, Axis.ROW: layout([contenders, *env.values()]).get(Axis.ROW, 1)}
    alive, mass = contenders.filled(shape).copy(), np.ones(tuple(shape.values())[1:])
    rows = np.flatnonzero(_by_row(alive.sum(0) > 1))
    exacting = reduction.tolerance == 0
    unit = reduction.method.cost / (reduction.rows * 256 * max(shape[decision], 4)) * 2 if draw_all else 0
    unit = unit or plan(problem, {**part(env, Axis.ROW, slice(1)), **sample(problem, 0, 64)}).cost / 64
    samples = 64 if exacting or draw_all or 64 * unit * len(rows) <= _CHEAP else 32
    while samples < _SURE and 4 * samples * unit * len(rows) <= _CHEAP:
        samples *= 4
    first = samples * unit * len(rows)
    budget = max(8 * first, min(64 * first, 100 * _CHEAP), 16 * _CHEAP)
    undecided = (alive.sum(0) > 1).sum(-1, keepdims=True)
    while len(rows):
        seed = noise.key(reduction.seed, samples)
        found = _round(reduction, part(env, Axis.ROW, rows), alive[..., rows], shape, seed, samples, draw_all)
        close, unsure, mass[..., rows] = found.close, found.close & ~found.identical, found.mass
        again, left = _by_row(unsure.any(0)), _left(close)
        cost = 4 * samples * unit * again.sum() * (left.sum(0).max() / len(left) if _thinned(left) else 1)
        budget -= cost
        # More draws part the sampled types that only lie near a tie. To call those ties would tilt the forecast.
        before, undecided = undecided, (unsure & found.unparted).any(0).sum(-1, keepdims=True)
        lasting = exacting | (undecided > _STUBBORN * before)
        allowed = reduction.tolerance * shape[Axis.ROW]
        allowed = min(allowed, 0.5) if cost <= _CHEAP and samples < _SURE else allowed
        if samples >= _MOST or budget < 0 or found.doubt.sum(-1).max() <= allowed:
            tied = found.unparted & (found.identical | (lasting & (found.level | (samples >= _SURE))))
            # Of options that are level by luck, any may be the best, so the leader gives way half the time.
            lucky = close & found.level & ~tied & (noise.uniform(np.array(seed), rows) < 0.5)
            alive[..., rows] = np.where(lucky.any(0), lucky & (lucky.cumsum(0) == 1), tied)
            break
        alive[..., rows] = close
        rows, samples = rows[again], 4 * samples
    return Array(shape, alive), Array(tuple(shape)[1:], mass)


class _Round(NamedTuple):
    """The first four are by option, and compare it with the leader."""

    close: np.ndarray  # it may be as good
    unparted: np.ndarray  # even by this type's own standard error
    level: np.ndarray  # it is worth the same in every group
    identical: np.ndarray  # and in single draws too
    doubt: np.ndarray  # about the chance that the leader is not the best
    mass: np.ndarray


def _round(
    reduction: Reduction, env: Env, alive: np.ndarray, shape: Axes, seed: int, samples: int, draw_all: bool
) -> _Round:
    exacting = reduction.tolerance == 0
    groups, confidence = (16, 5.0) if exacting else (8, 3.5) if draw_all else (4, 3.5)
    values, errors, floor, mass = _measure(reduction, env, alive, shape, seed, samples, groups, draw_all)
    leader = np.where(alive, values, -np.inf).argmax(0)[None]
    best = np.take_along_axis(values, leader, 0)
    gap, rounding = best - values, ROUNDING * (np.abs(best) + np.abs(values))
    stderr = spread(Array((Axis.GROUP, *shape), _paired(errors, leader))).data
    identical = level = (np.abs(gap) <= rounding) & (stderr <= rounding)
    stderr = usual = np.maximum(stderr, floor / samples)
    if not exacting:
        # A few groups of even draws often agree exactly about a threshold. Single draws show whether it is a tie.
        some, ranges = np.flatnonzero(_by_row((alive & level).sum(0) > 1)), np.zeros(gap.shape)
        if len(some):
            singles = _measure(reduction, part(env, Axis.ROW, some), alive[..., some], shape, seed, 16, 16, draw_all)
            ranges[..., some] = np.ptp(_paired(singles[1], leader[..., some]), 0)
        identical, stderr = level & (ranges <= 4 * rounding), np.maximum(stderr, level * ranges / samples)
        usual = _usual(stderr, alive & ~identical & (gap <= _NEAR * stderr))
        usual = np.clip(usual, stderr, 4 * stderr + np.abs(best) + np.abs(values))  # types may differ vastly in scale
    close, unparted = (alive & (gap <= confidence * error + rounding) for error in (usual, stderr))
    stderr = np.where(stderr > rounding, stderr, usual)
    chances = 0.5 * np.exp(-np.abs(gap) / np.maximum(stderr, 1e-3 * np.abs(gap) + 1e-300))
    return _Round(close, unparted, level, identical, np.where(close & ~identical, chances, 0).max(0), mass)


def _paired(errors: np.ndarray, leader: np.ndarray) -> np.ndarray:
    return np.take_along_axis(errors, leader[None], 1) - errors


def _usual(stderr: np.ndarray, near: np.ndarray) -> np.ndarray:
    """For each option and situation, the typical standard error among the types that are near a tie.

    A few groups that all miss a skewed outcome's tail agree too well, and would rule out a long shot too often.
    """
    near = near & (stderr > 0)
    counts, logs = near.sum(-1, keepdims=True), np.log(np.where(near, stderr, 1)).sum(-1, keepdims=True)
    counts, logs = (np.where(counts > 0, array, array.sum(0)) for array in (counts, logs))  # or else of any option
    return np.exp(logs / np.maximum(counts, 1)) * (counts > 0)


def _by_row(flags: np.ndarray) -> np.ndarray:
    return np.asarray(flags.reshape(-1, flags.shape[-1]).any(0))


def _left(alive: np.ndarray) -> np.ndarray:
    """(option, row): whether an option is alive in any situation."""
    return np.asarray(alive.reshape(len(alive), -1, alive.shape[-1]).any(1))


def _thinned(left: np.ndarray) -> bool:
    """Whether so few options (option, row) are left that it pays to evaluate only those."""
    return len(left) > 32 and 4 * left.sum(0).max() <= len(left)


def _measure(
    reduction: Reduction, env: Env, alive: np.ndarray, shape: Axes, seed: int, samples: int, groups: int, draw_all: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Values by option, their errors by group and option, the range of one draw, and the mass."""
    decision = reduction.decision
    shape = {**shape, Axis.ROW: alive.shape[-1]}
    spread_out: Callable[[np.ndarray], np.ndarray] = np.asarray
    coarse = np.zeros(())
    left = _left(alive)
    if draw_all or _thinned(left):
        slots = np.argsort(~left, axis=0, kind="stable")[: left.sum(0).max()]
        env = {**env, decision: Array((Axis.OPTION, Axis.ROW), slots)}
        shape = {Axis.OPTION: len(slots), **{dim: size for dim, size in shape.items() if dim != decision}}
        if draw_all:
            coarse = coarseness(reduction.problem, env, seed, True).filled(shape).max(0)

        def spread_out(data: np.ndarray) -> np.ndarray:
            full = np.zeros(data.shape[: -alive.ndim] + alive.shape)
            places = slots.reshape(len(slots), *[1] * (alive.ndim - 2), -1)
            np.put_along_axis(full, np.broadcast_to(places, data.shape), data, -alive.ndim)
            return full

    sums = reduction.sums({**env, **sample(reduction.problem, seed, samples, groups, draw_all)}, draw_all)
    pooled = Sums(*(array.reduce(np.mean, Axis.GROUP) for array in sums))
    errors = residuals(sums, pooled)
    by_group = errors.filled({Axis.GROUP: errors.sizes.get(Axis.GROUP, 1), **shape})
    return spread_out(pooled.value.filled(shape)), spread_out(by_group), coarse, pooled.mass.filled(shape).max(0)
