"""All of his types, solved a batch at a time, and the worlds that they make for her."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from baid.model.errors import LimitError
from baid.model.nodes import DEFENDER
from baid.solving import forecasts
from baid.solving.census import Census, joined
from baid.solving.conduct import Expectations
from baid.solving.game import Game
from baid.solving.mind import Foreseen, Mind
from baid.solving.solver import Solved, Solver, Steps, World
from baid.solving.types import Types
from reductions import room
from reductions.arrays import Array, Axis, Dim, apply
from reductions.chains import Visits
from reductions.contraction import contract
from reductions.policy import Packed
from reductions.potentials import Cached, Potential, Table, Values, normalised, scope
from reductions.workers import elsewhere, share


class Batching(NamedTuple):
    """`live` says that his policies cannot all be tables, so that the types stay in one batch for her to ask."""

    size: int
    cost: float  # for each type
    live: bool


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


class Crowd:
    """With `lasting`, each type's whole strategy is kept for step 4. `shown` quantities become nodes in her view."""

    def __init__(
        self,
        solver: Solver,
        steps: Steps,
        beliefs: Expectations,
        types: Types,
        batching: Batching,
        lasting: bool,
        shown: tuple[str, ...] = (),
    ) -> None:
        self.solver, self.steps, self.beliefs, self.types = solver, steps, beliefs, types
        self.batching, self.lasting, self.shown, self.game = batching, lasting, shown, solver.game
        self.his = self.game.structure.his_moves
        self.last = max((i + 1 for i, step in enumerate(steps) if step[0] in self.his), default=0)
        self.tallies: dict[str, Tally] = {}
        self.strategies: dict[str, Potential] = {}  # if live
        self.census: Census | None = None
        self._minds: Sequence[Mind | int] = range(0, types.count, types.count if batching.live else batching.size)
        self.totals, self._stops = types.totals, list[int]()

    def advance(self, stop: int, foreseen: Foreseen) -> list[str]:
        """Solve his steps before `stop`, for all types. Gives the decisions that this solved."""
        final, minds, parts = stop >= self.last, [], []
        job = _Job(
            self.solver, self.steps, self.beliefs, self.types, self.batching, self.lasting, self.shown, self.game
        )
        self._stops.append(min(stop, self.last))
        whole, seeds = self.batching.cost * self.types.count, isinstance(self._minds, range)
        cost = whole if final and seeds else whole / max(1, len(self.his))
        # Only seeds and sums are worth sending. With enough workers, it pays to start each pass from the seeds again.
        again = seeds and len(self._minds) > 1 and 2 * elsewhere(whole) > len(self.his)
        stays = self.batching.live or not (final or again)
        run = partial(job.run, tuple(self._stops), final, stays, foreseen)
        tallies: dict[str, Tally] = {}
        names: list[str] = []
        for mind, solved, census in share(run, self._minds, whole if again else cost, "types", stays or not seeds):
            names = list(solved)
            for name, tally in solved.items():
                if tally and tallies.setdefault(name, tally) is not tally:
                    tallies[name].add(tally)
            minds += [mind] if mind else []
            parts += [census] if census else []
            if len(parts) > 16 and sum(part.cells for part in parts[1:]) > parts[0].cells:
                parts = [self._joined(parts)]
        self.tallies |= tallies
        self.strategies = minds[0].strategies if self.batching.live else {}
        self._minds = [] if final else minds or self._minds
        self.census = self._joined(parts) if parts else None
        return names

    def recounted(self, game: Game) -> "Crowd":
        """A live crowd, merged into the classes that another game's rules of hers cannot tell apart."""
        crowd = copy.copy(self)
        crowd.game, crowd.lasting = game, True
        crowd.census = _census(game, self.types, self.types.shares(), self.strategies, self.shown)
        return crowd

    def _joined(self, parts: list[Census]) -> Census:
        if sum(part.cells for part in parts) > room.for_store():
            raise LimitError(
                f"His {self.types.count:,} types play too many different strategies to keep. "
                "Use fewer types, redraw=True, or more memory=."
            )
        return joined(parts)

    def forecast(self, name: str) -> list[Potential]:
        """A move of his as step 1 sees it: averaged over types on its own, unless she has intelligence of his type."""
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
            return forecasts.redrawn(self.strategies[name], self.types.shares().data)
        table = forecasts.averaged(name, self.tallies[name].moves, self.totals, self.game.allowed.get(name))
        return [Table(name, table.table.at(Axis.REPLICATE, 0), table.support)]

    def world(self, moves: Iterable[Potential]) -> World:
        """Her problem, with these potentials for his moves and each type on its own."""
        game, types = self.game, self.types
        hidden: list[Potential] = []
        if self.batching.live:
            hidden = [forecasts.type_potential(types.shares().data, with_strays=False)]
            hidden += [_Quantity(name, types) for name in self.shown]
        potentials = [*hidden, *game.potentials(DEFENDER, types), *moves]
        sizes = game.sizes | types.sizes() | self._shown_sizes
        return World(
            sizes, potentials, game.utilities(DEFENDER, types), (), self.batching.live and types.weights is None
        )

    @property
    def _shown_sizes(self) -> dict[Dim, int]:
        return {name: len(states) for name in self.shown if (states := self.game.domains[name].states)}

    def final_world(self) -> World:
        if not self.lasting:
            return self.world(potential for name in self.his for potential in self.forecast(name))
        if self.census is None:
            return self.world(self.strategies.values())
        game, tables = self.game, dict(self.census.tables)
        with_strays = self.types.weights is None
        for key, table in tables.items():
            stray = None
            if key in self.his:
                table = normalised(key, table) if table.data.dtype == bool else table
                stray = forecasts.strays(key, game.sizes[key], game.allowed.get(key))
            tables[key] = forecasts.followed_by_strays(table, stray) if with_strays else table
        hidden = forecasts.type_potential(self.census.weights, with_strays)
        potentials: list[Potential] = [hidden]
        potentials += [p for p in game.potentials(DEFENDER, self.types) if p.node not in tables]
        potentials += [Table(key, tables[key], game.allowed.get(key)) for key in tables if isinstance(key, str)]
        utilities = [Values(tables[i]) if i in tables else u for i, u in enumerate(game.payoffs[DEFENDER])]
        sizes = game.sizes | self.types.sizes(hidden.table.sizes[Axis.TYPE]) | self._shown_sizes
        return World(sizes, potentials, utilities, ())


