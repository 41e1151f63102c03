"""Try each rule on a few types and plays, to learn its node's states and to find its faults before the work starts."""

import math
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from baid.compiling.chances import CompiledChance
from baid.compiling.distributions import Point, Unsure
from baid.compiling.domains import NUMBER, WHOLE, Domain
from baid.compiling.grids import Results
from baid.compiling.potentials import Anywhere, Event, Seed
from baid.compiling.rules import Compiled, Shared, seed_of
from baid.compiling.types import Sources, TypeBatch
from baid.model.errors import ModelError
from baid.model.nodes import ATTACKER
from reductions.core.arrays import Array, Axis, Dim, Env, boxed
from reductions.core.potentials import Potential
from reductions.runtime import prng

_TYPES, _PLAYS = 256, 512  # on which a rule is tried
# Of the normal scores in remote plays: half are spread wide, and the others lie high or low together.
_SHIFTS, _SPREADS = np.resize([0, 0, 2, -2], _PLAYS), np.resize([3.5, 3.5, 1.5, 1.5], _PLAYS)
_FEW_LAWS = 16  # results of a rule, each of which may make a table of its own quantiles
_MOST_BINS = 64  # an observed whole number with fewer values is taken to be a bin, and gets states
_MOST_VALUES = 256  # a number that is computed from finite parents and takes more values is not summed over


class _Trial(TypeBatch):
    """Plainly random types, which can be drawn before all the sources are known."""

    def uniforms(self, key: Hashable) -> np.ndarray:
        columns = self.sources.columns[key]
        return prng.uniform(self.seeds(None).data, np.arange(columns.start, columns.stop)[:, None])

    def draw(self, rule: CompiledChance, rare: float = 1.0) -> Array:
        return super().draw(rule, rare)


