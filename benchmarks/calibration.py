"""Whether stated errors are honest, over random games whose answers have closed forms.

`python benchmarks/calibration.py FIRST LAST` runs those seeds of each kind. One game in four is solved by "aps", and
one by "mc".
"""

import sys
from pathlib import Path

import numpy as np

import baid

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "oracles"))
from calibration import KINDS, trial

METHODS = "auto", "mc", "auto", "aps"


def attempt(kind, seed):
    try:
        found = trial(kind, seed, METHODS[seed % len(METHODS)])
    except (baid.ModelError, baid.LimitError) as error:
        print(f"  {kind.__name__} {seed} is refused: {error}", flush=True)
        return None
    if abs(found.score) > 4 or (found.clear and found.wrong):
        print(f"  {kind.__name__} {seed}: {found}", flush=True)
    return found


def row(name, trials):
    scores, shares, clear, wrong = np.array([found for found in trials if found]).T
    figures = [len(trials), len(trials) - len(scores), f"{np.mean(np.abs(scores) < 1.96):.1%}"]
    figures += [f"{np.abs(scores).max():.1f}", f"{np.quantile(np.abs(shares), 0.95):.2%}"]
    print("", name, *figures, f"{clear @ wrong:.0f} of {clear.sum():.0f}", "", sep=" | ", flush=True)


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:] or [170]))
    print(" | kind | games | refused | covered at 95% | worst miss, in errors | 95% miss by under | clear but wrong |")
    everything = []
    for kind in KINDS:
        row(kind.__name__, trials := [attempt(kind, seed) for seed in seeds])
        everything += trials
    row("all", everything)
