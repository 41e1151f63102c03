"""Her final best response within the limits that she requires, and what those limits come to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from baid.analysis.limits.caps import Cap, CappedSolver, Term, cap_of, expectation
from baid.analysis.limits.lagrangian import Lagrangian
from baid.analysis.limits.one_shot import OneShot
from baid.analysis.limits.sequence_form import SequenceForm
from baid.analysis.risk import Distribution
from baid.model.errors import ModelError
from baid.model.measures import CVaR, Exceedance, Mean, Measure, Quantile, Requirement
from baid.model.nodes import DEFENDER
from baid.queries import optimality
from baid.queries.answers import Estimate
from baid.solving.result import Outcome

_MOST_EDGES = 64  # values at which a tail may start, up to which each is tried
_MOST_STEPS = 8  # of moving the edge of a tail to where the last policy has it
_SETTLED = 0.01  # the share of what her limits cost, under which the gain of such a step is the last


class Unattainable(ModelError):
    """No policy meets her limits."""


def measured(profile: Distribution, measure: Measure) -> Estimate:
    """A measure of a node's distribution."""
    match measure:
        case Exceedance():
            return profile.exceedance(measure.threshold)
        case Quantile():
            return profile.quantile(measure.level)
        case CVaR():
            return profile.cvar(measure.level)
    return profile.mean


def measure_of(outcome: Outcome, measure: Measure, given: Mapping[str, Any] | None = None) -> Estimate:
    return measured(Distribution(outcome, measure.node, given or {}, tails=False), measure)


