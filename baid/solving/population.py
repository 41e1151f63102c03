"""All of his types, solved a batch at a time, and the worlds that they make for her."""

import copy
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from baid.compiling.game import Game
from baid.compiling.types import TypeBatch
from baid.model.errors import LimitError
from baid.model.nodes import DEFENDER
from baid.solving import forecasts, outliers
from baid.solving.a_reduction import AReductions
from baid.solving.beliefs import Expectations
from baid.solving.induction import Foreseen, Solved, Solver, Steps, World
from baid.solving.type_classes import TypeClasses, joined, of_types
from reductions.core.arrays import Array, Axis, Dim, apply
from reductions.core.potentials import Cached, Potential, ProbabilityTable, Values, normalised, scope
from reductions.methods.aps import Visits
from reductions.policies import Packed
from reductions.runtime import memory
from reductions.runtime.parallel import elsewhere, share


class Batching(NamedTuple):
    """How many types are solved at a time.

    `individual` says that his policies cannot all be tables, so that the types stay in one batch for her to ask.
    """

    size: int
    cost: float  # for each type
    individual: bool


@dataclass
class Tally:
    """One move of his, summed over types. `moves` is by group, unless all types move alike."""

    moves: Array
    tied: Array
    surprised: Array
    visits: Visits | None  # of the first batch
    dearer: float  # as in a Choice, of the first batch

    def add(self, other: "Tally") -> None:
        typed = Axis.GROUP in self.moves.dims
        self.moves = apply(np.add, self.moves, other.moves) if typed else self.moves
        self.tied, self.surprised = apply(np.add, self.tied, other.tied), apply(np.add, self.surprised, other.surprised)


