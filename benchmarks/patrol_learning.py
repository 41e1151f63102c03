"""Each learner's share of the gap from no learning to knowing the attacker, and what the default costs at scale."""

import time
import tracemalloc

import numpy as np
from patrol_worlds import FIRST_WORLD, chosen_worlds, mean_and_stderr, world_games
from threadpoolctl import threadpool_limits

from baid import stackelberg

METHODS = "counts", "gp", "two-stage", "decision-focused", "logit"


def quality(worlds):
    cases = [[world_games(world, count) for world in worlds] for count in (32, 128)]
    print("| Method | Gap closed, 32 games | 128 games | Seconds for 128 games: mean | most |\n|---|---|---|---|---|")
    for method in METHODS:
        cells = []
        for pairs in cases:
            gaps, seconds = [], []
            for train, test in pairs:
                start = time.process_time()
                attacker = stackelberg.learn(train.history(), method)
                seconds.append(time.process_time() - start)
                gaps.append(test.judge(attacker)[1])
            cells.append(mean_and_stderr(gaps))
        print(f"| {method} | {' | '.join(cells)} | {np.mean(seconds):.2f} | {max(seconds):.2f} |", flush=True)


def scale():
    print("\n| Rows | Seconds | Peak of arrays, MB | Gap closed |\n|---|---|---|---|")
    for count in 500, 5000:
        train, test = world_games(FIRST_WORLD, count)
        tracemalloc.start()
        start = time.process_time()
        attacker = stackelberg.learn(train.history())
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        gap = test.judge(attacker)[1]
        print(f"| {train.attacks.size:,} | {seconds:.1f} | {peak / 1e6:.0f} | {gap:.3f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        quality(chosen_worlds(__doc__))
        scale()
