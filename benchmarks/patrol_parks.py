"""Synthetic parks whose records have any mix of flaws.

The outline is ragged, features are skewed and act through bends, hot spots are a few peaks, drift reverts to its mean,
detection saturates as a hyperbola, clumps have heavy tails, and attacks have seasons. So no learner's model is true.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from baid import stackelberg

KINDS = {
    "plain": "",
    "found": "found remote",
    "unvisited": "found remote unvisited",
    "hot spots": "peaks favoured",
    "stay home": "home",
    "clumped": "clumped",
    "drifting": "peaks drifting",
    "coarse": "coarse peaks",
    "coarse, found": "coarse peaks found remote",
    "never varied": "fixed",
    "never varied, favoured": "fixed peaks favoured",
    "never varied, found": "fixed found remote",
    "public too": "public remote",
    "public too, unvisited": "public remote unvisited peaks",
    "reactive": "reactive peaks found",
    "seasonal effort": "seasonal peaks",
    "found, clumped, home": "found remote clumped home peaks",
    "every flaw": "found remote unvisited clumped home peaks favoured drifting coarse",
}


@dataclass(frozen=True)
class Park:
    """The records, and next month's truth: each cell's share of attacks with no patrols, w, and if he stays home."""

    xy: np.ndarray
    features: np.ndarray
    losses: np.ndarray
    coverage: np.ndarray
    attacks: np.ndarray
    resources: float
    shares: np.ndarray
    w: float
    home: bool

    @property
    def uniform(self):
        return np.full(len(self.xy), self.resources / len(self.xy))

    def loss(self, coverage):
        odds = self.shares * np.exp(self.w * coverage)
        return odds @ ((1 - coverage) * self.losses) / (1 if self.home else odds.sum())

    @cached_property
    def best(self):
        scale = self.loss(self.uniform) / len(self.xy)
        budget = scipy.optimize.LinearConstraint(np.ones(len(self.xy)), ub=self.resources)
        limits = {"bounds": scipy.optimize.Bounds(0, 1), "constraints": budget, "options": {"maxiter": 1000}}
        return scipy.optimize.minimize(lambda p: self.loss(p) / scale, self.uniform, method="SLSQP", **limits).x

    def gap_closed(self, coverage):
        mine, floor, ceiling = map(self.loss, (coverage, self.uniform, self.best))
        return (floor - mine) / (floor - ceiling)


def park(flaws, seed, side=8, months=30):
    flaws, rng = set(flaws.split()), np.random.default_rng([seed, 77])
    xy = np.indices((side, side), float).reshape(2, -1).T
    xy = xy[np.hypot(*(xy - (side - 1) / 2).T) < side * rng.uniform(0.42, 0.55, len(xy))]
    n, apart = len(xy), scipy.spatial.distance.cdist(xy, xy)
    root = np.linalg.cholesky(np.exp(-apart / rng.uniform(1, 4)))
    game, slope = np.exp(0.6 * root @ rng.normal(size=n)), root @ rng.normal(size=n)
    walk = apart[rng.integers(n)] / side
    appeal = rng.uniform(0.5, 1.5) * np.log(game) - rng.uniform(0, 0.3) * slope**2 + rng.normal(0, 1) * walk
    peaks = np.exp(-apart[rng.choice(n, 1 + n // 12)] / 0.8).T @ rng.gamma(3, 0.6, 1 + n // 12)
    hidden = (peaks + rng.normal(0, 0.3, n)) * ("peaks" in flaws)
    drift = np.zeros((months + 1, n))
    for month in range(months * ("drifting" in flaws)):
        drift[month + 1] = 0.93 * drift[month] + 0.3 * root @ rng.normal(size=n)
    shares = scipy.special.softmax(appeal + hidden + drift, axis=1)
    w, mean, rate = -np.exp(rng.uniform(0, 2)), rng.uniform(0.08, 0.22), np.exp(rng.uniform(-0.7, 0.9))
    half, public = rng.uniform(0.1, 0.6), rng.uniform(0.05, 0.4) * ("public" in flaws)
    habit = np.exp(rng.normal(0, 0.35, n) + 0.7 * hidden * ("favoured" in flaws) - 2.5 * walk * ("remote" in flaws))
    habit[(walk > np.quantile(walk, 0.7)) & ("unvisited" in flaws)] = 0
    season = 0.3 * np.sin(np.pi * np.arange(months) / 6 + rng.uniform(0, 7))
    coverage, attacks, memory = np.zeros((months, n)), np.zeros((months, n), int), np.zeros(n)
    for month in range(months):
        wish = habit * (1 + memory) ** ("reactive" in flaws) * (1 if "fixed" in flaws else rng.lognormal(0, 0.5, n))
        effort = 1 if "fixed" in flaws else np.exp(rng.normal(0, 0.15) + season[month] * ("seasonal" in flaws))
        coverage[month] = p = np.minimum(effort * mean * wish / wish.mean(), 0.9).round(3)
        odds = shares[month] * np.exp(w * (p - mean))
        expected = rate * n * np.exp(season[month]) * odds / (1 if "home" in flaws else odds.sum())
        seen = public + (1 - public) * p * (1 + half) / (p + half) if flaws & {"found", "public"} else 1
        events = rng.poisson(expected * seen / (3 if "clumped" in flaws else 1))
        attacks[month] = [np.ceil(rng.lognormal(0.5, 0.9, k)).sum() for k in events] if "clumped" in flaws else events
        memory = 0.7 * memory + 0.5 * attacks[month]
    features = (game > np.median(game))[:, None] * 1.0 if "coarse" in flaws else np.column_stack([game, slope, walk])
    losses = rng.lognormal(1, 0.4, n).round(1)
    return Park(xy, features, losses, coverage, attacks, mean * n, shares[-1], w, "home" in flaws)


def records(park):
    """A park's history, and its features with the coordinates last."""
    features = np.column_stack([park.features, park.xy])
    names = [*(f"feature {i}" for i in range(park.features.shape[1])), "x", "y"]
    shape = park.coverage.shape
    arrays = np.broadcast_to(features, (*shape, len(names))), np.broadcast_to(-park.losses, shape)
    return stackelberg.History(*arrays, park.coverage, park.attacks, feature_names=names), features
