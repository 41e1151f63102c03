"""A rule made ready to evaluate, whose results are checked and turned into arrays."""

import math
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from baid.compiling.distributions import Law, Point, Unsure
from baid.compiling.domains import Domain
from baid.compiling.freezing import Quick, freezes
from baid.compiling.grids import Column, Index, Results
from baid.compiling.reach import reach
from baid.compiling.repeats import Repeats
from baid.compiling.tracing import TracedDomain, totalled
from baid.compiling.vectorise import Caller
from baid.model.errors import ModelError, situation
from baid.model.rules import RNG, Rule
from reductions.core.arrays import Array, Axis, Dim, Dims, Env, Span, apply, unboxed
from reductions.core.faults import HUGE, Fault
from reductions.core.potentials import Factor, scope
from reductions.runtime import costs, memory


class Quantities(Protocol):
    """A batch of types, as far as a rule reads it."""

    def value(self, name: str) -> Array:
        """The values of an uncertain quantity, along the axis of types."""


_TYPES = 256  # for which a table that differs by type must have room


class Shared:
    """What the rules of one game share. It fills as the nodes are compiled, parents first."""

    def __init__(self) -> None:
        self.domains: dict[str, Domain] = {}
        self.sizes: dict[Dim, int] = {}  # of the finite nodes
        self.quantities: dict[str, Dims] = {}  # the finite nodes that each uncertain quantity has a draw for
        self.allowed: dict[str, Factor] = {}
        self.repeats = Repeats()

    def declare(self, name: str, domain: Domain) -> Domain:
        """Give a node its domain, which its own rules need before they can be checked."""
        self.domains[name] = domain
        if domain.states is not None:
            self.sizes[name] = len(domain.states)
        return domain


def seed_of(name: str) -> Dim:
    """The hidden parent that holds a simulator's random numbers."""
    return RNG, name


