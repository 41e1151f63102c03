"""Refuse a utility whose expectation does not settle.

Every draw is made by inversion, so one random number at a time can be pushed far into its tail. If a tail that is
a hundred times rarer adds nearly as much to the expectation, and so does the next, no sample will give an answer.
Where there are many random numbers, they are first pushed in random teams, and only the suspects are pushed alone.
"""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from baid.model.errors import ModelError
from baid.solving.factors import Called, Payoff, Seed
from reductions import noise, room
from reductions.arrays import Array, Axis, Dim, Env, apply, part
from reductions.potentials import Potential

_PLAYS, _MOST_PUSHED = 32, 64
_INDEX = 1.23  # of the lightest Pareto tail that is refused
_TEAMS, _MOST_SUSPECTS = 6, 128
_STEEP = 16  # how many times the last push of a team must outdo the one before, to cast suspicion

Source = tuple[Dim, int]  # a node, and one of its streams of random numbers


def check_tails(plays: Env, potentials: Sequence[Potential], utilities: Sequence[Payoff]) -> None:
    """`plays` holds trial values for `potentials`, which come parents first."""
    for octaves in 7, 4:
        # A rule may fail where no draw will ever fall. If one does fall there, that is reported then.
        with suppress(ModelError):
            fault = _heavy(plays, potentials, utilities, 2.0 ** (-octaves * np.arange(2, 5)))
            break
    else:
        return
    if fault:
        raise fault


def _heavy(
    plays: Env, potentials: Sequence[Potential], utilities: Sequence[Payoff], chances: np.ndarray
) -> ModelError | None:
    drawn = [p for p in potentials if isinstance(p, Called | Seed) and not p.listed]
    streams = [(p.node, stream) for p in drawn for stream in range(p.streams)]
    values: dict[Dim, Array] = part(plays, Axis.ROW, slice(_PLAYS))
    step = int(np.clip(room.cells(8) // (8 * _PLAYS * max(1, len(drawn))), 1, _MOST_PUSHED))
    if many := len(streams) > step:
        with suppress(ModelError):  # a team may push a rule further than it can go, and then all are suspects
            streams = _suspects(values, drawn, streams, utilities, chances, min(step, _TEAMS))
    for potential in drawn if many and streams else ():  # so that a block need draw only what it changes
        values[potential.node] = potential.draw(values, partial(_pushed, [], chances, potential.node), 0.0)[0]
    for start in range(0, len(streams), step):
        block, changed = streams[start : start + step], dict[Dim, Array]()
        env, pushed = ChainMap(changed, values), {node for node, _ in block}
        for p in drawn:
            if p.node in pushed or not changed.keys().isdisjoint(p.parents):
                changed[p.node] = p.draw(env, partial(_pushed, block, chances, p.node), 0.0)[0]
        moved = (utility for utility in utilities if not changed.keys().isdisjoint(utility.parents))
        if fault := _growing(moved, env, block, chances):
            return fault
    return None


def _suspects(
    plays: Env,
    drawn: Sequence[Potential],
    streams: list[Source],
    utilities: Sequence[Payoff],
    chances: np.ndarray,
    teams: int,
) -> list[Source]:
    """The streams whose teams most often make a utility soar, from one draw of each node.

    Teams and directions are dealt anew in each play, so that no stream is always cancelled or hidden by another.
    """
    rows, number = np.arange(_PLAYS), {stream: i for i, stream in enumerate(streams)}
    up = np.random.default_rng(0).integers(2 * teams, size=(len(streams), _PLAYS))  # the OPTION; `up ^ 1` pushes down

    def pushed(node: Dim, stream: int) -> Array:
        numbers = np.tile(_pushed([], chances, node, stream).data, (2 * teams, 4, 1))
        options = up[number[node, stream]]
        numbers[options, 1:, rows], numbers[options ^ 1, 1:, rows] = 1 - chances, chances
        return Array((Axis.OPTION, Axis.GROUP, Axis.ROW), numbers)

    env, scores = dict(plays), np.zeros(len(streams), int)
    for potential in drawn:
        env[potential.node] = potential.draw(env, partial(pushed, potential.node), 0.0)[0]
    for utility in utilities:
        worth = utility.at(env).filled({Axis.GROUP: 4, Axis.OPTION: 2 * teams, Axis.ROW: _PLAYS})
        first, second, last = np.abs(np.diff(worth, axis=0))
        soars = last > np.maximum(first, _STEEP * second) + 1e-12 * np.abs(worth[0])
        if soars.any():
            scores = np.maximum(scores, np.maximum(soars[up, rows].sum(1), soars[up ^ 1, rows].sum(1)))
    return [streams[i] for i in np.argsort(-scores, kind="stable")[:_MOST_SUSPECTS] if scores[i]]


def _pushed(block: list[Source], chances: np.ndarray, node: Dim, stream: int) -> Array:
    """Along OPTION, the tail that is pushed; along GROUP, not at all and then ever further."""
    numbers = noise.uniform(np.array(noise.key(node, stream)), np.arange(_PLAYS))
    if (node, stream) not in block:
        return Array((Axis.ROW,), numbers)
    numbers, first = np.tile(numbers, (2 * len(block), 4, 1)), 2 * block.index((node, stream))
    numbers[first : first + 2, 1:] = np.stack([chances, 1 - chances])[..., None]
    return Array((Axis.OPTION, Axis.GROUP, Axis.ROW), numbers)


def _growing(utilities: Iterable[Payoff], values: Env, block: list[Source], chances: np.ndarray) -> ModelError | None:
    for utility in utilities:
        worth = utility.at(values)
        change = apply(np.subtract, worth.at(Axis.GROUP, slice(1, None)), worth.at(Axis.GROUP, 0))
        growth = np.abs(change.on((Axis.OPTION, Axis.ROW, Axis.GROUP))) * chances ** (1 / _INDEX)
        heavy = ((growth[..., 0] > 0) & (np.diff(growth) >= 0).all(-1)).any(1)
        if heavy.any():
            node = block[heavy.argmax() // 2][0]
            name = node[-1] if isinstance(node, tuple) else node  # a simulator's random numbers are a node too
            return utility.rule.error(
                f"has no expectation that settles: ever rarer values of {name!r} keep adding to it. "
                "Give that node a lighter tail, or cap the loss with np.minimum."
            )
    return None
