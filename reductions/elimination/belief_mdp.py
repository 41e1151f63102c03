"""The best response of an agent who remembers everything, over the histories that can happen.

A table over all that she has seen grows by the same factor in every round, and is nearly all zeros. This goes
forward through the histories of positive probability instead, and merges those after which she believes the same.
A `Controller` then chooses in each.
"""

import math
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reductions.core.arrays import Array, Axis, Dim, Dims, Env, part
from reductions.core.estimates import POOLED
from reductions.core.evaluation import evaluate
from reductions.core.planning import Problem
from reductions.core.potentials import Factor, Potential
from reductions.runtime import memory, prng
from reductions.runtime.parallel import cuts, share

_BELIEF = "belief", None
_KEY_CELLS = 5  # for a history, while those that are alike are being found
_KEPT_BITS = np.uint64(2**64 - 2**10)  # beliefs that agree to 13 digits differ by rounding alone


class Stage(NamedTuple):
    """From one decision to the next: what happens, what it pays, what she sees, and what still matters after it."""

    decision: Dim  # None at the start
    allowed: Factor | None
    potentials: tuple[Potential, ...]
    utilities: tuple[Factor, ...]
    seen: Dims
    known: Dims
    hidden: Dims


class Rows(NamedTuple):
    """Histories along ROW: the known nodes that still matter, and her belief about the hidden ones."""

    env: Env
    belief: Array

    def __len__(self) -> int:
        return self.belief.sizes[Axis.ROW]

    def some(self, index: slice | np.ndarray) -> "Rows":
        return Rows(part(self.env, Axis.ROW, index), self.belief.at(Axis.ROW, index))


class Layer(NamedTuple):
    """Arrays with axes (row, option), and for the last two (row, option, what is seen)."""

    allowed: np.ndarray
    reward: np.ndarray
    magnitude: np.ndarray
    chance: np.ndarray
    following: np.ndarray


class _Belief(Potential):
    """The joint law of the hidden nodes, posing as the potential of a node that is always given."""

    def __init__(self, belief: Array) -> None:
        self.node, self.parents, self.belief = _BELIEF, belief.dims, belief

    def probability(self, env: Env) -> Array:
        return self.belief.select(env)


def stages(problem: Problem, seen: Mapping[Dim, Collection[Dim]], allowed: Mapping[Dim, Factor]) -> list[Stage]:
    """Cut a problem at its decisions. `seen` holds what each must know, in the order they are taken."""
    potentials = {p.node: p for p in problem.potentials if p.node not in seen}
    born: dict[Dim, int] = {name: t + 1 for t, name in enumerate(seen)}
    learnt = dict(born)
    for t, nodes in enumerate([*seen.values(), potentials]):
        waiting = [node for node in nodes if node in potentials]
        learnt |= {node: t for node in waiting if node not in learnt and t < len(seen)}
        while waiting:
            if (node := waiting.pop()) not in born:
                born[node] = t
                waiting += [parent for parent in potentials[node].parents if parent in potentials]
    due = [max((born.get(dim, 0) for dim in utility.parents), default=0) for utility in problem.utilities]
    needed = dict(learnt)
    reads = [(p.parents, born[node]) for node, p in potentials.items()] + list(
        zip((u.parents for u in problem.utilities), due)
    )
    for dims, t in reads + [(mask.parents, born[name]) for name, mask in allowed.items() if name in seen]:
        needed |= {dim: max(t, needed.get(dim, 0)) for dim in dims}
    found = []
    for t, decision in enumerate([None, *seen]):
        live = [node for node in born if born[node] <= t < needed.get(node, 0)]
        found.append(
            Stage(
                decision,
                allowed.get(decision),
                tuple(p for node, p in potentials.items() if born[node] == t),
                tuple(utility for utility, when in zip(problem.utilities, due) if when == t),
                tuple(node for node, when in learnt.items() if when == t and node != decision),
                tuple(node for node in live if learnt.get(node, t + 1) <= t),
                tuple(node for node in live if learnt.get(node, t + 1) > t),
            )
        )
    return found


