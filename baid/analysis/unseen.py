"""Her best response in a changed diagram, against an attacker who plays as he did before."""

import copy
from typing import TYPE_CHECKING

import numpy as np

from baid.compiling.game import Game
from baid.compiling.types import Types
from baid.model.nodes import DEFENDER
from baid.solving.a_reduction import Foreseen
from baid.solving.d_reduction import Response, best_response
from baid.solving.induction import Solver
from baid.solving.population import Population
from baid.solving.result import Outcome

if TYPE_CHECKING:
    from baid.analysis.resolve import Study


class _Settled(Population):
    """A population that is solved already, and only tells of its steps as they come due."""

    def __init__(self, population: Population) -> None:
        vars(self).update(vars(population))
        self._told = 0

    def advance(self, stop: int, foreseen: Foreseen) -> list[str]:
        steps, self._told = self.steps[self._told : stop], stop
        return [name for step in steps for name in step if name in self.his]


class Unseen(Outcome):
    """With `apart`, she plans on other types than those that score her.

    With `replay`, her steps of step 1 are taken again, and `expected` says whether he still anticipates the same.
    """

    def __init__(self, study: "Study", solver: Solver, apart: bool = False, replay: bool = False) -> None:
        old = study.outcome
        self.solver, self.game, self.outline, self.levels = solver, solver.game, old.outline, old.levels
        self.types, self.first, self.foreseen, self.expected = old.types, old.first, old.foreseen, True
        scored = self.population = self._moved(study, old.types)
        open_ = self.game.structure.moves(DEFENDER)
        apart = apart or any(not self.game.domains[name].space.listed for name in open_)
        if apart and study.others is not old.types:
            self.population = self._moved(study, study.others)
        if replay:
            self.population = _Settled(self.population)
            self.first = self._step_one()
            self.expected = all(_same(self, old, name) for name in old.anticipated)
            if not self.expected:
                return
        self.world = self.population.final_world()
        start = {
            name: (self.first if replay else old.policies)[name].potential
            for name in open_
            if not self.game.structure.recall
        }
        done = replay and not self.outline.repeats
        response = Response(self.first) if done else best_response(solver, self.world, start)
        if self.population.types is not scored.types:
            self.world = scored.final_world()
            if response.controller:  # it holds only the histories of the types that it was made for
                response = best_response(solver, self.world, start)
        self.population, (self.policies, self.controller, self.effort) = scored, response
        self._worlds = {(): self.world}

    def _moved(self, study: "Study", types: Types) -> Population:
        """Their population in her new world. Its classes are stale if her rules now tell types apart in other ways."""
        stale = _typed(self.game) != _typed(study.game)
        if stale and not self.outline.batching.individual:
            return study.population(types, game=self.game)
        population = copy.copy(study.outcome.population if types is study.outcome.types else study.other_population)
        population.game = self.game
        if stale:
            population.persistent, population.type_classes = True, None
        return population


def _typed(game: Game) -> list[object]:
    events = [event for event in game.events[DEFENDER].values() if event.typed]
    return [*events, *((i, payoff) for i, payoff in enumerate(game.payoffs[DEFENDER]) if payoff.rule.typed)]


def _same(new: Outcome, old: Outcome, name: str) -> bool:
    a, b = new.first[name].choice, old.first[name].choice
    return bool(a and b and a.best.sizes == b.best.sizes and np.array_equal(a.best.on(b.best.dims), b.best.data))
