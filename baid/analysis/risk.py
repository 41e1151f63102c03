"""The distribution of a number when she follows her policy, and the parts of her expected utility."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from baid.analysis.readings import Asking, read
from baid.model.errors import ModelError, check_node
from baid.model.nodes import DEFENDER, Utility
from baid.model.rules import Rule, as_rule
from baid.model.structure import upstream
from baid.solving.answers import Estimate
from baid.solving.compiled import Compiled
from baid.solving.factors import Payoff
from baid.solving.outcome import Outcome
from baid.solving.plays import simulate
from reductions.arrays import Array, Axis, Dim, Env
from reductions.potentials import Factor
from reductions.responses import Total

_MOST_PLAYS, _FEWEST_PLAYS, _WORK = 2**15, 2**12, 2e9
_MOST_CELLS = 2**16  # of a joint distribution that is listed
_MOST_SUMMED = 2**20  # joint states of the finite nodes that a function is summed over


def breakdown(outcome: Outcome, given: Mapping[str, Any]) -> dict[str, Estimate]:
    """The expectation of each of her utility nodes, each in a world of only the nodes that can bear on it."""
    query, structure, found = Asking(outcome, given), outcome.game.structure, {}
    world, causes = outcome.showing(query.quantities), structure.graph.predecessors
    common = upstream([*structure.decisions, *given], causes)
    for node, term in zip(outcome.game.payoffs[DEFENDER], world.utilities):
        own = upstream([node.name], causes)
        potentials = [p for p in world.potentials if p.node in own or p.node in common or p.node not in structure.nodes]
        query.world, query.terms = world._replace(potentials=potentials), [term]
        found[node.name] = read(query).estimate
    return found


class _Function(Total):
    """A function of the sum of some factors."""

    def __init__(self, terms: Sequence[Factor], function: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        super().__init__(terms)
        self.function, self.cost = function, self.cost + 1

    def at(self, env: Env) -> Array:
        total = super().at(env)
        return Array(total.dims, 1.0 * self.function(total.data))


def _rules(outcome: Outcome, node: Any) -> tuple[str, list[Compiled], bool]:
    """The name of what is asked about, the rules whose sum it is, and whether its low values are her bad ones."""
    game, nodes = outcome.game, outcome.game.structure.nodes
    if node is None:
        return "her utility", [payoff.rule for payoff in game.payoffs[DEFENDER]], True
    rule = Rule(lambda value: value, [node]) if isinstance(node, str) else as_rule(node, None, "The rule of a profile")
    for name in rule.parents:
        check_node(name, nodes)
        if isinstance(found := nodes[name], Utility):
            if name != node:
                raise ModelError(f"The rule of a profile names the utility {name!r}. Ask for that by its name.")
            return name, [u.rule for u in game.payoffs[found.agent] if u.name == name], found.agent == DEFENDER
    domain = game.domains[node] if isinstance(node, str) else None
    if domain and (domain.items or (domain.states is not None and not domain.numeric)):
        raise ModelError(
            f"{node!r} is not a number, so it has no mean or quantiles. Give a rule that makes a number of it, as in "
            f"risk_profile(lambda {node}: ...){'' if domain.items else ', or use solution.forecast'}."
        )
    if rule.simulates or not rule.is_function:
        raise ModelError(f"A risk profile is of a node's name, or of a function of nodes without rng, not {node!r}.")
    name = node if domain else getattr(rule.function, "__name__", "<lambda>")
    name = name.replace("<lambda>", f"f({', '.join(rule.parents)})")
    return name, [Compiled(name, rule, "The rule of a profile", None, game)], False


class Distribution:
    """`values`, in order, have `probabilities`. They are all that can happen if `exact`, and else simulated plays.

    `tail` is the side that `cvar` takes for the bad one: "lower" for a utility of hers, and else "upper".
    """

    def __init__(self, outcome: Outcome, node: Any, given: Mapping[str, Any], revealed: bool = False) -> None:
        self.name, rules, lower = _rules(outcome, node)
        self.tail = "lower" if lower else "upper"
        self._query = query = Asking(outcome, given, revealed=revealed)
        self._typed = any(rule.typed for rule in rules)
        self._terms = [Payoff(rule, outcome.unmerged.types if rule.typed else None) for rule in rules]
        if self._typed:
            if not outcome.outline.lasting and outcome.game.structure.his_moves[1:] and outcome.outline.redraw:
                raise ModelError(f"{self.name!r} depends on his type, and with redraw=True each move has a new one.")
            query.among(outcome.unmerged)
        self._total = _Function(self._terms)
        cost = sum(solved.potential.cost for solved in outcome.policies.values())
        self._plays = int(np.clip(_WORK / max(cost, 1), _FEWEST_PLAYS, _MOST_PLAYS))
        sizes = (query.world or outcome.world).sizes
        self.exact = math.prod(sizes.get(dim, math.inf) for dim in self._total.parents) <= _MOST_CELLS
        self._vast = math.prod(sizes.get(dim, 1) for dim in self._total.parents) > _MOST_SUMMED
        values, weights = self._listed(sizes) if self.exact else self._simulated()
        self.values, inverse = np.unique(values[weights > 0], return_inverse=True)
        self.probabilities = np.bincount(inverse, weights[weights > 0]) / weights.sum()

    def _listed(self, sizes: Mapping[Dim, int]) -> tuple[np.ndarray, np.ndarray]:
        query = self._query
        shape = {dim: sizes[dim] for dim in self._total.parents if dim not in query.env}
        mass = query.sums(query.problem(tuple(shape), False), {})[0].mass.at(Axis.REPLICATE, 0)
        query.check_possible(mass)
        return self._total.at(query.env).filled(shape).ravel(), mass.filled(shape).ravel()

    def _simulated(self) -> tuple[np.ndarray, np.ndarray]:
        plays = simulate(self._query.outcome, self._query, self._plays, None if self._typed else self._total.parents)
        return self._total.at(plays).by_row(self._plays), np.ones(self._plays)

    def _expected(self, function: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        query = copy.copy(self._query)
        query.terms = [_Function(self._terms, function)]
        if self._vast:
            query.outcome = _drawing_all(query)
        return read(query).estimate

    @cached_property
    def mean(self) -> Estimate:
        query = copy.copy(self._query)
        query.terms = self._terms
        return read(query).estimate

    def exceedance(self, threshold: float) -> Estimate:
        """The probability of a value above `threshold`."""
        if not isinstance(threshold, Real) or math.isnan(threshold):
            raise ValueError(f"threshold must be a number, not {threshold!r}.")
        return self._expected(lambda values: values > threshold)

    def inverse(self, level: float) -> float:
        return float(self.values[np.searchsorted(np.cumsum(self.probabilities)[:-1], level - 1e-12)])

    def quantile(self, level: float) -> Estimate:
        """The least value that is not exceeded with probability `level`."""
        value = self.inverse(_checked(level))
        # The error of the probability at this value is carried through the inverse of the distribution function.
        error = math.hypot(
            self.exceedance(value).stderr, (not self.exact) * math.sqrt(level * (1 - level) / self._plays)
        )
        return Estimate(value, (self.inverse(level + 2 * error) - self.inverse(level - 2 * error)) / 4)

    def cvar(self, level: float = 0.95, tail: str | None = None) -> Estimate:
        """The mean of the worst `1 - level` of outcomes, which lie in the "upper" or the "lower" `tail`."""
        if tail not in (None, "upper", "lower"):
            raise ValueError(f"tail must be 'upper' or 'lower', not {tail!r}.")
        sign, rest = 1 if (tail or self.tail) == "upper" else -1, 1 - _checked(level)
        if not rest:
            raise ValueError("level must be below 1, or the tail is empty.")
        # An error in the edge of the tail changes this formula only to second order.
        edge = self.inverse(level if sign > 0 else rest)
        excess = self._expected(lambda values: np.maximum(sign * (values - edge), 0))
        return Estimate(edge + sign * excess.value / rest, excess.stderr / rest)

    @property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The exceedance curve: `values`, and the probability of more than each."""
        return self.values, np.append(np.cumsum(self.probabilities[:0:-1])[::-1], 0.0)


def _drawing_all(query: Asking) -> Outcome:
    """The solution, set to answer as APS does: by drawing the finite nodes too, where it would sum over them."""
    query.outcome.showing(query.quantities)  # so that he is not solved again by the other method
    outcome = copy.copy(query.outcome)
    outcome.solver = replace(outcome.solver, method="aps")
    return outcome


def _checked(level: float) -> float:
    if not isinstance(level, Real) or not 0 <= level <= 1:
        raise ValueError(f"level must be a probability, such as 0.95, not {level!r}.")
    return level
