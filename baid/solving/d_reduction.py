"""The D-reductions: her best response when all of his play is fixed.

At her decision d, having seen x, she takes

    d*(x) = argmax over d of  E[ u | x, d ],

where the expectation is under her probabilities, with her forecasts of his moves and her own later policies put in.
`Solver.reduction` poses that as a `Reduction` that sums over his types, and `reductions.policies.solve` takes the
argmax. If x is too long a history for a table, the maximum is found over her beliefs, and her policy is a controller.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from baid.model.errors import LimitError, listed
from baid.model.nodes import DEFENDER
from baid.solving.induction import Induction, Solved, Solver, World, backward_induction, own_steps
from reductions.core.arrays import Axis, Dim, Dims
from reductions.core.estimates import GROUPS
from reductions.core.potentials import Potential, scope, shape
from reductions.elimination import pomdp
from reductions.elimination.belief_mdp import Explorer, Stage, stages
from reductions.elimination.controller import Controller, best_picks
from reductions.elimination.heuristic_search import search
from reductions.runtime import costs, memory, prng, thresholds

SEARCHED = "belief search"  # the name of the method, if it leaves a gap
_LAST_RESORT = 8  # how many times the usual work her histories may take, where her beliefs cannot be searched
_MOST_TABULATED = 2**30  # cells in the tables of all the stages, which take a few seconds to make
_USUAL_STATES = 64  # a guess at those of a controller at one stage
_MARGIN = 1.5  # on the number of types that a refusal suggests, since what they will take is an estimate
_FOR_A_STATE = 2**15  # the work of setting up bounds for one observed state, counted in cells


class Response(NamedTuple):
    """Her policies. `gap` bounds what is lost by the way they were put together, beside the gap of each."""

    policies: dict[str, Solved]
    controller: Controller | None = None
    cost: float = 0.0
    gap: float = 0.0


def anticipated_response(solver: Solver, world: World, label: Hashable = "anticipated") -> Induction:
    """Her best response, and each of its decisions as he foresees it. A controller's gap goes with each policy."""
    policies, controller, _, gap = best_response(solver, world, {}, label)
    if not controller:
        return Induction(policies, {name: [found.potential] for name, found in policies.items()})
    for found in policies.values():
        found.potential.gap = gap
    return Induction(policies, {name: controller.expected(name) for name in policies})


def best_response(solver: Solver, world: World, start: Mapping[str, Potential], label: Hashable = None) -> Response:
    """`start` holds the policies from which decisions that rely on each other are improved.

    `label` tells the states of a controller from those of any other.
    """
    seen = long_memory(solver, world)
    plan = seen and _stages(solver, world, seen)
    if seen and plan:
        if mixed := [name for name in map(str, seen) if solver.game.structure.decisions[name].prescribed]:
            raise LimitError(  # a controller takes one option in each state
                f"To choose {[*seen][-1]!r} she must remember the game so far, and a policy with so long a memory "
                f"cannot hold a mix at {mixed[0]!r}. Solve without commit=, or build the diagram with recall=False."
            )
        policies = {str(name): Solved(shape(name, given), None, None) for name, given in seen.items()}
        return _controlled(solver, world, plan, label)._replace(policies=policies)
    guesses = () if solver.game.structure.recall else start.values()
    solved = backward_induction(solver, world, own_steps(solver, DEFENDER), start=guesses).policies
    return Response(solved, None, sum(found.reduction.method.cost for found in solved.values() if found.reduction))


def _cells(world: World, names: Dims) -> float:
    """The cells in a table over some nodes, or 0 if any of them is not finite."""
    sizes = [float(world.sizes.get(name, 0)) for name in names]
    return math.prod(sizes) if all(sizes) else 0


def _most_cells(world: World) -> float:
    """The most cells in a policy's table, past which only the histories that can happen are visited."""
    classes = world.sizes[Axis.TYPE] if any(p.node == Axis.TYPE for p in world.potentials) else 1
    return min(memory.for_table(), memory.cells(8) / classes, thresholds.current().policy_cells)


def _may_be_long(solver: Solver, world: World) -> bool:
    structure = solver.game.structure
    hers = structure.moves(DEFENDER)
    if not structure.recall or len(hers) < 2:
        return False
    return _cells(world, (*structure.knows[hers[-1]], hers[-1])) > _most_cells(world)


def long_memory(solver: Solver, world: World) -> dict[Dim, Dims] | None:
    """What each of her decisions must know, if that is finite and yet too much for a table.

    From the last decision that is too large back, she also keeps whatever matters to a later one.
    """
    if not _may_be_long(solver, world):
        return None
    structure, most = solver.game.structure, _most_cells(world)
    network = solver.view(world, {}).network
    seen: dict[Dim, Dims] = {}
    kept: set[Dim] = set()
    for name in reversed(structure.moves(DEFENDER)):
        seen[name] = knows = tuple(structure.knows[name])
        if not kept.issuperset(knows):  # or else no pass is needed, which keeps a long game from taking one each round
            matter = {*network.requisite(name, set(knows)).given, *structure.decisions[name].limited_by, *kept}
            seen[name] = tuple(node for node in knows if node in matter)
        if kept or _cells(world, (*seen[name], name)) > most:
            kept.update(seen[name], [name])
        network.link(name, seen[name])
    return dict(reversed(seen.items())) if kept else None


