"""What the APS chains of one decision did."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from baid.model.errors import ModelError, listed
from baid.queries.query import Query
from baid.solving.result import Outcome
from reductions.core.arrays import Array, Axis, Dim


@dataclass(frozen=True, eq=False)
class ChainRecord:
    """The chains of one situation. For a decision of his, every array has a first axis of types.

    `visits` (chain, option), `acceptance` (chain) and `agreement` describe the first run, whose visits are in
    proportion to expected utility less `shift`. Agreement is the share of chains whose mode is the mode of all.
    Where many options were left, the chains ran on at up to `power` replicated outcomes, for `steps` in all.
    """

    options: tuple[Hashable, ...]
    visits: np.ndarray
    acceptance: np.ndarray
    agreement: np.ndarray
    shift: np.ndarray
    power: np.ndarray
    steps: np.ndarray

    @property
    def frequencies(self) -> dict[Hashable, float]:
        """The share of all visits that went to each option."""
        return dict(zip(self.options, self.visits.reshape(-1, len(self.options)).mean(0, dtype=float).tolist()))

    def __repr__(self) -> str:
        shares = ", ".join(f"{option!r}: {share:.3f}" for option, share in list(self.frequencies.items())[:12])
        return (
            f"ChainRecord({self.acceptance.size:,} chains of up to {self.steps.max():,} steps, acceptance "
            f"{self.acceptance.mean():.2f}, agreement {self.agreement.mean():.2f}, visits {{{shares}}})"
        )


def chains(outcome: Outcome, name: str, given: Mapping[str, Any]) -> ChainRecord:
    recorded = {move: tally.visits for move, tally in outcome.population.tallies.items()}
    recorded |= {move: solved.choice and solved.choice.visits for move, solved in outcome.policies.items()}
    visits = recorded.get(name)
    if not visits:
        kept = [move for move, found in recorded.items() if found]
        raise ModelError(
            f"No chains are kept for {name!r}. They are kept where APS chose from a list, in listed situations: "
            + (f"at {listed(kept)}." if kept else 'solve with method="aps".')
        )
    env = Query(outcome, given).env
    if missing := [dim for dim in visits.power.dims if isinstance(dim, str) and dim not in env]:
        raise ModelError(f"{name!r} has chains for each value of {listed(missing)}. Give a value for each.")

    def laid_out(array: Array, *last: Dim) -> np.ndarray:
        types = (Axis.TYPE,) * (name in outcome.population.his)
        return np.array(array.select({dim: value for dim, value in env.items() if dim != name}).on((*types, *last)))

    shares, acceptance, *others = visits
    options = outcome.game.domains[name].states or ()
    return ChainRecord(
        options, laid_out(shares, Axis.OPTION, name), laid_out(acceptance, Axis.OPTION), *map(laid_out, others)
    )
