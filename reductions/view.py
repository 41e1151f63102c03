"""One agent's problem, which shrinks as the walk goes back in time."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from itertools import chain

from reductions import room
from reductions.arrays import Axis, Dim, Dims
from reductions.network import Network
from reductions.past import Past
from reductions.planning import Problem, plan
from reductions.potentials import Factor, Potential, scope

_GROWTH = 4  # a fold that would grow a table more than this is left to the contraction planner

# Makes the factor that stands for a problem's expected utility, as a function of `keep`.
Fold = Callable[[Problem], Factor]


class View:
    """Potentials and utilities. What no open decision needs any more is folded into the utilities.

    Folding is what makes a long game cost no more for each round than a short one. `roots` are the axes
    that the agent always knows. A node must stay until the step `release[node]` is over. With `fold=None`,
    nothing is ever summed. Only a `long` game folds draws, since a reduction can refine them and a fold cannot.
    """

    def __init__(
        self,
        sizes: Mapping[Dim, int],
        potentials: Iterable[Potential],
        utilities: Iterable[Factor],
        roots: Dims,
        release: Mapping[Dim, int],
        fold: Fold | None,
        sampled: bool = False,
        long: bool = False,
    ) -> None:
        self.sizes, self.roots, self.release, self.fold, self.sampled = sizes, roots, release, fold, sampled
        self.network: Network[Factor] = Network()
        self.potentials: dict[Dim, Potential] = {}
        for root in roots:
            self.network.link(root, ())
        self._step, self.long = -1, long
        self.past: Past | None = None  # while nothing before the next decision changes
        self._due: dict[int, list[Dim]] = defaultdict(list)
        for potential in potentials:
            self.install(potential)
            self._due[release.get(potential.node, -1)].append(potential.node)
        for utility in utilities:
            self.network.add_term(utility.parents, utility)

    def copy(self) -> "View":
        twin = copy.copy(self)
        twin.network, twin.potentials = self.network.copy(), dict(self.potentials)
        twin._due = defaultdict(list, {step: list(nodes) for step, nodes in self._due.items()})
        return twin

    def install(self, potential: Potential) -> None:
        self.potentials[potential.node] = potential
        self.network.link(potential.node, potential.parents)

    def shed(self) -> None:
        for part in chain(self.potentials.values(), *(terms for _, terms in self.network.terms.values())):
            part.shed()  # type: ignore[attr-defined]

    def advance(self, step: int) -> None:
        """Fold what was needed only before `step`."""
        waiting = [node for due in range(self._step, step) for node in self._due.pop(due, ())]
        self._step = step
        while waiting:
            node = waiting.pop()
            if not self._free(node) or self.network.children[node]:
                continue
            group = self._group(node)
            if group is not None and self._absorb(group):
                waiting += scope(*(self.potentials.pop(member).parents for member in group))
            else:
                self._due[step].append(node)

    def problem(self, decision: Dim, known: Container[Dim], also: Dims = ()) -> tuple[Problem, Collection[Dim]]:
        """All that bears on a decision, keeping the observations that matter and `also`; and what lies below it."""
        found = self.network.requisite(decision, known, self.roots)
        nodes = [node for node in found.nodes if node not in self.roots]
        utilities = [term for key in found.scopes for term in self.network.terms[key][1]]
        problem = self._problem(nodes, utilities, scope(found.given, also, (decision,)))
        return self.past.shortened(problem, self.past.position[decision]) if self.past else problem, found.after

    def remainder(self, keep: Dims) -> Problem:
        """All that has not been folded."""
        utilities = [term for _, terms in self.network.terms.values() for term in terms]
        return self._problem(list(self.potentials), utilities, scope(keep, self.roots))

    def _problem(self, nodes: Collection[Dim], utilities: Iterable[Factor], keep: Dims) -> Problem:
        potentials = tuple(self.potentials[node] for node in self.network.parents_first(nodes))
        return Problem(potentials, tuple(utilities), keep, self.sizes, self.sampled)

    def _free(self, node: Dim) -> bool:
        return node in self.potentials and self.release.get(node, -1) < self._step

    def _group(self, node: Dim) -> dict[Dim, None] | None:
        """The nodes that must go together with `node`, so that what is left is a table."""
        group = {node: None}
        while self.network.scopes_of(group):
            reads = scope(
                *(self.network.terms[key][0] for key in self.network.scopes_of(group)),
                *(self.potentials[member].parents for member in group),
            )
            more = [dim for dim in reads if dim not in self.sizes and dim not in group]
            if not more:
                break
            group = self.network.descendants([*group, *more])
            if not all(map(self._free, group)):
                return None
        return group

    def _absorb(self, group: Collection[Dim]) -> bool:
        """Replace the terms that read `group` by their expectations, unless that would cost too much."""
        keys = self.network.scopes_of(group)
        if keys and self.fold is None:
            return False
        inputs = [(*self.potentials[node].parents, node) for node in group]
        by_rest: dict[frozenset[Dim], tuple[Dims, list[Factor]]] = {}
        for key in keys:
            dims, terms = self.network.terms[key]
            rest = tuple(dim for dim in scope(dims, *inputs) if dim not in group)
            by_rest.setdefault(frozenset(rest), (rest, []))[1].extend(terms)
        problems = [self._problem(group, terms, rest) for rest, terms in by_rest.values()]
        widest = min(room.cells(16), 2**24)
        largest = max(256, _GROWTH * max(self._cells(dims) for dims in (*inputs, *keys)))
        for problem in problems:
            if self._cells(problem.keep) > largest or (problem.cells > widest and plan(problem, {}).peak > widest):
                return False
            if problem.random and not self.long:
                return False
        for key in keys:
            self.network.pop_terms(key)
        for node in group:
            self.network.remove(node)
        for problem in problems:
            assert self.fold is not None
            term = self.fold(problem)
            self.network.add_term(term.parents, term)
        return True

    def _cells(self, dims: Iterable[Dim]) -> int:
        return math.prod(self.sizes.get(dim, 1) for dim in dims if not isinstance(dim, Axis))
