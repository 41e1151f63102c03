"""A solution as a JSON file, and the solution that such a file gives back. Nothing in a file is ever run."""

import html
import json
import math
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from baid.analysis import lookups
from baid.analysis.lookups import Observed, Table
from baid.model.errors import ModelError, listed, suggestion
from baid.model.options import Allocation
from baid.model.rules import plain
from baid.show import files
from baid.show.profiles import Forecast
from baid.show.tables import Tabular
from baid.solving import answers
from baid.solving.answers import Estimate
from baid.solving.outcome import Outcome

FORMAT, VERSION = "baid solution", 1


def _encoded(value: Any) -> Any:
    """JSON has no tuples, and no infinity. A value of any other type is kept as its text."""
    value = plain(value)
    if isinstance(value, tuple):
        return list(map(_encoded, value))
    if isinstance(value, Allocation):
        return {"amounts": [[_encoded(item), amount] for item, amount in value.items()]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decoded, value))
    if isinstance(value, dict):
        return float(value["float"]) if "float" in value else Allocation(_decoded(value["amounts"]))
    return value


def versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"python": platform.python_version()} | {name: version(name) for name in ("baid", "numpy", "scipy")}


def settings(outcome: Outcome) -> dict[str, Any]:
    solver = outcome.solver
    return {
        "types": outcome.types.count,
        "method": solver.method,
        "redraw": outcome.outline.redraw,
        "ties": solver.ties,
    }


def save(path: str | os.PathLike[str], outcome: Outcome, seed: int | None, text: str, summary: dict[str, Any]) -> None:
    """`text` is the printed solution, and `summary` is the same as data."""
    structure, domains = outcome.game.structure, outcome.game.domains
    forecasts = {
        name: answers.forecast(outcome, name, {}) for name in structure.his_moves if domains[name].space.listed
    }
    data = {
        "format": FORMAT,
        "version": VERSION,
        "versions": versions(),
        "seed": seed,
        "settings": settings(outcome),
        "text": text,
        "summary": summary,
        "nodes": list(structure.nodes),
        "forecasts": {
            name: [[_encoded(state), p, found.stderr[state]] for state, p in found.items()]
            for name, found in forecasts.items()
        },
        "policies": [
            _policy(lookups.tabulate(outcome, name)) for name in structure.decisions if name in outcome.policies
        ],
    }
    files.write(path, json.dumps(data, allow_nan=False).encode() + b"\n")


def _policy(lookup: Table) -> dict[str, Any]:
    arrays = {"picks": lookup.picks, "probabilities": lookup.probabilities, "rows": lookup.rows}
    return {
        "decision": lookup.decision,
        "observes": [seen._replace(values=list(map(_encoded, seen.values)))._asdict() for seen in lookup.observes],
        "options": list(map(_encoded, lookup.options)),
    } | {key: None if array is None else array.tolist() for key, array in arrays.items()}


def _lookup(data: Mapping[str, Any]) -> Table:
    observes = [Observed(str(seen["name"]), _decoded(seen["values"]), seen["grid"]) for seen in data["observes"]]
    picks, options, shape = np.array(data["picks"], int), _decoded(data["options"]), [len(o.values) for o in observes]
    chances = None if data["probabilities"] is None else np.array(data["probabilities"], float).reshape(picks.shape)
    rows = None if data["rows"] is None else np.array(data["rows"], int).reshape(len(shape), len(picks))
    fits = (
        picks.shape == (math.prod(shape),)
        if rows is None
        else all(0 <= r.min() <= r.max() < n for r, n in zip(rows, shape))
    )
    if not (fits and 0 <= picks.min() <= picks.max() < len(options)):
        raise ValueError(f"the policy of {data['decision']!r} does not fit its options and observations")
    return Table(data["decision"], observes, options, picks, chances, rows)


class SavedPolicy(Tabular):
    """The rows of a saved policy. Call it with what she observed."""

    def __init__(self, solution: "SavedSolution", lookup: Table) -> None:
        self._solution, self._lookup = solution, lookup
        self.decision, self.observes = lookup.decision, tuple(seen.name for seen in lookup.observes)

    def __call__(self, /, **observed: Any) -> Any:
        return self._solution.decide(self.decision, **observed)

    def _records(self) -> list[list[tuple[str, Any]]]:
        lookup = self._lookup
        return [
            [(seen.name, seen.values[at]) for seen, at in zip(lookup.observes, lookup.columns[:, i])]
            + [(self.decision, lookup.options[pick])]
            + ([] if lookup.probabilities is None else [("probability", float(lookup.probabilities[i]))])
            for i, pick in enumerate(lookup.picks)
        ]


class SavedSolution:
    """A solution that was read from a file. It decides and prints; other questions need the model."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self._summary, self._text, self._nodes = data["summary"], str(data["text"]), list(map(str, data["nodes"]))
        self.seed, self.versions, self.settings = data["seed"], dict(data["versions"]), dict(data["settings"])
        self.title, self.notes, self.types = (self._summary[key] for key in ("title", "notes", "types"))
        self.methods = dict(self._summary["method"])
        self.expected_utility = Estimate(*(float(self._summary["expected_utility"][key]) for key in Estimate._fields))
        self._lookups = {lookup.decision: lookup for lookup in map(_lookup, data["policies"])}
        self._forecasts = {
            name: {_decoded(state): Estimate(float(p), float(error)) for state, p, error in rows}
            for name, rows in data["forecasts"].items()
        }

    def decide(self, decision: str, /, **given: Any) -> Any:
        """Her best option after observing `given`. Her earlier decisions that are not given follow the policy."""
        return lookups.decide(self._lookups, self._nodes, decision, given)

    def policy(self, decision: str) -> SavedPolicy:
        return SavedPolicy(self, _saved(self._lookups, decision, "policy"))

    def forecast(self, node: str, /, **given: Any) -> Forecast:
        """`{option: probability}` for a listed move of his, with `.stderr`."""
        if given:
            raise ModelError(f"A saved forecast cannot be conditioned on {listed(given)}. Solve the model for that.")
        chances = _saved(self._forecasts, node, "forecast")
        found = answers.Forecast({state: chance.value for state, chance in chances.items()})
        found.stderr = {state: chance.stderr for state, chance in chances.items()}
        return Forecast.of(found, node, {})

    def to_dict(self) -> dict[str, Any]:
        """The answer as data that `json.dumps` takes."""
        return json.loads(json.dumps(self._summary))

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


def _saved(held: Mapping[str, Any], name: str, what: str) -> Any:
    if name not in held:
        raise ModelError(f"The file holds no {what} for {name!r}, only for {listed(held)}.{suggestion(name, held)}")
    return held[name]


def load(path: str | os.PathLike[str]) -> SavedSolution:
    content, name = Path(path).read_bytes(), repr(os.fspath(path))
    foreign = ValueError(f"{name} is not a solution that baid saved. Make one with solution.save(path).")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        start = json.dumps({"format": FORMAT}).encode()[:-1]
        if not (start.startswith(content) or FORMAT.encode() in content[:200]):
            raise foreign from None
        raise ValueError(f"{name} is cut off or damaged. Copy it again, or save the solution again.") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise foreign
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise ValueError(f"{name} has format version {version}, and this baid reads up to {VERSION}. Upgrade baid.")
    try:
        if version != VERSION:
            raise ValueError(f"there is no format version {version!r}")
        return SavedSolution(data)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{name} is damaged: {fault}. Save the solution again.") from None
