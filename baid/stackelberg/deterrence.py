"""What patrols do to him: the prior of w, and what the periods' totals say of where a deterred attack goes."""

import numpy as np
import scipy

from baid.stackelberg.checks import STRONGEST_W
from baid.stackelberg.game import USUAL_W, Floats

# The prior of w is a mixture of normals, cut off above 0. Each row is a probability, a mean and a standard deviation.
PRIOR = np.array([[0.12, 0, 0.25], [0.76, USUAL_W, 1.7], [0.1, USUAL_W, 6], [0.02, 0, 40]])
# Where all features are new in each period and coverage follows them, no target can be compared with itself. Weak
# evidence about w then misleads, so this is added: the usual w stands until the records reject it.
PLANNED = np.array([0.95, USUAL_W, 0.25])
# Where patrols never varied, all evidence about w is confounded with what sets the targets apart, so this is added.
UNVARIED = np.array([0.85, USUAL_W, 1.2])
# Fits use this one wide normal about the usual w, and are then reweighted to the mixture.
WORKING_SPREAD = 5.0
# The chance that a deterred attacker stays home. Patrols that never varied cannot show it, and she then leans further
# to the cautious view, that he moves.
STAYS_HOME, STAYS_HOME_UNVARIED = 0.15, 0.05
# The chance that patrols were stepped up or down with the season for attacks, so totals say little of their effect.
SEASONAL_EFFORT = 0.05
# How far the level of attacks walks in one period, as a ratio of variances to its passing noise.
WALKS = np.array([0, 0.05, 0.5, 10])


def weights_of_w(mean: float, stderr: float, added: Floats | None) -> tuple[Floats, Floats]:
    """A grid, and log weights that turn a normal posterior under the working prior into one under the true prior."""
    low, high = np.clip([min(mean, 0) - 6 * stderr, mean + 6 * stderr], [STRONGEST_W, STRONGEST_W + stderr], 0)
    edges = np.linspace(low, high, 161)
    w = (edges[1:] + edges[:-1]) / 2
    prior = PRIOR if added is None else np.vstack([PRIOR * [1 - added[0], 1, 1], added])
    chance, centre, spread = prior.T[..., None]
    masses = chance * np.diff(scipy.special.ndtr((edges - centre) / spread)) / scipy.special.ndtr(-centre / spread)
    working = np.log(WORKING_SPREAD / stderr) + (((w - USUAL_W) / WORKING_SPREAD) ** 2 - ((w - mean) / stderr) ** 2) / 2
    return w, np.log(masses.sum(0) + 1e-300) + working


def steadiness(levels: Floats, effort: Floats) -> Floats:
    """The log likelihood of each series of log levels, whose last axis is the period, as a random walk with noise.

    The mean and the scale are integrated out. The cosine transform makes the walk's covariance diagonal.
    """
    count = levels.shape[-1]
    if count < 4:
        return np.zeros(levels.shape[:-1])
    waves, pace = (scipy.fft.dct(series, norm="ortho")[..., 1:] for series in (levels, effort))
    precisions = 1 / (1 + WALKS[:, None] / (2 * np.sin(np.pi * np.arange(1, count) / (2 * count))) ** 2)
    squares, size = waves**2 @ precisions.T + 1e-8, pace**2 @ precisions.T + 1e-12
    # Where effort follows the season, its coefficient has a prior with a standard deviation of 1.
    shrink = size + squares / count
    left = squares - ((waves * pace) @ precisions.T) ** 2 / shrink
    plain = np.log1p(-SEASONAL_EFFORT) - (count - 1) / 2 * np.log(squares)
    seasonal = np.log(SEASONAL_EFFORT) - (count - 1) / 2 * np.log(left) - np.log(shrink * count / squares) / 2
    return scipy.special.logsumexp(np.logaddexp(plain, seasonal) + np.log(precisions).sum(1) / 2, axis=-1)
