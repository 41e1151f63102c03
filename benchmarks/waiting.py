"""How long a user waits for each example at default settings, from solve to report. Name some to run only those."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import timed

from baid.cli.models import examples
from baid.examples import marshals

COMMITS = {"decoys": "guards"}  # the examples that are solved only with a commitment


def printed(game, commit=None):
    solution = game.solve(rng=1, commit=commit)
    str(solution)
    return solution


def command(*arguments):
    return timed(subprocess.run, [sys.executable, "-m", "baid", *arguments], check=True, capture_output=True)[0]


print("| Example | Solve and print | Save | Report | in solves | `baid solve` |\n|---|--:|--:|--:|--:|--:|")
with tempfile.TemporaryDirectory() as folder:
    printed(marshals.game).report(Path(folder, "report.html"))  # loads the libraries and the templates
    for name in sys.argv[1:] or examples():
        module = importlib.import_module(f"baid.examples.{name}")
        commit = COMMITS.get(name)
        solving, solution = timed(printed, module.game, commit)
        if solving < 1:  # a short first solve is mostly the loading of SciPy
            solving, solution = timed(printed, module.game, commit)
        saving, _ = timed(solution.save, Path(folder, "solution.json"))
        writing, _ = timed(solution.report, Path(folder, "report.html"))
        whole = command("solve", module.__file__, "--seed", "1", *(["--commit", commit] if commit else []))
        figures = solving, saving, writing, writing / solving, whole
        print(f"| {name} |", *(f"{figure:.{2 + (figure >= 99)}g} |" for figure in figures), flush=True)
