"""Her policy at one decision, situation by situation."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from baid.model.errors import ModelError, listed, suggestion
from baid.queries.query import Query
from baid.queries.simulation import simulate
from baid.solving.result import Outcome
from reductions.core.arrays import Array, Axis, Dim, Env
from reductions.policies import Policy

_PLAYS = 4096
_SCAN, _CLOSER = 256, 32  # points at which a policy is read: over its range, and then about each change
_FEW_OPTIONS = 32


class Row(NamedTuple):
    """`probability` is that of the situation when she follows her policy."""

    situation: dict[str, Any]
    option: Any
    probability: float

    @property
    def reachable(self) -> bool:
        return self.probability > 0


class Stretch(NamedTuple):
    """She takes `option` while the node `seen` is from `low` to `high`."""

    seen: str
    low: float
    high: float
    option: Any


def observations(outcome: Outcome, name: str) -> tuple[str, ...]:
    """What her choice depends on, in the order of the diagram."""
    return tuple(sorted(map(str, outcome.policies[name].observes), key=outcome.solver.order.position.__getitem__))


def is_table(outcome: Outcome, name: str) -> bool:
    return not isinstance(outcome.policies[name].potential, Policy)


def is_mixed(outcome: Outcome, name: str) -> bool:
    """Whether she has committed to a mix at a decision."""
    return outcome.game.structure.decisions[name].conduct is not None


def choices(outcome: Outcome, name: str, env: Env) -> Array:
    return outcome.policies[name].potential.draw(env, lambda _: Array((), 0.5), 0.0)[0]


def table(
    outcome: Outcome, name: str, given: Mapping[str, Any] | None = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A column of held values for each observation and the decision; and the probability of each row.

    A policy over a long memory has rows only for the histories that it leads to, whatever is `given`. A mix has a
    row for each option that it may draw.
    """
    names, sizes = observations(outcome, name), outcome.game.sizes
    if outcome.controller:
        return _histories(outcome, name, names)
    shape: dict[Dim, int] = {node: sizes[node] for node in names}
    if is_mixed(outcome, name):
        shape[name] = sizes[name]
        played = outcome.policies[name].potential.distribution({}).filled(shape) > 0
        chances = Query(outcome, given or {}).chances(tuple(shape)).value.filled(shape)
        return dict(zip((*names, name), played.nonzero())), chances[played]
    options = choices(outcome, name, {})
    columns = dict(zip(names, np.indices(tuple(shape.values())).reshape(len(names), math.prod(shape.values()))))
    columns[name] = options.filled(options.items | shape).reshape(*options.items.values(), -1)
    return columns, Query(outcome, given or {}).chances(names).value.filled(shape).ravel()


def _histories(outcome: Outcome, name: str, names: tuple[str, ...]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    assert outcome.controller
    columns, chances = outcome.controller.paths(name)
    return {node: columns[node] for node in (*names, name)}, chances


def rows(outcome: Outcome, columns: Mapping[str, np.ndarray], chances: np.ndarray, picks: Any) -> Iterator[Row]:
    for i in picks:
        *seen, (_, option) = [(node, outcome.game.domains[node].decode(held[..., i])) for node, held in columns.items()]
        yield Row(dict(seen), option, float(chances[i]))


def likeliest(outcome: Outcome, name: str, most: int) -> tuple[list[Row], bool]:
    """Some situations that she meets, and whether they are all. Continuous ones are spread over their range."""
    if is_table(outcome, name):
        columns, chances = table(outcome, name)
        picks = np.argsort(-chances, kind="stable")[: min(most, np.count_nonzero(chances))]
        return list(rows(outcome, columns, chances, sorted(picks))), len(picks) == np.count_nonzero(chances)
    names = observations(outcome, name)
    env = typical(outcome, names, most)
    columns = {node: env[node].data for node in names} | {name: choices(outcome, name, env).by_row(most)}
    return list(rows(outcome, columns, np.full(most, np.nan), range(most))), False


def typical(outcome: Outcome, names: tuple[str, ...], count: int) -> Env:
    """Simulated values of some nodes, at evenly spaced ranks of the first one that is a number."""
    plays = simulate(outcome, Query(outcome, {}), _PLAYS, names)
    domains = outcome.game.domains
    numbers = [name for name in names if not domains[name].states and not domains[name].items] or names
    ranks = np.argsort(plays[numbers[0]].reduce(np.sum, Axis.ITEM).data)[
        ((np.arange(count) + 0.5) * _PLAYS / count).astype(int)
    ]
    return {
        name: Array((*[Axis.ITEM] * bool(domains[name].items), Axis.ROW), plays[name].at(Axis.ROW, ranks).by_row(count))
        for name in names
    }


def stretches(outcome: Outcome, name: str, most: int) -> list[Stretch]:
    """Her choice from a short list over the usual range of the one number that it follows, if `most` parts cover it."""
    names, domains = observations(outcome, name), outcome.game.domains
    if len(names) != 1 or domains[names[0]].states or domains[names[0]].items:
        return []
    if not 0 < len(domains[name].states or ()) <= _FEW_OPTIONS:
        return []
    (seen,), whole = names, domains[names[0]].whole

    def chosen(at: np.ndarray) -> np.ndarray:
        return choices(outcome, name, {seen: Array((Axis.ROW,), at)}).by_row(len(at))

    x = np.unique(typical(outcome, names, _SCAN)[seen].data)
    picks = chosen(x)
    changes = np.flatnonzero(picks[1:] != picks[:-1])
    if len(changes) >= most:
        return []
    lows, highs = [x[0]], []
    for i in changes:
        between = np.linspace(x[i], x[i + 1], _CLOSER)
        between = np.unique(between.round()) if whole else between
        first = 1 + np.argmax(np.append(chosen(between)[1:-1] != picks[i], True))
        highs.append(between[first - whole])
        lows.append(between[first])
    return [
        Stretch(seen, domains[seen].decode(low), domains[seen].decode(high), domains[name].decode(pick))
        for low, high, pick in zip(lows, [*highs, x[-1]], picks[[0, *changes + 1]])
    ]


def _numbers(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ModelError(f"{name!r} takes a finite number, or an array of them, not {value!r}.")
    return array.astype(float)


def apply_policy(outcome: Outcome, name: str, observed: Mapping[str, Any]) -> Any:
    """Her choice at values of all that it depends on. Numbers may be arrays, which broadcast."""
    names, domains = observations(outcome, name), outcome.game.domains
    for node in observed:
        if node not in domains:
            raise ModelError(f"There is no node {node!r} for {name!r} to observe.{suggestion(node, domains)}")
    if missing := [node for node in names if node not in observed]:
        raise ModelError(f"Her choice at {name!r} depends on {listed(missing)}. Give a value for each.")
    arrays = {n: _numbers(n, observed[n]) for n in names if not domains[n].states and not domains[n].items}
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    env = {node: domains[node].encode(node, observed[node]) for node in names if node not in arrays}
    env |= {node: Array((Axis.ROW,), np.broadcast_to(array, shape).ravel()) for node, array in arrays.items()}
    held = choices(outcome, name, env).by_row(math.prod(shape))  # type: ignore[arg-type]
    return (
        domains[name].decode_all(held.reshape(held.shape[:-1] + shape)) if shape else domains[name].decode(held[..., 0])
    )
