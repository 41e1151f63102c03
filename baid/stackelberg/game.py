"""The security game and its SUQR attacker: equations 1 and 2 of Fang et al. The last axis is the target."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Names = Sequence[str] | None
Seed = int | np.random.Generator | None

USUAL_W = -4.0


def attack_probabilities(coverage: ArrayLike, attacker_values: ArrayLike, w: float = USUAL_W) -> Floats:
    """His chance of attacking each target, in proportion to exp(w * coverage + value)."""
    return scipy.special.softmax(w * np.asarray(coverage, float) + np.asarray(attacker_values, float), axis=-1)


def expected_utility(
    coverage: ArrayLike, attacker_values: ArrayLike, defender_values: ArrayLike, w: float = USUAL_W
) -> Floats:
    """Her expected utility from one attack, which costs her the target's value unless the target is covered."""
    coverage = np.asarray(coverage, float)
    return payoff(coverage, attack_probabilities(coverage, attacker_values, w), np.asarray(defender_values, float))


def payoff(coverage: Floats, chances: Floats, defender_values: Floats) -> Floats:
    return np.vecdot(chances, (1 - coverage) * defender_values)


def utility_slope(coverage: Floats, attacker_values: Floats, defender_values: Floats, w: float) -> Floats:
    """The gradient of her expected utility with respect to the coverage."""
    chances = attack_probabilities(coverage, attacker_values, w)
    mean = payoff(coverage, chances, defender_values)[..., None]
    return chances * (w * ((1 - coverage) * defender_values - mean) - defender_values)
