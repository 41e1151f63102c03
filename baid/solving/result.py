"""Steps 1 to 4 of the solution, for one set of types."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from baid.compiling.game import Game
from baid.compiling.types import Types
from baid.model.nodes import DEFENDER
from baid.solving.d_reduction import Response, best_response
from baid.solving.induction import Solved, Solver, Walk, World
from baid.solving.level_k import Hierarchy
from baid.solving.plan import Outline
from baid.solving.population import Population
from reductions.core.arrays import Dim, Dims, Env
from reductions.core.potentials import Potential
from reductions.elimination.forward import Past, Summary
from reductions.runtime import memory, prng

_MOST_SHOWN = 2**16  # types whose uncertain quantities are kept for simulated plays


class Outcome:
    """`first` holds her policies of step 1, and `policies` those that she is advised to play in `world`."""

    _pasts: Mapping[tuple[Potential, ...], Past | None] = {}

    def __init__(self, solver: Solver, outline: Outline, types: Types) -> None:
        self.solver, self.outline, self.types, self.game = solver, outline, types, solver.game
        self.levels = Hierarchy(solver, types, outline.batching)
        self.population = Population(
            solver, solver.order.steps, self.levels.beliefs, types, outline.batching, outline.persistent
        )
        self.first = self._step_one()
        self.world = self.population.final_world()
        start = {name: found.potential for name, found in self.first.items()}
        response = best_response(solver, self.world, start) if outline.repeats else Response(self.first)
        self.policies, self.controller, self.effort = response
        if types.weights is None and outline.searches:
            # A search fits itself to the types that it is tried on, so its answer is reported on others.
            self.report_on(types.others(prng.key(types.seed, "report"), types.count))
        self._worlds: dict[tuple[str, ...], World] = {(): self.world}

    def report_on(self, types: Types) -> None:
        """Keep her policies, and answer all questions on other types."""
        self.types, self.population = types, self.replayed(types, self.outline.persistent)
        self.world = self.population.final_world()
        self._worlds = {(): self.world}

    def replayed(
        self,
        types: Types,
        persistent: bool,
        individual: bool = False,
        shown: tuple[str, ...] = (),
        game: Game | None = None,
    ) -> Population:
        """His problem solved again for some types, with all that he foresees as it was. `game` tells types apart."""
        batching = self.outline.batching._replace(individual=individual or self.outline.batching.individual)
        population = Population(
            self.solver, self.solver.order.steps, self.levels.beliefs, types, batching, persistent, shown
        )
        population.game = game or self.game
        population.advance(population.last, self.foreseen)
        return population

    def _step_one(self) -> dict[str, Solved]:
        """His steps wait until she needs them, so that as few passes as possible go over the types."""
        structure, steps, population = self.game.structure, self.solver.order.steps, self.population
        walk = Walk(self.solver, population.world([]), steps, structure.decisions)
        self.foreseen: dict[str, list[Potential]] = {}
        solved: dict[str, Solved] = {}
        waiting, finished = DEFENDER, False  # the attacker whose steps wait, if any do

        def catch_up(stop: int) -> bool:
            names = population.advance(stop, self.foreseen)
            walk.install(potential for name in names for potential in population.forecast(name))
            self.foreseen |= {name: population.foreseen(name) for name in names if structure.attackers[1:]}
            return stop >= population.last

        for i, step in enumerate(steps):
            agent = structure.decisions[step[0]].agent
            if agent == DEFENDER and i >= population.last and self.outline.repeats and structure.recall:
                continue
            if waiting not in (DEFENDER, agent):
                finished = catch_up(i)
            waiting = agent
            if agent == DEFENDER:
                solved |= walk.settle(step, self.solver.reduction)
                self.foreseen |= {name: [solved[name].potential] for name in step}
        if not finished and (waiting != DEFENDER or population.persistent):
            catch_up(len(steps))
        return solved

    @cached_property
    def methods(self) -> dict[str, str]:
        hers = {
            name: found.reduction.method.name if found.reduction else "exact" for name, found in self.policies.items()
        }
        return {name: hers.get(name) or self.solver.pinned[name] for name in self.game.structure.decisions}

    @cached_property
    def anticipated(self) -> list[str]:
        """Her decisions at which he counts on the policy of step 1."""
        believed, decisions = self.game.structure.believed, self.game.structure.decisions
        relied = {
            node
            for name in self.population.his
            for problem in (*self.outline.first[name].folds, self.outline.first[name].reduction.problem)
            for potential in problem.potentials
            for node in (potential.covers if isinstance(potential, Summary) else [potential.node])
            if (belief := believed[decisions[name].agent].get(str(node))) is None or belief.anticipates
        }
        hers = self.game.structure.moves(DEFENDER)
        return [name for name in hers if name in relied and name in self.first]

    @cached_property
    def compared(self) -> dict[Potential, Any]:
        """The comparison of her options behind each policy, once something has asked for it."""
        return {}

    @property
    def one_attacker_plays(self) -> bool:
        """Whether one type makes all his moves in a play."""
        return self.outline.persistent or len(self.population.his) < 2 or self.types.count == 1

    def showing(self, quantities: tuple[str, ...]) -> World:
        """Her world with some finite uncertain quantities as nodes. His problem is solved again, on the same types."""
        if quantities not in self._worlds:
            self._worlds[quantities] = self.replayed(self.types, persistent=True, shown=quantities).final_world()
        return self._worlds[quantities]

    @cached_property
    def unmerged(self) -> Population:
        """The first types, each on its own."""
        if self.outline.batching.individual:
            return self.population
        most = min(_MOST_SHOWN, max(64, int(memory.for_store() / self.outline.cells)))
        return self.alone(self.types.some(0, self.types.count if self.types.weights is not None else most))

    def alone(self, types: Types) -> Population:
        """The strategies of some types, each on its own."""
        return self.replayed(types, persistent=False, individual=True)

    def past(self, world: World) -> Past | None:
        """Of a world with her policies in it. The last two are kept, since questions come in runs."""
        key = tuple(world.potentials)
        if key not in self._pasts:
            found = self.solver.past({potential.node: potential for potential in key}, world.sizes)
            self._pasts = dict([*self._pasts.items()][-1:]) | {key: found}
        return self._pasts[key]

    def played(self, given: Env, forced: Dims) -> tuple[list[Potential], dict[Dim, int]]:
        """Her policies as potentials, and the sizes of any nodes that those add."""
        if self.controller:
            return self.controller.potentials(given, forced)
        return [found.potential for found in self.policies.values()], {}