class Probe:
    """Plays are made only if a rule has no table, and rare states come up in them as often as common ones."""

    def __init__(self, shared: Shared, sources: Sources, agents: Sequence[str]) -> None:
        self.shared, self.types = shared, _Trial(sources, 0, 0, _TYPES)
        self.potentials: dict[str, list[Potential]] = {agent: [] for agent in agents}
        self._plays: dict[tuple[str, bool], dict[Dim, Array]] = {}
        self._wide: dict[Potential, Array] = {}

    def plays(self, view: str, remote: bool = False) -> dict[Dim, Array]:
        """The values of the nodes so far, in some plays in an agent's view.

        With `remote`, the draws reach far into all the tails, where a rule may fail without harm.
        """
        env = self._plays.setdefault((view, remote), {Axis.TYPE: Array((Axis.ROW,), np.arange(_PLAYS) % _TYPES)})
        env |= {Axis.FAULTS: boxed([])} if remote else {}
        for potential in self.potentials[view]:
            if isinstance(potential, Anywhere) and potential.space.width > _PLAYS and not potential.parents:
                # Random options with so many items are slow to make, so one set of them serves all the plays.
                env[potential.node] = self._wide[potential] = self._wide.get(potential) or self._draw(potential, env)
            elif potential.node not in env:
                env[potential.node] = self._draw(potential, env)
        return env

    @staticmethod
    def _draw(potential: Potential, env: Env) -> Array:
        seeds = prng.mix(np.array(prng.key(potential.node)), np.arange(_PLAYS))

        def uniform(stream: int) -> Array:
            numbers = prng.uniform(seeds, stream)
            if Axis.FAULTS in env and not potential.listed:
                from scipy.special import ndtr, ndtri

                numbers = ndtr(np.clip(_SHIFTS + _SPREADS * ndtri(numbers), -8, 8))
            return Array((Axis.ROW,), numbers)

        return potential.draw(env, uniform, 1.0)[0]

    def draws(self, event: Event, view: str) -> np.ndarray:
        """What a rule for a decision gives in the plays."""
        return self._draw(event.potentials(self.types)[0], self.plays(view)).by_row(_PLAYS)

    def env(self, rule: Compiled, view: str) -> Env:
        """Where to try a rule: everywhere, if that is few enough places."""
        if rule.tabulable:
            return {}
        return {**self.plays(view), **self._seed(rule, {})}

    def _seed(self, rule: Compiled, env: Env) -> Env:
        return {seed_of(rule.node): self._draw(Seed(seed_of(rule.node), rule.streams), env)} if rule.streams else {}

    def results(self, rule: CompiledChance, view: str, env: Env | None = None) -> Results:
        results = rule.call(self.env(rule, view) if env is None else env, self.types)
        rule.certain = rule.gives_items or all(isinstance(law, Point) for _, law in results.pieces)
        rule.unsure = any(isinstance(law, Unsure) for _, law in results.pieces)
        if rule.gives_items:
            rule.quantiles(results, Array((), 0.5))
        few = rule.cells <= _FEW_LAWS and not rule.typed
        rule.uniforms = max((law.fewest_streams if few else law.streams for _, law in results.pieces), default=1)
        rule.draw_cost = 0.0 if rule.certain else max(law.cost for _, law in results.pieces[:64])
        return results

    def remote(self, rule: CompiledChance, view: str, results: Results) -> Results | None:
        """What the rule gives far in the tails, if that could show a state or a distribution that `results` lack."""
        states = results.pieces[0][1].states() if results.pieces and not rule.tabulable else None
        if not states or (rule.certain and len(states) > _MOST_VALUES):
            return None
        try:
            env = self.plays(view, remote=True)
            found = rule.call({**env, **self._seed(rule, env)}, self.types)
        except ModelError:
            return None
        rule.uniforms = max([rule.uniforms, *(law.streams for _, law in found.pieces)])
        rule.certain &= all(isinstance(law, Point) for _, law in found.pieces)
        return found

    def trial(self, rule: CompiledChance) -> Results:
        """The results of an uncertain quantity's rule. A simulator has random numbers of its own for each type."""
        numbers = prng.uniform(self.types.seeds(rule.node).data, np.arange(rule.streams)[:, None])
        uniforms = Array((Axis.ITEM, Axis.TYPE), numbers)
        return self.results(rule, ATTACKER, {seed_of(rule.node): uniforms} if rule.rule.simulates else {})

    def domain(self, tried: Sequence[tuple[CompiledChance, Results]], observed: bool) -> Domain:
        """The states that the rules name. A node is a number if they cannot all have been seen."""
        found: dict[Hashable, None] = {}
        listable, complete, certain, whole = True, True, True, True
        for rule, results in tried:
            certain &= rule.certain
            # If `loc` takes more values than the finite parents do, it follows a parent that is not finite.
            locs = np.unique(np.concatenate([[0], *(np.ravel(law.loc) for _, law in results.pieces)]))
            complete &= len(locs) - 1 <= math.prod(len(column.states or [0]) for column in results.columns)
            # A plain value, as in `bernoulli(p) if raid else 0`, adds nothing new to states that a distribution names.
            pieces = [(law, law.states()) for _, law in results.pieces]
            named = {state for law, states in pieces if not isinstance(law, Point) for state in states or ()}
            for law, states in pieces:
                listable, whole = listable and states is not None, whole and law.whole
                complete &= named.issuperset(states or ()) or self._exhaustive(rule)
                found.update(dict.fromkeys(states or ()))
        kinds = set(map(type, found))
        if not kinds <= {int, float, bool} or (kinds == {bool} and listable):
            return Domain(states=(False, True) if kinds == {bool} else tuple(found))
        numbers: list[Any] = sorted(state for state in found if isinstance(state, Real) and state == state) or [0]
        whole &= float not in kinds
        if listable and complete and (observed or not certain or len(found) <= _MOST_VALUES):
            return Domain(states=tuple(numbers))
        # Bins are few and start at 0. One that no play reached is an error later, not a wrong answer.
        if listable and whole and observed and not any(rule.rule.simulates for rule, _ in tried):
            low, high = min(0, numbers[0]), numbers[-1]
            if high - low < _MOST_BINS:
                return Domain(states=tuple(range(low, high + 1)), binned=True)
        return WHOLE if whole else NUMBER

    def _exhaustive(self, rule: Compiled) -> bool:
        """Whether the trial met every combination of the rule's parents."""
        uncertain = [self.shared.domains[name].states for name in rule.rule.parents if name in self.shared.quantities]
        combinations = math.prod(len(states) if states else math.inf for states in uncertain)
        return combinations <= 16 and rule.tabulable
