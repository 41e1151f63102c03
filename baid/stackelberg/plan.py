"""A patrol plan: how often to cover each target, and the daily rosters that carry it out."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baid.model.errors import LimitError, ModelError
from baid.show.extras import require
from baid.stackelberg.checks import checked, checked_losses, checked_names, checked_w
from baid.stackelberg.game import USUAL_W, Floats, Seed, attack_probabilities, payoff
from baid.stackelberg.optimum import optimum
from baid.stackelberg.rational import equilibrium
from baid.stackelberg.tables import rounded

if TYPE_CHECKING:
    from baid.api import Diagram

MOST_ROSTER_CELLS = 200_000_000
SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """Her best coverage of one game, or of a batch. The last axis is the target. A rational attacker has no `w`."""

    coverage: Floats
    attack_probabilities: Floats
    attacker_values: Floats
    defender_values: Floats
    resources: Floats
    w: float | None
    names: tuple[str, ...] | None = None

    @property
    def expected_utility(self) -> Floats:
        """Her expected utility from one attack, in each game."""
        return payoff(self.coverage, self.attack_probabilities, self.defender_values)

    @property
    def targets(self) -> tuple[str, ...]:
        """The targets' names, or else their numbers from 0."""
        return self.names or tuple(map(str, range(self.coverage.shape[-1])))

    def rosters(self, days: int, rng: Seed = None) -> NDArray[np.bool_]:
        """Whether each target is patrolled on each day, as (..., days, targets).

        Each day the coverages are laid end to end in a new order, and a comb with teeth 1 apart is dropped on them at
        random. A target is hit with exactly its coverage, and the number hit is the total, rounded up or down.
        Days are independent, so one day's patrols tell him nothing about the next.
        """
        if operator.index(days) < 0:
            raise ModelError(f"days is {days}, but must be at least 0.")
        if days * self.coverage.size > MOST_ROSTER_CELLS:
            raise LimitError(f"Days × targets may be at most {MOST_ROSTER_CELLS:,}. Draw fewer days at a time.")
        rng = np.random.default_rng(rng)
        coverage = np.broadcast_to(self.coverage, (days, *self.coverage.shape))
        patrolled = np.empty(coverage.shape, bool)
        step = max(1, 2**18 // max(1, self.coverage.size))
        for start in range(0, days, step):
            part = coverage[start : start + step]
            order = rng.permuted(np.broadcast_to(np.arange(part.shape[-1]), part.shape), axis=-1)
            ends = np.take_along_axis(part, order, -1).cumsum(-1) + rng.random((*part.shape[:-1], 1))
            np.put_along_axis(patrolled[start : start + step], order, np.diff(np.floor(ends), prepend=0) > 0, -1)
        return np.moveaxis(patrolled, 0, -2)

    def to_frame(self) -> Any:
        """A pandas table with a row for each target."""
        self._need_one_game("to_frame")
        columns = {"coverage": self.coverage, "attack_probability": self.attack_probabilities}
        frame = require("pandas", "tables").DataFrame(columns | {"loss": np.abs(self.defender_values)}, self.targets)
        return frame.rename_axis("target")

    def plot(self, ax: Any = None, coordinates: ArrayLike | None = None, axes: Sequence[str] = ()) -> Any:
        """Draw the coverage as bars, or as a map given each target's (x, y) and their two names. Returns `ax`."""
        from baid.stackelberg.plots import bars, chart

        self._need_one_game("plot")
        if coordinates is None:
            return bars(self.coverage, self.attack_probabilities, self.targets, ax)
        return chart(self.coverage, checked("coordinates", coordinates), self.targets, axes, ax)

    def plot_rosters(self, rosters: NDArray[np.bool_], ax: Any = None) -> Any:
        """Draw the result of `rosters` as a calendar. Returns `ax`."""
        from baid.stackelberg.plots import calendar

        self._need_one_game("plot_rosters")
        return calendar(self.coverage, rosters, self.targets, ax)

    def to_diagram(self) -> "Diagram":
        """The same game as a BAID: she decides "cover", and he watches and picks a "site"."""
        from baid.stackelberg.diagrams import patrol_diagram

        self._need_one_game("to_diagram")
        return patrol_diagram(self.targets, self.attacker_values, self.defender_values, float(self.resources), self.w)

    def __repr__(self) -> str:
        if self.coverage.ndim > 1:
            return f"Plans for {self.resources.size:,} games of {self.coverage.shape[-1]:,} targets."
        order, targets = np.argsort(-self.coverage, kind="stable")[:SHOWN], self.targets
        width = max(6, *(len(targets[i]) for i in order))
        lines = [f"{'target':{width}}  coverage  attacked"]
        lines += [f"{targets[i]:{width}}  {self.coverage[i]:8.3f}  {self.attack_probabilities[i]:8.3f}" for i in order]
        if len(targets) > SHOWN:
            lines.append(f"and {len(targets) - SHOWN:,} more, covered no more than these")
        lines.append(f"Expected loss from an attack: {rounded(abs(float(self.expected_utility)), 4)}")
        if (spare := self.resources - self.coverage.sum()) > 1e-3:
            lines.append(f"{spare:.3g} of the resources stay unused, since more patrols would not lower that loss.")
        return "\n".join(lines)

    def _need_one_game(self, call: str) -> None:
        if self.coverage.ndim > 1:
            raise ModelError(f"{call}() needs the plan of one game, but this is a batch of {self.resources.size:,}.")


def best_coverage(
    attacker_values: ArrayLike,
    defender_values: ArrayLike,
    resources: ArrayLike,
    w: float = USUAL_W,
    *,
    rational: bool = False,
    names: Sequence[str] | None = None,
) -> Plan:
    """The globally best coverage: from 0 to 1 at each target, and at most `resources` in all.

    He attacks in proportion to exp(w * coverage + value). If `rational`, he takes the target with the greatest
    (1 - coverage) * value, breaking ties her way, and `w` plays no part. Leading axes are a batch of games.

    >>> best_coverage([1, 2, 3], [-10, -6, -3], resources=1).coverage.round(2)
    array([0.39, 0.41, 0.21])
    """
    values = checked("attacker_values", attacker_values, 0) if rational else checked("attacker_values", attacker_values)
    losses, budget = checked_losses(defender_values), checked("resources", resources, 0)
    try:
        values, losses = np.broadcast_arrays(values, losses)
        shape = (*np.broadcast_shapes(values.shape[:-1], budget.shape), values.shape[-1] if values.ndim else 0)
    except ValueError:
        raise ModelError(
            f"The shapes do not match: attacker_values {np.shape(attacker_values)}, defender_values "
            f"{np.shape(defender_values)}, resources {budget.shape}. Values are (..., targets), and resources (...)."
        ) from None
    if not shape[-1]:
        raise ModelError("There are no targets. Give attacker_values and defender_values one entry for each.")
    labels = None if names is None else checked_names(names, shape[-1], "targets")
    values, losses, budget = (
        np.broadcast_to(values, shape),
        np.broadcast_to(losses, shape),
        budget + np.zeros(shape[:-1]),
    )
    games = values.reshape(-1, shape[-1]), losses.reshape(-1, shape[-1]), budget.reshape(-1)
    if rational:
        coverage, choice = equilibrium(*games)
        return Plan(coverage.reshape(shape), choice.reshape(shape), values, losses, budget, None, labels)
    w = checked_w(w)
    coverage = optimum(*games, w).reshape(shape)
    return Plan(coverage, attack_probabilities(coverage, values, w), values, losses, budget, w, labels)
