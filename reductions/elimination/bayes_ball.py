"""The arcs of one agent's problem: what bears on a decision, and what can be summed out for good."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from typing import Generic, NamedTuple, TypeVar

from reductions.core.arrays import Dim, Dims

Term = TypeVar("Term")
Scope = frozenset[Dim]


class Requisite(NamedTuple):
    """The observations, nodes and utilities that bear on a decision."""

    given: Dims  # the observations that can matter
    nodes: Dims  # the nodes whose potentials can matter
    scopes: tuple[Scope, ...]  # the utilities that the decision can change
    after: Collection[Dim]  # the decision and all that descends from it


class Network(Generic[Term]):
    """Nodes with their parents, and utility terms grouped by scope.

    Dicts serve as ordered sets, since the order of a sum decides its last bits.
    """

    def __init__(self) -> None:
        self.parents: dict[Dim, Dims] = {}
        self.children: dict[Dim, dict[Dim, None]] = defaultdict(dict)
        self.terms: dict[Scope, tuple[Dims, list[Term]]] = {}
        self.readers: dict[Dim, dict[Scope, None]] = defaultdict(dict)
        self._remembering: dict[Dim, Collection[Dim]] = {}

    def link(self, node: Dim, parents: Dims, memory: Collection[Dim] | None = None) -> None:
        """Set a node's parents. `memory` holds more of them, whose many arcs are found on demand."""
        if node in self.parents:
            self.remove(node)
        self.parents[node] = parents
        for parent in parents:
            self.children[parent][node] = None
        if memory is not None:
            self._remembering[node] = memory

    def remove(self, node: Dim) -> None:
        self._remembering.pop(node, None)
        for parent in self.parents.pop(node):
            self.children[parent].pop(node, None)

    def copy(self) -> "Network[Term]":
        twin: Network[Term] = Network()
        for node, parents in self.parents.items():
            twin.link(node, parents, self._remembering.get(node))
        for dims, terms in self.terms.values():
            for term in terms:
                twin.add_term(dims, term)
        return twin

    def add_term(self, dims: Dims, term: Term) -> None:
        if (scope := frozenset(dims)) not in self.terms:
            for dim in dims:
                self.readers[dim][scope] = None
        self.terms.setdefault(scope, (dims, []))[1].append(term)

    def pop_terms(self, scope: Scope) -> tuple[Dims, list[Term]]:
        for dim in scope:
            del self.readers[dim][scope]
        return self.terms.pop(scope)

    def descendants(self, nodes: Iterable[Dim], without: Container[Dim] = ()) -> dict[Dim, None]:
        """The nodes and all below them, short of those in `without`."""
        found = dict.fromkeys(node for node in nodes if node not in without)
        waiting = list(found)
        while waiting:
            fresh = [child for child in self.children[waiting.pop()] if child not in found and child not in without]
            found.update(dict.fromkeys(fresh))
            waiting += fresh
        return found

    def scopes_of(self, nodes: Iterable[Dim]) -> tuple[Scope, ...]:
        return tuple(dict.fromkeys(scope for node in nodes for scope in self.readers[node]))

    def requisite(
        self, decision: Dim, known: Container[Dim], roots: Container[Dim] = (), far: Container[Dim] = ()
    ) -> Requisite:
        """One pass of Bayes-ball (Shachter, 1998) from the utilities below a decision, given `known` and `roots`.

        The ball may leave a `far` node for its children, but never for its parents, and never falls into one.
        """
        after = self.descendants([decision])
        scopes = self.scopes_of(after)
        given: dict[Dim, None] = {}
        top: dict[Dim, None] = {}
        bottom = set()
        balls = [(node, True) for scope in scopes for node in self.terms[scope][0]]
        while balls:
            node, from_child = balls.pop()
            if node == decision or (far and not from_child and node in far):
                continue
            seen = node in known or node in roots
            if seen:
                given[node] = None
            if from_child != seen and node not in top:
                top[node] = None
                if node not in far:
                    parents = (*self.parents[node], *self._remembering.get(node, ()))
                    balls += [(parent, True) for parent in parents if parent not in top or parent not in bottom]
            if not seen and node not in bottom:
                bottom.add(node)
                balls += [(child, False) for child in self.children[node] if child not in bottom]
                if self._remembering:
                    balls += [(child, False) for child, memory in self._remembering.items() if node in memory]
        return Requisite(tuple(given), tuple(top), scopes, after)

    def parents_first(self, nodes: Collection[Dim]) -> list[Dim]:
        done: dict[Dim, None] = {}
        among, waiting = set(nodes), list(nodes)
        while waiting:
            missing = [p for p in self.parents[waiting[-1]] if p in among and p not in done]
            if missing:
                waiting += missing
            else:
                done[waiting.pop()] = None
        return list(done)