class Compiled:
    """A rule that can be called on arrays of its parents' values.

    `node` is the node whose states the rule speaks of, and `subject` names the rule in messages.
    """

    random = False  # whether the rule gives a distribution, not a value

    def __init__(self, node: str, rule: Rule, subject: str, where: tuple[str, int] | None, shared: Shared) -> None:
        self.node, self.rule, self.subject, self.where, self.shared = node, rule, subject, where, shared
        self.typed = any(name in shared.quantities for name in rule.parents)
        named = scope(*(shared.quantities.get(name, (name,)) for name in rule.parents))
        self.nodes = scope(named, (seed_of(node),) * rule.simulates)
        self.parents = scope(self.nodes, (Axis.TYPE,) * self.typed)
        self.cells = math.prod(shared.sizes.get(dim, math.inf) for dim in self.nodes)
        self.tabulable = self.fits(1, self.typed)
        self.cost = costs.rule(len(rule.parents))
        self._whole: Results | None = None
        self.totalled: frozenset[Dim] | None = None  # as for a factor, once the rule has been tried

    def fits(self, states: int, typed: bool) -> bool:
        """Whether a table with `states` entries for each combination of parents is small enough to make."""
        return self.cells * states <= memory.for_table() // (_TYPES if typed else 1)

    @cached_property
    def caller(self) -> Caller:
        rule = self.rule
        known = (rule.snapshot.survey.packages, rule.snapshot.survey.generators) if rule.snapshot else ((), ())
        found = reach(rule.by_position(), *known) if rule.is_function else None
        return Caller(self._function(), self.subject, self.where, self._excused, found, self.random, self.ruled_out)

    @property
    def streams(self) -> int:
        """How many uniform numbers the rule gets for one play. A simulator's first trial settles that."""
        return self.caller.streams if self.rule.simulates else 0

    @property
    def is_table(self) -> bool:
        return self.rule.is_table

    def _function(self) -> Callable[..., Any]:
        if self.is_table:
            return self._lookup()
        return self.rule.by_position(Quick(self.rule) if freezes(self.rule.function) else None)

    def _lookup(self) -> Callable[..., Any]:
        table, domains = self.rule.function, self.shared.domains
        shape = tuple(len(domains[name].states or ()) for name in self.rule.parents)
        if table.ndim == len(shape) and not self.random and table.shape == shape:
            return lambda *at: table[at]
        own = domains[self.node].states if self.node in domains else None
        states = own or range(table.shape[-1])
        if not self.random or table.shape != (*shape, len(states)):
            axes = [*self.rule.parents, *[self.node] * self.random]
            raise self.error(
                f"is a table of shape {table.shape}, but its axes {axes} have {(*shape, *[len(states)] * self.random)} "
                "states. List its parents, all finite, with parents=[...]."
            )
        return lambda *at: dict(zip(states, np.moveaxis(table, -1, 0)[(slice(None), *at)]))

    def error(self, fault: str) -> ModelError:
        return ModelError(f"{self.subject} {fault}", self.where)

    def call(self, env: Env, types: Quantities | None) -> Results:
        whole = not self.typed and not any(dim in env for dim in self.nodes)
        faults = unboxed(env, Axis.FAULTS)
        if whole and self._whole:
            return self._whole._replace(faults=faults)
        columns, ledger = [], unboxed(env, Axis.LEDGER)
        for name in self.rule.parents:
            domain, uncertain = self.shared.domains[name], name in self.shared.quantities
            if ledger and name in ledger.decisions:
                domain = TracedDomain(domain, ledger, name)
            if types and uncertain:
                values = types.value(name).select(env)
            else:
                values = env.get(name) or Span(name, 0, self.shared.sizes[name])
            columns.append(Column(name, _Positions(domain) if self.is_table else domain, values, uncertain))
        if self.rule.simulates:
            columns.append(Column(RNG, None, env[seed_of(self.node)]))
        if not whole and columns and faults is not None:
            columns[0] = columns[0]._replace(faults=faults)
        with self.rule.snapshot.unchanged() if self.rule.snapshot else nullcontext():
            call, own = partial(self.caller, columns), self.shared.domains.get(self.node)
            shares = whole and not (own and own.items)  # options with items are read for the node's own
            results = self.shared.repeats.results(self.rule.function, columns, call) if shares else call()
            if self.totalled is None:
                self.totalled = totalled(self.caller.function, results)
        if self.rule.at_mean and any(isinstance(law, Unsure) for _, law in results.pieces):
            pieces = [(index, law.at_mean() if isinstance(law, Unsure) else law) for index, law in results.pieces]
            results = results._replace(pieces=pieces)
        if whole and len(results.pieces) <= 4096:
            self._whole = results
        return results._replace(faults=faults)

    def ruled_out(self, results: Results) -> np.ndarray:
        """The cells in which a parent takes an option that is not allowed. No play gets there."""
        env: dict[Dim, Array] = {column.name: column.values for column in results.columns}
        out = np.zeros([1] * len(results.sizes), bool)
        for name in self.rule.parents:
            allowed = self.shared.allowed.get(name)
            if allowed and name != self.node and all(parent in env for parent in allowed.parents):
                out = out | ~allowed.at(env).on(tuple(results.sizes))
        return np.broadcast_to(out, tuple(results.sizes.values()))

    def _excused(self, results: Results, index: Index) -> bool:
        """Whether the rule may raise for a piece: one that no play reaches, or a single cell among remote draws."""
        if self.ruled_out(results)[index].all():
            return True
        faults = results.columns[0].faults if results.columns else None
        if faults is None or len(index) < len(results.sizes):
            return False
        error, at = sys.exception(), situation(results.values_at(results.first_cell(index)))
        if not faults or faults[-1].call is not results:
            cells = Array(results.sizes, np.zeros(tuple(results.sizes.values()), bool))
            faults.append(Fault(cells, self.error(f"failed{at}. {type(error).__name__}: {error}"), results))
        faults[-1].cells.data[index] = True
        return True

    def check(self, results: Results, bad: Array, fault: Callable[[dict[Dim, Array], str], str]) -> None:
        """Raise for the first bad cell that a play can reach. Among remote draws, report the bad cells instead."""
        bad = apply(lambda bad, out: bad & ~out, bad, Array(results.sizes, self.ruled_out(results)))
        if bad.data.any():
            cell = dict(zip(bad.dims, map(int, np.unravel_index(bad.data.argmax(), bad.data.shape))))
            text = fault({dim: Array((), i) for dim, i in cell.items()}, situation(results.values_at(cell)))
            if results.faults is None:
                raise self.error(text)
            results.faults.append(Fault(bad, self.error(text)))

    def _fill(self, results: Results, out: np.ndarray, lead: int, piece: Callable[[Law, Index], Any]) -> None:
        """Write what `piece` makes of each law into `out`, which has `lead` axes before the grid's."""
        with np.errstate(all="ignore"):
            for index, law in results.pieces:
                at = (*[slice(None)] * lead, *index, ...)
                try:
                    out[at] = piece(law, at)
                except (TypeError, ValueError) as error:
                    raise self._unfit(results, index, error) from None

    def _unfit(self, results: Results, index: Index, reason: object) -> ModelError:
        at = situation(results.values_at(results.first_cell(index)))
        return self.error(f"gave something that does not fit{at}: {reason}.")

    def _finite(self, results: Results, values: Array, remedy: str) -> Array:
        if not -HUGE < values.data.min(initial=0) <= values.data.max(initial=0) < HUGE:
            bad = Array(values.dims, ~(np.abs(values.data) < HUGE))
            self.check(results, bad, lambda cell, at: f"gave {values.select(cell).data}{at}. {remedy}")
            values.data[bad.data] = 0
        return values

    def numbers(self, env: Env, types: Quantities | None) -> Array:
        """The values of a utility or of an allowed rule."""

        def number(law: Law, at: Index) -> Any:
            if not isinstance(law, Point):
                raise TypeError(
                    "a number was due, not a dict or a distribution. To look one up, write lambda x: TABLE[x]"
                )
            if law.value is None or np.asarray(law.value).dtype.kind in "USc":
                raise TypeError(f"a number was due, not {law.value!r}")
            return law.value

        results = self.call(env, types)
        out = blank(results, tuple(results.sizes.values()))
        self._fill(results, out, 0, number)
        if Axis.POINTS in env:
            np.clip(out, -HUGE / 2, HUGE / 2, out=out)  # so that a pilot sees a utility that runs away for what it is
        return self._finite(
            results, Array(results.sizes, out), f"Make it give a finite number, under {HUGE:g} in size."
        )


def blank(results: Results, shape: tuple[int, ...]) -> np.ndarray:
    """Zeros, unless the pieces are sure to fill every cell."""
    return (np.empty if results.complete else np.zeros)(shape)


class _Positions(Domain):
    """A table is indexed by the positions of its parents' states."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(states=domain.states)

    def array(self, held: np.ndarray) -> np.ndarray:
        return held