class Explorer:
    def __init__(self, sizes: Mapping[Dim, int]) -> None:
        self.sizes = {**sizes, None: 1}
        self.start = Rows({}, Array((Axis.ROW,), np.ones(1)))

    def cells(self, stage: Stage) -> int:
        """The cells that it takes to expand one history through a stage."""
        return math.prod(self.sizes[dim] for dim in (stage.decision, *stage.seen, *stage.hidden))

    def held(self, before: Stage, stage: Stage) -> float:
        """The cells that one history at `stage` takes in memory: her belief, what follows it, and its key."""
        hidden, seen = (math.prod(self.sizes[dim] for dim in dims) for dims in (before.hidden, stage.seen))
        return hidden + self.sizes[stage.decision] * (2 + 1.5 * seen) + _KEY_CELLS

    def expand(self, stage: Stage, rows: Rows) -> tuple[Layer, Rows]:
        """Every way in which the histories go on. `following` numbers the new rows."""
        count, options = len(rows), self.sizes[stage.decision]
        env = {**rows.env, **POOLED, _BELIEF: Array((Axis.ROW,), np.zeros(count, int))}
        potentials, sizes = (_Belief(rows.belief), *stage.potentials), {**self.sizes, Axis.ROW: count}
        pairs = {Axis.ROW: count, stage.decision: options}
        allowed = (stage.allowed.at(env) if stage.allowed else Array((), True)).filled(pairs)
        paid = evaluate(Problem(potentials, stage.utilities, tuple(pairs), sizes), env)
        outcomes = {dim: sizes[dim] for dim in stage.seen}
        hidden = {dim: sizes[dim] for dim in stage.hidden}
        joint = evaluate(Problem(potentials, (), (*pairs, *outcomes, *hidden), sizes), env).mass
        chance = joint.reduce(np.sum, *hidden).filled(pairs | outcomes) * allowed.reshape(
            count, options, *[1] * len(outcomes)
        )
        where = np.nonzero(chance)
        beliefs = joint.filled(pairs | outcomes | hidden)[where]
        beliefs /= chance[where].reshape(-1, *[1] * len(hidden))
        values = {dim: Array((Axis.ROW,), index) for dim, index in zip(pairs | outcomes, where)}
        values |= part(rows.env, Axis.ROW, where[0])
        following = np.zeros(chance.shape, np.int32)
        following[where] = np.arange(len(beliefs))
        flat = (array.reshape(count, options, -1) for array in (chance, following))
        level = Layer(allowed, paid.utility.filled(pairs), paid.magnitude.filled(pairs), *flat)
        return level, Rows({node: values[node] for node in stage.known}, Array((Axis.ROW, *hidden), beliefs))

    def counts(self, plan: Sequence[Stage]) -> Iterator[float]:
        """About how many histories each decision meets before any are merged, from a sample of them."""
        rows, count, rng = self.start, 1.0, np.random.default_rng(0)
        for stage in plan[:-1]:
            _, grown = self.expand(stage, rows)
            count *= len(grown) / len(rows)
            rows = grown.some(rng.permutation(len(grown))[: max(1, min(256, memory.for_slice() // self.cells(stage)))])
            yield count

    def advance(self, stage: Stage, rows: Rows) -> tuple[Layer, Rows] | None:
        """`expand`, a block at a time, with alike histories merged. None, if they do not fit in memory."""
        blocks = blocks_of(len(rows), self.cells(stage))
        cost = 20.0 * len(rows) * self.cells(stage)

        def expanded(block: slice) -> tuple[Layer, Rows, np.ndarray]:
            level, grown = self.expand(stage, rows.some(block))
            keys, first, inverse = np.unique(_hashes(grown), return_index=True, return_inverse=True)
            return level._replace(following=inverse[level.following]), grown.some(first), keys

        found, held = [], 0
        for piece in share(expanded, blocks, cost, local=True):
            found.append(piece)
            if (held := held + piece[1].belief.data.size) > 1.2 * memory.for_store():
                return None
        levels, parts, keys = zip(*found)
        firsts, numbers = _numbered(np.concatenate(keys))
        offsets, count = np.cumsum([0, *map(len, keys)]), int(firsts.sum())

        def blank(like: np.ndarray, length: int) -> np.ndarray:
            return np.empty((length, *like.shape[1:]), like.dtype)

        level = Layer(*(blank(array, len(rows)) for array in levels[0]))
        env = {node: Array(value.dims, blank(value.data, count)) for node, value in parts[0].env.items()}
        merged = Rows(env, Array(parts[0].belief.dims, blank(parts[0].belief.data, count)))

        def copy(i: int) -> None:
            own = slice(offsets[i], offsets[i + 1])
            for whole, piece in zip(level, levels[i]._replace(following=numbers[own][levels[i].following])):
                whole[blocks[i]] = piece
            for ours, theirs in zip((merged.belief, *env.values()), (parts[i].belief, *parts[i].env.values())):
                ours.data[numbers[own][firsts[own]]] = theirs.data[firsts[own]]

        deque(share(copy, range(len(blocks)), cost, local=True), 0)
        return level, merged


def blocks_of(rows: int, cells: int) -> list[slice]:
    """Rows of so many cells each. A block is passed over many times, which is quicker if it fits a cache."""
    return cuts(rows, max(1, min(memory.for_slice(), 2**18) // cells))


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which keys are the first of their kind, and the number of each one's kind, in the order that those come."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    firsts = np.zeros(len(keys), bool)
    firsts[first] = True
    return firsts, (np.cumsum(firsts, dtype=np.int32) - 1)[first][inverse]


def _hashes(rows: Rows) -> np.ndarray:
    words = (rows.belief.data.reshape(len(rows), -1).view(np.uint64) + np.uint64(2**9)) & _KEPT_BITS
    words ^= words >> np.uint64(32)
    hashes = words @ (prng.mix(np.array(0), np.arange(words.shape[1])) | np.uint64(1))
    for value in rows.env.values():
        hashes = prng.mix(hashes, value.data)
    return hashes
