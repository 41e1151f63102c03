"""A quick sample of the games of benchmarks/calibration.py."""

import numpy as np
from calibration import KINDS, trial


def test_stated_errors_are_honest():
    """If 95% of intervals cover, fewer than 29 of 36 do so about once in 4,000 samples."""
    trials = [trial(kind, seed) for kind in KINDS for seed in range(6)]
    scores = np.abs([found.score for found in trials])
    assert np.count_nonzero(scores < 1.96) >= 29
    assert scores.max() < 6
    assert not any(found.clear and found.wrong for found in trials)