class Population:
    """With `persistent`, each type's whole strategy is kept for her best response.

    `shown` quantities become nodes in her view. Her rules in `game`, by default the solver's, tell types apart.
    """

    def __init__(
        self,
        solver: Solver,
        steps: Steps,
        beliefs: Expectations,
        types: TypeBatch,
        batching: Batching,
        persistent: bool,
        shown: tuple[str, ...] = (),
        game: Game | None = None,
    ) -> None:
        self.solver, self.steps, self.beliefs, self.types = solver, steps, beliefs, types
        self.batching, self.persistent, self.shown, self.game = batching, persistent, shown, game or solver.game
        self.his = self.game.structure.his_moves
        self.last = max((i + 1 for i, step in enumerate(steps) if step[0] in self.his), default=0)
        self.tallies: dict[str, Tally] = {}
        self.strategies: dict[str, Potential] = {}  # if individual
        self.type_classes: TypeClasses | None = None
        self._coarser: Population | None = None
        self._outliers: dict[Game, outliers.Outliers | None] = {}
        self._batches: Sequence[AReductions | int] = range(
            0, types.count, types.count if batching.individual else batching.size
        )
        self.totals, self._stops = types.totals, list[int]()

    def advance(self, stop: int, foreseen: Foreseen) -> list[str]:
        """Solve his steps before `stop`, for all types. Gives the decisions that this solved."""
        final, batches, parts, self._foreseen = stop >= self.last, [], [], foreseen
        job = _Job(
            self.solver, self.steps, self.beliefs, self.types, self.batching, self.persistent, self.shown, self.game
        )
        self._stops.append(min(stop, self.last))
        whole, seeds = self.batching.cost * self.types.count, isinstance(self._batches, range)
        cost = whole if final and seeds else whole / max(1, len(self.his))
        # Only seeds and sums are worth sending. With enough workers, it pays to start each pass from the seeds again.
        again = seeds and len(self._batches) > 1 and 2 * elsewhere(whole) > len(self.his)
        stays = self.batching.individual or not (final or again)
        run = partial(job.run, tuple(self._stops), final, stays, foreseen)
        tallies: dict[str, Tally] = {}
        names: list[str] = []
        for his_side, solved, type_classes in share(
            run, self._batches, whole if again else cost, "types", stays or not seeds
        ):
            names = list(solved)
            for name, tally in solved.items():
                if tally and tallies.setdefault(name, tally) is not tally:
                    tallies[name].add(tally)
            batches += [his_side] if his_side else []
            parts += [type_classes] if type_classes else []
            if len(parts) > 16 and sum(part.cells for part in parts[1:]) > parts[0].cells:
                parts = [self._joined(parts)]
        self.tallies |= tallies
        self.strategies = batches[0].strategies if self.batching.individual else {}
        self._batches = [] if final else batches or self._batches
        self.type_classes = self._joined(parts) if parts else None
        return names

    def coarser(self) -> "Population | None":
        """The same types solved on coarser grids and other draws, if grids were used."""
        extent = self.solver.extent
        if not (extent and self.batching.individual and self.his):
            return None
        if self._coarser is None:
            solver = replace(self.solver, extent=extent.coarser(), seed=self.solver.seed + 1)
            self._coarser = Population(solver, self.steps, self.beliefs, self.types, self.batching, False)
            self._coarser.advance(self.last, self._foreseen)
        return self._coarser

    def recounted(self, game: Game) -> "Population":
        """An individual population, merged into the classes that another game's rules of hers cannot tell apart."""
        population = self.in_game(game, stale=True)
        population.type_classes = _type_classes(game, self.types, self.strategies, self.shown)
        return population

    def in_game(self, game: Game, stale: bool) -> "Population":
        """The same strategies in a changed game. Its classes are `stale` if her rules now tell other types apart."""
        population = copy.copy(self)
        population.game, population._outliers = game, {}
        if stale:
            population.persistent, population.type_classes = True, None
        return population

    def showing(self, quantities: tuple[str, ...]) -> World:
        """Her problem against each type on its own, with some of his uncertain quantities as nodes."""
        population = copy.copy(self)
        population.shown = quantities
        return population.world(self.strategies.values())

    def _joined(self, parts: list[TypeClasses]) -> TypeClasses:
        if sum(part.cells for part in parts) > memory.for_store():
            raise LimitError(
                f"His {self.types.count:,} types play too many different strategies to keep. "
                "Use fewer types, redraw=True, or more memory=."
            )
        return joined(parts)

    def forecast(self, name: str) -> list[Potential]:
        """A move of his as she sees it: averaged over types on its own, unless she has intelligence of his type."""
        if name in self.tallies and not self.game.structure.intelligence:
            return [forecasts.averaged(name, self.tallies[name].moves, self.totals, self.game.allowed.get(name))]
        strategy = self.strategies[name]
        untabulated = [move for move in self.strategies if move not in self.tallies]
        if self.game.structure.intelligence or name == untabulated[0] or Axis.TYPE not in strategy.parents:
            return [strategy]
        return forecasts.redrawn(strategy, self.types.shares().data)

    def foreseen(self, name: str) -> list[Potential]:
        """A move as another attacker sees it, who knows nothing of the type that makes it."""
        if name not in self.tallies:
            strategy, shares, on_grids = self.strategies[name], self.types.shares().data, bool(self.solver.extent)
            if on_grids and strategy.listed and self.types.sampled:
                shares = shares[:, : forecasts.SUMMED_TYPES]
            return forecasts.redrawn(strategy, shares, on_grids)
        table = forecasts.averaged(name, self.tallies[name].moves, self.totals, self.game.allowed.get(name))
        return [ProbabilityTable(name, table.table.at(Axis.REPLICATE, 0), table.support)]

    def world(self, moves: Iterable[Potential]) -> World:
        """Her problem, with these potentials for his moves and each type on its own."""
        game, types = self.game, self.types
        hidden: list[Potential] = []
        if self.batching.individual:
            hidden = [forecasts.type_potential(types.shares().data, False, self._beyond())]
            hidden += [_Quantity(name, types) for name in self.shown]
        potentials = [*hidden, *game.potentials(DEFENDER, types), *moves]
        sizes = game.sizes | types.sizes() | self._shown_sizes
        return World(sizes, potentials, game.utilities(DEFENDER, types), (), self.batching.individual and types.sampled)

    def _beyond(self) -> outliers.Outliers | None:
        """The outliers among individual types, which are found once for a game."""
        game, types = self.game, self.types
        if types.sampled and game not in self._outliers:
            hers = World(
                game.sizes | types.sizes(), game.potentials(DEFENDER, types), game.utilities(DEFENDER, types), ()
            )
            self._outliers[game] = outliers.among_types(
                replace(self.solver, game=game), hers, types.shares().data.sum(0)
            )
        return self._outliers.get(game)

    @property
    def _shown_sizes(self) -> dict[Dim, int]:
        return {name: len(states) for name in self.shown if (states := self.game.domains[name].states)}

    def final_world(self) -> World:
        if not self.persistent:
            return self.world(potential for name in self.his for potential in self.forecast(name))
        if self.type_classes is None:
            return self.world(self.strategies.values())
        game, tables = self.game, dict(self.type_classes.tables)
        with_pseudo_types, weights = self.types.sampled, self.type_classes.weights.sum(0)
        utilities_by_class = {key: table for key, table in tables.items() if isinstance(key, int)}
        beyond = outliers.among_classes(utilities_by_class.values(), weights) if with_pseudo_types else None
        for key, table in tables.items():
            pseudo, copied = None, beyond
            if key in self.his:
                table = normalised(key, table) if table.data.dtype == bool else table
                pseudo = forecasts.pseudo_types(key, game.sizes[key], game.allowed.get(key))
            elif key in utilities_by_class and beyond and Axis.TYPE in table.dims:
                pseudo, copied = outliers.pseudo_utilities(table, weights, beyond), None
            tables[key] = forecasts.followed_by_pseudo_types(table, pseudo, copied) if with_pseudo_types else table
        hidden = forecasts.type_potential(self.type_classes.weights, with_pseudo_types)
        potentials: list[Potential] = [hidden]
        potentials += [p for p in game.potentials(DEFENDER, self.types) if p.node not in tables]
        potentials += [
            ProbabilityTable(key, tables[key], game.allowed.get(key)) for key in tables if isinstance(key, str)
        ]
        utilities = [Values(tables[i]) if i in tables else u for i, u in enumerate(game.payoffs[DEFENDER])]
        sizes = game.sizes | self.types.sizes(hidden.table.sizes[Axis.TYPE]) | self._shown_sizes
        return World(sizes, potentials, utilities, ())


