"""Her best response in a changed diagram, against an attacker who plays as he did before."""

import copy
from typing import TYPE_CHECKING

import numpy as np

from baid.model.nodes import DEFENDER
from baid.solving.crowd import Crowd
from baid.solving.defence import Response, best_response
from baid.solving.game import Game
from baid.solving.mind import Foreseen
from baid.solving.outcome import Outcome
from baid.solving.solver import Solver
from baid.solving.types import Types

if TYPE_CHECKING:
    from baid.analysis.again import Study


class _Settled(Crowd):
    """A crowd that is solved already, and only tells of its steps as they come due."""

    def __init__(self, crowd: Crowd) -> None:
        vars(self).update(vars(crowd))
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
        scored = self.crowd = self._moved(study, old.types)
        open_ = self.game.structure.moves(DEFENDER)
        apart = apart or any(not self.game.domains[name].space.listed for name in open_)
        if apart and study.others is not old.types:
            self.crowd = self._moved(study, study.others)
        if replay:
            self.crowd = _Settled(self.crowd)
            self.first = self._step_one()
            self.expected = all(_same(self, old, name) for name in old.anticipated)
            if not self.expected:
                return
        self.world = self.crowd.final_world()
        start = {
            name: (self.first if replay else old.policies)[name].potential
            for name in open_
            if not self.game.structure.recall
        }
        done = replay and not self.outline.repeats
        response = Response(self.first) if done else best_response(solver, self.world, start)
        if self.crowd.types is not scored.types:
            self.world = scored.final_world()
            if response.controller:  # it holds only the histories of the types that it was made for
                response = best_response(solver, self.world, start)
        self.crowd, (self.policies, self.controller, self.effort) = scored, response
        self._worlds = {(): self.world}

    def _moved(self, study: "Study", types: Types) -> Crowd:
        """Their crowd in her new world. Its classes are stale if her rules now tell types apart in other ways."""
        stale = _typed(self.game) != _typed(study.game)
        if stale and not self.outline.batching.live:
            return study.crowd(types, game=self.game)
        crowd = copy.copy(study.outcome.crowd if types is study.outcome.types else study.other_crowd)
        crowd.game = self.game
        if stale:
            crowd.lasting, crowd.census = True, None
        return crowd


def _typed(game: Game) -> list[object]:
    events = [event for event in game.events[DEFENDER].values() if event.typed]
    return [*events, *((i, payoff) for i, payoff in enumerate(game.payoffs[DEFENDER]) if payoff.rule.typed)]


def _same(new: Outcome, old: Outcome, name: str) -> bool:
    a, b = new.first[name].choice, old.first[name].choice
    return bool(a and b and a.best.sizes == b.best.sizes and np.array_equal(a.best.on(b.best.dims), b.best.data))
