"""Augmented probability simulation (Bielza, Müller and Ríos Insua, 1999; Naveiro et al., 2022).

A chain's state is an option and `power` outcomes, each held as the seed that draws it. Its stationary law is
the product of potentials times shifted utility over those outcomes, so the share of visits to an option is
proportional to its shifted expected utility raised to `power`. Arrays have axes (..., chain, row).
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from reductions.core.arrays import Array, Axis, Dim, Env, part
from reductions.reduction import Reduction
from reductions.runtime import prng
from reductions.spaces import Numbered

_TINY = 1e-300
_FEW = 4  # finalists that a race settles faster than hotter chains would
_LAVISH = 8  # situations
_RACE = 256  # draws that a race spends on an option, about
_WORK = 2**16  # steps, over all chains, that cost next to nothing


class Visits(NamedTuple):
    """What the chains did in each row. All but `power` and `steps` describe the first run, at power 1."""

    shares: Array  # of visits, by option and by chain (along OPTION)
    acceptance: Array  # by chain
    agreement: Array  # the share of chains whose mode is the mode of all
    shift: Array  # what was taken off the utility to make it positive
    power: Array  # of the last run
    steps: Array  # in each chain, over all runs


class Chains:
    """Metropolis-Hastings chains for some rows, advanced together."""

    def __init__(self, reduction: Reduction, env: Env, points: np.ndarray, salt: int) -> None:
        self.reduction, self.env, self.points = reduction, env, points
        self.seeds = chain_seeds(reduction, env, points.shape[1:], salt)
        self.counter = 0
        self.trace: list[np.ndarray] | None = None  # a list here collects the points after each step
        utility, mass, _ = self._outcomes(points, self._fresh(max(1, 32 // points.shape[1])))
        seen = utility / np.where(mass > 0, mass, np.nan)
        low, high = np.fmin.reduce(seen, (0, 1)), np.fmax.reduce(seen, (0, 1))
        # A draw that the shift leaves negative would bias the chains, so `lowest` watches for one.
        self.lowest, self.range = np.nan_to_num(low), np.nan_to_num(high - low)
        self.shift = self.lowest

    def _fresh(self, count: int) -> np.ndarray:
        self.counter += count
        return prng.mix(self.seeds, np.arange(self.counter - count, self.counter)[:, None, None])

    def _outcomes(self, points: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape: dict[Dim, int] = dict(zip((Axis.GROUP, Axis.OPTION, Axis.ROW), seeds.shape))
        env = {**self.env, self.reduction.decision: self.reduction.space.value(points, (Axis.OPTION, Axis.ROW))}
        sums = self.reduction.sums({**env, Axis.SEED: Array(shape, seeds)}, draw_all=True)
        allowed = self.reduction.permits(env).on((Axis.OPTION, Axis.ROW))
        mass = sums.mass.filled(shape)
        return sums.utility.filled(shape), mass if allowed.all() else mass * allowed, allowed

    def _score(self, points: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The log of potentials times shifted utility, over the density that the outcomes were drawn from."""
        utility, mass, allowed = self._outcomes(points, seeds)
        score = utility - self.shift * mass
        if score.min() < 0:
            self.lowest = np.fmin(self.lowest, np.fmin.reduce(utility / np.where(mass > 0, mass, np.nan), (0, 1)))
        return np.where(allowed, np.log(np.maximum(score, _TINY)).sum(0), -np.inf)

    def run(self, power: int, steps: int, visits: np.ndarray | None = None) -> np.ndarray:
        """Advance the chains, counting visits after a burn-in of a quarter. Gives the acceptance rates."""
        space = self.reduction.space
        self.shift = self.lowest - 0.05 * np.where(self.range > 0, self.range, np.abs(self.lowest) + _TINY**0.5)
        seeds = self._fresh(power)
        score, accepted = self._score(self.points, seeds), np.zeros(self.seeds.shape)
        cells = np.arange(self.seeds.size).reshape(self.seeds.shape)
        for step in range(steps):
            fresh, stream = self._fresh(2)
            uniform = partial(prng.uniform, stream)
            proposal, outcomes = space.step(self.points, uniform), seeds.copy()
            outcomes[step % power] = fresh  # the other outcomes keep their seeds, so hot chains do not stick
            proposed = self._score(proposal, outcomes)
            accept = np.log(uniform(99)) + score < proposed
            self.points, seeds = np.where(accept, proposal, self.points), np.where(accept, outcomes, seeds)
            score = np.where(accept, proposed, score)
            accepted += accept
            if self.trace is not None:
                self.trace.append(self.points)
            if visits is not None and step >= steps // 4:
                visits.reshape(-1)[space.value(self.points, ()).data * cells.size + cells] += 1
        return accepted / steps

    def keep(self, rows: np.ndarray) -> None:
        self.env, self.points, self.seeds = part(self.env, Axis.ROW, rows), self.points[..., rows], self.seeds[:, rows]
        self.lowest, self.range = self.lowest[rows], self.range[rows]


