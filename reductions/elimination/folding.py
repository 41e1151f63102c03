"""A fold: the expectation that stands in for some nodes, once no open decision needs them."""

from reductions.core.estimates import replicated, sample
from reductions.core.evaluation import evaluate, summed
from reductions.core.planning import Problem
from reductions.core.potentials import Factor, Values
from reductions.pilot.tuning import tune
from reductions.runtime import prng

_DRAWS = 1024  # in each group


def expectation(problem: Problem, seed: int, groups: int = 1) -> Factor:
    """A problem's expected utility, as a table over what it keeps. With GROUPS groups of draws, it has replicates."""
    if not problem.random:
        sums = summed(problem)
        return Values(sums.utility, sums.magnitude, problem.keep)
    seed = prng.key(seed, *(potential.node for potential in problem.potentials))
    tuned = tune(problem, {}, _DRAWS * groups)
    draws = sample(problem, seed, _DRAWS * groups * tuned.effort, groups)
    return Values(replicated(evaluate(problem, {**tuned.env, **draws})).value, parents=problem.keep)
