"""A policy over merged histories: chosen from the last decision back, and played as a node for her state."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from reductions.core.arrays import Array, Axis, Dim, Env, apply
from reductions.core.potentials import Potential, Table, Uniform, scope
from reductions.elimination.belief_mdp import Layer, Stage, blocks_of
from reductions.methods.choice import best_of
from reductions.runtime.parallel import share

_MOST_PATHS = 2**16


class Controller:
    """For each stage, the option taken in each state, and the state that follows each option and observation."""

    def __init__(self, plan: Sequence[Stage], levels: Sequence[Layer], sizes: Mapping[Dim, int]) -> None:
        self.plan, self.levels, self.sizes = plan, levels, sizes
        self.picks: list[np.ndarray] = []
        future = np.zeros((2, 1))
        for level in reversed(levels):
            blocks = blocks_of(len(level.chance), level.chance[0].size)
            picks, futures = zip(*share(partial(_best, level, future), blocks, 20.0 * level.chance.size, local=True))
            self.picks.insert(0, np.concatenate(picks))
            future = np.concatenate(futures, 1)

    def potentials(self, given: Env, free: Collection[Dim]) -> tuple[list[Potential], dict[Dim, int]]:
        """The policy, with a node for its state before each decision.

        Only states that can be reached are listed, and those from which she goes on alike are one.
        """
        potentials: list[Potential] = []
        sizes: dict[Dim, int] = {}
        kinds, after = np.zeros(1, int), None
        for stage, (picks, following) in reversed(list(zip(self.plan, self._reached(given, free)))):
            decision, (count, options, _) = stage.decision, following.shape
            following = np.where(following < 0, 0, kinds[following])
            _, first, kinds = np.unique(
                np.c_[picks, following.reshape(count, -1)], axis=0, return_index=True, return_inverse=True
            )
            kinds, dims = kinds.ravel(), {state_of(decision): len(first), decision: options}
            dims = dims if decision is not None else {}
            if after is not None:
                shape = dims | {node: self.sizes[node] for node in stage.seen}
                numbers = Array(shape, following[first].reshape(tuple(shape.values())))
                potentials.append(_Next(after, numbers, sizes[after]))
            if decision is not None:
                taken = Array(dims, 1.0 * (picks[first, None] == np.arange(options)))
                potentials.append(Table(decision, taken, stage.allowed))
                after, sizes[state_of(decision)] = state_of(decision), len(first)
        return potentials[::-1], dict(reversed(sizes.items()))

    def _reached(self, given: Env, free: Collection[Dim]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each stage, the picks of the states that are reached, and which follow them: -1 after other options."""
        states = np.zeros(1, int)
        for stage, level, picks in zip(self.plan, self.levels, self.picks):
            decision, options = stage.decision, np.arange(level.allowed.shape[1])
            taken = (picks[states, None] == options) | (decision in free)
            taken = (options == given[decision].data if decision in given else taken)[..., None]
            following = level.following[states]
            reached = np.unique(following[(level.chance[states] > 0) & taken])
            reached = reached if len(reached) else np.zeros(1, int)
            yield picks[states], np.where(taken, np.minimum(np.searchsorted(reached, following), len(reached) - 1), -1)
            states = reached

    def paths(self, decision: Dim) -> tuple[dict[Dim, np.ndarray], np.ndarray]:
        """Every history up to a decision that the policy leads to, as a column for each node; and its probability."""
        states, chances = np.zeros(1, int), np.ones(1)
        columns: dict[Dim, np.ndarray] = {}
        for stage, level, picks in zip(self.plan, self.levels, self.picks):
            columns[stage.decision] = picks[states]
            if stage.decision == decision:
                break
            onward = level.chance[states, picks[states]]
            rows, seen = np.nonzero(onward)
            if len(rows) > _MOST_PATHS:  # the likeliest are kept
                likeliest = np.sort(np.argsort(-chances[rows] * onward[rows, seen])[:_MOST_PATHS])
                rows, seen = rows[likeliest], seen[likeliest]
            columns = {node: column[rows] for node, column in columns.items()}
            columns |= zip(stage.seen, np.unravel_index(seen, [self.sizes[node] for node in stage.seen] or [1]))
            states, chances = level.following[states, picks[states]][rows, seen], chances[rows] * onward[rows, seen]
        return columns, chances


def _best(level: Layer, future: np.ndarray, block: slice) -> tuple[np.ndarray, np.ndarray]:
    """The option for each of some rows; and like `future`, its worth and the magnitude of that sum."""
    level = Layer(*(array[block] for array in level))
    ahead = np.einsum("ros,kros->kro", level.chance, future.take(level.following, 1))
    worth, magnitude = level.reward + ahead[0], level.magnitude + ahead[1]
    arrays = (Array((Axis.ROW, Axis.OPTION), array) for array in (worth, magnitude, level.allowed))
    picks = best_of(Axis.OPTION, *arrays).data.argmax(0)
    return picks, np.stack([worth, magnitude])[:, np.arange(len(worth)), picks]


def state_of(decision: Dim) -> Dim:
    return "history", decision


class _Next(Potential):
    streams = 0

    def __init__(self, node: Dim, numbers: Array, size: int) -> None:
        self.node, self.parents, self.numbers, self.size = node, scope(numbers.dims), numbers, size

    def distribution(self, env: Env) -> Array:
        return apply(lambda a, b: 1.0 * (a == b), self.numbers.select(env), Array((self.node,), np.arange(self.size)))

    def draw(self, env: Env, uniform: Uniform, rare: float) -> tuple[Array, Array | None]:
        return self.numbers.select(env), None
