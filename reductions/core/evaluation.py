"""The one core: multiply potentials by utilities, summing some nodes and drawing the others."""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from reductions.core.arrays import ONE, ZERO, Array, Axis, Dim, Env, Span, apply, concatenate, layout, part
from reductions.core.contraction import contract
from reductions.core.planning import EvaluationPlan, Problem, plan
from reductions.core.potentials import Factor
from reductions.core.sampling import RARE, Drawn, play
from reductions.core.sparsity import POSSIBLE, Support, support
from reductions.runtime import memory, prng, thresholds
from reductions.runtime.parallel import share

_MANY_SEEN = 32  # nodes


class Sums(NamedTuple):
    """Probability, and utility times probability. They are not normalised, so those of several slices add up."""

    mass: Array
    utility: Array
    magnitude: Array  # the same sum as `utility`, of absolute values

    @property
    def value(self) -> Array:
        """Expected utility, or 0 where there is no mass."""
        return apply(lambda utility, mass: utility / np.where(mass > 0, mass, np.inf), self.utility, self.mass)


def draws(seed: int, groups: int, count: int) -> dict[Dim, Array]:
    """The randomness for independent groups of `count` evenly spread draws, to add to an environment."""
    seeds = prng.mix(np.array(seed), np.arange(groups))
    return {Axis.SEED: Array((Axis.GROUP,), seeds), Axis.DRAW: Span(Axis.DRAW, 0, count)}


def evaluate(problem: Problem, env: Env, draw_all: bool = False) -> Sums:
    """The sums over the hidden nodes, at the values in `env`. Draws are summed too; only ratios have meaning."""
    planned = plan(problem, env, draw_all)
    from_tables = planned.drawn and all(p.looked_up for p in problem.potentials)
    largest = memory.for_look_ups() if from_tables else memory.for_slice()
    load = max(planned.peak / largest, planned.held // 8 / memory.for_slice())  # in slices
    if load <= 1:
        return _whole(problem, env, planned)
    dim, size = planned.cut, planned.widest[planned.cut]
    step = 2 ** max(0, int(math.log2(size / load)))
    whole = {dim: Span(dim, 0, size), **env} if dim in problem.sizes else env
    cuts = [slice(start, min(start + step, size)) for start in range(0, size, step)]
    parts = share(lambda cut: evaluate(problem, part(whole, dim, cut), draw_all), cuts, planned.cost)
    if dim not in planned.keep:
        return reduce(lambda a, b: Sums(*map(partial(apply, np.add), a, b)), parts)
    return Sums(*(concatenate(arrays, dim, [cut.stop - cut.start for cut in cuts]) for arrays in zip(*parts)))


def summed(problem: Problem) -> Sums:
    """`evaluate`, with nothing to draw. Most folds sum one node out of small tables, which is quicker than a plan."""
    node, *others = problem.potentials
    if others or not node.listed or node.node in problem.keep or problem.cells > thresholds.current().unplanned_cells:
        return evaluate(problem, {})
    terms = ((tuple(range(len(problem.utilities))), (0,)),)
    return _whole(problem, {}, EvaluationPlan(frozenset(), False, frozenset(problem.keep), (), terms, 0.0, 0, {}, 0))


def weighted_draws(problem: Problem, env: Env, rare: float = RARE) -> tuple[dict[Dim, Array], Array, Array]:
    """Draw every hidden node, and sum nothing. Gives the values, and each draw's weight and utility."""
    played, factors = _played(problem, env, plan(problem, env, True), rare)
    utility = added([term.at(played.values) for term in problem.utilities])
    weights = [weight for weight in (*factors.values(), played.importance, played.sound()) if weight]
    return played.values, reduce(partial(apply, np.multiply), weights, ONE), utility


def _played(problem: Problem, env: Env, planned: EvaluationPlan, rare: float = RARE) -> tuple[Drawn, dict[int, Array]]:
    """The draws; and by position, each potential's importance weights if it is drawn, or else its probabilities."""
    played = play(problem, env, planned, rare)
    values, factors = played.values, played.weights
    for i in dict.fromkeys(planned.mass + tuple(i for _, used in planned.terms for i in used)):
        if problem.potentials[i].node not in planned.drawn:
            factors[i] = problem.potentials[i].probability(values)
    if len(problem.keep) > _MANY_SEEN:  # the product of so many probabilities would underflow
        seen = {node for node in problem.keep if node in env and not isinstance(env[node], Span)}
        for i, p in enumerate(problem.potentials):
            if p.node in seen:
                factors[i] = Array(factors[i].dims, factors[i].data / p.usual)
    return played, factors


def _whole(problem: Problem, env: Env, planned: EvaluationPlan) -> Sums:
    played, factors = _played(problem, env, planned)
    each_draw = [Array((Axis.DRAW,), np.ones(env[Axis.DRAW].data.size))] if Axis.DRAW in env else []
    each_draw = [played.importance] if played.importance else each_draw
    sums = _totals(problem, played.values, planned, factors, each_draw)
    sound = played.sound()  # known only now, since a utility may be the rule that fails
    return _totals(problem, played.values, planned, factors, [*each_draw, sound]) if sound else sums


def _totals(
    problem: Problem, values: Env, planned: EvaluationPlan, factors: dict[int, Array], weights: list[Array]
) -> Sums:
    """Contract the mass and each utility.

    `factors` holds each potential's array by position, and `weights` multiply every sum.
    """

    def total(used: tuple[int, ...], *term: Array) -> Array:
        return contract([*term, *weights, *(factors[i] for i in used if i in factors)], planned.keep)

    utilities, magnitudes = [], []
    for members, used in planned.terms:
        tables, group = [factors[i] for i in used if i in factors], [problem.utilities[i] for i in members]
        if Axis.SEED in values and (possible := support(group, values, tables)):
            utilities.append(_sparse_total(possible, group, values, tables, weights, planned.keep))
            magnitudes.append(_absolute(utilities[-1]))
            continue
        terms = [problem.utilities[i].at(values) for i in members]
        utilities.append(total(used, added(terms)))
        bounds = [problem.utilities[i].magnitude(values) for i in members]
        # Sampling error dwarfs rounding error, and a sum of one sign is its own magnitude.
        if Axis.SEED in values or (not any(bounds) and _one_sign(terms)):
            magnitudes.append(_absolute(utilities[-1]))
        else:
            magnitudes.append(total(used, added([bound or _absolute(term) for term, bound in zip(terms, bounds)])))
    return Sums(total(planned.mass), added(utilities), added(magnitudes))


def _sparse_total(
    possible: Support, group: list[Factor], values: Env, tables: list[Array], weights: list[Array], keep: frozenset[Dim]
) -> Array:
    """The sum for a group of utilities, which are worked out only at the states that are possible."""
    narrow = possible.narrowed(values)
    terms = [added([utility.at(narrow) for utility in group]), *(weight.select(possible.states) for weight in weights)]
    summed = contract(terms, {POSSIBLE, *keep, *layout(tables)})
    return contract([possible.widened(summed), *tables], keep)


def added(arrays: list[Array]) -> Array:
    return reduce(partial(apply, np.add), sorted(arrays, key=lambda array: array.data.size)) if arrays else ZERO


def _absolute(array: Array) -> Array:
    return Array(array.dims, np.abs(array.data))


def _one_sign(arrays: list[Array]) -> bool:
    return all(array.data.min() >= 0 for array in arrays) or all(array.data.max() <= 0 for array in arrays)
