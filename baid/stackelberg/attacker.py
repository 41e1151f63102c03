"""An attacker learnt from a history: his values, how unsure they are, and her best plan against him."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from baid.model.errors import LimitError, ModelError
from baid.stackelberg.checks import checked
from baid.stackelberg.drivers import Driver, drivers
from baid.stackelberg.features import Feature, Scaler
from baid.stackelberg.game import Floats, Seed
from baid.stackelberg.plan import Plan, best_coverage
from baid.stackelberg.tables import Table

if TYPE_CHECKING:
    from baid.api import Diagram

MOST_DRAWN = 50_000_000


class Model(Protocol):
    """What a learning method returns. `x` is (rows, features), already scaled."""

    @property
    def w(self) -> float: ...
    def values(self, x: Floats) -> Floats: ...
    def draws(self, x: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]: ...


class Types(NamedTuple):
    """Equally likely attackers: `values` is (types, ..., targets), and `w` is (types,)."""

    values: Floats
    w: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Attacker:
    """The result of `learn`. `w_stderr` is None unless w was learnt, and `notes` say what the result hangs on."""

    method: str
    w: float
    w_stderr: float | None
    notes: tuple[str, ...]
    columns: tuple[Feature, ...]
    _model: Model
    _scaler: Scaler
    _sample: Floats

    def values(self, features: ArrayLike) -> Floats:
        """His most probable value for each target. Only differences between the targets of one game matter."""
        x, shape = self._scaled(features)
        return self._model.values(x).reshape(shape)

    def plan(
        self, features: ArrayLike, defender_values: ArrayLike, resources: ArrayLike, names: Sequence[str] | None = None
    ) -> Plan:
        """Her best coverage of targets whose features are (..., targets, features)."""
        return best_coverage(self.values(features), defender_values, resources, self.w, names=names)

    def types(self, features: ArrayLike, count: int = 200, rng: Seed = None) -> Types:
        """Attackers drawn from what the history leaves unsure. A network's types vary too little."""
        x, shape = self._scaled(features)
        if count < 1:
            raise ModelError(f"count is {count}, but must be at least 1.")
        if count * max(len(x), 500) > MOST_DRAWN:
            raise LimitError(f"At most {MOST_DRAWN // max(len(x), 500):,} types can be drawn for these targets.")
        values, w = self._model.draws(x, count, np.random.default_rng(rng))
        return Types(values.reshape(count, *shape), w)

    def add_to(
        self,
        game: "Diagram",
        decision: str,
        features: ArrayLike,
        *,
        targets: Sequence[Hashable] | None = None,
        prefix: str = "",
        count: int = 200,
        rng: Seed = None,
    ) -> None:
        """Make him the types of a diagram in which `decision` picks a target.

        `features` has a row for each option, or for each of `targets`. Rules can then name three quantities, each
        with `prefix` before it. `appeal` is his value for the option that he picks, and `w` his weight on coverage.
        `taste` is the Gumbel noise that makes his choice a logit. So his utility is appeal + w * coverage + taste.
        """
        from baid.stackelberg.diagrams import add_types

        add_types(game, decision, targets, self.types(features, count, rng), prefix)

    def drivers(self) -> Table[Driver]:
        """What draws him to a target, the strongest feature first."""
        return drivers(self.values, lambda x: self.types(x, rng=0).values, self._sample, self.columns)

    def __repr__(self) -> str:
        source = "assumed" if self.w_stderr is None else f"learnt, standard error {self.w_stderr:.2g}"
        heading = f"An attacker learnt by {self.method!r}. His weight on coverage is w = {self.w:.3g} ({source})."
        return "\n".join([heading, repr(self.drivers()), *(f"Note: {note}" for note in self.notes)])

    def _scaled(self, features: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        x, width = checked("features", features), self._sample.shape[1]
        if x.ndim < 2 or x.shape[-1] != width or not x.size:
            raise ModelError(f"features has shape {x.shape}, but must be (..., targets, {width}), as in the history.")
        return self._scaler(x.reshape(-1, width)), x.shape[:-1]