def controller_shapes(solver: Solver) -> dict[str, list[Potential]]:
    """Her decisions as `Controller.expected` gives them, but with arcs alone. Empty, if tables hold them."""
    structure, sizes, seen = solver.game.structure, solver.game.sizes, solver.order.seen
    most = min(memory.for_table(), thresholds.current().policy_cells) if structure.recall else math.inf
    hers, found, states = structure.moves(DEFENDER), {}, list[Potential]()
    cells = (math.prod(float(sizes.get(node, 0)) for node in (*seen[name], name)) for name in hers)
    for t, name in enumerate(hers if hers[1:] and max(cells) > most else ()):
        earlier = (states[-1].node, hers[t - 1]) if t else ()
        observed = [node for node in structure.decisions[name].observes if node in sizes]
        states.append(shape(("memory", name), scope((*earlier, *observed))))
        states[-1].own_size = _USUAL_STATES
        found[name] = [shape(name, (states[-1].node,)), *states]
    return found


def _stages(solver: Solver, world: World, seen: Mapping[Dim, Dims]) -> list[Stage] | None:
    """The stages of her belief MDP, or None if some node cannot be summed."""
    view = solver.view(world, dict.fromkeys(scope(tuple(seen), *seen.values(), _states(solver, world, seen)), 0))
    view.advance(0)
    problem = view.remainder(())
    if not all(potential.listed and not potential.dear for potential in problem.potentials):
        return None
    # A move of his that she would see, and that no type makes, must still leave her a belief to go on from.
    watched = set(solver.game.structure.his_moves).intersection(scope(*seen.values()))
    problem = replace(problem, potentials=tuple(p.trembling() if p.node in watched else p for p in problem.potentials))
    return stages(problem, seen, solver.game.allowed, solver.order.position)  # type: ignore[arg-type]


def _states(solver: Solver, world: World, seen: Mapping[Dim, Dims]) -> Dims:
    """The nodes that pass on what her decisions did, and can be summed together with their ancestors.

    Folding a chain of them that she has no reading of would leave a table over all those decisions.
    """
    view = solver.view(world, {})
    drawn = view.network.descendants(node for node, p in view.potentials.items() if p.dear or not p.listed)
    return tuple(node for node in view.network.descendants(seen) if view.network.children[node] and node not in drawn)


def _controlled(solver: Solver, world: World, plan: list[Stage], label: Hashable) -> Response:
    """Visit all her histories if that is cheap, and otherwise search her beliefs."""
    explorer, limits = Explorer(world.sizes), thresholds.current()
    pairs = list(zip([None, *plan], plan))
    tables = [_cells(world, pomdp.axes(*pair)) for pair in pairs]
    excess = _excess(world, pairs, tables)
    if found := explorer.explored(plan, limits.history_cells * (_LAST_RESORT if excess > 1 else 1)):
        levels, cells = found
        controller = Controller(plan, best_picks(levels), [level.following for level in levels], world.sizes, label)
        return Response({}, controller, costs.HISTORY_CELL * cells)
    steps, held = [], 0
    for pair in pairs if excess <= 1 else ():
        steps.append(pomdp.tabulated(*pair, explorer.sizes))
        held += steps[-1].cells
        if held > memory.for_store():
            excess = len(plan) / (len(steps) - 0.5)
            break
    if excess > 1:
        raise _too_large(solver, world, pomdp.axes(*pairs[tables.index(max(tables))]), excess)
    work = limits.belief_effort * (costs.BELIEFS + costs.BELIEF_STAGE * len(plan))
    graph = search(steps, work, prng.key(solver.seed, "beliefs"))
    return Response({}, Controller(plan, graph.picks, graph.following, world.sizes, label), graph.work, graph.gap)


def _excess(world: World, pairs: list[tuple[Stage | None, Stage]], tables: list[float]) -> float:
    """About how many times too large her problem is to search. `tables` holds the cells of each stage's table."""
    states = sum(_cells(world, stage.known) for _, stage in pairs)
    excess = max(max(tables) / memory.for_store(), (sum(tables) + _FOR_A_STATE * states) / _MOST_TABULATED)
    middle = range(len(pairs))[len(pairs) // 2 - 1 :][:2]  # a usual round, which may be in halves
    for_a_type = (_cells(world, scope(pomdp.axes(*pairs[t]), without=Axis.TYPE)) for t in middle)
    if sum(tables) <= memory.for_store() or max(for_a_type) > memory.for_table():
        return excess
    in_use = np.average(
        [pomdp.share_in_use(*pairs[t], world.sizes) for t in middle], weights=[tables[t] for t in middle]
    )
    return max(excess, float(in_use) * sum(tables) / memory.for_store())


def _too_large(solver: Solver, world: World, nodes: Dims, excess: float) -> LimitError:
    """`nodes` are those of the widest stage, and the whole is `excess` times too large."""
    structure = solver.game.structure
    classes = world.sizes[Axis.TYPE] if Axis.TYPE in nodes else 1
    remedies = ["Give those fewer states, or build the diagram with recall=False, so that she forgets."]
    if classes >= _MARGIN * GROUPS * excess and not solver.game.listed_types:
        remedies.append(f"Or solve with types={2 ** int(math.log2(classes / excess / _MARGIN))}.")
    if classes >= excess and len(structure.his_moves) > 1 and not structure.intelligence:
        remedies.append("Or solve with redraw=True, so that his early moves tell her nothing about his later ones.")
    names = listed([node for node in nodes if isinstance(node, str)], 8)
    return LimitError(
        f"She must remember the game so far, and what she must keep track of is too large: one round ranges over "
        f"{names}{f' and {classes:,} kinds of attacker' * (classes > 1)}. {' '.join(remedies)}"
    )
