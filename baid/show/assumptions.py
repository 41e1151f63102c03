"""Each node and belief of a diagram in words, with its source."""

import inspect
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from baid.model.beliefs import Around, Dirichlet
from baid.model.nodes import ATTACKER, DEFENDER, Belief, Chance, Computed, Decision, Derived, Uncertain, Utility
from baid.model.options import Unlisted
from baid.model.rules import Rule
from baid.model.stating import who, whose
from baid.model.structure import Structure
from baid.show.laws import in_words
from baid.show.words import option, situation

_MOST = 12  # options or states


class Assumption(NamedTuple):
    label: str
    kind: str
    statement: str
    source: str | None
    record: Any = None  # the node, the conduct or the belief


def assumptions(structure: Structure) -> Iterator[Assumption]:
    for node in structure.nodes.values():
        agent = getattr(node, "agent", ATTACKER)
        if isinstance(node, Decision):
            kind = f"{whose(agent)} decision"
            statement = _options(node.options)
            statement += f". Taken after seeing {', '.join(node.observes)}" * bool(node.observes)
        else:
            assert isinstance(node, Computed)
            kinds = {
                Utility: f"{whose(agent)} utility",
                Uncertain: f"known only to {_him(agent)}",
                Derived: "derived value",
            }
            kind, statement = kinds.get(type(node), "chance"), stated(node.rule)
        for other, his in node.dissent.items() if isinstance(node, Chance) else ():
            if isinstance(his, Around):
                statement += f". {whose(other, True)} probabilities scatter around hers"
                statement += f", with concentration {his.concentration:g}"
            else:
                statement += f". For {_him(other)}: {stated(his)}"
        yield Assumption(node.label, kind, statement, node.source, node)
        if isinstance(node, Decision) and node.conduct and node.agent != DEFENDER:
            ways = [stated(way) if isinstance(way, Rule) else repr(way) for way in node.ways]
            statement = _either(ways, node.conduct.which)
            yield Assumption(node.label, "how it is chosen", statement, node.conduct.source, node.conduct)
    for (agent, name), belief in structure.beliefs.items():
        kind = "what he expects of her" if agent == ATTACKER else f"what {agent} expects"
        statement = _either(list(map(_belief, belief.leaves)), belief.which)
        yield Assumption(structure.nodes[name].label, kind, statement, belief.source, belief)
    for number, incident in enumerate(structure.incidents[:_MOST], 1):
        yield Assumption(f"{number} of {len(structure.incidents):,}", "past incident", situation(incident), None)


def _him(agent: str) -> str:
    return "him" if agent == ATTACKER else agent


def _either(parts: list[str], which: str | None) -> str:
    return f"By {which}: " * bool(which) + "; or ".join(parts)


def _belief(belief: Belief) -> str:
    if belief.anticipation:
        return f"{who(belief.agent, True)} anticipates the policy, with an error rate of {belief.anticipation.error}"
    parts = [f"{who(belief.agent, True)} is a level-{belief.level.k} thinker"] if belief.level else []
    return ", who starts from ".join(parts + ([stated(belief.rule)] if belief.rule else []))


def _some(items: Iterable[Any]) -> str:
    shown = list(map(option, items))
    return ", ".join(shown[:_MOST]) + f" and {len(shown) - _MOST:,} more" * (len(shown) > _MOST)


def _options(options: tuple[Hashable, ...] | Unlisted) -> str:
    return _some(options) if isinstance(options, tuple) else options.described(_some)


def stated(rule: Rule) -> str:
    """A function is described by its parents and the first paragraph of its docstring."""
    value, parents = rule.function, f" of {', '.join(rule.parents)}" * bool(rule.parents)
    if rule.is_function:
        about = inspect.getdoc(value) if inspect.isfunction(inspect.unwrap(value)) else None
        words = " ".join((about or "").split("\n\n")[0].split()).removesuffix(".")
        return f"a {'simulator' if rule.simulates else 'function'}{parents}" + f". {words}" * bool(words)
    if rule.entries and not rule.parents and not all(isinstance(entry, float) for entry in rule.entries):
        return _some(rule.entries)
    if rule.is_table:
        return f"a table{parents}"
    if isinstance(value, Dirichlet):
        return f"Dirichlet weights {stated(Rule(dict(value.weights)))}" + ", at their mean" * rule.at_mean
    if isinstance(value, Mapping):
        return _some(f"{option(state)}: {option(weight)}" for state, weight in value.items())
    return in_words(value)
