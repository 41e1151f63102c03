"""Every public feature at a small size, the usual size and ten times that, on models that are in no example."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import models
import numpy as np
from measuring import main, timed

import baid
from baid import stackelberg

HOSTS = (8, 20, 200)


def row(feature, sizes, work, prepare=lambda size: size):
    """A line of a Markdown table. Only `work` is timed."""
    seconds = [timed(work, prepare(size))[0] for size in sizes]
    cells = [feature, ", ".join(f"{size:,}" for size in sizes), *(f"{s:.2g}" for s in seconds)]
    print("|", " | ".join([*cells, f"{seconds[2] / seconds[1]:.1f}"]), "|", flush=True)


def solving():
    families = {
        "nodes: hosts": (models.network, HOSTS),
        "continuous nodes": (models.river, (8, 20, 200)),
        "options, each side": (models.routes, (8, 30, 300)),
        "moves, each side": (models.relay, (3, 10, 100)),
        "uncertain quantities": (models.motives, (5, 50, 500)),
        "plain-Python rules: options": (models.fishery, (2, 3, 30)),
    }
    for name, (model, sizes) in families.items():
        row(f"solve and print; {name}", sizes, lambda game: str(game.solve(1024, 0)), model)
    row("solve; types", (10**3, 10**4, 10**5), lambda types: models.network(20).solve(types, 0))
    row("solve by APS; hosts", (8, 10, 100), lambda game: game.solve(64, 0, "aps"), models.network)


def changed(change):
    def work(game):
        change(game, game.attacker)
        return game.solve(1024, 0)

    return work


def opponents():
    features = {
        "Quantal": lambda game, A: A.responds(baid.Quantal(2)),
        "Mixture": lambda game, A: A.responds(baid.Mixture([baid.Rational(), baid.Follows({"entry": 1})], [0.5, 0.5])),
        "incidents": lambda game, A: game.incidents([{"host7": 0}]),
        "add_attacker": lambda game, A: game.add_attacker("insider").decision("leak", [0, 1], observes=["entry"]),
    }
    for name, change in features.items():
        row(f"{name}; hosts", HOSTS, changed(change), models.network)
    row("Prospect; options", (4, 8, 80), changed(lambda game, A: A.responds(baid.Prospect())), models.routes)
    row("complete_information; hosts", HOSTS, lambda game: game.solve(complete_information=True), models.network)
    row("levels; options", (8, 20, 200), lambda game: game.levels(4, types=1024, rng=0), models.routes)
    row("commit, by search; types", (128, 512, 5120), lambda types: models.routes(20).solve(types, 0, commit="watch"))

    def from_rows(count):
        game = models.motives(5).replace(**{f"motive{i}": 0 for i in range(5)})
        game.attacker.types({"liking": np.random.default_rng(0).normal(size=count)})
        game.attacker.utility(lambda target, liking: target * liking)
        return game.solve()

    row("types from data; rows", (1000, 10_000, 100_000), from_rows)


def questions():
    solved = {size: models.network(size).solve(1024, 0) for size in HOSTS}
    features = {
        "options": lambda s: s.options("patch"),
        "forecast": lambda s: s.forecast("entry", host7=0),
        "sample(10,000)": lambda s: s.sample(10_000),
        "evaluate": lambda s: s.evaluate({"patch": 3}),
        "evaluate, known": lambda s: s.evaluate({"patch": 3}, known=True),
        "attacker.options": lambda s: s.attacker.options("entry"),
        "breakdown": lambda s: s.breakdown(),
        "risk_profile": lambda s: s.risk_profile().cvar(),
        "value_of_information": lambda s: s.value_of_information("outage"),
        "worth_learning": lambda s: s.worth_learning(),
        "sweep of 10": lambda s: s.sweep("outage", [{0: 1 - p, 1: p} for p in np.linspace(0, 1, 10)]),
        "tornado": lambda s: s.tornado(),
        "report": lambda s: s.report("report.html"),
        "save and load": lambda s: (s.save("saved.json"), baid.load("saved.json")),
        "write and read": lambda s: (s.write("hers.xdsl"), baid.read("hers.xdsl")),
    }
    for name, work in features.items():
        row(f"{name}; hosts", HOSTS, work, solved.get)
    row("schedule; hosts", HOSTS, lambda game: str(game.schedule()), models.network)
    row("draw; hosts", HOSTS, lambda game: game.draw("game.svg"), models.network)


def patrols():
    rng = np.random.default_rng(0)

    def history(periods):
        features, coverage = rng.normal(size=(periods, 20, 5)), rng.random((periods, 20)) / 3
        attacks = rng.poisson(np.exp(features[..., 0] - 4 * coverage))
        return stackelberg.History(features, -1 - coverage, coverage, attacks)

    row(
        "best_coverage; targets",
        (100, 10**4, 10**5),
        lambda n: stackelberg.best_coverage(rng.random(n), -rng.random(n), n / 5),
    )
    row("learn; periods", (16, 128, 1280), lambda past: stackelberg.learn(past, rng=0), history)


def command_line():
    def model(size):
        Path("model.py").write_text(f"import models\ngame = models.network({size})\n")

    def run(command):
        paths = {**os.environ, "PYTHONPATH": str(Path(models.__file__).parent)}
        return lambda _: subprocess.run(
            [sys.executable, "-m", "baid", *command.split()], check=True, capture_output=True, env=paths
        )

    for command in "solve --types 1024", "schedule", "draw -o game.svg", "report --types 1024":
        row(f"baid {command.split()[0]}; hosts", HOSTS, run(f"{command} model.py"), model)


if __name__ == "__main__":
    print("| Feature; what grows | Sizes | Small (s) | Usual (s) | Ten times (s) | Growth |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        str(models.network(8).solve(2**15))  # so that no import is timed
        main(solving, opponents, questions, patrols, command_line)
