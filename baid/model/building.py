"""The calls that add nodes to a diagram."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from baid.model import joint, stating
from baid.model.beliefs import Around
from baid.model.errors import LimitError, ModelError, listed, suggestion
from baid.model.nodes import (
    ATTACKER,
    DEFENDER,
    Belief,
    Chance,
    Conduct,
    Decision,
    Derived,
    Node,
    Uncertain,
    Utility,
    distinct,
)
from baid.model.options import Unlisted
from baid.model.rules import RNG, Rule, as_rule, is_function, names, positional
from baid.model.structure import Structure

MOST_NODES = 100_000


def _caller() -> tuple[str, int] | None:
    """The first line on the stack that is outside this file."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


class Builder:
    """A diagram's nodes and beliefs, as they are added."""

    def __init__(self, title: str = "", recall: bool = True) -> None:
        self.title, self.recall = title, recall
        self.defender, self.attacker = Agent(self, DEFENDER), Attacker(self, ATTACKER)
        self._nodes: dict[str, Node] = {}
        self._beliefs: dict[tuple[str, str], Belief] = {}
        self._conducts: dict[str, Conduct] = {}
        self._incidents: list[Mapping[str, Any]] = []
        self.attackers = {ATTACKER: self.attacker}
        self.notes: list[str] = []  # what was assumed in reading a file

    @property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes by name, read-only."""
        return MappingProxyType(self._nodes)

    def add_attacker(self, name: str) -> "Attacker":
        """Add an attacker with a type, utilities and beliefs of his own."""
        if not isinstance(name, str) or name in ("", "shared", DEFENDER, *self.attackers):
            raise ModelError(f"An added attacker needs a name of his own, such as 'insider', not {name!r}.")
        self.attackers[name] = Attacker(self, name)
        return self.attackers[name]

    def incidents(self, records: Any) -> None:
        """Add past plays against these same attackers, which reweight their types: `{node: value}` for each."""
        if hasattr(records, "to_dict"):
            records = [row.dropna().to_dict() for _, row in records.astype(object).iterrows()]
        records = [records] if isinstance(records, Mapping) else list(records)
        if not all(isinstance(record, Mapping) for record in records):
            raise ModelError("incidents() takes a DataFrame, or a list with a dict of nodes' values for each incident.")
        self._incidents += map(dict, records)

    def chance(
        self,
        name: str,
        rule: Any,
        attacker: Any = None,
        states: Iterable[Hashable] | None = None,
        parents: Sequence[str] | None = None,
        label: str | None = None,
        source: str | None = None,
    ) -> None:
        """Add a chance node. `rule` is her belief and `attacker` is his, by default the same.

        With several attackers, `attacker={A: rule, B: rule}` gives each his own.
        """
        hers = as_rule(rule, parents, f"The rule of {name!r}")

        def inherits(his: Any) -> bool:
            return parents is not None and is_function(his) and bool(positional(his, len(hers.parents)))

        def his_rule(his: Any) -> Rule | Around:
            if isinstance(his, Around):
                return his
            return as_rule(his, hers.parents if inherits(his) or Rule(his).is_table else None, f"His rule for {name!r}")

        each = isinstance(attacker, Mapping) and attacker and all(isinstance(key, Attacker) for key in attacker)
        stated = {agent.name: his for agent, his in attacker.items()} if each else {ATTACKER: attacker}
        others = {agent: his_rule(his) for agent, his in stated.items() if his is not None}
        sides: dict[str, Any] = {
            "attacker": others.pop(ATTACKER, None),
            "others": others,
            "inherits": inherits(stated.get(ATTACKER)),
        }
        states = None if states is None else distinct(states, f"The states of {name!r}")
        self._add(Chance, name, label, rule=hers, states=states, source=source, **sides)

    def derived(self, name: str, rule: Any, source: str | None = None) -> None:
        """Add a value that is computed from its parents."""
        self._add(Derived, name, None, rule=as_rule(rule, None, f"The rule of {name!r}"), source=source)

    def _add(
        self, kind: type[Node], name: str, label: str | None, where: tuple[str, int] | None = None, **fields: Any
    ) -> None:
        self._check_name(name)
        label = name if label is None else str(label)
        self._nodes[name] = kind(name=name, label=label, where=where or _caller(), **fields)

    def _check_name(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise ModelError(f"A node's name must be a string that is not empty, not {name!r}.")
        if len(self._nodes) >= MOST_NODES:
            raise LimitError(
                f"With {name!r} the diagram would pass {MOST_NODES:,} nodes. Use fewer rounds, or merge nodes."
            )
        if name == RNG:
            raise ModelError("No node can be named 'rng': a rule's argument of that name is its random generator.")
        if name in self._nodes:
            raise ModelError(f"There is already a node named {name!r}. Give each node its own name.")

    def _structure(self, hold: Callable[[Any], Any] = tuple) -> Structure:
        """`hold` may put other records in the place of the nodes and the beliefs."""
        nodes, beliefs = hold((self._nodes, self._beliefs))
        return Structure(self.title, self.recall, nodes, beliefs, self.notes, self._incidents)


class Agent:
    """One side of a diagram, which adds its own decisions and utilities."""

    def __init__(self, diagram: Builder, name: str) -> None:
        self._diagram, self.name = diagram, name
        self._unnamed = 1

    def decision(
        self,
        name: str,
        options: Iterable[Hashable] | Unlisted,
        observes: Iterable[str] = (),
        allowed: Any = None,
        label: str | None = None,
        source: str | None = None,
    ) -> None:
        """Add a decision. `allowed` is a rule of the option, named as the decision is, and of what is observed."""
        self._diagram._add(
            Decision,
            name,
            label,
            agent=self.name,
            options=options if isinstance(options, Unlisted) else distinct(options, f"The options of {name!r}"),
            observes=tuple(dict.fromkeys(names(observes))),
            allowed=None if allowed is None else as_rule(allowed, None, f"The allowed rule of {name!r}"),
            conduct=self._diagram._conducts.get(self.name),
            source=source,
        )

    def utility(
        self, rule: Any, parents: Sequence[str] | None = None, name: str | None = None, source: str | None = None
    ) -> None:
        """Add a utility node. An agent's utility nodes add up."""
        if name is None:
            name = stem = f"{stating.whose(self.name)} utility"
            while name in self._diagram._nodes:
                self._unnamed += 1
                name = f"{stem} {self._unnamed}"
        rule = as_rule(rule, parents, f"The rule of {name!r}")
        self._diagram._add(Utility, name, None, agent=self.name, rule=rule, source=source)


