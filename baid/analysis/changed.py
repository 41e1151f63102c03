"""A changed diagram, compiled beside the old one so that untouched rules are not called again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from baid.compiling.chances import CompiledChance
from baid.compiling.game import Game
from baid.compiling.potentials import Event
from baid.compiling.types import Sources, Types
from baid.model.nodes import DEFENDER, Belief, Chance, Decision, Derived, Uncertain, Utility
from baid.model.structure import Structure
from reductions.core.arrays import Array, Axis, Env
from reductions.core.potentials import Cached, Potential


@dataclass(frozen=True, eq=False, kw_only=True)
class Played(Chance):
    """A decision of hers that follows a set policy: a `potential` if there is one, or else `rule`."""

    decision: Decision
    potential: Potential | None = None

    def parents(self, view: str | None = None) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.rule.parents + self.decision.limited_by))


@dataclass(frozen=True, eq=False, kw_only=True)
class Signal(Chance):
    """What she is told of his type. `classify` gives the position of its state for each of some types."""

    classify: Callable[[Types], np.ndarray]


class _Policy(Event):
    def __init__(self, potential: Potential) -> None:
        self.node, self.typed, self.unsure, self._potential = str(potential.node), False, False, potential
        self.listed = potential.listed

    def potentials(self, types: Types | None) -> list[Potential]:
        return [self._potential]


class _Told(Event):
    def __init__(self, signal: Signal, rule: CompiledChance, sources: Sources) -> None:
        super().__init__(rule, sources)
        self._signal = signal

    def distribution(self, env: Env, types: Types | None) -> Array:
        assert types and self._signal.states
        told = self._signal.classify(types) == np.arange(len(self._signal.states))[:, None]
        return Array((self.node, Axis.TYPE), 1.0 * told).select(env)

    def potentials(self, types: Types | None) -> list[Potential]:
        return [Cached(self.node, (Axis.TYPE,), lambda: self.distribution({}, types))]


class Changed(Game):
    """`touched` holds the nodes that differ from those of `old`, and all whose rules read them, however indirectly."""

    def __init__(self, structure: Structure, old: Game) -> None:
        self.old = old
        self.touched: set[str] = set()
        watched = {name for node in structure.decisions.values() for name in node.observes} - old._observed
        for name, node in structure.nodes.items():
            before = old.structure.nodes.get(name)
            own = node.decision if isinstance(node, Played) else node
            if isinstance(own, Decision):
                same = isinstance(before, Decision) and own.options is before.options and own.allowed is before.allowed
                same = same and self.touched.isdisjoint(own.limited_by)
            else:
                # A number may get a list of states once it is observed.
                same = node is before and self.touched.isdisjoint(node.parents())
                same = same and not (name in watched and name not in old.sizes)
            if not same:
                self.touched.add(name)
        super().__init__(structure)
        self.sources.follow(old.sources)

    def _decision(self, node: Decision) -> None:
        if node.name in self.touched:
            return super()._decision(node)
        self._declare(node.name, self.old.domains[node.name])
        if node.allowed:
            self.allowed[node.name] = self.old.allowed[node.name]
        self.uniform[node.name] = self.old.uniform[node.name]
        for potentials in self.probe.potentials.values():
            potentials.append(self.uniform[node.name])

    def _belief(self, belief: Belief, number: int) -> None:
        if belief not in self.old.beliefs or not self.touched.isdisjoint((belief.decision, *belief.parents)):
            return super()._belief(belief, number)
        self.beliefs[belief] = self._kept(self.old.beliefs[belief])

    def _kept(self, event: Event) -> Event:
        """An event that draws probabilities for each type must take its place among the sources."""
        return Event(event.rule, self.sources, event.around, event.label[1]) if event.unsure else event

    def _uncertain(self, node: Uncertain) -> None:
        if node.name in self.touched:
            return super()._uncertain(node)
        self.domains[node.name] = self.old.domains[node.name]
        self.quantities[node.name] = self.old.quantities[node.name]
        self.sources.add(self.old.sources.quantities[node.name])

    def _utility(self, node: Utility) -> None:
        if node.name in self.touched:
            return super()._utility(node)
        self.payoffs[node.agent].append(next(u for u in self.old.payoffs[node.agent] if u.name == node.name))

    def _event(self, node: Chance | Derived) -> None:
        if isinstance(node, Played):
            return self._played(node)
        if isinstance(node, Signal):
            super()._event(node)
            for events in self.events.values():
                events[node.name] = _Told(node, events[node.name].rule, self.sources)
        elif node.name in self.touched:
            super()._event(node)
        else:
            self._declare(node.name, self.old.domains[node.name])
            for view, events in self.events.items():
                events[node.name] = self._kept(self.old.events[view][node.name])
                self.probe.potentials[view] += events[node.name].potentials(self.probe.types)[::-1]

    def _played(self, node: Played) -> None:
        self._decision(node.decision)
        if node.potential:
            event: Event = _Policy(node.potential)
        else:
            rule = self._compile(node.name, node.rule, f"The policy for {node.name!r}", node)
            self.probe.results(rule, DEFENDER)
            if rule.unsure:
                raise rule.error("gives a Dirichlet. Give an option, or {option: probability} to mix several.")
            event = Event(rule, self.sources)
            if event.tabulated:
                event.distribution({}, None)
        for events in self.events.values():
            events[node.name] = event