class _Quantity(Cached):
    """A finite uncertain quantity as a node, which is certain once the type is known."""

    def __init__(self, name: str, types: Types) -> None:
        rule = types.sources.quantities[name]
        states = Array((name,), np.arange(len(rule.domain.states or ())))
        parents = scope(rule.shared.quantities[name], (Axis.TYPE,))
        super().__init__(name, parents, lambda: apply(lambda a, b: 1.0 * (a == b), states, types.value(name)))


class _Job(NamedTuple):
    """What a worker needs to take one batch through some steps."""

    solver: Solver
    steps: Steps
    beliefs: Expectations
    types: Types
    batching: Batching
    lasting: bool
    shown: tuple[str, ...]
    game: Game  # whose rules of hers tell types apart

    def run(
        self, stops: Sequence[int], final: bool, stays: bool, foreseen: Foreseen, batch: Mind | int
    ) -> tuple[Mind | None, dict[str, Tally | None], Census | None]:
        """To the last of `stops`. A batch that was not kept goes through the others again, from its seed."""
        if isinstance(batch, int):
            types = self.types if self.batching.live else self.types.some(batch, self.batching.size)
            batch = Mind(self.solver, self.steps, self.beliefs, types)
            for stop in stops[:-1]:
                batch.advance(stop, foreseen)
                batch.shed()
        solved, shares = batch.advance(stops[-1], foreseen), batch.types.shares()
        tallies = {name: _tally(found, shares, batch.types.start == 0) for name, found in solved.items()}
        counted = final and self.lasting
        census = _census(self.game, batch.types, shares, batch.strategies, self.shown) if counted else None
        if stays and not (self.batching.live or batch.types.count == self.types.count):
            batch.shed()
        return batch if stays else None, tallies, census


def _census(
    game: Game, types: Types, shares: Array, moves: Mapping[str, Potential], shown: tuple[str, ...]
) -> Census | None:
    """None, unless all that tells types apart is a table."""
    events = [event for event in game.events[DEFENDER].values() if event.typed]
    payoffs = {i: payoff for i, payoff in enumerate(game.payoffs[DEFENDER]) if payoff.rule.typed}
    strategies = {name: found for name, found in moves.items() if isinstance(found, Packed | Table)}
    tabulated = all(event.tabulated for event in events) and all(u.tabulated for u in payoffs.values())
    if len(strategies) < len(moves) or not tabulated:
        return None
    tables: dict[Hashable, Array] = {n: s.best if isinstance(s, Packed) else s.table for n, s in strategies.items()}
    tables |= {event.node: event.distribution({}, types) for event in events}
    tables |= {name: _Quantity(name, types).make() for name in shown}
    tables |= {i: payoff.rule.numbers({}, types) for i, payoff in payoffs.items()}
    return Census(tables, shares.data).merged()


def _tally(solved: Solved, shares: Array, first: bool) -> Tally | None:
    if solved.choice is None:
        return None
    moves, weights = solved.potential.distribution({}), shares.reduce(np.sum, Axis.GROUP)
    if Axis.TYPE in moves.dims:
        moves = contract([moves, shares], {*moves.dims, Axis.GROUP} - {Axis.TYPE})

    def total(flags: Array) -> Array:
        return contract([flags, weights], set(flags.dims) - {Axis.TYPE})

    choice = solved.choice
    visits, dearer = choice.visits if first else None, float(choice.dearer.data.mean())
    return Tally(moves, total(choice.tied), total(choice.surprised), visits, dearer)
