"""A diagram with its rules compiled: the states of every node, and each agent's potentials for any batch of types."""

import math
from functools import cached_property

from baid.compiling.chances import CompiledChance
from baid.compiling.domains import Domain, of_options
from baid.compiling.potentials import Allowed, Event, Payoff, at_random
from baid.compiling.probing import Probe
from baid.compiling.rules import Compiled, Shared
from baid.compiling.types import Sources, Types, enumerated
from baid.model.behaviours import Prospect, Quantal
from baid.model.beliefs import Around
from baid.model.errors import LimitError, ModelError
from baid.model.nodes import DEFENDER, Belief, Chance, Decision, Derived, Node, Uncertain, Utility
from baid.model.rules import Rule
from baid.model.stating import whose
from baid.model.structure import Structure
from reductions.core.potentials import Factor, Potential
from reductions.spaces import MOST_LISTED

_MOST_DRAWS = 2**20  # of one uncertain quantity, for one type


class Game(Shared):
    def __init__(self, structure: Structure) -> None:
        super().__init__()
        self.structure, self.sources = structure, Sources()
        self.events: dict[str, dict[str, Event]] = {agent: {} for agent in structure.agents}
        self.payoffs: dict[str, list[Payoff]] = {agent: [] for agent in structure.agents}
        self.beliefs: dict[Belief, Event] = {}  # under LevelK, the start
        self.followed: dict[tuple[str, Rule], Event] = {}
        self.uniform: dict[str, Potential] = {}
        self.rules: list[Compiled] = []
        self.probe = Probe(self, self.sources, structure.agents)
        self._observed = {name for node in structure.decisions.values() for name in node.observes}
        for node in structure.nodes.values():
            match node:
                case Decision():
                    self._decision(node)
                case Utility():
                    self._utility(node)
                case Uncertain():
                    self._uncertain(node)
                case Chance() | Derived():
                    self._event(node)
        for belief in structure.beliefs.values():
            for number, leaf in enumerate(belief.leaves):
                self._belief(leaf, number)
        for decision in structure.decisions.values():
            self._conduct(decision)

    @cached_property
    def listed_types(self) -> Types | None:
        return enumerated(self.sources)

    @property
    def plain(self) -> bool:
        """Whether some rule takes continuous values one at a time."""
        return any(rule.caller.loops for rule in self.rules)

    def potentials(self, view: str, types: Types | None) -> list[Potential]:
        return [potential for event in self.events[view].values() for potential in event.potentials(types)]

    def utilities(self, agent: str, types: Types | None) -> list[Factor]:
        return [Payoff(payoff.rule, types) if payoff.rule.typed else payoff for payoff in self.payoffs[agent]]

    def _compile(self, node: str, rule: Rule, subject: str, at: Node | Belief) -> CompiledChance:
        compiled = CompiledChance(node, rule, subject, at.where, self)
        compiled.random = not isinstance(at, Derived)
        self.rules.append(compiled)
        return compiled

    def _declare(self, name: str, domain: Domain) -> None:
        self.domains[name] = domain
        if domain.states is not None:
            self.sizes[name] = len(domain.states)

    def _plain(self, node: Decision | Utility, rule: Rule, subject: str) -> Compiled:
        if rule.simulates:
            raise ModelError(f"{subject} takes rng. Put the randomness in a chance node, and name that.", node.where)
        self.rules.append(Compiled(node.name, rule, subject, node.where, self))
        return self.rules[-1]

    def _decision(self, node: Decision) -> None:
        self._declare(node.name, of_options(node.options))
        subject = f"The allowed rule of {node.name!r}"
        allowed = Allowed(self._plain(node, node.allowed, subject), None) if node.allowed else None
        if allowed:
            self.allowed[node.name] = allowed
        self.uniform[node.name] = at_random(node.name, self.domains[node.name], allowed)
        for potentials in self.probe.potentials.values():
            potentials.append(self.uniform[node.name])
        if allowed:
            allowed.at(self.probe.env(allowed.rule, node.agent))

    def _utility(self, node: Utility) -> None:
        rule = self._plain(node, node.rule, f"The rule of {node.name!r}")
        env = self.probe.env(rule, node.agent)
        tried = Payoff(rule, self.probe.types)
        tried.at(env)
        self.payoffs[node.agent].append(Payoff(rule, None) if rule.typed or env else tried)

    def _uncertain(self, node: Uncertain) -> None:
        rule = self._compile(node.name, node.rule, f"The rule of {node.name!r}", node)
        cells = self.structure.inputs(node.parents())[0]
        for parent in cells:
            if parent not in self.sizes:
                raise rule.error(f"names {parent!r}, which is not finite. Name {parent!r} in the rules that use it.")
        if math.prod(self.sizes[parent] for parent in cells) > _MOST_DRAWS:
            raise LimitError(
                f"{node.name!r} needs more than {_MOST_DRAWS:,} draws for each type, one for each combination of "
                f"{list(cells)}. Let it name fewer nodes."
            )
        if node.states:
            self.domains[node.name] = Domain(states=node.states)
        tried = [(rule, self.probe.trial(rule))]
        if not node.states:
            self.domains[node.name] = self.probe.domain(tried, observed=False)
        self.quantities[node.name] = cells
        self.sources.add(rule)
        self.probe.types.value(node.name)

    def _event(self, node: Chance | Derived) -> None:
        name, (dissent, states) = node.name, (node.dissent, node.states) if isinstance(node, Chance) else ({}, None)
        around = {agent: his.concentration for agent, his in dissent.items() if isinstance(his, Around)}
        if states is not None:
            self._declare(name, Domain(states=states))
        rules = {DEFENDER: self._compile(name, node.rule, f"The rule of {name!r}", node)}
        tried = [(rules[DEFENDER], self.probe.results(rules[DEFENDER], DEFENDER))]
        self._check_hers(node, rules[DEFENDER])
        if states is None and node.rule.is_table and isinstance(node, Chance):
            self._declare(name, Domain(states=tuple(range(node.rule.function.shape[-1]))))
        for agent, his in dissent.items():
            if isinstance(his, Rule) and agent in self.events:
                if his.is_table and name not in self.domains:
                    self._declare(name, self.probe.domain(tried, observed=True))
                rules[agent] = self._compile(name, his, f"{whose(agent, True)} rule for {name!r}", node)
                tried.append((rules[agent], self.probe.results(rules[agent], agent)))
        far = [(rule, self.probe.remote(rule, view, results)) for view, (rule, results) in zip(rules, tried)]
        if name not in self.domains:
            domain = self.probe.domain(tried + [(rule, found) for rule, found in far if found], name in self._observed)
            if domain.whole and name in self._observed:  # a few bins in ordinary plays make a table
                domain = self.probe.domain(tried, observed=True)
            self._declare(name, domain)
        if name not in self.sizes and (around or any(rule.unsure for rule in rules.values())):
            raise rules[DEFENDER].error(
                "is not finite, so it cannot take Around or Dirichlet. Let his rule name an uncertain quantity."
            )
        events = {view: Event(rule, self.sources, label=view) for view, rule in rules.items()}
        events |= {view: Event(rules[DEFENDER], self.sources, weight, view) for view, weight in around.items()}
        for view in self.events:
            event = self.events[view][name] = events.get(view, events[DEFENDER])
            self.probe.potentials[view] += event.potentials(self.probe.types)[::-1]
        for view, (rule, results) in zip(rules, tried):
            if events[view].listed:
                rule.weights(results)
            else:
                events[view].trial = self.probe.plays(view), self.probe.types

    def _check_hers(self, node: Chance | Derived, rule: CompiledChance) -> None:
        if isinstance(node, Derived) and (rule.rule.simulates or not rule.certain) and node.name not in self.domains:
            raise rule.error(f"is random, and a derived value cannot be. Use game.chance({node.name!r}, ...).")
        if rule.unsure:
            raise rule.error(
                "gives a Dirichlet, which would hand him knowledge that she lacks. For a doubt that both share, add "
                "a chance node, such as game.chance('p', stats.beta(2, 8)), and name it in this rule. For a doubt that "
                f"is hers alone, about what he thinks, write game.chance({node.name!r}, her_probabilities, "
                "attacker=baid.Dirichlet({...}))."
            )

    def _belief(self, belief: Belief, number: int) -> None:
        if belief.rule and belief.agent in self.events:
            subject = f"{whose(belief.agent, True)} belief about {belief.decision!r}"
            rule = self._compile(belief.decision, belief.rule, subject, belief)
            self.beliefs[belief] = self._choice(rule, belief.agent, number)

    def _choice(self, rule: CompiledChance, agent: str, number: int) -> Event:
        """A rule that gives the options of a decision."""
        self.probe.results(rule, agent)
        event = Event(rule, self.sources, label=(agent, number))
        if event.listed:
            event.distribution(self.probe.env(rule, agent), self.probe.types)
        return event

    def _conduct(self, node: Decision) -> None:
        domain = self.domains[node.name]
        for number, way in enumerate(node.ways):
            if isinstance(way, Quantal | Prospect) and not domain.space.listed:
                raise ModelError(
                    f"{type(way).__name__} weighs every option, and {node.name!r} has no list of them, up to "
                    f"{MOST_LISTED:,}. Give it a grid of options, such as np.linspace(0, 1, 101).",
                    node.where,
                )
            if isinstance(way, Rule):
                rule = self._compile(node.name, way, f"The rule that is followed at {node.name!r}", node)
                if way.simulates:
                    raise rule.error("takes rng. Let it give a distribution.")
                event = self.followed[node.name, way] = self._choice(rule, node.agent, number)
                if domain.states is None:
                    for held in self.probe.draws(event, node.agent).T:
                        domain.encode(node.name, domain.decode(held))
