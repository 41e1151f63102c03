"""Probabilities and expected utilities when she follows her policy."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from baid.model.errors import LimitError, ModelError, check_node, situation
from baid.model.nodes import DEFENDER, Uncertain, Utility
from baid.solving.crowd import Crowd
from baid.solving.factors import Called
from baid.solving.forecasts import stray_moves, with_strays
from baid.solving.outcome import Outcome
from baid.solving.solver import MOST_COST, World
from reductions import noise
from reductions.arrays import Array, Axis, Dim, Dims, Env, Span, apply
from reductions.estimates import GROUPS, Estimates, coarseness, estimates, replicated, sample
from reductions.evaluation import Sums, evaluate
from reductions.planning import Problem, plan
from reductions.potentials import Factor, Potential, scope

_WORK = 1e8  # multiplications that a sampled answer may take, unless that leaves too few draws
_MOST_DRAWS, _FEW_DRAWS, _FEWEST_DRAWS = 2**17, 2**10, 2**8
_MOST_EXACT, _MOST_ASKED = 3e9, 2e10  # that are summed where draws are far cheaper: by "auto", and by another method


def not_finite(name: str) -> ModelError:
    return ModelError(f"{name!r} is not finite, so it has no probabilities. Read it from solution.sample(n).")


class Forced(Potential):
    """A node that is set from outside. Its mask keeps the situations where that is `allowed`, or where it is not."""

    def __init__(self, node: Dim, support: Factor | None, allowed: bool = True) -> None:
        self.node, self.mask, self.allowed = node, support, allowed
        self.parents = scope(support.parents, without=node) if support else ()

    def probability(self, env: Env) -> Array:
        mask = self.mask.at(env) if self.mask else Array((), True)
        return Array(mask.dims, 1.0 * (mask.data == self.allowed))


class Query:
    """In `given`, her own decisions are forced and all else is conditioned on. `about` names what will be asked."""

    work = _WORK

    def __init__(self, outcome: Outcome, given: Mapping[str, Any], about: tuple[str, ...] = ()) -> None:
        self.outcome, self.game, self.given = outcome, outcome.game, dict(given)
        for name in (*about, *given):
            self._check(name)
        self.env: dict[Dim, Array] = {name: self.game.domains[name].encode(name, v) for name, v in given.items()}
        self.world: World | None = None  # to ask in, in place of the solved one
        self.quantities = tuple(sorted({name for name in (*about, *given) if name in self.game.quantities}))

    def _check(self, name: str) -> None:
        nodes = self.game.structure.nodes
        check_node(name, nodes)
        if isinstance(nodes[name], Utility):
            raise ModelError(f"{name!r} is a utility. Read it from solution.sample(n).")
        if isinstance(nodes[name], Uncertain) and self.game.domains[name].states is None:
            raise not_finite(name)

    def among(self, crowd: Crowd) -> None:
        """Ask about these types, each on its own, in place of the solved ones."""
        crowd = copy.copy(crowd)
        crowd.shown = self.quantities
        self.world = crowd.world(crowd.strategies.values())

    def completed(self, world: World, forced: Mapping[Dim, Potential]) -> World:
        """The world with her policies in it, but for the decisions that are given or `forced`."""
        world = self.world._replace(utilities=world.utilities) if self.world else world
        hers = self.game.structure.moves(DEFENDER)
        found = {potential.node: potential for potential in world.potentials}
        played, sizes = self.outcome.played(self.env, tuple(forced))
        found |= {potential.node: potential for potential in played}
        for name in self.given:
            potential = found.get(name)
            # A simulated value has no likelihood, and needs none once its parents are given too.
            simulated = isinstance(potential, Called) and potential.rule.rule.simulates and not potential.listed
            if name in hers or (simulated and set(found[name].parents[:-1]) <= set(self.given)):
                found[name] = Forced(name, self.game.allowed.get(name))
        return world._replace(sizes={**world.sizes, **sizes}, potentials=list({**found, **forced}.values()))

    def problem(self, keep: Dims, valued: bool, forced: Mapping[Dim, Potential] | None = None) -> Problem:
        world = self.outcome.showing(self.quantities)
        world = self.completed(world if valued else world._replace(utilities=()), forced or {})
        if not (valued or self.outcome.controller or any(isinstance(p, Forced) for p in world.potentials)):
            past = self.outcome.past(world)
            if found := past and past.about(scope(keep, tuple(self.env)), world.sampled):
                return found
        view = self.outcome.solver.view(world, dict.fromkeys((*keep, *self.env), 0))
        view.advance(0)
        return view.remainder((*keep, *self.env))

    def sums(self, problem: Problem, at: Env, most: int = _MOST_DRAWS) -> tuple[Sums, int]:
        """Sums along REPLICATE, and the number of draws behind them."""
        unlisted = {p.node for p in problem.potentials if not p.listed} & set(problem.keep) - {*self.env, *at}
        env = {**self.env, **at, **{node: Span(node, 0, problem.sizes[node]) for node in unlisted}}
        return measure(self.outcome, problem, env, most, self.work)

    def _answer(self, keep: Dims, valued: bool, at: Env, forced: Mapping[Dim, Potential]) -> tuple[Problem, Sums, int]:
        """Where his types are solved on demand, no table holds stray ones, so they are played apart and mixed in."""
        problem, outcome = self.problem(keep, valued, forced), self.outcome
        sums, draws = self.sums(problem, at)
        if outcome.showing(self.quantities).sampled:
            moves: dict[Dim, Potential] = {
                name: stray_moves(self.game.uniform[name]) for name in outcome.crowd.his if name not in self.env
            }
            stray = self.sums(self.problem(keep, valued, {**moves, **forced}), at, GROUPS)[0]
            sums = Sums(*(with_strays(ours, theirs, outcome.types.count) for ours, theirs in zip(sums, stray)))
        return problem, sums, draws

    def chances(self, nodes: Dims, forced: Mapping[Dim, Potential] | None = None) -> Estimates:
        """The joint probabilities of finite nodes."""
        keep = tuple(node for node in nodes if node not in self.env)
        problem, sums, draws = self._answer(keep, False, {}, forced or {})
        mass = sums.mass
        for node in nodes:
            states = Span(node, 0, problem.sizes[node])
            mass = apply(lambda mass, states, given: mass * (states == given), mass, states, self.env.get(node, states))
        found = estimates(Sums(mass.reduce(np.sum, *nodes), mass, mass))
        self.check_possible(found.mass)
        uncertain = Array(found.value.dims, (found.value.data > 0) * (found.value.data < 1) / max(draws, 1))
        return found._replace(floor=apply(np.maximum, found.floor, uncertain)) if draws else found

    def values(self, keep: Dims, at: Env, forced: Mapping[Dim, Potential] | None = None) -> tuple[Sums, Array]:
        """Sums for her whole utility, and the least standard error that their draws can claim."""
        problem, sums, draws = self._answer(keep, True, at, forced or {})
        self.check_possible(sums.mass.at(Axis.REPLICATE, 0))
        if not draws or problem.paired:
            return sums, Array((), 0.0)
        env = {**self.env, **at}
        coarse = coarseness(problem, env, self.outcome.solver.seed, draws_all(self.outcome, problem, env))
        return sums, Array(coarse.dims, coarse.data / draws)

    def check_possible(self, mass: Array) -> None:
        if not mass.data.any():
            sampled = " None of the sampled types gets there." * (self.outcome.types.weights is None)
            raise ModelError(
                f"The given situation is impossible: it has probability 0{situation(self.given)}.{sampled} "
                "Decisions of hers that are not given follow her policy."
            )


def draws_all(outcome: Outcome, problem: Problem, env: Env) -> bool:
    if outcome.solver.method == "aps" and all(p.cost < 1e3 and (p.listed or p.streams) for p in problem.potentials):
        return True
    planned = plan(problem, {**env, **sample(problem, 0, _FEW_DRAWS, GROUPS)})
    drawn = plan(problem, {**env, **sample(problem, 0, _FEW_DRAWS, GROUPS, True)}, True)
    return planned.cost > max(_MOST_EXACT if outcome.solver.method == "auto" else _MOST_ASKED, 64 * drawn.cost)


def measure(
    outcome: Outcome, problem: Problem, env: Env, draws: int = _MOST_DRAWS, work: float = _WORK
) -> tuple[Sums, int]:
    """Evaluate on draws that took no part in any choice. Gives their means along REPLICATE, and the number of draws."""
    draw_all, seed = draws_all(outcome, problem, env), noise.key(outcome.solver.seed, "report")
    while True:
        randomness = sample(problem, seed, draws, GROUPS, draw_all)
        planned = plan(problem, {**env, **randomness}, draw_all)
        if planned.cost <= work * (1 if draws > _FEW_DRAWS else 10) or draws <= _FEWEST_DRAWS or not randomness:
            break
        draws //= 2
    if planned.cost > MOST_COST:
        raise LimitError("This question is too large to answer. Ask about fewer options or nodes at a time.")
    sums = replicated(evaluate(problem, {**env, **randomness}, draw_all))
    if randomness:
        sums = Sums(*(Array(array.dims, array.data / randomness[Axis.DRAW].data.size) for array in sums))
    return sums, draws if any(p.streams and p.node in planned.drawn for p in problem.potentials) else 0