class Limits:
    """Her best responses to the attacker of an `outcome`, in which she had no limits."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self._known = outcome, dict[object, Estimate]()

    @cached_property
    def _solver(self) -> CappedSolver:
        outcome = self.outcome
        if any(d.prescribed for d in outcome.game.structure.decisions.values() if d.agent == DEFENDER):
            raise ModelError("A limit binds a policy that takes one option in each situation. Solve without commit=.")
        return next((way for way in (SequenceForm(outcome), OneShot(outcome)) if way.fits), None) or Lagrangian(outcome)

    def met(self) -> Outcome:
        """The outcome in which she meets all her requirements. He goes on as he did."""
        structure = self.outcome.game.structure
        binding = structure.requirements and structure.moves(DEFENDER)
        return self.within(structure.requirements) if binding else self.outcome

    def within(self, requirements: Sequence[Requirement]) -> Outcome:
        """Her best policy that meets them all, or else an error that says how near she can come."""
        caps = self._caps(requirements, self.outcome)
        if all(cap.holds(self._expected(self.outcome, cap.term).value) for cap in caps):
            return self.outcome
        if found := self._best(requirements):
            return found
        for requirement in requirements:
            value = self.measure(self.safest(requirement), requirement.measure, requirement.sign)
            if len(requirements) == 1 or requirement.sign * (value.value - requirement.limit) > 0:
                extreme = "least" if requirement.sign > 0 else "most"
                raise Unattainable(f"No policy keeps {requirement}. The {extreme} that she can attain is {value:.4g}.")
        raise Unattainable(f"No policy was found that keeps {' and '.join(map(str, requirements))}. Each alone can be.")

    def utility(self, outcome: Outcome) -> Estimate:
        """Her expected utility in an outcome that this gave."""
        return self._expected(outcome)

    def measure(self, outcome: Outcome, measure: Measure, sign: int) -> Estimate:
        """A measure in an outcome that this gave, which was limited from the side of `sign`."""
        if not isinstance(measure, Mean | Exceedance):
            return measure_of(outcome, measure)
        value, stderr = self._expected(outcome, cap_of(self.outcome, Requirement(measure, sign, 0.0)).term)
        return Estimate(sign * value, stderr)

    def _expected(self, outcome: Outcome, term: Term | None = None) -> Estimate:
        """The expectation of a term or of her utility, which is kept, since many limits may give one outcome."""
        if (key := (outcome, term and term.key)) not in self._known:
            self._known[key] = self._solver.expected(outcome, term)
        return self._known[key]

    def _caps(self, requirements: Sequence[Requirement], like: Outcome) -> list[Cap]:
        """The caps of some requirements, with each tail starting where it does in the outcome `like`."""
        return [cap_of(self.outcome, requirement, _edge(like, requirement)) for requirement in requirements]

    def _edges(self, requirement: Requirement) -> list[float] | None:
        """All the values at which a requirement's tail can start, if they are few."""
        if not isinstance(requirement.measure, CVaR):
            return [0.0]
        domain = self.outcome.game.domains.get(requirement.measure.node)
        edges = [float(x) for x in domain.column] if domain and domain.states and domain.numeric else None
        return edges if edges and len(edges) <= _MOST_EDGES else None

    def _best(self, requirements: Sequence[Requirement]) -> Outcome | None:
        edges = list(map(self._edges, requirements))
        if math.prod(len(some) if some else math.inf for some in edges) <= _MOST_EDGES:
            capped = (
                list(map(cap_of, [self.outcome] * len(at), requirements, at)) for at in product(*filter(None, edges))
            )
            return _best_of([outcome for caps in capped if (outcome := self._solver.best(caps))])
        starts = self.outcome, *(self.safest(r) for r in requirements if isinstance(r.measure, CVaR))
        return _best_of([replace(step, gap=math.inf) for like in starts for step in self._ascent(requirements, like)])

    def _ascent(self, requirements: Sequence[Requirement], like: Outcome) -> list[Outcome]:
        """Ever better outcomes, each with its tails capped from where they start in the last.

        With a continuous decision that only creeps up to a limit, so after two steps the edges are aimed ahead.
        """
        steps, worth, aims = list[Outcome](), -math.inf, True
        for _ in range(_MOST_STEPS):
            aimed = aims and len(steps) > 1
            edges = [_aimed_edge(steps[-2], like, r) if aimed else _edge(like, r) for r in requirements]
            better = self._solver.best([cap_of(self.outcome, r, edge) for r, edge in zip(requirements, edges)])
            if better and (gain := (gained := expectation(better).value) - worth) > 0:
                like, worth, steps = better, gained, [*steps, better]
                if aimed and gain <= _SETTLED * (self.utility(self.outcome).value - worth):
                    break
            elif aimed and edges != [_edge(like, r) for r in requirements]:
                aims = False
            else:
                break
        return steps

    def safest(self, requirement: Requirement) -> Outcome:
        """The policy that takes a requirement's measure furthest to its allowed side, whatever that costs."""
        (measure, sign, _), best = requirement, self.outcome
        if isinstance(measure, Mean | Exceedance):
            return self._solver.least(cap_of(best, requirement))
        if isinstance(measure, CVaR) and (edges := self._edges(requirement)):
            found = [self._solver.least(cap_of(best, requirement, edge)) for edge in edges]
            return min(found, key=lambda outcome: sign * measure_of(outcome, measure).value)
        value = measure_of(best, measure).value
        for _ in range(_MOST_EDGES):  # each step makes values as bad as the last measure as rare as can be
            nearer = requirement._replace(limit=float(np.nextafter(value, -sign * np.inf)))
            other = self._solver.least(self._caps([nearer], best)[0])
            if sign * (value - (attained := measure_of(other, measure)).value) <= attained.stderr + 1e-9 * abs(value):
                break
            best, value = other, attained.value
        return best


def _edge(outcome: Outcome, requirement: Requirement) -> float:
    """Where the tail of a CVaR starts in an outcome."""
    if not isinstance(measure := requirement.measure, CVaR):
        return 0.0
    profile = Distribution(outcome, measure.node, {}, tails=False)
    return profile.inverse(measure.level if requirement.sign > 0 else 1 - measure.level)


def _aimed_edge(before: Outcome, last: Outcome, requirement: Requirement) -> float:
    """Where a tail would start if its measure went on to the limit, along the secant through two outcomes."""
    if not isinstance(requirement.measure, CVaR):
        return 0.0
    edge, (old, new) = _edge(last, requirement), (measure_of(o, requirement.measure).value for o in (before, last))
    ahead = max((requirement.limit - new) / (new - old), 0) if new != old else 0
    return edge + ahead * (edge - _edge(before, requirement))


def _best_of(outcomes: Sequence[Outcome]) -> Outcome | None:
    """The outcome of the highest expected utility, with a gap that covers those of the others."""
    if len(outcomes) < 2:
        return outcomes[0] if outcomes else None
    worths = [expectation(outcome).value for outcome in outcomes]
    bound = max(w + (math.inf if (g := optimality.gap(o)) is None else g) for w, o in zip(worths, outcomes))
    return replace(outcomes[int(np.argmax(worths))], gap=bound - max(worths))
