"""Plan routes in parks of 400 cells, and show each plan's gap to its bound and the processor time that it took."""

import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import baseline, main
from threadpoolctl import threadpool_limits

from baid.stackelberg import History, Targets, learn

# The posts, as shares of the way across the park, their teams, and the daily distance in km.
LAYOUTS = {
    "one post, 2 teams, 20 km": ([(0.5, 0.5)], 2, 20),
    "four posts, 12 km": ([(0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75)], 1, 12),
    "three gates, 2 teams each, 20 km": ([(0, 0.5), (0.7, 0), (0.9, 1)], 2, 20),
    "two gates, 30 km": ([(0, 0.5), (1, 0.5)], 1, 30),
}


def learnt(kind, seed, side):
    with tempfile.TemporaryDirectory() as folder:
        baseline("ranger_worlds").world(kind, seed, side).write(folder)
        history = History.read(Path(folder, "past.csv"))
        return learn(history), Targets.read(Path(folder, "next.csv"), history)


def planned(attacker, targets, layout):
    """The gap in percent, and the seconds."""
    posts, teams, km = LAYOUTS[layout]
    start = time.process_time()
    plan = attacker.routes(targets, (np.array(posts) * targets.coordinates.max()).round(), km, teams)
    return 100 * plan.gap, time.process_time() - start


def kinds():
    print(f"| Kind | {' | '.join(LAYOUTS)} |\n|---{'|---' * len(LAYOUTS)}|")
    for seed, kind in enumerate(baseline("ranger_worlds").KINDS):
        park = learnt(kind, seed, 20)
        print(f"| {kind} |", *("{:.1f}%, {:.0f} s |".format(*planned(*park, name)) for name in LAYOUTS), flush=True)


def growth():
    for side in 20, 64:
        gap, seconds = planned(*learnt("clean", 0, side), "three gates, 2 teams each, 20 km")
        print(f"{side**2:,} cells: {gap:.1f}%, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(kinds, growth)
