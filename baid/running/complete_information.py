"""The game of complete information: all that is uncertain about the attackers, put at its mean."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from baid.compiling.game import Game
from baid.compiling.types import TypeBatch, mean_of, shape_of
from baid.model.beliefs import Around
from baid.model.copies import with_fields
from baid.model.errors import ModelError, listed
from baid.model.nodes import ATTACKER, Belief, Chance, Computed, Conduct, Decision, Node, Uncertain
from baid.model.rules import Rule
from baid.model.structure import Structure
from baid.solving.result import Outcome
from baid.solving.schedule import Scheduler
from reductions.core.arrays import Array, Axis, apply
from reductions.core.contraction import contract

Mixed = TypeVar("Mixed", Belief, Conduct)

_TYPES = 2**16  # over which a quantity that rests on others is averaged


def at_means(structure: Structure, solve: Callable[[Structure], Outcome]) -> Structure:
    """He anticipates her wherever he can. Only a simultaneous block keeps his belief, at its mean."""
    game = Game(structure)
    types = (
        solve(structure).types if structure.incidents else game.listed_types or TypeBatch(game.sources, 0, 0, _TYPES)
    )
    simultaneous = Scheduler(structure).simultaneous
    beliefs = {key: _belief(belief, types) for key, belief in structure.beliefs.items() if key[1] in simultaneous}
    nodes = {name: _node(node, types) for name, node in structure.nodes.items() if not isinstance(node, Uncertain)}
    rules = [rule for node in nodes.values() for rule in _rules(node)]
    rules += [leaf.rule for belief in beliefs.values() for leaf in belief.leaves if leaf.rule]
    conducts = [node.conduct for node in nodes.values() if isinstance(node, Decision) and node.conduct]
    named = {parent for rule in rules for parent in rule.parents}
    named.update(*(belief.quantities for belief in beliefs.values()), *(conduct.quantities for conduct in conducts))
    axes = {parent for rule in rules if rule.is_table for parent in rule.parents}
    for name in filter(named.__contains__, game.quantities):
        node = structure.nodes[name]
        assert isinstance(node, Uncertain)
        nodes[name] = _known(game, types, node, name in axes)
    note = (
        f"He cannot anticipate {listed(dict.fromkeys(name for _, name in beliefs))}, which is taken at the same "
        "time as a move of his. He keeps his belief there, at its mean, so that block may be out of equilibrium."
    )
    notes = (*structure.notes, *[note] * bool(beliefs))
    return Structure(
        structure.title, structure.recall, nodes, beliefs, notes, (), structure.framing, structure.requirements
    )


def _rules(node: Node) -> tuple[Rule, ...]:
    """A node's rules that may name an uncertain quantity."""
    if isinstance(node, Decision):
        return node.followed
    assert isinstance(node, Computed)
    his = node.dissent.values() if isinstance(node, Chance) else ()
    return node.rule, *(rule for rule in his if isinstance(rule, Rule))


def _averaged(values: Array, types: TypeBatch) -> Array:
    shares = types.shares().reduce(np.sum, Axis.GROUP)
    return contract([values, Array(shares.dims, shares.data / shares.data.sum())], set(values.dims) - {Axis.TYPE})


def _agreed(held: Array, types: TypeBatch) -> Array | None:
    """The value of a quantity, if all the types that have any weight share it."""
    usual = held.at(Axis.TYPE, int(types.shares().data.sum(0).argmax()))
    return None if _averaged(apply(lambda a, b: 1.0 * (a != b), held, usual), types).data.any() else usual


def _known(game: Game, types: TypeBatch, node: Uncertain, is_axis: bool) -> Uncertain:
    """A quantity at its mean. One that is not in doubt keeps its value, which need be no number."""
    rule, domain = game.sources.quantities[node.name], game.domains[node.name]
    cells = {dim: size for dim, size in shape_of(rule).items() if dim != Axis.ITEM}
    plain = not (rule.typed or node.rule.simulates or game.structure.incidents)

    def looked_up(table: Array, decode: Callable[[Any], Any]) -> Rule:
        values, domains = table.filled(cells), [game.domains[str(dim)] for dim in cells]
        return Rule(lambda *at: decode(values[tuple(d.index[x] for d, x in zip(domains, at))]), map(str, cells))

    if plain and rule.certain:
        return node
    # A sample may miss a rare state, which the exact mean of a plain rule does not.
    if (not plain or not types.sampled) and (agreed := _agreed(types.value(node.name), types)):
        return replace(node, rule=looked_up(agreed, domain.decode), states=domain.states)
    if domain.states and (not domain.numeric or domain.column.dtype == bool):
        raise ModelError(
            f"{node.name!r} is one of {listed(domain.states)}, and so has no mean. For complete information, say which "
            f"it is: game.replace({node.name}={domain.states[0]!r}).",
            node.where,
        )
    if is_axis:
        raise ModelError(
            f"{node.name!r} is an axis of a table, which has no entry for its mean. For complete information, write "
            "that rule as a function.",
            node.where,
        )
    if not plain:
        held = types.value(node.name)
        means = _averaged(Array(held.dims, domain.array(held.data)), types)
    elif domain.states:
        table = mean_of(node.name, rule.weights(rule.call({}, None))[0])
        means = contract([table, Array((node.name,), domain.column)], cells)
    else:
        means = rule.means(rule.call({}, None))
    return replace(node, rule=looked_up(means, float), states=None)


def _certain(rule: Rule) -> Rule:
    """The same rule, with each Dirichlet at its mean."""
    return with_fields(rule, at_mean=True)


def _unmixed(mixed: Mixed, types: TypeBatch) -> Mixed:
    """The one attacker has each part in the share of types that had it."""
    if not mixed.which:
        return mixed
    held, count = types.value(mixed.which), len(types.sources.quantities[mixed.which].domain.states or ())
    shares = [float(_averaged(Array(held.dims, 1.0 * (held.data == i)), types).data) for i in range(count)]
    return replace(mixed, which=None, shares=tuple(shares))


def _belief(belief: Belief, types: TypeBatch) -> Belief:
    parts = tuple(_belief(part, types) for part in belief.parts)
    return replace(_unmixed(belief, types), rule=belief.rule and _certain(belief.rule), parts=parts)


def _node(node: Node, types: TypeBatch) -> Node:
    if isinstance(node, Chance):
        others = {agent: _certain(his) for agent, his in node.dissent.items() if not isinstance(his, Around)}
        return replace(node, attacker=others.pop(ATTACKER, None), others=others, inherits=False)
    if isinstance(node, Decision) and node.conduct:
        ways = tuple(
            {name: _certain(rule) for name, rule in way.items()} if isinstance(way, Mapping) else way
            for way in node.conduct.ways
        )
        return replace(node, conduct=replace(_unmixed(node.conduct, types), ways=ways))
    return node
