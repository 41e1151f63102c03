"""The best point of a set that cannot be listed: finalists from chains or a scan, then a local finish."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from reductions.core.arrays import Axis, Env, unboxed
from reductions.core.sampling import without_proposal
from reductions.methods.aps import chain_seeds, finalists
from reductions.optimise import amounts, genetic, interval
from reductions.optimise.objective import Objective
from reductions.pilot.tuning import Tuning
from reductions.reduction import Reduction
from reductions.runtime import prng
from reductions.spaces import Bundles, Line, Shares

_NEEDY = 1 / 3  # of the rows
_PILOTED, _MOST_RUNS = 9, 3  # points on which a proposal is tuned, and searches

# Takes an objective, its set of options, and the points (coordinate, candidate, row) at which chains ended if any ran.
# Gives the best point that it found in each row.
Optimiser = Callable[[Objective, Any, np.ndarray | None], np.ndarray]

# By the name that a `Space` gives as its `optimiser`.
OPTIMISERS: dict[str, Optimiser] = {
    Line.optimiser: interval.optimise,
    Shares.optimiser: amounts.optimise,
    Bundles.optimiser: genetic.optimise,
}


def search(reduction: Reduction, env: Env, rows: int) -> np.ndarray:
    """The best point found in each row: (coordinate, row).

    Draws follow one proposal throughout, so that the objective stands still. The point that a search ends at may
    rest on a tail that no scanned point did, and then it runs again with a proposal that covers both.
    """
    space, draw_all = reduction.space, not reduction.sums_finite
    if not (reduction.problem.random or draw_all):
        return _search(reduction, env, rows)

    def tuned(points: np.ndarray) -> Tuning:
        found = reduction.tuned({**env, reduction.decision: space.value(points, (Axis.OPTION, Axis.ROW))}, draw_all)
        # A proposal makes every row's objective rougher, so many searches follow one only if it serves a fair part.
        return found if reduction.few or found.needy > _NEEDY else found._replace(env={})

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
    starts = None
    if reduction.method.name == "aps":  # chains draw the finite nodes too, so a proposal for the others is not theirs
        starts = finalists(reduction, without_proposal(env) if reduction.sums_finite else env, rows)
    return OPTIMISERS[reduction.space.optimiser](Objective(reduction, env, rows), reduction.space, starts)
