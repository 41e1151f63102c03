"""Diagram and Solution as users see them: thin methods over the layers below."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, wraps
from numbers import Integral
from os import PathLike
from typing import Any, TypeVar, cast

import networkx as nx

from baid.analysis import information, ladder, money, replacing, risk, scoring, sweeping, varying
from baid.analysis.again import Study
from baid.analysis.money import ConstantRiskAversion
from baid.analysis.readings import Asking, Gain
from baid.analysis.scoring import Score
from baid.model.building import Builder
from baid.model.errors import ModelError, UnsettledError
from baid.model.rules import Rule, as_rule, is_function
from baid.model.snapshots import Snapshot
from baid.model.structure import Structure
from baid.show import data, drawing, profiles, report, saving, solved, text
from baid.show.attacker import AttackerView
from baid.show.opponents import CommonKnowledge, Levels
from baid.show.policy import PolicyFunction, PolicyTable, as_rules
from baid.show.profiles import Amounts, Chains, Forecast, RiskProfile, Trace
from baid.show.saving import SavedSolution
from baid.show.schedule import Schedule
from baid.show.variations import Scenarios, Sweep, Tornado
from baid.solving import answers, diagnostics, plays, policies
from baid.solving.answers import Estimate
from baid.solving.notes import notes
from baid.solving.settings import Settings

Path = str | PathLike[str]
Method = TypeVar("Method", bound=Callable[..., Any])


class Diagram(Builder):
    """A bi-agent influence diagram: her problem and his, in one graph.

    With `recall`, each agent remembers its earlier decisions and all that they observed.

    >>> game = Diagram()
    >>> game.defender.decision("guard", [0, 1])
    >>> game.attacker.decision("attack", [0, 1], observes=["guard"])
    >>> game.attacker.uncertain("nerve", {0.5: 0.9, 2.0: 0.1})
    >>> game.defender.utility(lambda guard, attack: -guard - 5 * attack)
    >>> game.attacker.utility(lambda guard, attack, nerve: attack * (nerve - guard))
    >>> game.solve().decide("guard")
    1
    """

    @property
    def graph(self) -> nx.DiGraph:
        """A read-only graph with an arc from each node to those that name it. Arcs of memory are left out."""
        return self._structure().graph

    def schedule(self, method: str = "auto", redraw: bool = False) -> Schedule:
        """The blocks in solving order. Printed, it shows each reduction as `solve` would make it."""
        return Schedule(self._structure(), method, redraw)

    def solve(
        self,
        types: int | None = None,
        rng: Any = None,
        method: str = "auto",
        redraw: bool = False,
        ties: str = "best",
        n_jobs: int | None = None,
        progress: bool | None = None,
        complete_information: bool = False,
        commit: str | None = None,
        memory: float | None = None,
    ) -> Solution:
        """Find her best policy and forecast his moves.

        `types` is how many attackers to draw; by default, as many as make the answer sure. `rng` is a seed or a
        Generator. `method` is "auto", "exact", "mc" or "aps". With `redraw`, a fresh attacker makes each move.
        `ties` says whether he breaks ties as is "best" or "worst" for her. `complete_information` puts all that is
        uncertain about him at its mean. At the decision `commit`, she draws from a mix that he knows.
        `memory` is the bytes that each worker may use.
        """
        settings = Settings(types, rng, method, redraw, ties, n_jobs, progress, complete_information, commit, memory)
        snapshot = Snapshot()
        solution = Solution(self._structure(snapshot.hold), settings, snapshot)
        snapshot.take(domain.states or () for domain in solution._outcome.game.domains.values())
        return solution

    def levels(
        self, most: int = 8, decision: str | None = None, given: Mapping[str, Any] | None = None, **settings: Any
    ) -> Levels:
        """Her option at `decision`, by default her first, against each level up to `most`. `settings` are `solve`'s."""
        solve = Settings(**settings).seeded().solve
        return Levels(ladder.climb(self._structure(Snapshot().hold), most, decision, given or {}, solve))

    def replace(self, /, **rules: Any) -> Diagram:
        """A copy in which these nodes have new rules. A decision takes new options, or his new belief about it."""
        changed = Diagram(self.title, self.recall)
        changed._nodes, changed._beliefs = replacing.replaced(self._nodes, self._beliefs, rules)
        changed.notes, changed._incidents = list(self.notes), list(self._incidents)
        changed._conducts = dict(self._conducts)
        for name in list(self.attackers)[1:]:
            changed.add_attacker(name)
        return changed

    def draw(self, path: Path, view: str | None = None) -> None:
        """Write the diagram as SVG, PNG, PDF or DOT, by suffix. `view` names an agent, for one side."""
        drawing.draw(self._structure(), self.schedule().blocks, path, view)

    def write(self, path: Path) -> None:
        """Write a finite diagram, by suffix: with one agent as .xdsl, .bifxml or .net, and any as Gambit's .efg."""
        from baid.formats.writing import write

        write(path, self._structure())

    def __repr__(self) -> str:
        return f"<Diagram{f' {self.title!r}' * bool(self.title)} of {len(self.nodes)} nodes>"

    def _repr_svg_(self) -> str | None:
        try:
            return drawing.render(self._structure(), self.schedule().blocks).decode()
        except ModelError:  # a diagram that is still being built may name nodes that are yet to come
            return None


