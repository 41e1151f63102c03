"""`baid patrol`: from records of past attacks to a plan, rosters and a picture."""

import argparse
import io
import warnings
from itertools import chain
from typing import Any

import numpy as np

from baid.model.errors import ModelError
from baid.show.extras import require
from baid.show.files import write_all
from baid.stackelberg.backtesting import FEWEST_PERIODS, backtest, held_out_periods
from baid.stackelberg.exporting import as_csv
from baid.stackelberg.history import History
from baid.stackelberg.learning import learn
from baid.stackelberg.plan import Plan
from baid.stackelberg.tables import rounded

OUTPUTS = "plan.csv", "rosters.csv", "plan.png"
READING = "ignore", "decimal", "encoding", "dates", "as_written", "full_effort", "tracks", "cell", "period", "crs"


def plan_patrols(arguments: argparse.Namespace) -> str:
    """Write the three files, and return the report to print."""
    figure = require("matplotlib.figure", "patrol").Figure(figsize=(13, 6.5), layout="constrained")
    paths = [arguments.output / name for name in OUTPUTS]
    inputs = list(filter(None, [arguments.past, arguments.targets, *arguments.tracks]))
    for path in paths:
        if path.exists() and any(map(path.samefile, inputs)):
            raise ModelError(f"The output would replace {path}, which is an input. Name another folder with --output.")
    options = {name: getattr(arguments, name) for name in READING}
    history = History.read(arguments.past, targets=arguments.targets, **options)
    targets, known = history.targets, {name: getattr(arguments, name) for name in ("w", "records", "deterred")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "w cannot be told")  # his notes say so
        attacker = learn(history, arguments.method, augment=arguments.augment, **known)
        verdict = _verdict(history, attacker.method, bool(arguments.augment), known)
    plan = attacker.plan(targets, resources=arguments.resources)
    rosters = plan.rosters(arguments.days, arguments.seed)
    read = [f"Read {history!r}.", *history.notes]
    if arguments.resources is None:
        source = "as at present" if history.present().coverage.any() else "which is a guess"
        read.append(f"The plan patrols {rounded(attacker.resources)} targets a day, {source}. --resources sets that.")
    report = [repr(plan), "\n".join(read), repr(attacker), verdict]

    left, right = figure.subplots(1, 2)
    plan.plot(left, targets.coordinates, targets.axes)
    plan.plot_rosters(rosters, right)
    picture = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(picture, format="png", dpi=130)
    if any("Glyph" in str(warning.message) for warning in caught):
        report.append("Some names show as boxes in the picture. Name a font for them in matplotlibrc.")

    duties = ((day + 1, targets.names[target]) for day, target in np.argwhere(rosters).tolist())
    contents = _plan_csv(plan), as_csv(chain([("day", "target")], duties)), picture.getvalue()
    arguments.output.mkdir(parents=True, exist_ok=True)
    write_all(dict(zip(paths, contents)))
    return "\n\n".join([*report, f"Wrote {', '.join(map(str, paths))}."])


def _plan_csv(plan: Plan) -> bytes:
    shares = np.round([plan.coverage, plan.attack_probabilities], 6).tolist()
    rows = zip(plan.targets, *shares, np.abs(plan.defender_values).tolist())
    return as_csv([("target", "coverage", "attack_probability", "loss"), *rows])


def _verdict(history: History, method: str, augmented: bool, known: dict[str, Any]) -> str:
    if not (periods := held_out_periods(history)):
        return f"With fewer than {FEWEST_PERIODS} periods of attacks, none can be held out to check the learning."
    heading = (
        f"Backtest{', without augmentation' * augmented}: the last {periods} periods with attacks, from earlier ones."
    )
    found = backtest(history, method, periods, **known)
    lines = [heading, repr(found), "The gain is in log probability for each attack, against no learning."]
    if found[0].gain < 2 * found[0].stderr:
        lines.append("The learner shows no clear gain.")
    return "\n".join(lines)
