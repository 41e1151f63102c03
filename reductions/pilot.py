"""Adaptive importance sampling: a pilot finds where a problem's expectations lie, and fits a proposal to them.

The pilot probes the problem in three ways. Plain draws show each signal's usual size. A *ladder* pushes one
coordinate at a time ever further into each tail. *Explorers* spread all the coordinates at once, and so meet events
that several nodes reach together. Wherever a single draw would outweigh the usual size many times over, and that
region carries a real share of it, the proposal gets a component there. Most problems need none.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from reductions import cross_entropy, room
from reductions.arrays import Array, Axis, Dim, Env, boxed
from reductions.cross_entropy import Component
from reductions.estimates import POOLED, sample
from reductions.integrand import Integrand, Mask
from reductions.planning import Problem, plan
from reductions.proposal import BINS, PRIOR, SCORES, Proposal, log_ratios, within
from reductions.sampling import coordinates

_CHEAP, _MOST_WORK = 1e7, 2e9  # multiplications that any first probe may spend, and all the steps after it
_REACHES = (8.0, 6.0, 4.5)  # normal scores. A shorter one is tried if the problem cannot be evaluated so far out.
_PLAIN, _EXPLORERS = 96, 256  # points, at the least
_RUNGS = np.array([8, 11, 15, 19, 23, 27, 31])  # bins from the middle
# How many times a signal's usual size one draw must weigh, to be an outlier: in general, among explorers that
# are spread wide, and where the proposal has a component already.
_OUTLIER, _JOINT_OUTLIER, _UNCOVERED = 12.0, 32.0, 256.0
_MOST_COMPONENTS = 8
_EDGE = np.abs(SCORES) > 7.5  # tails of 3e-14
_NEAR_EDGE = (np.abs(SCORES) > 5.5) & ~_EDGE
_FEWEST_EFFECTIVE = 8  # draws that must count, of all that the pilot can afford, for a posterior to be had


class Tuned(NamedTuple):
    """`env` holds the proposal, if one is needed. Draws from it do the work of `1 / inefficiency` ordinary ones.

    `edge` is the largest share of a signal that lies in the last decades of a tail, past which nothing is drawn.
    """

    env: Mapping[Dim, Array] = {}
    inefficiency: float = 1.0
    edge: float = 0.0

    @property
    def effort(self) -> int:
        """How many times the usual draws to make: a power of two that makes up for the inefficiency, within reason."""
        return 2 ** min(4, int(math.log2(self.inefficiency)))


def tune(
    problem: Problem,
    env: Env,
    draws: int,
    draw_all: bool = False,
    work: float | None = None,
    options: Dim = Axis.OPTION,
    mask: Mask | None = None,
    settles: bool = True,
) -> Tuned:
    """The proposal for the cells at `env`, which leaves out no more than about `draws` draws could resolve.

    `work` is what those draws will cost, and the pilot keeps to a part of that. `options` is the axis along which
    cells are compared. It raises if a posterior cannot be found, or if an expectation that `settles` does not.
    """
    if not (draw_all or problem.random):
        return Tuned()
    planned = plan(problem, {**POOLED, **env, **sample(problem, 0, draws, 1, draw_all)}, draw_all)
    owners = coordinates(problem, planned)
    rungs = 2 * len(_RUNGS) * sum(not p.listed for p in owners)
    if not rungs and len(owners) < 2:  # a finite node on its own gives its rare states a share of the draws
        return Tuned()
    work = planned.cost if work is None else work
    budget = max(_CHEAP, work / 16)
    integrand = Integrand(problem, env, draw_all, options, mask, budget / (_PLAIN + _EXPLORERS + rungs))
    found: Tuned | Exception = Tuned()
    for reach in _REACHES:
        with suppress(ValueError):  # a fault in ordinary plays is raised again by the draws that follow
            found = _Pilot(integrand, reach, 4 / draws, budget, max(_MOST_WORK, 4 * work)).run(settles)
            break
    if isinstance(found, Exception):
        raise found
    return found


class _Probe(NamedTuple):
    """The first points (coordinate, point): the ladder, and then those of each explorer, of which the first is plain."""

    points: np.ndarray
    plain: np.ndarray
    explorers: list[tuple[np.ndarray, np.ndarray]]  # the histograms of each, and the bins of its points


@lru_cache(maxsize=8)
def _probe(width: int, climbed: tuple[int, ...], repeats: int, explorers: int, reach: float) -> _Probe:
    rng, inside = np.random.default_rng(width), np.abs(SCORES) < reach
    prior = np.tile(PRIOR, (width, 1))
    bins, plain = cross_entropy.draw(prior, _PLAIN * explorers // _EXPLORERS, rng)
    sides = [(coordinate, side) for coordinate in climbed for side in (-1, 1)]
    points = [_ladder(plain, sides, _RUNGS[inside[BINS // 2 + _RUNGS]], repeats)[0], plain]
    found = [(prior, bins.astype(np.int8))]
    shift = min(2.0, 7 / width**0.5)
    for mean, spread, share in (0, 2.0, 1), (shift, 1.5, 0.5), (-shift, 1.5, 0.5), (0, 3.5, 2):
        histogram = np.exp(-0.5 * ((SCORES - mean) / spread) ** 2) * inside
        histograms = np.tile(histogram / histogram.sum(), (width, 1))
        bins, drawn = cross_entropy.draw(histograms, int(explorers * share / 4), rng)
        found.append((histograms, bins.astype(np.int8)))
        points.append(drawn)
    return _Probe(np.hstack(points), plain, found)


def _bins(side: int | np.ndarray, rungs: np.ndarray) -> np.ndarray:
    return np.where(np.greater(side, 0), BINS // 2 + rungs, BINS // 2 - 1 - rungs)


def _ladder(
    plain: np.ndarray, sides: list[tuple[int, int]], rungs: np.ndarray, repeats: int
) -> tuple[np.ndarray, np.ndarray]:
    """Plain points with one coordinate pushed to each rung of a side; and which they were (side, 1, repeat)."""
    coordinate, side = np.array(sides, int).reshape(-1, 2).T[..., None, None]
    bases = (coordinate * 7 + np.arange(repeats)) % plain.shape[1]
    shape = len(sides), len(rungs), repeats
    points = plain[:, np.broadcast_to(bases, shape).ravel()]
    pushed = within(_bins(side, rungs[:, None]), (np.arange(repeats) + 0.5) / repeats)
    points[np.broadcast_to(coordinate, shape).ravel(), np.arange(points.shape[1])] = pushed.ravel()
    return points, bases


class _Pilot:
    """`sizes` holds the mean size of each signal, as far as it is known. A share below `negligible` is left out."""

    def __init__(self, integrand: Integrand, reach: float, negligible: float, budget: float, most: float) -> None:
        self.integrand, self.reach, self.negligible, self.most = integrand, reach, negligible, most
        self.width, self.components = len(integrand.owners), list[Component]()
        self.fit = room.cells(16) // (self.width + 8 * integrand.cells)  # points that memory has room for
        self.spare = min(budget / integrand.cost, self.fit)
        self.count = int(np.clip(min(8 * budget / integrand.cost, self.fit), 256, 2048))

    def run(self, settles: bool) -> Tuned | Exception:
        integrand = self.integrand
        climbed = tuple(i for i, p in enumerate(integrand.owners) if not p.listed)
        rungs = _RUNGS[SCORES[BINS // 2 + _RUNGS] < self.reach]
        repeats = int(np.clip(self.spare / 8 / max(1, 2 * len(climbed) * len(rungs)), 1, 4))
        explorers = _EXPLORERS << int(np.clip(np.log2(self.spare / 3 / _EXPLORERS), 0, 3))
        probe = _probe(self.width, climbed, repeats, explorers, self.reach)
        utility, mass = integrand.sums(probe.points)
        ends = np.cumsum([2 * len(climbed) * len(rungs) * repeats, *(bins.shape[1] for _, bins in probe.explorers)])
        weights = np.full(ends[-1], 1e-30)  # a cell that plain draws never reach takes its usual value from the others
        weights[ends[0] : ends[1]] = 1
        integrand.centre(utility, mass, weights)
        ladder, *explored = np.split(integrand.signals(utility, mass), ends[:-1], 1)
        self.plain, self.masses = explored[0], mass[:, ends[0] : ends[1]]
        self.sizes = np.abs(self.plain).mean(1)
        self.sizes[: integrand.cells] = self.masses.mean(1)
        edge = 0.0
        if sides := self._steep(climbed, rungs, ladder.reshape(len(ladder), 2 * len(climbed), len(rungs), repeats)):
            found = self._climb(probe.plain, sides, settles)
            if isinstance(found, Exception):
                return found
            edge = found
        self._explore(probe, [np.abs(signals) for signals in explored])
        return self._finish(edge)

    def _relative(self, sizes: np.ndarray) -> np.ndarray:
        """Sizes (signal, ...) over the mean size of each signal."""
        return (sizes.T / np.maximum(self.sizes, 1e-300)).T

    def _steep(self, climbed: tuple[int, ...], rungs: np.ndarray, ladder: np.ndarray) -> list[tuple[int, int]]:
        """The tails that may carry a real share. `ladder` has the axes (signal, side, rung, repeat)."""
        sides = [(coordinate, side) for coordinate in climbed for side in (-1, 1)]
        bases = _ladder(np.zeros((self.width, self.plain.shape[1])), sides, rungs[:0], ladder.shape[-1])[1]
        changes = np.abs(ladder - self.plain[:, bases]).max(-1)
        beyond = np.array([PRIOR[BINS // 2 + rung :].sum() for rung in (5, *rungs[:-1])])
        outlying = changes * (changes > _OUTLIER * self.sizes[:, None, None]) @ beyond
        return [side for side, steep in zip(sides, (outlying > self.negligible * self.sizes[:, None]).any(0)) if steep]

    def _climb(self, plain: np.ndarray, sides: list[tuple[int, int]], settles: bool) -> float | Exception:
        """Add a component for single tails, from a rung in each of their bins. Gives the share at the edge."""
        integrand, cells = self.integrand, self.integrand.cells
        rungs = np.flatnonzero(SCORES[BINS // 2 :] < self.reach)[5:]
        repeats = int(np.clip(self.count / (2 * len(sides) * len(rungs)), 1, 16))
        step, changes, masses = max(1, self.fit // (len(rungs) * repeats)), [], []
        for start in range(0, len(sides), step):
            points, bases = _ladder(plain, sides[start : start + step], rungs, repeats)
            utility, mass = integrand.sums(points)
            signals = integrand.signals(utility, mass).reshape(len(self.sizes), len(bases), -1, repeats)
            changes.append(np.abs(signals - self.plain[:, bases]).mean(-1))
            masses.append(mass.reshape(cells, len(bases), -1, repeats).mean(-1))
        change, chances = np.concatenate(changes, 1), PRIOR[BINS // 2 + rungs]  # (signal, side, rung)
        usual, self.sizes = self.sizes, np.maximum(self.sizes, (change @ chances).max(1))
        outlying = change * (change > _OUTLIER * self.sizes[:, None, None]) * chances
        self.sizes = np.maximum(self.sizes, outlying.sum((1, 2)))
        shares = self._relative(outlying)
        edge, near = (shares[cells : 2 * cells] @ zone[BINS // 2 + rungs] for zone in (_EDGE, _NEAR_EDGE))
        if settles and integrand.problem.utilities:
            # Where the situation itself lies at the edge, so does all its utility, however mild that is.
            edge *= np.concatenate(masses, 1) @ (chances * _EDGE[BINS // 2 + rungs]) < 1e-6 * self.sizes[:cells, None]
            size, bulk = (sizes[cells : 2 * cells, None] for sizes in (self.sizes, usual))
            # The far flank of a bounded utility, which is all but 0 in every play, grows as a heavy tail does.
            carried = (edge > 0.01) & ((edge * size > 1e-4 * self.sizes[:cells, None]) | (bulk > 0.01 * size))
            endless = (edge > 1e-5) & (edge > 0.15 * near) & (near > edge / 2)
            if (heavy := (carried | endless) * edge).any():
                return self._unsettled(sides[heavy.max(0).argmax()][0])
        self._add_tails(sides, rungs, shares.max(0))
        return float(edge.max(initial=0))

    def _add_tails(self, sides: list[tuple[int, int]], rungs: np.ndarray, shares: np.ndarray) -> None:
        """A component that pushes about one coordinate in each draw, by the `shares` (side, rung) of their bins."""
        totals = shares.sum(1)
        if totals.sum() <= self.negligible:
            return
        totals *= totals > self.negligible / len(sides)
        # An event may begin inside the bin before the first that met it, and another may lie anywhere beyond.
        shares = np.maximum(shares, np.pad(shares[:, 1:], ((0, 0), (0, 1))) / 4)
        beyond = shares.cumsum(1) > 0
        rows = sum(part * a / np.maximum(a.sum(1, keepdims=True), 1e-300) for part, a in ((0.9, shares), (0.1, beyond)))
        histograms = np.zeros((self.width, BINS))
        for (coordinate, side), row, share in zip(sides, rows, totals**0.5 / (totals**0.5).sum()):  # type: ignore
            histograms[coordinate, _bins(side, rungs)] = share * row
        histograms += np.maximum(1 - histograms.sum(1, keepdims=True), 0) * PRIOR
        self.components.append(Component(histograms, float(totals.sum())))

    def _unsettled(self, coordinate: int) -> Exception:
        problem, owner = self.integrand.problem, self.integrand.owners[coordinate]
        name, below = owner.node[-1] if isinstance(owner.node, tuple) else owner.node, {owner.node}
        for potential in problem.potentials:
            below.update([potential.node] * (not below.isdisjoint(potential.parents)))
        names = [
            utility.name for utility in problem.utilities if utility.name and not below.isdisjoint(utility.parents)
        ]
        return owner.error(
            f"{f'The rule of {names[0]!r}' if len(names) == 1 else 'The utility'} has no expectation that settles: "
            f"ever rarer values of {name!r} keep adding to it. Give that node a lighter tail, or cap the loss with "
            "np.minimum."
        )

    @property
    def _shares(self) -> np.ndarray:
        """Of the prior and each component, in 32nds, so that Sobol points are as even in each as in the whole."""
        wishes = np.sqrt(np.minimum([component.mass for component in self.components], 1)) / 2
        parts = np.maximum(np.round(32 * wishes * min(1, 0.75 / max(wishes.sum(), 1e-9))), 1)
        parts = np.maximum(parts, 4 * (len(parts) == 1))
        return np.array([32 - parts.sum(), *parts]) / 32

    def _weights(self, bins: np.ndarray) -> np.ndarray:
        """The importance weights that the proposal, as it stands, would give to points in these bins."""
        ratios = [np.exp(np.minimum(log_ratios(component.histograms, bins), 600)) for component in self.components]
        return 1 / (self._shares @ np.array([np.ones(bins.shape[1]), *ratios]))

    def _uncovered(self, bins: np.ndarray, sizes: np.ndarray, outlier: float = _OUTLIER) -> np.ndarray:
        """The largest relative signal at each point that would be an outlier among the proposal's draws, or else 0."""
        with np.errstate(over="ignore"):
            heights = np.minimum(self._relative(sizes).max(0), 1e200)
        weights = self._weights(bins)
        return heights * (heights * weights > np.where(weights < 0.5, _UNCOVERED, outlier))

    def _target(self, bins: np.ndarray, points: np.ndarray, logs: np.ndarray) -> np.ndarray:
        sizes = np.abs(self.integrand(points))
        self.sizes = np.maximum(self.sizes, sizes @ np.exp(np.minimum(-logs, 300)) / len(logs))
        return self._uncovered(bins, sizes)

    def _explore(self, probe: _Probe, explored: list[np.ndarray]) -> None:
        """Add a component for each region that the explorers met and the proposal does not cover."""
        # A signal that only explorers have moved has no size yet. It is taken to be as rare as any that can matter.
        if len(unknown := np.flatnonzero(self.sizes == 0)):
            moves = np.hstack([sizes[unknown] for sizes in explored])
            self.sizes[unknown] = 1e-11 * np.nan_to_num(np.where(moves > 0, moves, np.inf).min(1), posinf=0)
        while len(self.components) < _MOST_COMPONENTS and self.integrand.spent < self.most:
            heights = [
                self._uncovered(bins, sizes, _JOINT_OUTLIER if i else _OUTLIER)
                for i, ((_, bins), sizes) in enumerate(zip(probe.explorers, explored))
            ]
            hits = np.minimum([np.count_nonzero(height) for height in heights], 32)
            if not hits.any():
                return
            histograms, bins = probe.explorers[best := int(hits.argmax())]
            found = cross_entropy.fit(
                self._target, histograms, bins, heights[best], self.count, lambda: self.integrand.spent < self.most
            )
            if not found or found.mass <= self.negligible:
                return
            self.components.append(found)

    def _finish(self, edge: float) -> Tuned | Exception:
        """The proposal, and how well a sample of its draws does."""
        integrand, env = self.integrand, {}
        proposal, weights, signals, masses = self._proposal(), np.ones(self.plain.shape[1]), self.plain, self.masses
        count, rng = self.count // 4, np.random.default_rng(0)
        while True:
            if proposal or (integrand.blocks and _effective(masses * weights, integrand) < 2 * _FEWEST_EFFECTIVE):
                points, weights = rng.random((self.width, count)), np.ones(count)
                if proposal:
                    env = {Axis.PROPOSAL: boxed(proposal)}
                    picker = (np.arange(count) + 0.5) / count
                    points[proposal.coordinates], weights = proposal.draw(picker, points[proposal.coordinates])
                utility, masses = integrand.sums(points)
                signals = integrand.signals(utility, masses)
            effective = _effective(masses * weights, integrand)
            if effective >= _FEWEST_EFFECTIVE or not integrand.blocks:
                break
            if 8 * count > self.fit or count >= 4096 or integrand.spent + 8 * count * integrand.cost > 2 * self.most:
                return _unresolved(integrand)
            count *= 8
        sizes = np.abs(signals) * weights
        self.sizes = np.maximum(self.sizes, sizes.mean(1))
        moments = (self._relative(sizes) ** 2).mean(1)[self.sizes > 0]
        spread = np.quantile(moments, 0.9) / 2 if proposal and len(moments) else 1.0
        return Tuned(env, float(max(1.0, spread, len(weights) / effective if integrand.blocks else 1.0)), edge)

    def _proposal(self) -> Proposal | None:
        histograms = np.array([np.tile(PRIOR, (self.width, 1)), *(c.histograms for c in self.components)])
        stretched = np.flatnonzero((np.abs(histograms - PRIOR).sum(2) > 1e-4).any(0))
        return Proposal(stretched, histograms[:, stretched], self._shares) if len(stretched) else None


def _effective(masses: np.ndarray, integrand: Integrand) -> float:
    """The effective sample size in a typical row, of the cell that does best there. Impossible rows are left out."""
    masses = masses / np.maximum(masses.max(1, keepdims=True), 1e-300)
    by_cell = masses.sum(1) ** 2 / np.maximum((masses**2).sum(1), 1)
    sizes = Array(integrand.shape, by_cell.reshape(tuple(integrand.shape.values())))
    rows = sizes.reduce(np.max, *(dim for dim in sizes.dims if dim != Axis.ROW)).data
    return float(np.median(rows[rows > 0])) if rows.any() else np.inf


def _unresolved(integrand: Integrand) -> Exception:
    readings = [reading for block in integrand.blocks for reading in block.readings]
    names = ", ".join(repr(reading.node) for reading in readings[:4]) + ", ..." * bool(readings[4:])
    return readings[0].error(
        f"The posterior given {names} cannot be found: hardly any draw of the hidden nodes fits what was observed. "
        "Give the readings more noise, observe binned copies of them, or state the hidden nodes given the readings."
    )
