"""The whole walk rehearsed on shapes alone: what each reduction multiplies, by what method, at what cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from baid.compiling.potentials import Payoff
from baid.compiling.types import TypeBatch
from baid.model.errors import LimitError
from baid.model.nodes import DEFENDER, Belief
from baid.solving.a_reduction import AReductions
from baid.solving.beliefs import Expectation, Expectations, expectations, fixed, stated
from baid.solving.d_reduction import controller_shapes, long_memory
from baid.solving.extent import first_extent
from baid.solving.forecasts import redrawn
from baid.solving.induction import (
    MOST_NESTING,
    Foreseen,
    Induction,
    Solved,
    Solver,
    Steps,
    World,
    backward_induction,
    check_cost,
    own_steps,
)
from baid.solving.population import Batching
from reductions.core.arrays import ZERO, Axis, Dim, Dims
from reductions.core.estimates import POOLED, REPLICATES, sample
from reductions.core.planning import WIDE, Problem, plan
from reductions.core.potentials import Cached, Factor, Potential, Values, scope, shape
from reductions.interpolation.grids import Extent
from reductions.interpolation.policy import suits
from reductions.interpolation.stages import StageSolver
from reductions.interpolation.values import Interpolated
from reductions.policies import OnDemand, nesting
from reductions.reduction import Reduction
from reductions.runtime import costs, memory, thresholds
from reductions.spaces import Continuum

MOST_TYPES, _MOST_INDIVIDUAL = 10**11, 2**24  # in all, and where each is kept in memory
NOMINAL = 1024  # sampled types
_CLASSES = 64  # a guess at how many different strategies they play
_FAIR_BATCH = 128  # types
# Searches, each inside the last. The inner ones scan more finely than they are priced, which compounds. To run them
# for each play counts as one more.
_MOST_SEARCHES = 3
_GRID_COPIES = 16  # of its first table, that a grid comes to with its refinement and its curvatures


class Rehearsed(NamedTuple):
    """A reduction, with the folds that came just before it.

    Its `stage` is solved on a grid, if it has one. `values` are the folds that are interpolated.
    """

    reduction: Reduction
    folds: tuple[Problem, ...]
    stage: StageSolver | None = None
    values: tuple[Interpolated, ...] = ()

    @property
    def cost(self) -> float:
        own = (self.stage or self.reduction.method).cost + sum(value.work for value in self.values)
        return own + sum(plan(fold, sample(fold, 0, 1024)).cost for fold in self.folds)

    @property
    def peak(self) -> int:
        whole = self.reduction.method.name == "exact" and self.reduction.tabulated and self.reduction.space.listed
        problems = [*self.folds, *[self.reduction.problem] * whole]
        return max([0, *(plan(problem, POOLED).peak for problem in problems)])


@dataclass(frozen=True, eq=False)
class Rehearsal(Solver):
    """A solver that notes each reduction and leaves it unsolved. A `wary` one stops if grids would serve better."""

    wary: bool = False
    values: list[Interpolated] = field(default_factory=list)
    entries: list[Rehearsed] = field(default_factory=list)
    folds: list[Problem] = field(default_factory=list)

    def fold(self, problem: Problem, groups: int) -> Factor:
        self.folds.append(problem)
        return Values(ZERO, parents=problem.keep)

    def interpolate(self, value: Interpolated) -> None:
        self.values.append(value)

    def solve(self, reduction: Reduction) -> Solved:
        policy = self.gridded(reduction)
        if self.wary and not policy and _needs_grids(reduction, partial(first_extent, self.game)):
            raise _NeedsGrids
        # Each earlier move would only cost more, and take longer to price.
        if nesting(reduction) > (0 if policy else 2):
            check_cost(reduction, policy)
        self.entries.append(
            Rehearsed(reduction, tuple(self.folds), policy.stage if policy else None, tuple(self.values))
        )
        self.folds.clear()
        self.values.clear()
        if not reduction.tabulated:
            return Solved(policy or OnDemand(reduction), None, reduction)
        return Solved(shape(reduction.decision, reduction.given, reduction.space.listed), None, reduction)

    def take(self) -> dict[Dim, Rehearsed]:
        """The entries so far: the last one for each decision."""
        found = {entry.reduction.decision: entry for entry in self.entries}
        self.entries.clear()
        return found


class _NeedsGrids(Exception):
    """Solving later decisions inside earlier ones would take too long, or leave a policy jagged."""


def _needs_grids(reduction: Reduction, extent: Callable[[], Extent]) -> bool:
    problem = reduction.problem
    jagged = math.isinf(reduction.situations) and problem.averaged and isinstance(reduction.space, Continuum)
    if jagged and suits(reduction, extent()):
        return True
    later = [p for p in problem.potentials if isinstance(p, OnDemand) and math.isinf(p.reduction.situations)]
    later = [p for p in later if p.depth and suits(p.reduction, extent())]
    searches = min(sum(not p.listed for p in later), nesting(reduction)) + reduction.searched
    deep = nesting(reduction) > MOST_NESTING or searches + math.isinf(reduction.situations) > _MOST_SEARCHES
    return bool(later) and (deep or reduction.method.cost > thresholds.current().nested_cost)


def rehearsal(solver: Solver, wary: bool = False) -> Rehearsal:
    settings = solver.game, solver.order, solver.method, solver.ties
    return Rehearsal(*settings, types=solver.types, extent=solver.extent, by_play=solver.by_play, wary=wary)


def rehearse(solver: Solver, world: World, wary: bool = False) -> dict[Dim, Rehearsed]:
    """Her best response in a world where his play is fixed."""
    stage = rehearsal(solver, wary)
    backward_induction(stage, world, own_steps(solver, DEFENDER))
    return stage.take()


class _Shapes:
    """The opponent in a rehearsal, whose strategies have arcs and no numbers."""

    persistent = False

    def __init__(self, solver: Rehearsal, steps: Steps, beliefs: Expectations, types: TypeBatch) -> None:
        self._problems, self._types = AReductions(solver, steps, beliefs, types), types
        self._intelligence, his = solver.game.structure.intelligence, solver.game.structure.his_moves
        self.last = max((i + 1 for i, step in enumerate(steps) if step[0] in his), default=0)
        self.strategies, self._on_grids = self._problems.strategies, bool(solver.extent)

    def advance(self, stop: int, foreseen: Foreseen) -> list[str]:
        return [name for name, _ in self._problems.advance(stop, foreseen)]

    def forecast(self, name: str) -> list[Potential]:
        strategy = self.strategies[name]
        if isinstance(strategy, OnDemand) or not strategy.listed or self._intelligence:
            return [strategy]
        return [shape(name, scope(strategy.parents, self._types.roots, without=Axis.TYPE))]

    def foreseen(self, name: str) -> list[Potential]:
        strategy = self.strategies[name]
        if isinstance(strategy, OnDemand) or not strategy.listed:
            return redrawn(strategy, np.ones((1, self._types.count)), self._on_grids)
        return [shape(name, scope(strategy.parents, without=Axis.TYPE))]


class Outline:
    """The plan of a solve on `count` types.

    `first` holds the reductions of the backward induction. If she `repeats` her part of it, as her best response to
    his whole strategies, `last` holds those. His type is `persistent` if one type makes all his moves.
    He `foresees_controller` if her steps all come together, and are too long for tables even with no type in view.

    It has an `extent` if stages are solved on grids. If all that she remembers is too much for them, she `forgets`:
    her policies are those of the backward induction, and take no account of what his moves show of his type.

    His moves in `by_play` are solved for the plays that are drawn, since a table for each type would be far dearer.
    """

    def __init__(self, solver: Solver, redraw: bool) -> None:
        self.extent: Extent | None = None
        self.forgets, self.by_play = False, self._by_play(solver)
        solver = replace(solver, by_play=self.by_play)
        try:
            self._rehearse(replace(solver, extent=None), redraw, wary=solver.method in ("auto", "mc"))
        except _NeedsGrids:
            self.extent = first_extent(solver.game)
            self._rehearse(replace(solver, extent=self.extent), redraw, wary=False)

    @staticmethod
    def _by_play(solver: Solver) -> tuple[str, ...]:
        """Each move that is an attacker's only one, and sees finite nodes with many joint states that she does not.

        Summing over those removes only their noise, and leaves that of the types, so it is not worth much work.
        """
        game, hers = solver.game, solver.game.structure.moves(DEFENDER)
        known, found = {*hers, *game.structure.knows[hers[-1]]} if hers else set(), []
        for agent in game.structure.attackers if solver.method != "exact" else ():
            moves = game.structure.moves(agent)
            if len(moves) == 1 and game.domains[name := moves[0]].space.listed:
                sizes = {node: float(game.sizes.get(node, 1)) for node in (*solver.order.seen[name], name)}
                states = math.prod(size for node, size in sizes.items() if node not in known and node != name)
                found += [name] * (states > WIDE and math.prod(sizes.values()) > thresholds.current().table_by_type)
        return () if found and game.listed_types else tuple(found)

    def _rehearse(self, solver: Solver, redraw: bool, wary: bool) -> None:
        game, order, structure = solver.game, solver.order, solver.game.structure
        self.types = game.listed_types or TypeBatch(game.sources, 0, 0, NOMINAL)
        self.count, self.his, self.redraw = self.types.count, structure.his_moves, redraw
        stage, steps = rehearsal(solver, wary), order.steps
        his_side = _Shapes(stage, steps, self._beliefs(solver), self.types)
        long = self._has_long_memory(solver)
        agents = [structure.decisions[step[0]].agent for step in steps]
        together = long and [agent for agent, _ in groupby(agents)].count(DEFENDER) == 1
        shapes = controller_shapes(solver) if together else {}
        self.foresees_controller = bool(shapes)
        rehearsed = Induction({name: Solved(found[0], None, None) for name, found in shapes.items()}, shapes)
        at_once = (lambda _: rehearsed) if shapes else None
        backward_induction(stage, self._world(solver, [], self.count), steps, his_side, for_him=long, at_once=at_once)
        self.first = stage.take()
        typed = sum(Axis.TYPE in strategy.parents for strategy in his_side.strategies.values())
        self.persistent = structure.intelligence or (not redraw and len(self.his) > 1 and self.count > 1 and typed > 0)
        hers = [entry.reduction for name, entry in self.first.items() if name not in self.his]
        remembers = structure.recall and any(
            memory.for_table() < r.situations * (r.space.size or 0) < math.inf for r in hers
        )
        self.repeats = (not redraw and bool(self.his)) or remembers or long
        self.waits = sum(agent != DEFENDER for agent, _ in groupby(agents)) > 1
        self.cells = self._cells(solver)
        self.batching = self._batching(solver)
        self.last: dict[Dim, Rehearsed] = {}
        if self.repeats:
            moves = [s if self.persistent else his_side.forecast(name)[0] for name, s in his_side.strategies.items()]
            classes = self.count if self.batching.individual else min(self.count, _CLASSES)
            world = self._world(solver, moves, classes)
            if self.extent and (self.persistent or self.count == 1) and self._outgrows_grids(solver, world):
                self.repeats, self.forgets = False, self.count > 1  # of a single type there is nothing to learn
            elif not long_memory(solver, world):
                self.last = rehearse(solver, world, wary)

    @staticmethod
    def _outgrows_grids(solver: Solver, world: World) -> bool:
        """Whether her best response to lasting types would have to be solved on demand, for each history."""
        try:
            entries = rehearse(solver, world, wary=True).values()
        except (_NeedsGrids, LimitError):
            return True
        unsolved = (entry.reduction for entry in entries if not (entry.stage or entry.reduction.tabulated))
        return any(Axis.TYPE in reduction.problem.nodes for reduction in unsolved)

    @property
    def grid_types(self) -> int:
        """How many sampled types a game on grids starts with."""
        each = sum(entry.cost for entry in self.first.values() if entry.stage) / self.count
        return next(
            (2**n for n in range(14, 8, -1) if 2**n <= min(costs.GRID_TYPES / max(each, 1), self.most_types)), 256
        )

    @property
    def cost(self) -> float:
        """The multiplications that each type adds to a solve."""
        return self.batching.cost + self.batching.individual * sum(entry.cost for entry in self.hers) / self.count

    @property
    def touched(self) -> float:
        """The cells that are written for each type: those that it keeps, and those of its widest contraction."""
        return self.cells + max((self.first[name].peak for name in self.his), default=0) / self.count

    @property
    def searches(self) -> bool:
        """Whether she optimises a decision whose options are not listed."""
        return any(not (entry.reduction.space.listed or entry.reduction.respond) for entry in self.hers)

    @property
    def hers(self) -> list[Rehearsed]:
        return [entry for name, entry in (self.last or self.first).items() if name not in self.his]

    def _has_long_memory(self, solver: Solver) -> bool:
        """Whether her policy is sure to be a controller, so that only what he anticipates of her needs reductions."""
        typed = (Axis.TYPE,) * (self.count > 1 and (not self.redraw or solver.game.structure.intelligence))
        if not (typed or controller_shapes(solver)):  # the scheduler has found all that she needs, in linear time
            return False
        moves = [shape(name, (*solver.order.seen[name], *typed)) for name in self.his]
        return bool(long_memory(solver, self._world(solver, moves, 1)))

    @staticmethod
    def _beliefs(solver: Solver) -> Expectations:
        game = solver.game
        remembered = controller_shapes(solver) if any(b.reasoned for b in game.structure.beliefs.values()) else {}

        def by_level(belief: Belief) -> Expectation:
            name = belief.decision
            if belief.reasoned and name in remembered:
                return fixed(*remembered[name])
            if belief.reasoned:
                return fixed(shape(name, tuple(solver.order.seen[name]), game.uniform[name].listed))
            return stated(game, belief) if belief.rule else fixed(game.uniform[name])

        return expectations(game, by_level)

    def _world(self, solver: Solver, moves: list[Potential], classes: int) -> World:
        game, types = solver.game, self.types
        potentials = [shape(Axis.TYPE, types.roots), *game.potentials(DEFENDER, types), *moves]
        sampled = types.sampled and classes == self.count
        return World(game.sizes | types.sizes(classes), potentials, game.utilities(DEFENDER, types), (), sampled)

    def _cells(self, solver: Solver) -> float:
        """The cells that one type takes in memory: his random numbers, and his tables of rules and policies."""
        game = solver.game
        events = {e for view in game.events.values() for e in view.values()} | {*game.beliefs.values()}
        tables = [event.rule.cells * event.size for event in events if event.typed and event.tabulated]
        payoffs = (u for agent, payoffs in game.payoffs.items() if solver.tabulates(agent) for u in payoffs)
        tables += [u.rule.cells for u in payoffs if u.rule.typed and u.tabulated]
        policies = [self.first[name].reduction for name in self.his]
        tables += [
            r.situations * (r.space.size or 1 if r.space.listed else r.space.width) for r in policies if r.tabulated
        ]
        stages = [stage for name in self.his if (stage := self.first[name].stage)]
        tables += [_GRID_COPIES * stage.shape.knots * stage.shape.states * stage.channels for stage in stages]
        return 2 * game.sources.width + 4 * REPLICATES + sum(tables)

    @property
    def most_types(self) -> float:
        """The most types that fit in the memory budget."""
        if self.batching.individual:
            return min(memory.for_store() / self.cells, _MOST_INDIVIDUAL)
        if not self.waits:
            return MOST_TYPES
        # Between his steps each type keeps his quantities, his values to come, and a bit for each option.
        entries = [self.first[name] for name in self.his]
        values = [plan(fold, POOLED).cells / self.count for entry in entries for fold in entry.folds]
        bits = sum(entry.reduction.situations * (entry.reduction.space.size or 1) for entry in entries)
        return 2 * memory.for_store() / (self.types.sources.width + 2 * max(values, default=0) + bits / 64 + 1)

    def _batching(self, solver: Solver) -> Batching:
        game, entries = solver.game, [self.first[name] for name in self.his]
        observed = [name for move in self.his for name in (move, *game.structure.decisions[move].observes)]
        individual = (
            game.structure.intelligence
            or any(name not in game.sizes for name in observed)
            or not all(entry.reduction.tabulated and entry.reduction.space.listed for entry in entries)
        )
        # What is solved for each play is priced in the problems of those who ask for it.
        cost = sum(entry.cost for entry in entries if not entry.reduction.by_play) / self.count
        cells = max([1, *(entry.peak / self.count for entry in entries)])
        tables = [entry.reduction.situations * (entry.reduction.space.size or 1) for entry in entries if not individual]
        most = memory.for_slice() / 2
        # Drawing a batch has a fixed cost, and an evaluation that is too wide for it goes in slices.
        easy = max(_FAIR_BATCH, min(most / cells, costs.BATCH * max(1, len(entries)) / max(cost, 1)))
        size = min(easy, most / max([1, *tables]), 2**14)
        in_turn = [entry for name, entry in self.first.items() if name in self.his]
        held = self.cells if individual or self.persistent else _held_at_once(in_turn, self.cells)
        return Batching(2 ** max(4, int(math.log2(max(min(size, memory.cells(4) / held), 1)))), cost, individual)


def _held_at_once(entries: list[Rehearsed], total: float) -> float:
    """The most of one type's `total` cells that a walk holds, since each table goes with the fold that absorbs it."""
    held: dict[object, float] = {}
    made = now = most = 0.0
    for entry in entries:
        for problem in (*entry.folds, entry.reduction.problem):
            tables: dict[object, Dims] = {p: (*p.parents, p.node) for p in problem.potentials if isinstance(p, Cached)}
            tables |= {u: u.parents for u in problem.utilities if isinstance(u, Payoff) and u.tabulated}
            for table, dims in tables.items():
                if Axis.TYPE in dims and table not in held:
                    held[table] = cells = math.prod(problem.sizes[dim] for dim in dims if not isinstance(dim, Axis))
                    made, now = made + cells, now + cells
            most = max(most, now)
            now -= 0 if problem is entry.reduction.problem else sum(held.pop(table, 0) for table in tables)
    return min(total, max(total - made, 0) + most)
