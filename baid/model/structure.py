"""A whole diagram, checked: its graph, its order and what each decision knows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import networkx as nx

from baid.model import checks
from baid.model.behaviours import Prospect
from baid.model.errors import ModelError, suggestion
from baid.model.framing import Framing
from baid.model.measures import Requirement
from baid.model.nodes import ATTACKER, DEFENDER, Belief, Beliefs, Chance, Decision, Derived, Node, Uncertain, Utility


class Memory(Collection[str]):
    """All that an agent knows at one turn. The turns share one record, so a long game takes linear space."""

    def __init__(self, since: Mapping[str, int], turn: int) -> None:
        self.since, self.turn = since, turn

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.since.get(name, self.turn + 1) <= self.turn

    def __iter__(self) -> Iterator[str]:
        return (name for name, turn in self.since.items() if turn <= self.turn)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Structure:
    """A snapshot of a diagram whose names and arcs are sound. No rule has been called yet.

    `nodes` is in an order where parents come first, and `knows` holds what each decision sees or remembers.
    """

    def __init__(
        self,
        title: str,
        recall: bool,
        nodes: Mapping[str, Node],
        beliefs: Beliefs,
        notes: Iterable[str] = (),
        incidents: Iterable[Mapping[str, Any]] = (),
        framing: Framing | None = None,
        requirements: Iterable[Requirement] = (),
    ) -> None:
        self.framing = framing or Framing()
        self.title, self.recall, self.beliefs = title, recall, dict(beliefs)
        self.notes, self.incidents, self.requirements = tuple(notes), tuple(incidents), tuple(requirements)
        self.decisions = {name: node for name, node in nodes.items() if isinstance(node, Decision)}
        owners = [node.agent for node in nodes.values() if isinstance(node, Decision | Utility | Uncertain)]
        self.agents = tuple(dict.fromkeys([DEFENDER, ATTACKER, *owners]))
        self.attackers = self.agents[1:]
        self.his_moves = [name for name, node in self.decisions.items() if node.agent != DEFENDER]
        self.believed: dict[str, dict[str, Belief]] = {agent: {} for agent in self.agents}
        checks.names(nodes, self.beliefs.values())
        for (agent, name), belief in beliefs.items():
            self.believed.get(agent, {})[name] = belief
        self.graph = nx.DiGraph()
        self.graph.add_nodes_from((name, {"node": node}) for name, node in nodes.items())
        self.graph.add_edges_from((parent, name) for name, node in nodes.items() for parent in node.parents())
        nx.freeze(self.graph)
        self.nodes = {name: nodes[name] for name in self._order(nodes)}
        self._cells: dict[str, tuple[str, ...]] = {}
        for node in self.nodes.values():
            if isinstance(node, Uncertain):
                self._cells[node.name] = self.inputs(node.parents())[0]
        self.knows: dict[str, Collection[str]] = {}
        for agent in self.agents:
            self._remember(agent)
        for decision in self.decisions.values():
            self._check_followed(decision)
        for agent in self.attackers if self.attackers[1:] else ():
            self._check_secrets(agent)

    def changed(self, nodes: Mapping[str, Node] | None = None, beliefs: Beliefs | None = None) -> "Structure":
        parts = (self.nodes if nodes is None else nodes), (self.beliefs if beliefs is None else beliefs)
        return Structure(self.title, self.recall, *parts, self.notes, self.incidents, self.framing, self.requirements)

    def moves(self, agent: str) -> list[str]:
        """An agent's decisions, in the order they are taken."""
        return [name for name, node in self.decisions.items() if node.agent == agent]

    def utilities(self, agent: str) -> list[Utility]:
        return [node for node in self.nodes.values() if isinstance(node, Utility) and node.agent == agent]

    def inputs(self, parents: Iterable[str]) -> tuple[tuple[str, ...], bool]:
        """The nodes that a rule reads, itself or through uncertain quantities; and whether it names any of those."""
        found: dict[str, None] = {}
        typed = False
        for name in parents:
            if isinstance(self.nodes[name], Uncertain):
                found.update(dict.fromkeys(self._cells[name]))
                typed = True
            else:
                found[name] = None
        return tuple(found), typed

    def always_seen(self, name: str) -> tuple[str, ...]:
        """The observations that a decision keeps, whether or not they bear on a utility."""
        decision = self.decisions[name]
        return tuple(dict.fromkeys(decision.limited_by + self.inputs(decision.reads)[0]))

    def weighs_whole(self, agent: str) -> bool:
        """Whether an agent needs the distribution of the sum of its utilities, and not just their expectations."""
        return any(isinstance(way, Prospect) for name in self.moves(agent) for way in self.decisions[name].ways)

    def expected_parents(self, agent: str, name: str) -> tuple[str, ...] | None:
        """What another's decision depends on, as an agent expects it; None, if on all that the other knows."""
        belief = self.believed[agent].get(name)
        if belief is None or belief.reasoned:
            return None
        random = any(leaf.rule is None for leaf in belief.leaves)
        return tuple(dict.fromkeys(belief.parents + self.decisions[name].limited_by * random))

    def aims(self, agent: str) -> list[str]:
        """An agent's decisions and utilities, on which all else in its problem bears."""
        return [*self.moves(agent), *(node.name for node in self.utilities(agent))]

    def read_by(self, agent: str) -> Collection[str]:
        """The nodes that an agent's problem can read."""

        def reads(name: str) -> Iterable[str]:
            node = self.nodes[name]
            if not isinstance(node, Decision):
                return () if isinstance(node, Uncertain) else node.parents(agent)
            expected, belief = self.expected_parents(agent, name), self.believed[agent].get(name)
            return (*(self.knows[name] if expected is None else expected), *(belief.parents if belief else ()))

        return upstream(self.aims(agent), reads)

    def _check_secrets(self, agent: str) -> None:
        read = self.read_by(agent)
        for name in read:
            if isinstance(node := self.nodes[name], Uncertain) and node.agent != agent:
                reader = next((child for child in self.graph[name] if child in read), None)
                raise ModelError(
                    f"{agent!r} would need {name!r}{f' for {reader!r}' * bool(reader)}, and only {node.agent!r} "
                    "knows it. Give each attacker his own quantity, or his own rule for a chance node, as in "
                    "attacker={A: rule, B: rule}.",
                    self.nodes[reader or name].where,
                )

    def _check_followed(self, decision: Decision) -> None:
        for parent in self.always_seen(decision.name) if decision.conduct else ():
            if parent not in self.knows[decision.name]:
                raise ModelError(
                    f"The rule that is followed at {decision.name!r} needs {parent!r}, which is not known there. "
                    "Add it to observes=[...].",
                    decision.where,
                )

    @cached_property
    def intelligence(self) -> bool:
        """Whether a rule of hers names an uncertain quantity."""
        hers = [node for node in self.nodes.values() if isinstance(node, Chance | Derived)]
        return any(self.inputs(node.parents(DEFENDER))[1] for node in (*hers, *self.utilities(DEFENDER)))

    def _order(self, nodes: Mapping[str, Node]) -> list[str]:
        graph = nx.DiGraph(self.graph.edges)
        graph.add_nodes_from(nodes)
        for agent in self.agents:
            graph.add_edges_from(pairwise(self.moves(agent)))
        graph.add_edges_from((parent, name) for (_, name), belief in self.beliefs.items() for parent in belief.parents)
        position = {name: i for i, name in enumerate(nodes)}
        try:
            return list(nx.lexicographical_topological_sort(graph, key=position.get))
        except nx.NetworkXUnfeasible:
            raise self._cycle_error(nx.find_cycle(graph), nodes) from None

    def _cycle_error(self, cycle: list[tuple[str, str]], nodes: Mapping[str, Node]) -> ModelError:
        path = " -> ".join(repr(name) for name in [*(parent for parent, _ in cycle), cycle[0][0]])
        unstated = [arc for arc in cycle if not self.graph.has_edge(*arc)]
        for parent, name in unstated:
            for belief in (
                belief for (_, about), belief in self.beliefs.items() if about == name and parent in belief.parents
            ):
                return ModelError(
                    f"His belief about {name!r} names {parent!r}, which depends on that decision: {path}. "
                    "A belief may name only nodes that do not descend from it.",
                    belief.where,
                )
        remedy = "Remove one of these arcs."
        if unstated:
            first, second = unstated[0]
            remedy = f"{first!r} was added before {second!r}; add each agent's decisions in the order they are taken."
        return ModelError(f"The diagram has a cycle: {path}. {remedy}", nodes[cycle[0][0]].where)

    def _remember(self, agent: str) -> None:
        since: dict[str, int] = {}
        for turn, name in enumerate(self.moves(agent)):
            node = self.decisions[name]
            for seen in node.observes:
                since.setdefault(seen, turn)
            since[name] = turn + 1
            self.knows[name] = Memory(since, turn) if self.recall else node.observes
            for parent in node.limited_by:
                if isinstance(self.nodes[parent], Uncertain):
                    copy = f"seen_{parent}"
                    raise ModelError(
                        f"The allowed rule of {name!r} names the uncertain quantity {parent!r}, and may name only what "
                        f"is observed. Name a copy instead, and put that in observes=[...]:\n"
                        f"    game.derived({copy!r}, baid.Rule(lambda value: value, [{parent!r}]))",
                        node.where,
                    )
                if parent not in self.knows[name]:
                    raise ModelError(
                        f"The allowed rule of {name!r} names {parent!r}, which the decision does not observe. "
                        f"It may name the option, as {name!r}, and what is in observes=[...]."
                        + suggestion(parent, [name, *self.knows[name]]),
                        node.where,
                    )


def upstream(ends: Iterable[str], parents: Callable[[str], Iterable[str]]) -> dict[str, tuple[str, ...]]:
    """`ends` and their ancestors, each with its `parents`. Only the nodes that are reached are asked for theirs."""
    found: dict[str, tuple[str, ...]] = {}
    waiting = list(ends)
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = tuple(parents(name))
            waiting += found[name]
    return found


def free_name(nodes: Collection[str], name: str) -> str:
    """A name that no node has, for a node that the engine adds."""
    return free_name(nodes, f"{name}'") if name in nodes else name
