"""The simple paths between two nodes of a graph, as a set of options. A point has 1 for each edge that it takes."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import networkx as nx
import numpy as np

from reductions.runtime import thresholds
from reductions.spaces import Numbers, Space

_MOST_STEPS = 30_000  # of the search that lists all the paths, which then gives up: some milliseconds
_POOLED = 2**18  # cells in the random paths that stand for all, if those cannot be listed
_TIGHT = 1e-7  # the share by which a path may miss the least cost and be looked at as a tie, since costs are measured
_ARCS_AT_ONCE = 2**14  # in one call of Dijkstra's algorithm, past which its heap grows slower than a call saves


class Paths(Space):
    """`ends` (edge, 2) holds node numbers. An arc is one way along an edge, and the arcs are sorted by their tails."""

    optimisers = ("shortest paths", "enumeration", "a search of detours")
    binary = True
    streams = 1

    def __init__(self, ends: np.ndarray, directed: bool, source: int, target: int) -> None:
        self.ends, self.directed, self.source, self.target = ends, directed, source, target
        self.width, self.nodes = len(ends), int(ends.max()) + 1
        arcs = np.column_stack([ends, np.arange(self.width)])
        arcs = arcs if directed else np.vstack([arcs, arcs[:, [1, 0, 2]]])
        arcs = arcs[(arcs[:, 0] != arcs[:, 1]) & (arcs[:, 1] != source) & (arcs[:, 0] != target)]
        self.tails, self.heads, self.edges = arcs[np.lexsort((arcs[:, 1], arcs[:, 0]))].T.copy()
        self.first = np.searchsorted(self.tails, np.arange(self.nodes + 1))  # each node's first arc

    @cached_property
    def everything(self) -> np.ndarray | None:
        """All the paths, unless they are too many."""
        heads, edges, first = self.heads.tolist(), self.edges.tolist(), self.first.tolist()
        found, arcs, visited = list[list[int]](), list[int](), {self.source}
        choices = [iter(range(first[self.source], first[self.source + 1]))]
        for _ in range(_MOST_STEPS):
            arc = next((arc for arc in choices[-1] if heads[arc] not in visited), None)
            if arc is None and not arcs:
                return self.points(found)
            if arc is None:
                choices.pop()
                visited.remove(heads[arcs.pop()])
            elif heads[arc] != self.target:
                arcs.append(arc)
                visited.add(heads[arc])
                choices.append(iter(range(first[heads[arc]], first[heads[arc] + 1])))
            elif (len(found) + 1) * self.width > thresholds.current().enumerated:
                break
            else:
                found.append([edges[each] for each in (*arcs, arc)])
        return None

    def points(self, paths: list[list[int]]) -> np.ndarray:
        """The points (edge, path) of some lists of edges."""
        points = np.zeros((self.width, len(paths)))
        for column, edges in enumerate(paths):
            points[edges, column] = 1
        return points

    def walk(self, point: np.ndarray) -> list[int] | None:
        """The nodes of a point from the source to the target, or None if its edges are not such a path."""
        onward: dict[int, list[int]] = {}
        taken = np.flatnonzero(point[self.edges])
        for tail, head in zip(self.tails[taken].tolist(), self.heads[taken].tolist()):
            onward.setdefault(tail, []).append(head)
        nodes = {self.source: None}
        while len(ahead := [head for head in onward.get(next(reversed(nodes)), ()) if head not in nodes]) == 1:
            nodes[ahead[0]] = None
        return list(nodes) if self.target in nodes and point.sum() == len(nodes) - 1 == (point != 0).sum() else None

    def touched(self, edges: np.ndarray) -> np.ndarray:
        """Which nodes (..., node) lie at an end of the marked edges (..., edge)."""
        *rest, marked = edges.nonzero()
        nodes = np.zeros((*edges.shape[:-1], self.nodes), bool)
        nodes[(*rest, self.ends[marked].T)] = True
        return nodes

    def trees(self, costs: np.ndarray, backward: bool = False) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For costs (problem, edge) from 0 up: some problems at a time, with distances and predecessors by node.

        Distances are from the source, or `backward` to the target. Copies of the graph lie side by side in one call.
        """
        from scipy.sparse import csgraph, csr_array

        nodes, arcs = self.nodes, len(self.edges)
        step = max(1, _ARCS_AT_ONCE // arcs)
        for start in range(0, len(costs), step):
            some = costs[start : start + step].take(self.edges, 1)
            copies = np.arange(len(some), dtype=np.int32)[:, None]
            heads = (self.heads + nodes * copies).ravel().astype(np.int32)
            first = np.append(self.first[:-1] + arcs * copies, some.size).astype(np.int32)
            graph = csr_array((some.ravel(), heads, first), shape=(len(some) * nodes,) * 2)
            roots = nodes * copies[:, 0] + (self.target if backward else self.source)
            distances, before, _ = csgraph.dijkstra(
                graph.T if backward else graph, indices=roots, return_predecessors=True, min_only=True
            )
            yield distances.reshape(-1, nodes), before.reshape(-1, nodes) - nodes * copies

    def distances(self, costs: np.ndarray, backward: bool = False) -> np.ndarray:
        """The least cost (problem, node) from the source to each node, or `backward` from each to the target."""
        return np.vstack([distances for distances, _ in self.trees(costs, backward)])

    def reduced(self, costs: np.ndarray) -> np.ndarray:
        """Costs (problem, edge) from 0 up that rank the paths alike, by the node potentials of Johnson (1977).

        A problem with a cycle of negative cost keeps its own. On an undirected graph, any negative edge is one.
        """
        if not len(rows := np.flatnonzero((costs < 0).any(1) & self.directed)):
            return costs
        arcs, costs, (tails, first) = costs[rows][:, self.edges], costs.copy(), np.unique(self.tails, return_index=True)
        ahead, floor = np.zeros((len(rows), self.nodes)), 2 * np.minimum(arcs, 0).sum(1)
        for _ in range(self.nodes):  # Bellman-Ford, for the cheapest walk from each node
            through = arcs + ahead[:, self.heads]
            lower = np.minimum(np.minimum.reduceat(through, first, 1), 0)
            done = (lower == ahead[:, tails]).all(1)
            # Every path leaves the source once. A toll there keeps the least cost a fair measure of what is a tie.
            tolls = (self.tails == self.source) * ahead[done].min(1, keepdims=True)
            costs[rows[done]] = 0
            costs[np.ix_(rows[done], self.edges)] = (through - ahead[:, self.tails])[done] - tolls
            ahead[:, tails], going = lower, ~done & (lower.min(1) >= floor)
            rows, arcs, ahead, floor = rows[going], arcs[going], ahead[going], floor[going]
            if not len(rows):
                break
        return costs

    def shortest(self, costs: np.ndarray) -> np.ndarray:
        """The cheapest path (problem, edge) for each of the costs, as truth values. All are false if there is none."""
        return self._traced_back(np.vstack([before for _, before in self.trees(costs)]))

    def cheapest(self, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `shortest`; then the arcs (problem, arc) that no cheaper way leads round, and where another path ties."""
        near, before = map(np.vstack, zip(*self.trees(costs)))
        taken, least = self._traced_back(before), near[:, self.target, None]
        with np.errstate(invalid="ignore"):
            tight = near[:, self.tails] + costs[:, self.edges] - near[:, self.heads] <= _TIGHT * least
        return taken, tight, np.any(tight & self.touched(taken)[:, self.heads] & ~taken[:, self.edges], 1)

    def _traced_back(self, before: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
        """The edges (problem, edge) from the source to each problem's end, which is by default the target."""
        ends = np.full(len(before), self.target) if ends is None else ends
        taken, keys = np.zeros((len(before), self.width), bool), self.tails * self.nodes + self.heads
        rows = np.flatnonzero(before[np.arange(len(before)), ends] >= 0)
        at = ends[rows]
        while len(rows):
            last = before[rows, at]
            taken[rows, self.edges[keys.searchsorted(last * np.intp(self.nodes) + at)]] = True
            rows, at = rows[last != self.source], last[last != self.source]
        return taken

    @cached_property
    def fewest(self) -> np.ndarray:
        """The point of a path with the fewest edges."""
        return 1.0 * self.shortest(np.ones((1, self.width)))[0]

    def currents(self) -> np.ndarray:
        """The share of an electric current from the source to the target that each edge carries: 1 at a bridge."""
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        places = np.repeat(np.arange(self.width), 2), self.ends.ravel()
        incidence = sparse.csr_array((np.tile([1.0, -1.0], self.width), places))
        supply = 1.0 * (np.arange(self.nodes) == self.source) - (np.arange(self.nodes) == self.target)
        leak = 1e-9 * sparse.eye_array(self.nodes)  # which fixes the voltage of each part of the graph
        return np.abs(incidence @ spsolve((incidence.T @ incidence + leak).tocsc(), supply))

    def random(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Paths (path, edge) that are the cheapest for random costs, whose wide spread makes them wander."""
        return self.shortest(rng.random((count, self.width)) ** rng.integers(1, 9, (count, 1)))

    def covering(self, rng: np.random.Generator, wanted: np.ndarray, count: int) -> Iterator[np.ndarray]:
        """Paths (path, edge), up to `count` at a time, that between them take the `wanted` edges where they can.

        Each goes to an arc by the cheapest way for random costs, takes it, and goes on round the nodes that it has met.
        """
        arcs = rng.permutation(len(self.edges))
        while len(arcs := arcs[wanted[self.edges[arcs]]]):
            (some, arcs), costs = np.split(arcs, [count]), 1 + rng.random(self.width)
            before = next(self.trees(costs[None]))[1].repeat(len(some), 0)
            begun = self._traced_back(before, self.tails[some])
            met = self.touched(begun) | (np.arange(self.nodes) == self.source)
            begun[np.arange(len(some)), self.edges[some]] = True
            paths = self.shortest(np.where(met[:, self.ends].any(-1) & ~begun, np.inf, costs))
            wanted = wanted & ~paths.any(0)
            if paths.any():
                yield paths[paths.any(1)]

    @cached_property
    def _pool(self) -> np.ndarray:
        count = int(np.clip(_POOLED // self.width, 64, 256))
        return 1.0 * self.random(np.random.default_rng(0), count).T if self.everything is None else self.everything

    def anywhere(self, uniform: Numbers) -> np.ndarray:
        """Any of the paths if they can be listed, and otherwise any of a fixed sample of them."""
        return self._pool.take((uniform(0) * self._pool.shape[1]).astype(int), 1)

    @cached_property
    def _cycles(self) -> list[list[int]]:
        """The edges of the shortest cycle through each edge that lies on one, whichever way they point."""
        graph, cycles = nx.MultiGraph(), []
        graph.add_edges_from((tail, head, edge) for edge, (tail, head) in enumerate(self.ends.tolist()))
        for tail, head, edge in list(graph.edges):
            graph.remove_edge(tail, head, edge)
            if nx.has_path(graph, tail, head):
                cycles.append([edge, *(min(graph[a][b]) for a, b in pairwise(nx.shortest_path(graph, tail, head)))])
            graph.add_edge(tail, head, edge)
        return cycles or [[]]

    def step(self, points: np.ndarray, uniform: Numbers) -> np.ndarray:
        """Go the other way round one short cycle, or round two."""
        moved, count = points.reshape(self.width, -1).T.copy(), len(self._cycles)
        picks = (np.broadcast_to(uniform(i) * (i + 1) * count, points.shape[1:]).astype(int).flat for i in (0, 1))
        for point, *cycles in zip(moved, *picks):
            other = point.copy()
            for edges in (self._cycles[cycle] for cycle in cycles if cycle < count):
                other[edges] = 1 - other[edges]
            if self.walk(other):
                point[:] = other
        return moved.T.reshape(points.shape)
