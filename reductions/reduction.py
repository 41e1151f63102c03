"""A reduction: one decision, all that bears on it, and the method that will find its best option."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reductions.core.arrays import Array, Axis, Dim, Dims, Env, layout, part, unboxed
from reductions.core.estimates import POOLED, first_types, sample
from reductions.core.evaluation import Sums, evaluate
from reductions.core.evidence import MILD
from reductions.core.planning import Problem, plan
from reductions.core.potentials import Certain, Factor, Potential, allowed_options, scope
from reductions.core.sampling import without_proposal
from reductions.importance.proposal import Proposal
from reductions.paths import Paths
from reductions.pilot.tuning import Tuning, tune
from reductions.runtime import costs, memory, thresholds
from reductions.spaces import Bundles, Line, Shares, Space

_MOST_PEAK = 2**30  # cells: a wider contraction would take too many slices
_FEW = 64  # situations, and the guess at how many a policy without a table is asked about
_NESTED_EFFORT = 2  # the most, for a policy that is asked about many situations at once
_ROUNDS = 12  # evaluations, one after another, in a search of an interval or from a warm start
_ABREAST = 8  # options that are evaluated together, and so share the draws that come before them


class Method(NamedTuple):
    """The method that will solve a reduction, why it was picked, and its cost."""

    name: str
    why: str
    cost: float  # multiplications, for all the situations that are expected


class BestResponse(Potential):
    """A policy that solves its `reduction` wherever it is asked, so that an earlier search can look into it."""

    reduction: "Reduction"
    known: tuple[Env, Array] | None = None  # a situation that an earlier search has settled, and the choice there

    def searched(self, env: Env) -> Certain:
        """The best option in each situation of `env`, with the widest gap among them."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Reduction:
    """The A- and the D-reduction: his problem keeps TYPE, and hers sums over it.

    `after` holds the nodes below the decision. `tiebreak` gives the reduction that settles ties, where `sign=-1`
    seeks the worst. Ties that remain are split evenly, or go to the `first` option.
    """

    problem: Problem
    decision: Dim
    space: Space
    allowed: Factor | None
    after: Collection[Dim]
    requested: str
    seed: int
    first: bool = False
    sign: float = 1.0
    tiebreak: Callable[[], "Reduction"] | None = None
    tolerance: float = 0.0  # the share of situations in which a sampled choice may be wrong
    respond: "Callable[[Reduction], Any] | None" = None  # solves it in place of a best response
    doubted: bool = False  # whether the policy has replicates, which show how far sampling may have moved its choices
    effort: int = 1  # how many times the usual draws it takes
    by_play: bool = False  # whether it is solved for each play that is drawn, and not for every situation

    @cached_property
    def given(self) -> Dims:
        return tuple(dim for dim in self.problem.keep if dim not in (self.decision, Axis.REPLICATE))

    @cached_property
    def types(self) -> int:
        return self.problem.sizes[Axis.TYPE] if Axis.TYPE in self.given else 1

    @cached_property
    def situations(self) -> float:
        """How many there are for one type: infinitely many, if a continuous value is observed."""
        return math.prod(float(self.problem.sizes.get(dim, math.inf)) for dim in scope(self.given, without=Axis.TYPE))

    @cached_property
    def readings(self) -> Dims:
        """The finite observations that may say so much of drawn nodes that each state needs draws of its own."""
        sizes = self.problem.sizes
        stated = (p for p in self.problem.potentials if p.stated and p.node in self.given)
        return tuple(p.node for p in stated if sizes.get(p.node, 0) > MILD and not sizes.keys() >= {*p.parents})

    @property
    def recorded(self) -> bool:
        """Whether the comparison behind each choice is kept, since the advice and its margin are read from it."""
        return self.first and self.tabulated and self.space.listed

    @cached_property
    def tabulated(self) -> bool:
        """Whether every situation is solved at once."""
        if self.by_play:
            return False
        if self.space.listed:
            # The forecast from sampled types has a copy of the table for each replicate.
            most = min(memory.for_table(), memory.cells(256)) if self.tolerance else memory.for_table()
            return self.situations * (self.space.size or 1) <= most
        return self.situations <= thresholds.current().searched_ahead

    @cached_property
    def rows(self) -> float:
        return self.types * (self.situations if self.tabulated else _FEW)

    @property
    def few(self) -> bool:
        """Whether the searches are so few that each can be thorough."""
        return self.rows <= _FEW

    def _cost(self, samples: int, draw_all: bool, whole: bool = False) -> float:
        """The cost of the `whole` table, or else of one option in one situation. Infinite, if it is too wide."""
        env: dict[Dim, Array] = {**POOLED, **sample(self.problem, 0, samples, 1, draw_all)}
        if not whole:
            env |= {dim: Array((Axis.ROW,), [0]) for dim in self.given}
            env[self.decision] = Array((Axis.OPTION, Axis.ROW), np.zeros((_ABREAST, 1), int))
        planned = plan(self.problem, env, draw_all)
        if planned.peak > _MOST_PEAK * (self.types if whole else _ABREAST):
            return math.inf
        return planned.cost if whole else planned.cost / _ABREAST

    @cached_property
    def sums_finite(self) -> bool:
        """Whether a search can afford to sum the finite nodes."""
        return self._cost(64, False) <= max(1e6, self._cost(4096, True), 1e3 * self.problem.sizes.get(Axis.TYPE, 1))

    def readers(self, node: Dim) -> list[Factor | Potential]:
        """All that has the node as a parent."""
        parts = *self.problem.potentials, *self.problem.utilities, *[self.allowed] * bool(self.allowed)
        return [part for part in parts if part and node in part.parents]

    @cached_property
    def totalled(self) -> bool:
        """Whether the option is a set of items, which is read only through weighted sums."""
        return self.space.binary and all(self.decision in part.totalled for part in self.readers(self.decision))

    @cached_property
    def interdicted(self) -> BestResponse | None:
        """The route that answers this set of items, if nothing else reads either of them but through weighted sums."""
        replies = [part for part in self.readers(self.decision) if self.decision not in part.totalled]
        if not isinstance(self.space, Bundles) or self.allowed or len(replies) != 1:
            return None
        reply, below = replies[0], {self.decision}
        if not (isinstance(reply, BestResponse) and isinstance(reply.reduction.space, Paths)):
            return None
        for potential in self.problem.potentials:
            below.update([potential.node] * (not below.isdisjoint(potential.parents)))
        seen = scope(reply.parents, without=self.decision)
        finite = below.isdisjoint(seen) and all(dim in self.problem.sizes or dim in self.given for dim in seen)
        his = all(self.decision in part.totalled for part in reply.reduction.readers(self.decision))
        hers = all(reply.node in part.totalled for part in self.readers(reply.node))
        return reply if finite and his and hers and reply.reduction.totalled else None

    @cached_property
    def unit(self) -> float:
        """The multiplications that a search spends on one point in one situation."""
        return max(1.0, self._cost(self.samples, not self.sums_finite))

    @cached_property
    def points(self) -> int:
        """About how many points a search visits in one situation."""
        if isinstance(self.space, Line):
            return 64
        if self.interdicted:  # only its best few sets meet all his types
            return 16
        if self.totalled:  # the probes, and the optimiser's own work as so many points
            return (2**11 if isinstance(self.space, Paths) else 2**15) + 16 * self.space.width
        if isinstance(self.space, Paths):
            return 4096 if self.few else 512
        if isinstance(self.space, Shares) and not (self.tabulated and self.few):
            return (90 if self.few else 30) * self.space.width
        if isinstance(self.space, Shares) and self.inner:
            return (8 if self.problem.averaged else 120) * self.space.width
        # Most of a search is spent on a few of the sampled types.
        return (30 if self.problem.averaged else 300) * self.space.width

    @cached_property
    def overhead(self) -> float:
        """What one search spends on calling rules, however few its rows. Each of its rounds runs the `inner` ones."""
        rounds = _ROUNDS if isinstance(self.space, Line) or not self.tabulated else 3 * _ROUNDS
        rules = len(self.problem.potentials) + len(self.problem.utilities) + 4  # its own step is worth a few
        return rounds * (costs.ARRAY_CALL * rules + sum(search.overhead for search in self.inner))

    @cached_property
    def samples(self) -> int:
        """The draws on which a search compares points."""
        draw_all = not self.sums_finite
        work = costs.SEARCH * (8 if self.tabulated else 1) * self.space.width / (self.rows * self.points)
        least, base = (256 if draw_all else 64), self._cost(1, draw_all)
        return next((n for n in (4096, 1024, 256) if n > least and self._cost(n, draw_all) - base <= work), least)

    @cached_property
    def method(self) -> Method:
        size, listing = self.space.count, "mc" if self.problem.random else "exact"
        searched = size != 1 and not self.space.listed
        searching = self.rows * self.points * self._cost(self.samples, not self.sums_finite) if searched else 0
        searching += self.overhead if searched and self.tabulated and self.inner else 0
        if size is None:
            if self.requested == "aps" or (self.requested == "auto" and not isinstance(self.space, Line | Shares)):
                return Method("aps", "the options cannot be listed", searching)
            return Method("mc", "a scan of the options is refined around its best", searching)
        if self.tabulated and self.space.listed:
            cost = self._cost(64, False, whole=True)
        else:
            cost = self.rows * size * self._cost(64 if self.space.size else self.samples, False)
        # Listing is certain to find the best option, so it is worth a few seconds more than chains would take.
        listed = Method(listing, "the options are few" if listing == "mc" else "every node is finite", cost)
        if self.requested == "auto" and cost <= costs.CERTAINTY:
            return listed
        chains = self.rows * max(size, 4) * self._cost(256, True) if self.space.listed else 4 * searching
        if self.requested == "aps" and self.space.listed and math.isinf(self.situations) and cost <= chains:
            return Method(listing, "it is solved anew at each step of other chains", cost)
        if self.requested == "aps":
            return Method("aps", "as asked", chains)
        if self.requested != "auto":
            return Method(listing, "nothing needs drawing" if listing != self.requested else "as asked", cost)
        if cost <= 4 * chains:
            return listed
        why = "the contraction is too large" if self.space.listed else "the options are too many to try"
        return Method("aps", why, chains)

    @property
    def searched(self) -> bool:
        """Whether an optimiser finds the best option, since the options are not numbered or not all compared."""
        return self.space.size is None or not (self.space.listed or self.method.name != "aps")

    @cached_property
    def inner(self) -> tuple["Reduction", ...]:
        """The searches that are run inside each evaluation, for the moves that see this one or its effects."""
        later = (p.reduction for p in self.problem.potentials if isinstance(p, BestResponse))
        return tuple(found for move in later for found in ((move,) if move.searched else move.inner))

    def trembling(self) -> "Reduction":
        """The same reduction, with a tiny probability for every state of what came before the decision."""
        potentials = tuple(p if p.node in self.after else p.trembling() for p in self.problem.potentials)
        return replace(self, problem=replace(self.problem, potentials=potentials))

    def tuned(self, env: Env, draw_all: bool) -> Tuning:
        """The proposal for the situations in `env`."""
        rows = layout(env.values()).get(Axis.ROW, 1)
        free = math.prod(self.problem.sizes[dim] for dim in self.given if dim not in env)
        work = self.method.cost * rows * free / self.rows
        options = Axis.OPTION if self.decision in env else self.decision
        draws = 2**14 if self.space.listed and not self.tolerance else 2**10  # a search or a sample averages its errors
        found = tune(self.problem, env, draws, draw_all, work, options, self.permits)
        if (
            not self.tabulated and rows > 4 * _FEW
        ):  # it is asked for the plays of another expectation, which has few draws
            found = found._replace(inefficiency=min(found.inefficiency, _NESTED_EFFORT))
        return found

    def with_effort(self, tuned: Tuning) -> "Reduction":
        """The same reduction, with as many draws as a proposal needs."""
        return replace(self, effort=tuned.effort) if tuned.effort > 1 else self

    def sums(self, env: Env, draw_all: bool = False, problem: Problem | None = None) -> Sums:
        proposal: Proposal | None = unboxed(env, Axis.PROPOSAL)
        if proposal and math.prod(env[dim].data.size for dim in (Axis.SEED, Axis.DRAW) if dim in env) < proposal.fewest:
            env = without_proposal(env)
        sums = evaluate(problem or self.problem, {**POOLED, **env}, draw_all)
        return sums if self.sign > 0 else sums._replace(utility=Array(sums.utility.dims, -sums.utility.data))

    def permits(self, env: Env) -> Array:
        return self.allowed.at(env) if self.allowed else Array((), True)

    def options(self, env: Env) -> Array:
        """Which listed options are allowed, along the decision's axis."""
        return allowed_options(self.decision, self.problem.sizes[self.decision], self.allowed, env)

    def worth(self, env: Env, points: np.ndarray, most: int = 2**30, problem: Problem | None = None) -> np.ndarray:
        """Expected utilities of points (coordinate, option, row), on the same `most` types or draws every time.

        A point that is not allowed is worth -inf. `problem` stands in for its own, and has the same draws.
        """
        draw_all = not self.sums_finite
        shape: dict[Dim, int] = {Axis.OPTION: points.shape[1], Axis.ROW: points.shape[2]}
        at = {**env, self.decision: self.space.value(points, tuple(shape))}
        allowed = self.permits(at).filled(shape)
        if self._limited_later and not allowed.all() and Axis.LEDGER not in env:
            # A point that is not allowed may leave a later move no option, so one that is allowed takes its place.
            values, rows = np.full(allowed.shape, -np.inf), np.flatnonzero(allowed.any(0))
            if len(rows):
                points = np.where(allowed, points, np.take_along_axis(points, allowed.argmax(0)[None, None], 1))
                values[:, rows] = self.worth(part(env, Axis.ROW, rows), points[..., rows], most, problem)
            return np.where(allowed, values, -np.inf)
        samples, few = min(most, self.samples) * self.effort, {} if draw_all else first_types(self.problem, most)
        sums = self.sums({**at, **few, **sample(self.problem, self.seed, samples, 1, draw_all)}, draw_all, problem)
        return np.where(allowed, sums.value.at(Axis.GROUP, 0).filled(shape), -np.inf)

    @cached_property
    def _limited_later(self) -> bool:
        """Whether a later move that is solved on demand has an `allowed` rule."""
        return any(isinstance(p, BestResponse) and p.support for p in self.problem.potentials)
