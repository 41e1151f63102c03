"""What the advice hangs on, in plain sentences."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from baid.model.errors import listed, situation
from baid.model.nodes import ATTACKER, DEFENDER
from baid.model.stating import who, whose
from baid.queries import optimality
from baid.queries.diagnostics import FORECAST_ERROR, close_calls, doubt, forecast_error, reached, rivals
from baid.queries.query import Query
from baid.solving.result import Outcome
from reductions.core.arrays import Array, Dim, apply
from reductions.core.potentials import Potential

_MOST_ALIKE = 3  # notes of one kind


def notes(outcome: Outcome) -> list[str]:
    found = list(outcome.game.structure.notes)
    for kind in (_his_ties, _her_ties, _close, _unsettled, _surprises, _deviations, _lasting, _local, _grids, _slow):
        for count, note in enumerate(kind(outcome)):
            if count == _MOST_ALIKE:
                found[-1] += " There are more like this."
                break
            found.append(note)
    return found


def _first(outcome: Outcome, flags: Array, name: str | None = None) -> dict[str, object]:
    """The first flagged cell, as values of nodes, without `name`."""
    cell = np.argwhere(flags.data)[0] if flags.dims else ()
    order = outcome.solver.order.position
    pairs = sorted(((str(dim), i) for dim, i in zip(flags.dims, cell) if dim != name), key=lambda pair: order[pair[0]])
    return {dim: outcome.game.domains[dim].decode(i) for dim, i in pairs}


def _his_ties(outcome: Outcome) -> Iterator[str]:
    game = outcome.game
    # A tie after a move that she avoids may be why she avoids it.
    anything: dict[Dim, Potential] = {name: game.uniform[name] for name in game.structure.moves(DEFENDER)}
    for name, tally in outcome.population.tallies.items():
        if tally.tied.data.any():
            chances = Query(outcome, {}).chances(tally.tied.dims, anything).value
            met = apply(lambda tied, chance: tied * (chance > 0) / outcome.population.totals.sum(), tally.tied, chances)
            if met.data.any():
                how = f"takes the one that is {outcome.solver.ties} for her"
                where = _first(outcome, Array(met.dims, met.data == met.data.max()))
                agent = game.structure.decisions[name].agent
                yield (
                    f"{whose(agent, True)} best options at {name!r} tie{situation(where)}"
                    f"{f' for {met.data.max():.1%} of types' * bool(met.data.max() < 0.9995)}, and {who(agent)} "
                    f"{'splits evenly between them' if name in outcome.solver.order.simultaneous else how}."
                )


def _her_ties(outcome: Outcome) -> Iterator[str]:
    for name, solved in outcome.policies.items():
        found = solved.choice and solved.choice.tied.data.any() and rivals(outcome, solved)
        if not (found and solved.choice and solved.reduction):
            continue
        tied = reached(outcome, found.tied, name)
        # Where all her options are worth the same, while elsewhere they are not, the decision is moot.
        beaten = apply(
            lambda tied, best, allowed: allowed & ~tied & ~best,
            found.tied,
            solved.choice.best,
            solved.reduction.permits({}),
        )
        if name not in outcome.anticipated and beaten.data.any():
            tied = apply(np.logical_and, tied, beaten.reduce(np.any, name))
        if tied.data.any():
            where = _first(outcome, tied)
            option = where.pop(name)
            yield f"At {name!r}{situation(where)}, {option!r} ties with the option advised, which is listed first."


def _close(outcome: Outcome) -> Iterator[str]:
    for chooser, solved, close in close_calls(outcome):
        name = str(solved.potential.node)
        where = _first(outcome, close)
        option = where.pop(name)
        choice = {"played": "Her choice", "anticipated": "The choice that he expects of her"}.get(
            chooser, f"The choice of {chooser}"
        )
        yield f"{choice} at {name!r}{situation(where)} is too close to call: {option!r} may be as good."


def _unsettled(outcome: Outcome) -> Iterator[str]:
    if regret := doubt(outcome).regret:
        yield f"Where her choice is too close to call, she can expect to lose about {regret:.1g} by picking wrongly."
    sampled = outcome.types.sampled
    drawn = any(outcome.solver.pinned[name] != "exact" for name in outcome.population.his)
    if (sampled or drawn) and (error := forecast_error(outcome)) >= FORECAST_ERROR:
        his = "the others'" if outcome.game.structure.framing.roles else "his"
        cause = "More types would narrow it." if sampled else f"Some of {his} options are too close for draws to part."
        avoided = ", in a situation that her policy avoids" * (forecast_error(outcome, played=True) < FORECAST_ERROR)
        yield f"A forecast of {his} moves has a standard error of {error:.3f}{avoided}. {cause}"


def _surprises(outcome: Outcome) -> Iterator[str]:
    for name, tally in outcome.population.tallies.items():
        met = reached(outcome, tally.surprised, name)
        if met.data.any():
            agent, where = outcome.game.structure.decisions[name].agent, situation(_first(outcome, met))
            yield (
                f"What {who(agent)} sees at {name!r}{where} is something that {who(agent)} believes impossible. "
                f"{whose(agent, True)} reply there is the limit as every option and state gets a tiny probability."
            )


def _deviations(outcome: Outcome) -> Iterator[str]:
    for name in outcome.anticipated if outcome.outline.persistent and outcome.outline.repeats else ():
        expected = outcome.first[name].choice
        if expected:
            chances = Query(outcome, {}).chances(expected.best.dims).value
            other = apply(lambda chance, best: chance * ~best, chances, expected.best)
            if other.data.any():
                where = _first(outcome, Array(other.dims, other.data == other.data.max()))
                option = where.pop(name)
                yield (
                    f"He anticipates a policy at {name!r} that she does not play: having learnt about his type, she "
                    f"may choose {option!r}{situation(where)}, which he does not expect."
                )


def _lasting(outcome: Outcome) -> Iterator[str]:
    game = outcome.game
    if outcome.outline.redraw and game.structure.intelligence and len(outcome.population.his) > 1:
        typed = [event.node for event in game.events[DEFENDER].values() if event.typed]
        typed += [payoff.name for payoff in game.payoffs[DEFENDER] if payoff.rule.typed]
        yield (
            f"Despite redraw=True, one type makes all his moves, since her rule for {listed(typed[:1])} names an "
            "uncertain quantity of his."
        )


def _local(outcome: Outcome) -> Iterator[str]:
    for name, policy in optimality.unproved(outcome).items():
        if name in outcome.gridded:
            continue
        if math.isinf(policy.gap):
            yield f"The optimum of {name!r} was found by search, and is only known to be local. {policy.tried}".strip()
        elif name not in outcome.policies:
            agent = outcome.game.structure.decisions[name].agent
            his, him = whose(agent, True), "him" if agent == ATTACKER else agent
            yield f"{his} best option at {name!r} may be up to {policy.gap:.2g} better for {him} than the one found."
    if circles := optimality.improved_in_turn(outcome):
        yield f"The decisions {listed(circles)} were improved in turn, so their optimum is only known to be local."


def _grids(outcome: Outcome) -> Iterator[str]:
    if outcome.gridded:
        yield (
            f"The choices at {listed(outcome.gridded, 4)} were solved on grids and interpolated, so they are close to "
            "the best but not proved so. Her expected utility is that of the policy as it is returned."
        )
    if outcome.outline.forgets:
        yield (
            "Her whole history is too much for a grid, so her policy was found as if a fresh attacker made each move, "
            "and is scored against one whose type lasts. Learning his type from his moves may do better."
        )


def _slow(outcome: Outcome) -> Iterator[str]:
    for rule in outcome.game.rules:
        if rule.caller.slow:
            at = rule.caller.batches and rule.caller.batches.obstacle
            yield (
                f"{rule.subject} ran slowly, one value at a time"
                f"{f', because of line {at[1]} of {Path(at[0]).name}' if at else ''}. It would be far faster with only "
                "arithmetic, branches, look-ups and the functions of math, or on NumPy's arrays."
            )