class Attacker(Agent):
    """His side, which also holds his type and what he expects of her."""

    def uncertain(self, name: str | Sequence[str], rule: Any, source: str | None = None) -> None:
        """Add a quantity that he knows and she does not. Naming finite nodes gives a draw for each of their states.

        A list of names takes one of SciPy's multivariate distributions.
        """
        if isinstance(name, list | tuple):
            self._quantities(
                {key: (one, None) for key, one in joint.from_distribution(names(name), rule).items()}, source
            )
        else:
            self._quantities({name: (as_rule(rule, None, f"The rule of {name!r}"), None)}, source)  # type: ignore[dict-item]

    def types(self, data: Any, weights: Any = None, name: str = "row", source: str | None = None) -> None:
        """Add a quantity for each column of a DataFrame or a dict of arrays. Each type is one row.

        `weights` is an array or the name of a column. The number of the row is a quantity too, called `name`.
        """
        self._quantities(joint.from_rows(data, weights, name), source)

    def _quantities(self, rules: Mapping[str, tuple[Rule, joint.States]], source: str | None) -> None:
        """Add them all, or none."""
        for name in rules:
            self._diagram._check_name(name)
        for name, (rule, states) in rules.items():
            self._diagram._add(Uncertain, name, None, agent=self.name, rule=rule, states=states, source=source)

    def takes_over(self, name: str, observes: Iterable[str] | None = None, allowed: Any = None) -> None:
        """Turn a chance node into his decision among its states. By default he observes its parents."""
        nodes = self._diagram._nodes
        node, chances = nodes.get(name), [other for other, node in nodes.items() if isinstance(node, Chance)]
        if not isinstance(node, Chance):
            raise ModelError(
                f"He can take over only a chance node ({listed(chances)}), not {name!r}.{suggestion(name, chances)}"
            )
        rule = node.rule.function
        states = node.states or (range(rule.shape[-1]) if node.rule.is_table else isinstance(rule, dict) and rule)
        if not states:
            raise ModelError(f"{name!r} does not list its states, so he has no options. Give it states=.", node.where)
        if observes is None:
            observes = [parent for parent in node.parents() if not isinstance(nodes.get(parent), Uncertain)]
        spare = Builder()
        spare._conducts = self._diagram._conducts
        Agent(spare, self.name).decision(name, states, observes, allowed, node.label)
        # It keeps its place, which says when he takes it.
        nodes[name] = spare._nodes[name]

    def believes(
        self, decision: str, belief: Any, parents: Sequence[str] | None = None, source: str | None = None
    ) -> None:
        """State what he expects of another agent's decision: a rule, a LevelK, an Anticipation or a Mixture."""
        diagram = self._diagram
        if (self.name, decision) in diagram._beliefs:
            raise ModelError(f"He already has a belief about {decision!r}. State one belief for each decision.")
        diagram._beliefs[self.name, decision] = stating.belief(
            diagram._nodes,
            self.name,
            decision,
            belief,
            lambda stated, subject: as_rule(stated, parents, subject),
            source=source,
            where=_caller(),
        )

    def responds(self, behaviour: Any, source: str | None = None) -> None:
        """State how he chooses, at all his decisions: Rational, Quantal, Prospect, Follows or a Mixture of them."""
        diagram = self._diagram
        conduct = stating.conduct(diagram._nodes, self.name, behaviour, source=source, where=_caller())
        diagram._conducts[self.name] = conduct
        for name, node in diagram._nodes.items():
            if isinstance(node, Decision) and node.agent == self.name:
                diagram._nodes[name] = replace(node, conduct=conduct)