def read(
    path: Path,
    order: Sequence[str] | None = None,
    recall: bool | None = None,
    encoding: str | None = None,
) -> Diagram:
    """Open an influence diagram in XDSL, BIFXML or Hugin NET, by suffix. Its `notes` say what was assumed.

    `order` lists the decisions, for a file whose arcs leave their order open. With `recall=False`, a decision sees
    only its parents. `encoding` is for a file that does not say rightly how its text is encoded.
    """
    from baid.formats import reading

    return reading.read(path, Diagram, order, recall, encoding)


def load(path: Path) -> SavedSolution:
    """Read a file that `solution.save` wrote. The model's code is not needed."""
    return saving.load(path)


def _worked(method: Method) -> Method:
    """Let a method of a solution use its workers and its progress bar."""

    @wraps(method)
    def worked(self: Solution, /, *arguments: Any, **named: Any) -> Any:
        with self._working():
            return method(self, *arguments, **named)

    return cast(Method, worked)


class Solution:
    """Her policy and the forecast of his moves. In `given`, her decisions are forced and the rest is observed."""

    def __init__(self, structure: Structure, settings: Settings, snapshot: Snapshot) -> None:
        self._structure, self._settings, self._snapshot = structure, settings.seeded(), snapshot
        self._outcome = self._settings.solve(structure)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with self._snapshot.unchanged(), self._settings.working(self._outcome.game.plain):
            yield

    @cached_property
    def _study(self) -> Study:
        return Study(self._outcome, self._snapshot, self._settings.complete_information)

    @property
    def seed(self) -> int | None:
        """The `rng` that repeats this solution, unless that was a Generator."""
        return int(self._settings.rng) if isinstance(self._settings.rng, Integral) else None

    @property
    def attacker(self) -> AttackerView:
        """His side: what he expects of his options, and of her."""
        return AttackerView(self._study, self._working)

    @property
    def types(self) -> int:
        """How many attacker types were listed or drawn."""
        return self._outcome.types.count

    @property
    def methods(self) -> dict[str, str]:
        """The method that solved each decision."""
        return dict(self._outcome.methods)

    @cached_property
    @_worked
    def expected_utility(self) -> Estimate:
        """Hers, when she follows the whole policy."""
        return answers.expected_utility(self._outcome)

    @cached_property
    def _shown_utility(self) -> Estimate:
        """Her choices are sound even if what she observes has a tail so heavy that her utility has no expectation."""
        try:
            return self.expected_utility
        except UnsettledError:
            return Estimate(math.nan, math.inf)

    @cached_property
    @_worked
    def notes(self) -> list[str]:
        """Whatever the advice hangs on, in plain sentences."""
        return notes(self._outcome)

    @_worked
    def decide(self, decision: str, /, **given: Any) -> Any:
        """Her best option after observing `given`. Her earlier decisions that are not given follow the policy."""
        return answers.advise(self._outcome, decision, given)

    @_worked
    def options(self, decision: str, points: Iterable[Any] | None = None, /, **given: Any) -> dict[Any, Estimate]:
        """Her whole expected utility if she takes each option, or each of `points`, and then follows her policy."""
        return answers.compare(self._outcome, decision, points, given).values

    @_worked
    def forecast(self, node: str, /, **given: Any) -> Forecast:
        """`{state: probability}` for a finite node or uncertain quantity, with `.stderr` of the same shape."""
        return Forecast.of(answers.forecast(self._outcome, node, given), node, given)

    @_worked
    def sample(self, n: int, /, **given: Any) -> dict[str, Any]:
        """`n` simulated plays, as `{node: array}`. The same call gives the same plays."""
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"n must be a whole number from 1 up, not {n!r}.")
        return plays.sample(self._outcome, int(n), given)

    @_worked
    def policy(self, decision: str) -> PolicyTable | PolicyFunction:
        """Her option in each situation: a table, or a function if she observes a continuous value."""
        answers.her_decision(self._outcome, decision, {})
        kind = PolicyTable if policies.is_table(self._outcome, decision) else PolicyFunction
        return kind(self._outcome, decision)

    def chains(self, decision: str, /, **given: Any) -> Chains:
        """The visits and diagnostics of the APS chains that solved a decision, hers or his, in one situation."""
        return Chains(**vars(diagnostics.chains(self._outcome, decision, given)))

    @_worked
    def trace(self, decision: str, steps: int = 500, power: int = 1, /, **given: Any) -> Trace:
        """Fresh APS chains for a decision in one situation, with every step kept. `power` sharpens the mode."""
        return Trace(self._study, decision, steps, power, given)

    @_worked
    def evaluate(self, policy: Mapping[str, Any] | None = None, known: bool = False) -> Score:
        """Her expected utility under `{decision: option or rule}`, and its `difference` from the advice.

        Decisions left out are optimised again. With `known`, he learns the policy and responds to it. With no
        policy, the advice itself is scored.
        """
        return scoring.evaluate(self._study, as_rules(self._outcome, policy), known)

    @_worked
    def against_complete_information(self) -> CommonKnowledge:
        """The advice beside that of complete information, and what that assumption would cost her."""
        if self._settings.complete_information or self._settings.commit:
            raise ModelError("Ask this of a solution that was found without complete_information= or commit=.")
        complete = Solution(self._structure, replace(self._settings, complete_information=True), self._snapshot)
        score = self.evaluate({name: complete.policy(name) for name in self._outcome.policies})
        return CommonKnowledge((self._outcome, complete._outcome), complete, score)

    @_worked
    def infer(self, node: str, /, **given: Any) -> Forecast | RiskProfile:
        """As `forecast`, but her decisions in `given` are evidence. A continuous node gives a risk profile."""
        if node in self._outcome.game.domains and self._outcome.game.domains[node].states is not None:
            return Forecast.of(answers.forecast_by(Asking(self._outcome, given, (node,), True), node), node, given)
        return RiskProfile(self._outcome, node, given, revealed=True)

    def certainty_equivalent(self, utility: ConstantRiskAversion | None = None) -> Estimate:
        """The sure amount that is worth as much as the advice, by `utility` or the one that the diagram states."""
        return money.required(money.stated(self._study.structure), utility).certainty_equivalent(self.expected_utility)

    @_worked
    def breakdown(self, /, **given: Any) -> Amounts:
        """`{name: Estimate}` for each of her utility nodes."""
        return Amounts(risk.breakdown(self._outcome, given), "Her expected utility", "utility node", "expected utility")

    @_worked
    def risk_profile(self, node: Any = None, /, **given: Any) -> RiskProfile:
        """The distribution of a node, of a function of nodes, or by default of her whole utility."""
        if is_function(node) or isinstance(node, Rule):
            node = self._snapshot.beside(as_rule(node, None, "The rule of a profile"))
        return RiskProfile(self._outcome, node, given)

    @_worked
    def value_of_information(self, node: str, before: str | None = None, known: bool = False) -> Gain:
        """Her gain from learning a node or an uncertain quantity `before` a decision, by default her first.

        With `known`, he knows that she will learn it, and the gain can be negative.
        """
        return information.value_of_information(self._study, node, before, known)

    @_worked
    def worth_learning(self, before: str | None = None, known: bool = False) -> Amounts:
        """The value of information of each of his uncertain quantities, the largest first."""
        gains = information.worth_learning(self._study, before, known)
        return Amounts(gains, "What learning each would be worth to her", "quantity", "value of information")

    @_worked
    def compare(self, scenarios: Mapping[Any, Diagram], decision: str | None = None, **given: Any) -> Scenarios:
        """Solve changed diagrams on the same types, and follow her choice at `decision`, by default her first."""
        followed = varying.follow(self._study, decision, given)
        return Scenarios(followed.base, followed.compare(scenarios), followed.decision)

    @_worked
    def sweep(
        self, input: str | Callable[[Any], Diagram], values: Iterable[Any], decision: str | None = None, **given: Any
    ) -> Sweep:
        """Solve for each value, and find where her choice switches. `input` is a node, or makes a value's diagram."""
        followed = varying.follow(self._study, decision, given)
        return Sweep(*sweeping.sweep(followed, input, values), followed.decision)

    @_worked
    def tornado(
        self, inputs: Mapping[str, Iterable[Any]] | None = None, decision: str | None = None, **given: Any
    ) -> Tornado:
        """Vary `{node: (low, high)}` one at a time. By default, fix each uncertain quantity low and high."""
        followed = varying.follow(self._study, decision, given)
        return Tornado(followed.base, varying.tornado(followed, inputs), followed.decision)

    @_worked
    def plot_forecast(
        self, node: str, across: str, points: Iterable[Any] | None = None, ax: Any = None, **given: Any
    ) -> Any:
        """Plot the forecast of a node for each value of `across`, such as a decision of hers. Returns `ax`."""
        return profiles.plot_forecast(self._outcome, node, across, points, ax, given)

    @_worked
    def draw(self, path: Path, view: str | None = None) -> None:
        """As `game.draw`, with her policy and the forecasts written on the nodes."""
        captions = solved.captions(self._outcome, self._shown_utility)
        drawing.draw(self._study.structure, self._outcome.solver.order.blocks, path, view, captions)

    @_worked
    def report(
        self,
        path: Path,
        policies: Mapping[str, Mapping[str, Any]] | None = None,
        inputs: Mapping[str, Iterable[Any]] | None = None,
        quick: bool = False,
    ) -> None:
        """Write one HTML file. It scores the named `policies`, and draws the tornado of `inputs`.

        `quick` leaves out the tornado and the ranking of his uncertain quantities, which take several solves each.
        """
        report.check(path)
        rivals = {name: as_rules(self._outcome, policy) for name, policy in (policies or {}).items()}
        # A quantity that is fixed at an extreme may explain no incident.
        skipped = quick or self._study.obstacle or self._structure.incidents
        tornado = None if inputs is None and skipped else self.tornado(inputs)
        report.write(path, self._study, self.notes, self.seed, rivals, tornado, not quick)

    @_worked
    def save(self, path: Path) -> None:
        """Write the policies, forecasts, seed and versions as JSON, for `baid.load`."""
        saving.save(path, self._outcome, self.seed, self._text, self.to_dict())

    @_worked
    def write(self, path: Path) -> None:
        """Write her own problem as .xdsl, .bifxml or .net, with the forecast in his place."""
        from baid.formats.writing import write

        write(path, self._outcome.game.structure, self._outcome)

    @_worked
    def to_dict(self) -> dict[str, Any]:
        """The answer as data that `json.dumps` takes."""
        return data.as_data(self._outcome, self._shown_utility, self.notes)

    @cached_property
    @_worked
    def _text(self) -> str:
        return text.advice(self._outcome, self._shown_utility, self.notes)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"
