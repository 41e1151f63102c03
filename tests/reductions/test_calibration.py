"""A quick sample of the games of benchmarks/calibration.py."""

import numpy as np
from calibration import KINDS, trial


def test_stated_errors_are_honest():
    """If 95% of intervals cover, fewer than 19 of 24 do so about once in 1,000 samples."""
    trials = [trial(kind, seed) for kind in KINDS for seed in range(4)]
    scores = np.abs([found.score for found in trials])
    assert np.count_nonzero(scores < 1.96) >= 19
    assert scores.max() < 6
    assert not any(found.clear and found.wrong for found in trials)