class _Quantity(Cached):
    """A finite uncertain quantity as a node, which is certain once the type is known."""

    def __init__(self, name: str, types: TypeBatch) -> None:
        rule = types.sources.quantities[name]
        states = Array((name,), np.arange(len(rule.domain.states or ())))
        parents = scope(rule.shared.quantities[name], (Axis.TYPE,))
        super().__init__(name, parents, lambda: apply(lambda a, b: 1.0 * (a == b), states, types.value(name)))


class _Job(NamedTuple):
    """What a worker needs to take one batch through some steps."""

    solver: Solver
    steps: Steps
    beliefs: Expectations
    types: TypeBatch
    batching: Batching
    persistent: bool
    shown: tuple[str, ...]
    game: Game  # whose rules of hers tell types apart

    def run(
        self, stops: Sequence[int], final: bool, stays: bool, foreseen: Foreseen, batch: AReductions | int
    ) -> tuple[AReductions | None, dict[str, Tally | None], TypeClasses | None]:
        """Solve a batch up to the last of `stops`. One that was not kept goes through the others again."""
        if isinstance(batch, int):
            types = self.types if self.batching.individual else self.types.some(batch, self.batching.size)
            batch = AReductions(self.solver, self.steps, self.beliefs, types)
            for stop in stops[:-1]:
                deque(batch.advance(stop, foreseen), maxlen=0)
                batch.shed()
        tallies = {name: _tally(found, batch.types) for name, found in batch.advance(stops[-1], foreseen)}
        counted = final and self.persistent
        type_classes = _type_classes(self.game, batch.types, batch.strategies, self.shown) if counted else None
        if stays and not (self.batching.individual or batch.types.count == self.types.count):
            batch.shed()
        return batch if stays else None, tallies, type_classes


def _type_classes(
    game: Game, types: TypeBatch, moves: Mapping[str, Potential], shown: tuple[str, ...]
) -> TypeClasses | None:
    """The types merged into classes, or None if anything that tells them apart is not a table."""
    events = [event for event in game.events[DEFENDER].values() if event.typed]
    payoffs = {i: payoff for i, payoff in enumerate(game.payoffs[DEFENDER]) if payoff.rule.typed}
    strategies = {name: found for name, found in moves.items() if isinstance(found, Packed | ProbabilityTable)}
    tabulated = all(event.tabulated for event in events) and all(u.tabulated for u in payoffs.values())
    if len(strategies) < len(moves) or not tabulated:
        return None
    tables: dict[Hashable, Array] = {n: s.best if isinstance(s, Packed) else s.table for n, s in strategies.items()}
    tables |= {event.node: event.distribution({}, types) for event in events}
    tables |= {name: _Quantity(name, types).make() for name in shown}
    tables |= {i: payoff.rule.numbers({}, types) for i, payoff in payoffs.items()}
    return of_types(tables, types)


def _tally(solved: Solved, types: TypeBatch) -> Tally | None:
    if solved.choice is None:
        return None
    moves, choice = solved.potential.distribution({}), solved.choice
    moves = types.summed(moves) if Axis.TYPE in moves.dims else moves

    def total(flags: Array) -> Array:
        if Axis.TYPE in flags.dims:
            return types.summed(flags).reduce(np.sum, Axis.GROUP)
        return Array(flags.dims, flags.data * float(types.totals.sum()))

    visits, dearer = choice.visits if types.start == 0 else None, float(choice.dearer.data.mean())
    return Tally(moves, total(choice.tied), total(choice.surprised), visits, dearer)
