"""The calls that add nodes to a diagram."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from baid.model import joint, measures, stating
from baid.model.beliefs import Around
from baid.model.errors import LimitError, ModelError, check_node, listed, suggestion
from baid.model.framing import Framing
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

    defender: "Defender"
    attacker: "Attacker"

    def __init__(self, title: str = "", recall: bool = True) -> None:
        self.title, self.recall = title, recall
        self.defender, self.attacker = Defender(self, DEFENDER), Attacker(self, ATTACKER)
        self._nodes: dict[str, Node] = {}
        self._beliefs: dict[tuple[str, str], Belief] = {}
        self._conducts: dict[str, Conduct] = {}
        self._incidents: list[Mapping[str, Any]] = []
        self._framing = Framing()
        self._requirements: list[measures.Requirement] = []
        self.attackers = {ATTACKER: self.attacker}
        self.notes: list[str] = []  # what was assumed in reading a file

    @property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes by name, read-only. Each is an immutable `Node`.

        Examples
        --------
        >>> from baid.examples.wildcatter import game
        >>> game.nodes["drill"].options
        ('yes', 'no')
        """
        return MappingProxyType(self._nodes)

    def describe(
        self,
        question: str = "",
        cost: Any = None,
        profit: Any = None,
        units: str = "",
        period: str = "",
        today: Mapping[str, Any] | None = None,
    ) -> None:
        """State the question and the money, with which the report opens. No answer depends on them.

        Parameters
        ----------
        question : str, optional
            What is to be decided, in a sentence.
        cost, profit : str or callable or Rule or Agent, optional
            Her money, as one or the other: the name of a node, a function of nodes, or `game.defender` if her utility
            nodes add up to money. A utility counts what she gains, so as a `cost` its sign is turned.
        units : str, optional
            The words that follow an amount, such as `"million euros"`.
        period : str, optional
            The time that one play covers, such as `"year"`.
        today : dict, optional
            What she does now, as a policy for `Solution.evaluate`. The report gives the gain over it.

        Raises
        ------
        ModelError
            If both `cost` and `profit` are given, or one is in none of those forms, or `today` is no dict.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> game.defender.decision("guards", [0, 1, 2])
        >>> game.derived("bill", lambda guards: guards + 6 / 2**guards)
        >>> game.defender.utility(lambda bill: -(bill**2))
        >>> game.describe("How many guards?", cost="bill", units="million euros", period="year", today={"guards": 0})
        >>> game.solve().report("guards.html")
        """
        if cost is not None and profit is not None:
            raise ModelError("Give her money as cost= or as profit=, not as both.")
        if not isinstance(today, Mapping | None):
            raise ModelError(f"today= is a dict from her decisions to options or rules, not {today!r}.")
        measure, money = ("cost", cost) if profit is None else ("profit", profit)
        if is_function(money) or isinstance(money, Rule):
            money = as_rule(money, None, f"The rule of her {measure}")
        usable = money.is_function and not money.simulates if isinstance(money, Rule) else isinstance(money, str | None)
        if not (usable or money is self.defender):
            raise ModelError(
                f"{measure}= takes the name of a node, a function of nodes without rng, or game.defender if her "
                "utility nodes add up to money."
            )
        self._framing = replace(
            self._framing,
            question=str(question),
            measure=None if money is None else measure,
            money=None if money is self.defender else money,
            units=str(units),
            period=str(period),
            today=None if today is None else dict(today),
        )

    def add_attacker(self, name: str) -> "Attacker":
        """Add an attacker with a type, utilities and beliefs of his own.

        No attacker knows another's type. Two moves of one attacker would be those of a cartel.

        Parameters
        ----------
        name : str
            His name, as in `attackers` and in the `view` of a drawing.

        Returns
        -------
        Attacker
            His side, with all the calls of the first attacker's.

        Raises
        ------
        ModelError
            If the name is empty, taken, `"defender"` or `"shared"`.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> B = game.add_attacker("insider")
        >>> list(game.attackers)
        ['attacker', 'insider']
        """
        if not isinstance(name, str) or name in ("", "shared", DEFENDER, *self.attackers):
            raise ModelError(f"An added attacker needs a name of his own, such as 'insider', not {name!r}.")
        self.attackers[name] = Attacker(self, name)
        return self.attackers[name]

    def add_party(self, name: str, role: str) -> "Attacker":
        """Add an ally or a third party, with a type, utilities and beliefs of its own.

        It is solved as an added attacker is: it follows its own utility, whether or not that agrees with hers. Reports
        and notes call it by its name and its role.

        Parameters
        ----------
        name : str
            Its name, such as `"terminal operator"`.
        role : str
            What it is to her, such as `"an ally"`.

        Returns
        -------
        Attacker
            Its side, with all the calls of an attacker's.

        Raises
        ------
        ModelError
            If the name is empty, taken, `"defender"` or `"shared"`.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> operator = game.add_party("operator", "an ally")
        >>> operator.decision("patch", [0, 1])
        >>> operator.utility(lambda patch: patch)
        >>> game.solve().forecast("patch")[1]
        1.0
        """
        party = self.add_attacker(name)
        self._framing = replace(self._framing, roles={**self._framing.roles, name: str(role)})
        return party

    def incidents(self, records: Any) -> None:
        """Add past plays against these same attackers, which reweight their types.

        Each type is weighted by the chance that it would have given those plays. Her decisions that a record leaves out
        follow her policy.

        Parameters
        ----------
        records : list of dict or pandas.DataFrame
            `{node: value}` for each play. An empty cell of a DataFrame was not seen.

        Raises
        ------
        ModelError
            If the records are in neither form.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> A.uncertain("prize", {1: 0.5, 3: 0.5})
        >>> A.decision("raid", [0, 1])
        >>> A.utility(lambda raid, prize: raid * (prize - 2))
        >>> game.incidents([{"raid": 1}])
        >>> round(game.solve().forecast("prize")[3], 2)
        1.0
        """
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
        """Add a chance node: a random event, of which the agents may have different beliefs.

        Parameters
        ----------
        name : str
            The name by which rules and decisions refer to it.
        rule : rule
            Her belief: a distribution or a table, or a function of its parents that gives one. See :doc:`/docs/rules`.
        attacker : rule or Around, optional
            His belief, by default the same. With several attackers, `{A: rule, B: rule}` gives each his own.
        states : sequence, optional
            Fixes the states and their order.
        parents : list of str, optional
            The parents, to pass by position. By default the function's arguments name them.
        label : str, optional
            The text in drawings. By default, the name.
        source : str, optional
            What the assumption rests on, for the report.

        Raises
        ------
        ModelError
            If the name is taken, a state is repeated, or a function does not fit `parents`.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> game.chance("storm", {True: 0.2, False: 0.8})
        >>> game.chance("power", lambda storm: {"off": 0.5, "on": 0.5} if storm else "on")
        >>> round(game.solve().forecast("power")["off"], 2)
        0.1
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

    def derived(
        self,
        name: str,
        rule: Any,
        source: str | None = None,
        label: str | None = None,
        parents: Sequence[str] | None = None,
    ) -> None:
        """Add a value that is computed from its parents.

        Parameters
        ----------
        name : str
            The name by which rules and decisions refer to it.
        rule : rule
            A constant, or a function whose arguments name its parents.
        source : str, optional
            What the assumption rests on, for the report.
        label : str, optional
            The text in drawings and reports. By default, the name.
        parents : sequence of str, optional
            The nodes that are passed to the rule by position. By default, its arguments name them.

        Raises
        ------
        ModelError
            If the name is taken.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> game.chance("breaches", {0: 0.75, 2: 0.25})
        >>> game.derived("loss", lambda breaches: 10 * breaches)
        >>> round(game.solve().forecast("loss")[20], 2)
        0.25
        """
        self._add(Derived, name, label, rule=as_rule(rule, parents, f"The rule of {name!r}"), source=source)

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
        """The diagram as it stands, checked. `hold` may put other records in the place of the nodes and the beliefs."""
        for name in self._framing.named:
            check_node(name, self._nodes)
        nodes, beliefs, money = hold((self._nodes, self._beliefs, self._framing.money))
        framing = replace(self._framing, money=money)
        return Structure(
            self.title, self.recall, nodes, beliefs, self.notes, self._incidents, framing, self._requirements
        )


class Agent:
    """One side of a diagram, which adds its own decisions and utilities. Hers is `game.defender`.

    Attributes
    ----------
    name : str
        `"defender"`, `"attacker"` or the name of an added attacker.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> D = game.defender
    >>> D.decision("lock", ["old", "new"])
    >>> D.utility(lambda lock: 1 if lock == "new" else 0)
    >>> game.solve().decide("lock")
    'new'
    """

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
        """Add a decision. Each agent adds its decisions in the order they are taken.

        Parameters
        ----------
        name : str
            The name by which rules and decisions refer to it.
        options : sequence or Interval or Budget or Subset or Route
            What the agent chooses among. A sequence holds hashable values, and a rule reads the chosen one.
        observes : list of str, optional
            The nodes that the agent sees before it chooses, beside what it remembers.
        allowed : rule, optional
            Whether an option may be taken: a rule of the option, named as the decision is, and of what the agent knows
            there.
        label : str, optional
            The text in drawings. By default, the name.
        source : str, optional
            What the assumption rests on, for the report.

        Raises
        ------
        ModelError
            If the name is taken, or the options are empty, unordered, repeated or not hashable.
        LimitError
            If more than a million options are listed.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> game.chance("staff", {1: 0.5, 3: 0.5})
        >>> D.decision("guards", [0, 1, 2], observes=["staff"], allowed=lambda guards, staff: guards <= staff)
        >>> D.utility(lambda guards: guards)
        >>> game.solve().decide("guards", staff=1)
        1
        """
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
        """Add a utility node. An agent's utility nodes add up.

        Parameters
        ----------
        rule : rule
            A function of its parents that gives a number, or a table with an axis for each parent.
        parents : list of str, optional
            The parents, to pass by position. By default the function's arguments name them.
        name : str, optional
            By default `"her utility"` or `"his utility"`, with a number if that is taken.
        source : str, optional
            What the assumption rests on, for the report.

        Raises
        ------
        ModelError
            If the name is taken, or the function does not fit `parents`.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> D.decision("guards", [0, 1, 2, 3])
        >>> D.utility(lambda guards: -guards, name="wages")
        >>> D.utility(lambda guards: -6 / 2**guards, name="losses")
        >>> game.solve().decide("guards")
        2
        """
        if name is None:
            name = stem = f"{stating.whose(self.name)} utility"
            while name in self._diagram._nodes:
                self._unnamed += 1
                name = f"{stem} {self._unnamed}"
        rule = as_rule(rule, parents, f"The rule of {name!r}")
        self._diagram._add(Utility, name, None, agent=self.name, rule=rule, source=source)


class Defender(Agent):
    """The defender of a diagram, as `game.defender` gives her.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> game.defender.decision("guard", ["gate", "yard"])
    """

    def requires(self, measure: Any, most: float | None = None, least: float | None = None) -> None:
        """Limit a risk measure under her whole policy.

        The limit binds her final best response. Wherever he anticipates her, he expects her to play without it.

        Parameters
        ----------
        measure : Mean or Exceedance or Quantile or CVaR
            What is limited.
        most, least : float, optional
            The limits, of which at least one is needed.

        Raises
        ------
        ModelError
            If the measure or a limit is not one. `solve` raises it if no policy meets the limits, and gives the
            nearest value that she can attain.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> game.defender.decision("wall", [0, 1])
        >>> game.chance("loss", lambda wall: {0: 0.99, 50: 0.01} if wall else {0: 0.95, 50: 0.05})
        >>> game.defender.utility(lambda wall, loss: -3 * wall - loss)
        >>> game.defender.requires(baid.Exceedance("loss", 10), most=0.02)
        >>> game.solve().decide("wall")
        1
        """
        self._diagram._requirements += measures.requirements(measure, most, least)


class Attacker(Agent):
    """His side of a diagram, `game.attacker`: an `Agent` that also holds his type, his beliefs and his behaviour.

    Examples
    --------
    >>> import baid
    >>> game = baid.Diagram()
    >>> A = game.attacker
    >>> A.uncertain("prize", {1: 0.75, 3: 0.25})
    >>> A.decision("raid", [0, 1])
    >>> A.utility(lambda raid, prize: raid * (prize - 2))
    >>> round(game.solve().forecast("raid")[1], 2)
    0.25
    """

    def uncertain(
        self, name: str | Sequence[str], rule: Any, source: str | None = None, label: str | None = None
    ) -> None:
        """Add a quantity that he knows and she does not: one part of his type.

        Any rule may name it. If one of hers does, his type is a lasting hidden node in her problem, both in the policy
        that he anticipates and under `redraw=True`.

        Parameters
        ----------
        name : str or list of str
            Its name, or the names of several correlated quantities.
        rule : rule
            Her belief about it, as for a chance node. It may name other uncertain quantities, and finite nodes. Naming
            nodes gives an independent draw for each combination of their states. Several names take SciPy's
            `multivariate_normal`, `multivariate_t` or `dirichlet`.
        source : str, optional
            What the assumption rests on, for the report.
        label : str, optional
            The text in drawings and reports, for a single quantity. By default, the name.

        Raises
        ------
        ModelError
            If a name is taken, or several names do not fit the distribution.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> A.uncertain("kind", {"thief": 0.8, "spy": 0.2})
        >>> A.uncertain("prize", lambda kind: {1: 0.5, 9: 0.5} if kind == "spy" else 1)
        >>> round(game.solve().forecast("prize")[9], 2)
        0.1
        """
        if isinstance(name, list | tuple):
            self._quantities(
                {key: (one, None) for key, one in joint.from_distribution(names(name), rule).items()}, source
            )
        else:
            self._quantities({name: (as_rule(rule, None, f"The rule of {name!r}"), None)}, source, label)  # type: ignore[dict-item]

    def types(self, data: Any, weights: Any = None, name: str = "row", source: str | None = None) -> None:
        """Take his types from data: each row is one type, and each column an uncertain quantity.

        Parameters
        ----------
        data : pandas.DataFrame or dict
            The joint draws. The arrays of a dict may have the shape (chain, draw).
        weights : array_like or str, optional
            The weight of each row, or the name of the column that holds it. By default they are equal.
        name : str, default "row"
            The name of one more quantity, which is the number of the row.
        source : str, optional
            What the assumption rests on, for the report.

        Raises
        ------
        ModelError
            If the columns differ in shape, a value is missing, a weight is negative or a name is taken.
        LimitError
            If there are over a million rows, or over 256 different names in a column.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> A.types({"prize": [2, 4, 12], "gang": ["local", "local", "foreign"]}, weights=[4, 4, 2])
        >>> round(game.solve().forecast("prize", gang="local")[4], 2)
        0.5
        """
        self._quantities(joint.from_rows(data, weights, name), source)

    def _quantities(
        self, rules: Mapping[str, tuple[Rule, joint.States]], source: str | None, label: str | None = None
    ) -> None:
        """Add several uncertain quantities; or none, if any of their names is at fault."""
        for name in rules:
            self._diagram._check_name(name)
        for name, (rule, states) in rules.items():
            self._diagram._add(Uncertain, name, label, agent=self.name, rule=rule, states=states, source=source)

    def takes_over(self, name: str, observes: Iterable[str] | None = None, allowed: Any = None) -> None:
        """Turn a chance node into his decision among its states, as in a diagram that was read from a file.

        Parameters
        ----------
        name : str
            A chance node that lists its states.
        observes : list of str, optional
            What he sees before he chooses. By default, the node's parents.
        allowed : rule, optional
            As for `decision`.

        Raises
        ------
        ModelError
            If the node is no chance node, or does not list its states.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> game.chance("door", {"front": 0.5, "back": 0.5})
        >>> A.takes_over("door")
        >>> A.utility(lambda door: 1 if door == "back" else 0)
        >>> round(game.solve().forecast("door")["back"], 2)
        1.0
        """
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
        """State what he expects of a decision of hers, or of another attacker's.

        Without a belief he works out her best policy. Where each must guess at the other's move that is circular, and a
        belief is needed.

        Parameters
        ----------
        decision : str
            The decision that he does not see.
        belief : rule or LevelK or Anticipation or Mixture
            A rule that gives his probabilities of its options, or a way of reasoning about it.
        parents : list of str, optional
            The parents of the rule, to pass by position.
        source : str, optional
            What the assumption rests on, for the report.

        Raises
        ------
        ModelError
            If he already has a belief about the decision, or `belief` is a behaviour.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> D.decision("guard", ["front", "back"])
        >>> A.decision("door", ["front", "back"])
        >>> D.utility(lambda guard, door: 1 if guard == door else 0)
        >>> A.utility(lambda guard, door: 0 if guard == door else 1)
        >>> A.believes("guard", {"front": 0.8, "back": 0.2})
        >>> game.solve().decide("guard")
        'back'
        """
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
        """State how he chooses, at all his decisions.

        Parameters
        ----------
        behaviour : Rational or Quantal or Prospect or Follows or Mixture
            His way of choosing, or a mixture of ways.
        source : str, optional
            What the assumption rests on, for the report.

        Raises
        ------
        ModelError
            If `behaviour` is none of those.

        Examples
        --------
        >>> import baid
        >>> game = baid.Diagram()
        >>> D, A = game.defender, game.attacker
        >>> A.decision("raid", [0, 1])
        >>> A.utility(lambda raid: raid)
        >>> A.responds(baid.Mixture([baid.Rational(), baid.Quantal(0)], [0.5, 0.5]))
        >>> round(game.solve().forecast("raid")[1], 2)
        0.75
        """
        diagram = self._diagram
        conduct = stating.conduct(diagram._nodes, self.name, behaviour, source=source, where=_caller())
        diagram._conducts[self.name] = conduct
        for name, node in diagram._nodes.items():
            if isinstance(node, Decision) and node.agent == self.name:
                diagram._nodes[name] = replace(node, conduct=conduct)
