"""The two tables that a manager keeps: past periods, and the targets of the next one."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from baid.model.errors import LimitError, ModelError, listed, suggestion
from baid.stackelberg.cells import MISSING, decimal_mark, is_numeric, labels, numbers
from baid.stackelberg.features import MOST_FEATURES, Feature, spans
from baid.stackelberg.game import Floats
from baid.stackelberg.periods import check_spellings
from baid.stackelberg.sheets import Sheet, folded, read_sheet, text

if TYPE_CHECKING:
    from baid.stackelberg.history import History

PAST = "period", "target", "coverage", "attacks", "loss"
REMARKS = "note", "notes", "remark", "remarks", "comment", "comments"
TOTALS = "total", "totals", "subtotal", "grand total", "sum"
MOST_ATTACKS = 1e9
MOST_VALUES = 50_000_000
LEAVE_OUT = "To leave a column out, use ignore= or --ignore."
AXES = [(east, north) for east in ("longitude", "lon", "long", "lng") for north in ("latitude", "lat")]
FLAT_AXES = [("x", "y"), ("easting", "northing")]


@dataclass(frozen=True, eq=False)
class Targets:
    """The targets to plan for. `coordinates` is (targets, 2) or None, and `axes` holds its two headings."""

    names: tuple[str, ...]
    features: Floats
    defender_values: Floats
    coordinates: Floats | None
    axes: tuple[str, ...]

    @classmethod
    def read(cls, path: str | os.PathLike[str], history: "History", *, decimal: str | None = None) -> Self:
        """Read a CSV or xlsx file with the columns target and loss, and each feature of the history."""
        sheet = read_sheet(path, ("target", "loss"))
        if lacking := [column.name for column in history.columns if folded(column.name) not in sheet.columns]:
            raise ModelError(f"{sheet.name} has no column {listed(lacking)}, which the history has. {LEAVE_OUT}")
        axes = next((pair for pair in AXES + FLAT_AXES if set(pair) <= set(sheet.columns)), ())
        numeric = [folded(column.name) for column in history.columns if not column.levels]
        mark = decimal_mark(sheet, ["loss", *numeric, *axes], decimal)
        targets, defender_values = labels(sheet, "target"), _defender_values(sheet, mark)
        _check_distinct(sheet, targets, "")
        _check_no_totals(sheet, targets, defender_values)
        return cls(
            tuple(map(text, sheet.columns["target"])),
            _features(sheet, history.columns, mark),
            defender_values,
            np.column_stack([numbers(sheet, key, mark) for key in axes]) if axes else None,
            tuple(sheet.headings[key] for key in axes),
        )


def read_past(
    path: str | os.PathLike[str], ignore: Sequence[str], decimal: str | None
) -> tuple[tuple[Feature, ...], list[int], tuple[Floats, Floats, Floats, Floats]]:
    """The features' descriptions, each row's period, and the four arrays of a history."""
    sheet = read_sheet(path, PAST)
    ignored = [folded(name) for name in ([ignore] if isinstance(ignore, str) else ignore)]
    others = [key for key in sheet.columns if key not in PAST]
    for key in ignored:
        if key not in others:
            raise ModelError(f"{sheet.name} has no feature {key!r} to ignore.{suggestion(key, others)}")
    keys = sorted(key for key in others if key not in (*ignored, *REMARKS))
    numeric = [key for key in keys if is_numeric(sheet, key)]
    mark = decimal_mark(sheet, ["coverage", "loss", *numeric, "attacks"], decimal)

    periods, targets = labels(sheet, "period", MISSING), labels(sheet, "target")
    _check_distinct(sheet, zip(periods, targets), " for this period")
    check_spellings(sheet, periods, targets)
    attacks = numbers(sheet, "attacks", mark, 0, MOST_ATTACKS, " It is a count of attacks.")
    if (broken := np.flatnonzero(attacks % 1)).size:
        raise sheet.fault("attacks", broken[0], f"{attacks[broken[0]]:g} is not a whole number.")
    _check_no_totals(sheet, targets, attacks)
    coverage = numbers(sheet, "coverage", mark, 0, 1, " Coverage is the share of the time patrolled, as 0.35 or 35%.")
    # With no features, all that sets a target apart is which one it is.
    columns = tuple(
        Feature(sheet.headings[key], () if key in numeric else _levels(sheet, key)) for key in keys or ["target"]
    )
    order = {period: position for position, period in enumerate(dict.fromkeys(periods))}
    arrays = _features(sheet, columns, mark), _defender_values(sheet, mark), coverage, attacks
    return columns, [order[period] for period in periods], arrays


def _levels(sheet: Sheet, key: str) -> tuple[str, ...]:
    """Each level as it is first spelt."""
    spelling = dict(zip(reversed(_category(sheet, key)), reversed(sheet.columns[key])))
    return tuple(text(spelling[level]) for level in sorted(spelling))


def _category(sheet: Sheet, key: str) -> list[str]:
    return labels(sheet, key) if key == "target" else labels(sheet, key, MISSING, f" {LEAVE_OUT}")


def _features(sheet: Sheet, columns: Sequence[Feature], mark: str) -> Floats:
    width = spans(columns)[-1].stop
    if width > (most := min(MOST_FEATURES, MOST_VALUES // len(sheet.rows))):
        widest = max(columns, key=lambda column: len(column.levels))
        cause = f" Column {widest.name!r} has {len(widest.levels):,} different values." if widest.levels else ""
        remedy = "Add columns that describe the targets." if folded(widest.name) == "target" else LEAVE_OUT
        raise LimitError(f"{sheet.name} has more than {most} features, counting each category.{cause} {remedy}")
    features = np.zeros((len(sheet.rows), width))
    for column, span in zip(columns, spans(columns)):
        key = folded(column.name)
        if not column.levels:
            features[:, span.start] = numbers(sheet, key, mark)
            continue
        position = {folded(level): i for i, level in enumerate(column.levels, span.start)}
        for index, level in enumerate(_category(sheet, key)):
            if level in position:
                features[index, position[level]] = 1
            elif key == "target":  # a new target is taken to be an average one
                features[index, span] = 1 / len(position)
            else:
                shown = text(sheet.columns[key][index])
                what = f"the history has no {shown!r}, only {listed(column.levels)}."
                raise sheet.fault(key, index, f"{what} {LEAVE_OUT}")
    return features


def _defender_values(sheet: Sheet, mark: str) -> Floats:
    return -numbers(sheet, "loss", mark, 0, hint=" Give what an attack there would cost, as a positive number.")


def _check_no_totals(sheet: Sheet, targets: Sequence[str], amounts: Floats) -> None:
    """A target may be called Total, so the name alone is not enough."""
    named = np.array([target in TOTALS for target in targets])
    if amounts[named].any() and np.isclose(amounts[named].sum(), amounts[~named].sum(), rtol=1e-3, atol=0):
        raise sheet.fault("target", int(named.argmax()), "this row adds up other rows. Remove the totals.")


def _check_distinct(sheet: Sheet, keys: Iterable[Hashable], scope: str) -> None:
    first: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        if first.setdefault(key, index) != index:
            name = text(sheet.columns["target"][index])
            raise sheet.fault("target", index, f"{name!r} is already listed{scope} in row {sheet.rows[first[key]]}.")
