"""Compile one node: try its rules, learn its states, and wrap the rules as potentials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from baid.compiling.chances import CompiledChance
from baid.compiling.domains import WHOLE, Domain, of_options
from baid.compiling.potentials import Allowed, Event, Payoff, at_random
from baid.compiling.probing import Probe
from baid.compiling.rules import Compiled
from baid.compiling.stand_ins import Draw, Given, Played, Signal, Told
from baid.model.beliefs import Around
from baid.model.errors import LimitError, ModelError
from baid.model.nodes import DEFENDER, Belief, Chance, Decision, Derived, Node, Uncertain, Utility
from baid.model.rules import Rule
from baid.model.stating import whose
from baid.model.structure import Structure
from reductions.core.arrays import Dims
from reductions.core.potentials import Potential

_MOST_DRAWS = 2**20  # of one uncertain quantity, for one type
_RARE_BINS = 4  # the most that only remote plays show, in a whole number that is taken to be bounded


@dataclass(frozen=True, eq=False)
class CompiledNode:
    """All that a node adds to a game. Any game in which the node and its ancestors are the same can share it."""

    rules: tuple[Compiled, ...] = ()
    domain: Domain | None = None
    allowed: Allowed | None = None
    uniform: Potential | None = None  # a decision that is taken at random
    events: Mapping[str, Event] = field(default_factory=dict)  # by the agent in whose view it holds
    payoff: Payoff | None = None
    quantity: CompiledChance | None = None
    cells: Dims = ()  # the finite nodes for which that uncertain quantity has a draw each


class Compiler:
    """Compiles nodes, parents first, against the plays that `probe` makes of the nodes so far."""

    def __init__(self, structure: Structure, probe: Probe) -> None:
        self.structure, self.probe, self.shared = structure, probe, probe.shared
        self.observed = {name for node in structure.decisions.values() for name in node.observes}

    def node(self, node: Node) -> CompiledNode:
        match node:
            case Decision():
                return self._decision(node)
            case Utility():
                return self._utility(node)
            case Uncertain():
                return self._uncertain(node)
            case Draw():
                return CompiledNode(
                    domain=Domain(node.states), events=dict.fromkeys(self.structure.agents, Given(node.potential))
                )
        assert isinstance(node, Chance | Derived)
        return self._event(node)

    def _chance(self, node: str, rule: Rule, subject: str, at: Node | Belief) -> CompiledChance:
        compiled = CompiledChance(node, rule, subject, at.where, self.shared)
        compiled.random = not isinstance(at, Derived)
        return compiled

    def _plain(self, node: Decision | Utility, rule: Rule, subject: str) -> Compiled:
        if rule.simulates:
            raise ModelError(f"{subject} takes rng. Put the randomness in a chance node, and name that.", node.where)
        return Compiled(node.name, rule, subject, node.where, self.shared)

    def _decision(self, node: Decision) -> CompiledNode:
        domain = self.shared.declare(node.name, of_options(node.options))
        rules = (self._plain(node, node.allowed, f"The allowed rule of {node.name!r}"),) if node.allowed else ()
        allowed = Allowed(rules[0], None) if rules else None
        return CompiledNode(rules, domain, allowed, at_random(node.name, domain, allowed))

    def _utility(self, node: Utility) -> CompiledNode:
        rule = self._plain(node, node.rule, f"The rule of {node.name!r}")
        env, tried = self.probe.env(rule, node.agent), Payoff(rule, self.probe.types)
        tried.at(env)
        return CompiledNode((rule,), payoff=Payoff(rule, None) if rule.typed or env else tried)

    def _uncertain(self, node: Uncertain) -> CompiledNode:
        rule, sizes = self._chance(node.name, node.rule, f"The rule of {node.name!r}", node), self.shared.sizes
        cells = self.structure.inputs(node.parents())[0]
        for parent in cells:
            if parent not in sizes:
                raise rule.error(f"names {parent!r}, which is not finite. Name {parent!r} in the rules that use it.")
        if math.prod(sizes[parent] for parent in cells) > _MOST_DRAWS:
            raise LimitError(
                f"{node.name!r} needs more than {_MOST_DRAWS:,} draws for each type, one for each combination of "
                f"{list(cells)}. Let it name fewer nodes."
            )
        stated = Domain(states=node.states) if node.states else None
        if stated:
            self.shared.domains[node.name] = stated
        tried = [(rule, self.probe.trial(rule))]
        return CompiledNode((rule,), stated or self.probe.domain(tried, observed=False), quantity=rule, cells=cells)

    def _event(self, node: Chance | Derived) -> CompiledNode:
        name, (dissent, states) = node.name, (node.dissent, node.states) if isinstance(node, Chance) else ({}, None)
        shared, probe, views = self.shared, self.probe, self.structure.agents
        around = {agent: his.concentration for agent, his in dissent.items() if isinstance(his, Around)}
        if states is not None:
            shared.declare(name, Domain(states=states))
        rules = {DEFENDER: self._chance(name, node.rule, f"The rule of {name!r}", node)}
        tried = [(rules[DEFENDER], probe.results(rules[DEFENDER], DEFENDER))]
        self._check_hers(node, rules[DEFENDER])
        if states is None and node.rule.is_table and isinstance(node, Chance):
            shared.declare(name, Domain(states=tuple(range(node.rule.function.shape[-1]))))
        for agent, his in dissent.items():
            if isinstance(his, Rule) and agent in views:
                if his.is_table and name not in shared.domains:
                    shared.declare(name, probe.domain(tried, observed=True))
                rules[agent] = self._chance(name, his, f"{whose(agent, True)} rule for {name!r}", node)
                tried.append((rules[agent], probe.results(rules[agent], agent)))
        far = [(rule, probe.remote(rule, view, results)) for view, (rule, results) in zip(rules, tried)]
        if name not in shared.domains:
            domain = probe.domain(tried + [(rule, found) for rule, found in far if found], name in self.observed)
            if domain.binned and self._is_stock(node, domain, probe.domain(tried, observed=True)):
                domain = WHOLE
            shared.declare(name, domain)
        if name not in shared.sizes and (around or any(rule.unsure for rule in rules.values())):
            raise rules[DEFENDER].error(
                "is not finite, so it cannot take Around or Dirichlet. Let his rule name an uncertain quantity."
            )
        events = {view: Event(rule, label=view) for view, rule in rules.items()}
        events |= {view: Event(rules[DEFENDER], weight, view) for view, weight in around.items()}
        for view, (rule, results) in zip(rules, tried):
            if events[view].listed:
                rule.weights(results)
        if isinstance(node, Signal):
            events = {DEFENDER: Told(node, rules[DEFENDER])}
        by_view = {view: events.get(view, events[DEFENDER]) for view in views}
        return CompiledNode(tuple(rules.values()), shared.domains[name], events=by_view)

    def _is_stock(self, node: Chance | Derived, remote: Domain, ordinary: Domain) -> bool:
        """Whether a whole number carries on from an earlier one, and so has no bounds that plays could show.

        `remote` and `ordinary` are the bins that those two kinds of plays suggest.
        """
        earlier = (self.shared.domains[parent] for parent in node.parents() if parent in self.observed)
        grows = len(remote.states or ()) > len(ordinary.states or ()) + _RARE_BINS
        return grows and any(domain.binned or domain is WHOLE for domain in earlier)

    def _check_hers(self, node: Chance | Derived, rule: CompiledChance) -> None:
        if (
            isinstance(node, Derived)
            and (rule.rule.simulates or not rule.certain)
            and node.name not in self.shared.domains
        ):
            raise rule.error(f"is random, and a derived value cannot be. Use game.chance({node.name!r}, ...).")
        if rule.unsure:
            raise rule.error(
                "gives a Dirichlet, which would hand him knowledge that she lacks. For a doubt that both share, add "
                "a chance node, such as game.chance('p', stats.beta(2, 8)), and name it in this rule. For a doubt that "
                f"is hers alone, about what he thinks, write game.chance({node.name!r}, her_probabilities, "
                "attacker=baid.Dirichlet({...}))."
            )

    def check(self, node: Node, compiled: CompiledNode) -> None:
        """The trials that need the node itself in the probe's plays, for a node that has just been compiled."""
        if compiled.allowed and isinstance(node, Decision):
            compiled.allowed.at(self.probe.env(compiled.allowed.rule, node.agent))
        if compiled.quantity:
            self.probe.types.value(node.name)
        for view, event in compiled.events.items():
            if not (event.listed or event.trial):
                event.trial = self.probe.plays(view), self.probe.types

    def choice(self, name: str, rule: Rule, subject: str, at: Decision | Belief, number: int) -> CompiledNode:
        """A rule that gives the options of a decision, as the agent of `at` follows it or believes it."""
        compiled = self._chance(name, rule, subject, at)
        self.probe.results(compiled, at.agent)
        return CompiledNode((compiled,), events={at.agent: Event(compiled, label=(at.agent, number))})

    def policy(self, node: Played) -> Event:
        """The event that takes the place of a decision of hers."""
        if node.potential:
            return Given(node.potential)
        rule = self._chance(node.name, node.rule, f"The policy for {node.name!r}", node)
        self.probe.results(rule, DEFENDER)
        if rule.unsure:
            raise rule.error("gives a Dirichlet. Give an option, or {option: probability} to mix several.")
        event = Event(rule)
        if event.tabulated:
            event.distribution({}, None)
        return event
