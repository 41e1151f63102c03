"""Compare options on common random numbers, spending more draws only where the lead is unclear."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reductions.core.arrays import ZERO, Array, Axis, Dim, Env, Span, apply, layout, part
from reductions.core.estimates import (
    GROUPS,
    REPLICATES,
    coarseness,
    estimates,
    first_types,
    pool,
    pseudo_changes,
    replicated,
    residuals,
    sample,
    shaken,
    singles,
    spread,
)
from reductions.core.planning import plan
from reductions.reduction import Reduction
from reductions.runtime import costs, prng

ROUNDING = 8 * np.finfo(float).eps  # of a sum, as a share of the sum of its absolute terms
_AMPLE, _MOST = 2**12, 2**18  # draws: for a first round that is cheap, and for a last
_NEAR = 3  # standard errors
_WIDER = 2.0  # than the errors, so that one of 16 groups still doubts a choice that leads by three of them

Axes = dict[Dim, int]


class Verdict(NamedTuple):
    """A comparison of options, by option and situation. All but the first two are kept only where they are needed."""

    best: Array  # the best options: several only if they tie
    mass: Array  # of each situation
    behind: Array = ZERO  # how far each option is below the best; infinitely, if it was not compared
    stderr: Array = ZERO  # of that, from the draws
    doubt: Array = ZERO  # along REPLICATE, what to add to the policy's table to show that it might have been other
    dearer: Array = ZERO  # by what share rare events or evidence made the work more than was planned


def doubt_of(decision: Dim, behind: Array, errors: Array) -> Array:
    """The `doubt` of a Verdict, from the errors along GROUP of how far each option is behind."""

    def leaders(gaps: Array) -> Array:
        axis = gaps.dims.index(decision)
        least = gaps.data == gaps.data.min(axis, keepdims=True)
        return Array(gaps.dims, 1.0 * (least & (least.cumsum(axis) == 1)))

    table = shaken(behind, errors, leaders)
    return apply(np.subtract, table, table.at(Axis.REPLICATE, 0)) if Axis.REPLICATE in table.dims else ZERO


def race(reduction: Reduction, env: Env, contenders: Array, draw_all: bool) -> Verdict:
    """The best of the contenders in each row and situation. With `draw_all`, every given node is in `env`.

    Options tie only if they are worth the same in every draw. Of those that the draws cannot part, the leader wins.
    """
    problem, decision = reduction.problem, reduction.decision
    bound = layout([contenders, *env.values()])
    free = {dim: bound.get(dim, problem.sizes[dim]) for dim in reduction.given if dim not in env or dim in bound}
    shape = {decision: problem.sizes[decision], **free, Axis.ROW: bound.get(Axis.ROW, 1)}
    alive, mass = contenders.filled(shape).copy(), np.ones(tuple(shape.values())[1:])
    rows = np.flatnonzero(_by_row(alive.sum(0) > 1))
    unit = reduction.method.cost / (reduction.rows * 256 * max(shape[decision], 4)) * 2 if draw_all else 0
    unit = unit or plan(problem, {**part(env, Axis.ROW, slice(1)), **sample(problem, 0, 64)}).cost / 64
    samples = reduction.effort * (
        64 if not reduction.tolerance or draw_all or 64 * unit * len(rows) <= costs.CHEAP else 32
    )
    while samples < _AMPLE * (4 if reduction.recorded else 1) and 4 * samples * unit * len(rows) <= costs.CHEAP:
        samples *= 4
    if by_type := _by_type(reduction, draw_all):
        samples = max(samples, problem.sizes[Axis.TYPE])
    first = samples * unit * len(rows)
    budget = max(8 * first, min(64 * first, 100 * costs.CHEAP), 16 * costs.CHEAP)
    if not reduction.tabulated:  # a policy that is solved on demand is priced, and asked, by the thousand
        budget = max(6 * first, 2 * costs.CHEAP)
    kept = reduction.recorded or reduction.doubted
    behind, stderr = (np.where(alive, 0, np.inf), np.zeros(alive.shape)) if kept else (mass, mass)
    errors = np.zeros((GROUPS, *alive.shape) if reduction.doubted else ())
    while len(rows):
        seed, raced = prng.key(reduction.seed, samples), alive[..., rows]
        found = _round(reduction, part(env, Axis.ROW, rows), raced, shape, seed, samples, draw_all)
        close, mass[..., rows] = found.close, found.mass
        if kept:
            behind[..., rows] = np.where(raced, found.gap * ~found.identical, behind[..., rows])
            stderr[..., rows] = np.where(raced, found.stderr * ~found.identical, stderr[..., rows])
        if reduction.doubted:
            errors[..., rows] = _WIDER * found.errors * (close & ~found.identical)
        again, left = _by_row((close & ~found.identical).any(0)), _left(close)
        cost = 4 * samples * unit * again.sum() * (left.sum(0).max() / len(left) if _thinned(left) else 1)
        budget -= cost
        allowed = reduction.tolerance * shape[Axis.ROW]
        allowed = min(allowed, 0.5) if cost <= costs.CHEAP and samples < _AMPLE else allowed
        if by_type or samples >= _MOST or budget < 0 or found.doubt.sum(-1).max() <= allowed:
            # Of options that are level by luck, any may be the best, so the leader gives way half the time.
            lucky = close & found.level & ~found.identical & (prng.uniform(np.array(seed), rows) < 0.5)
            alive[..., rows] = np.where(lucky.any(0), lucky & (lucky.cumsum(0) == 1), close & found.identical)
            break
        alive[..., rows] = close
        rows, samples = rows[again], 4 * samples
    verdict = Verdict(Array(shape, alive), Array(tuple(shape)[1:], mass))
    if reduction.doubted:
        return verdict._replace(doubt=doubt_of(decision, Array(shape, behind), Array((Axis.GROUP, *shape), errors)))
    return verdict._replace(behind=Array(shape, behind), stderr=Array(shape, stderr)) if kept else verdict


def _by_type(reduction: Reduction, draw_all: bool) -> bool:
    """Whether the groups of draws are those of the types, so that one error holds the noise of both.

    Such a race has one round, since only more types are sure to narrow it.
    """
    return reduction.recorded and reduction.problem.paired and not draw_all


class _Round(NamedTuple):
    """All but the last two are by option, and compare it with the leader."""

    gap: np.ndarray
    errors: np.ndarray  # of the gap, by group
    stderr: np.ndarray
    close: np.ndarray  # it may be as good
    level: np.ndarray  # it is worth the same in every group
    identical: np.ndarray  # and in single draws too
    doubt: np.ndarray  # about the chance that the leader is not the best
    mass: np.ndarray


def _round(
    reduction: Reduction, env: Env, alive: np.ndarray, shape: Axes, seed: int, samples: int, draw_all: bool
) -> _Round:
    exacting = reduction.tolerance == 0
    groups, confidence = (GROUPS, 5.0) if exacting else (8, 3.5) if draw_all else (4, 3.5)
    values, errors, pseudo, floor, mass = _measure(reduction, env, alive, shape, seed, samples, groups, draw_all)
    leader = np.where(alive, values, -np.inf).argmax(0)[None]
    best, errors = np.take_along_axis(values, leader, 0), _paired(errors, leader)
    gap, rounding = best - values, ROUNDING * (np.abs(best) + np.abs(values))
    stderr = spread(Array((Axis.GROUP, *shape), errors)).data
    level = (np.abs(gap) <= rounding) & (stderr <= rounding)
    # Groups of even draws often agree exactly about a threshold. Single draws show whether it is a tie.
    suspect = level | reduction.recorded | reduction.doubted
    some, ranges = np.flatnonzero(_by_row((alive & suspect).sum(0) > 1)), np.zeros(gap.shape)
    if len(some):
        each = _measure(reduction, part(env, Axis.ROW, some), alive[..., some], shape, seed, 16, 16, draw_all)
        ranges[..., some] = np.ptp(_paired(each[1], leader[..., some]), 0)
    identical = level & (ranges <= 4 * rounding)
    ranges *= suspect & (ranges > 4 * rounding)
    least = np.abs(_paired(pseudo, leader)).max(0) * ~identical
    stderr = usual = np.maximum(np.maximum(stderr, least), np.maximum(floor, ranges) / samples)
    if reduction.doubted:  # where the groups agree too well, half of them err each way
        even = np.resize([1.0, -1.0], groups).reshape(-1, *[1] * gap.ndim) * groups**0.5 * stderr
        errors = np.where(errors.std(0) < stderr, even, errors)
    if not exacting:
        usual = _usual(stderr, alive & ~identical & (gap <= _NEAR * stderr))
        usual = np.clip(usual, stderr, 4 * stderr + np.abs(best) + np.abs(values))  # types may differ vastly in scale
    close, scale = alive & (gap <= confidence * usual + rounding), np.where(stderr > rounding, stderr, usual)
    chances = 0.5 * np.exp(-np.abs(gap) / np.maximum(scale, 1e-3 * np.abs(gap) + 1e-300))
    return _Round(gap, errors, stderr, close, level, identical, np.where(close & ~identical, chances, 0).max(0), mass)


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
) -> tuple[np.ndarray, ...]:
    """Values by option; their errors by group, and by pseudo-type; the range of one draw; and the mass."""
    decision = reduction.decision
    shape = {**shape, Axis.ROW: alive.shape[-1]}
    spread_out: Callable[[np.ndarray], np.ndarray] = np.asarray
    coarse = np.zeros(())
    left = _left(alive)
    if draw_all or _thinned(left):
        slots = np.argsort(~left, axis=0, kind="stable")[: left.sum(0).max()]
        env = {**env, decision: Array((Axis.OPTION, Axis.ROW), slots)}
        shape = {Axis.OPTION: len(slots), **{dim: size for dim, size in shape.items() if dim != decision}}

        def spread_out(data: np.ndarray) -> np.ndarray:
            full = np.zeros(data.shape[: -alive.ndim] + alive.shape)
            places = slots.reshape(len(slots), *[1] * (alive.ndim - 2), -1)
            np.put_along_axis(full, np.broadcast_to(places, data.shape), data, -alive.ndim)
            return full

    drawn = {**env, **sample(reduction.problem, seed, samples, groups, draw_all)}
    if _by_type(reduction, draw_all):
        drawn |= {**first_types(reduction.problem, samples), Axis.REPLICATE: Span(Axis.REPLICATE, 0, REPLICATES)}
        sums = replicated(reduction.sums(drawn))
        (mass, value, errors, _), pseudo = estimates(sums), pseudo_changes(sums)
    else:
        sums = reduction.sums(drawn, draw_all)
        pooled = pool(sums)
        mass, value, errors, pseudo = pooled.mass, pooled.value, residuals(sums, pooled), ZERO
    if draw_all:
        coarse = coarseness(singles(reduction.problem, env, seed, True)).filled(shape).max(0)
    by_group = errors.filled({Axis.GROUP: errors.sizes.get(Axis.GROUP, 1), **shape})
    by_pseudo_type = pseudo.filled({Axis.REPLICATE: pseudo.sizes.get(Axis.REPLICATE, 1), **shape})
    return *map(spread_out, (value.filled(shape), by_group, by_pseudo_type)), coarse, mass.filled(shape).max(0)
