"""The game behind the stored files `claims-*.json`, each of which the first release of its format version wrote.

Run it with the path of a new file to make one.
"""

import sys

from scipy import stats

import baid

game = baid.Diagram("Claims")
game.chance("region", {"north": 0.5, "south": 0.5})
game.chance("score", stats.uniform(0, 10))
game.defender.decision("reserve", baid.Interval(0, 5), observes=["region"])
game.defender.decision("audit", [False, True], observes=["score"])
game.defender.decision("staff", baid.Subset({"clerk": 1, "lawyer": 2}, 2), observes=["score"])
game.defender.utility(lambda reserve, region: -((reserve - {"north": 1, "south": 3}[region]) ** 2), name="idle")
game.defender.utility(lambda audit, score, region: audit * (score - {"north": 4, "south": 6}[region]), name="found")
game.defender.utility(lambda staff, score: staff["clerk"] + staff["lawyer"] * score / 7, name="won")

if __name__ == "__main__":
    game.solve(rng=1).save(sys.argv[1])