def chain_seeds(reduction: Reduction, env: Env, shape: tuple[int, ...], salt: int) -> np.ndarray:
    """A seed for each chain and row. It depends on the type alone, so that a policy is a function of its situation."""
    types = env[Axis.TYPE].data if Axis.TYPE in env else np.zeros(1, int)
    seeds = prng.mix(prng.mix(np.array(prng.key(reduction.seed, salt)), types), np.arange(shape[0])[:, None])
    return np.broadcast_to(seeds, shape)


def shortlist(reduction: Reduction, env: Env, allowed: np.ndarray) -> tuple[np.ndarray, Visits]:
    """Which of the allowed options (option, row) the chains cannot rule out."""
    size, rows = allowed.shape
    assert isinstance(reduction.space, Numbered)
    total = int(np.clip(_WORK / reduction.rows, max(96, 24 * size), 2**13 + 24 * size))
    count = 8 if total < 1024 else 32 if total < 4096 else 128
    steps = total // count
    # Chains start evenly spread over the allowed options.
    ranks = (np.arange(count)[:, None] * allowed.sum(0) // count) if size > count else np.arange(count)[:, None]
    starts = np.take_along_axis(np.argsort(~allowed, axis=0, kind="stable"), ranks % allowed.sum(0), 0)
    chains = Chains(reduction, env, (starts[None] + 0.5) / size, salt=0)
    alive, active = allowed.copy(), np.arange(rows)
    powers, lengths = np.ones(rows, int), np.zeros(rows, int)
    for power in (1, 4, 16):
        visits = np.zeros((size, count, len(active)), np.float32)
        length = max(steps, 4 * power)
        acceptance = chains.run(power, length, visits)
        shares = visits / (length - length // 4)
        mean = shares.mean(1)
        mode = mean.argmax(0)
        behind = np.take_along_axis(shares, mode[None, None], 0) - shares
        clearly = behind.mean(1) > 6 * behind.std(1, ddof=1) / math.sqrt(count) + 1 / length
        if reduction.recorded:  # the advice is given with its margin over the runner-up
            ranked = np.argsort(-np.where(alive[:, active], mean, -1), 0, kind="stable")
            np.put_along_axis(clearly, ranked[:2], False, 0)
        alive[:, active] &= ~(clearly & (2 * mean < mean.max(0)) & (chains.lowest > chains.shift))
        powers[active], lengths[active] = power, lengths[active] + length
        if power == 1:
            first = (shares, acceptance, (shares.argmax(0) == mode).mean(0), chains.shift)
        # Hotter chains run on where they cost next to nothing, or less than a race among the options that are left.
        hotter = count * max(steps, 16 * power) * 4 * power
        left = alive[:, active].sum(0)
        undecided = np.flatnonzero((left > _FEW) & ((hotter * reduction.rows <= 16 * _WORK) | (hotter < _RACE * left)))
        if not len(undecided):
            break
        chains.keep(undecided)
        active = active[undecided]
    dims = (reduction.decision, Axis.OPTION, Axis.ROW)
    found = Visits(*(Array(dims[3 - data.ndim :], data) for data in (*first, powers, lengths)))
    return np.where(alive.any(0), alive, allowed), found


def finalists(reduction: Reduction, env: Env, rows: int) -> np.ndarray:
    """Where annealed chains end, in a set that is too large to list: points (coordinate, chain, row)."""
    cheap = all(potential.cost < 1e3 for potential in reduction.problem.potentials)
    lavish = reduction.tabulated and reduction.rows <= _LAVISH and cheap
    count = (64 if lavish else 8) * (1 if reduction.space.width == 1 else 2)
    seeds = chain_seeds(reduction, env, (count, rows), salt=1)
    chains = Chains(reduction, env, reduction.space.anywhere(partial(prng.uniform, seeds)), salt=2)
    for power in (1, 4, 16, 64) if lavish else (1, 4, 16):
        chains.run(power, (12 if lavish else 4) * min(reduction.space.width, 2))
    return chains.points
