"""A column of dates or times. ISO 8601 is read directly, and anything else by dateutil."""

import re
import warnings
from contextlib import suppress
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from baid.model.errors import ModelError
from baid.show.extras import require
from baid.stackelberg.cells import MISSING
from baid.stackelberg.periods import SAY_DATES
from baid.stackelberg.sheets import Sheet, Style, folded, text
from baid.stackelberg.slips import ADDS_UP, TOTAL

Times = NDArray[np.datetime64]

# Patterns for the heading of a column of dates, the first choice first.
DATE = r"date", r"date[ _/]?time|timestamp", r"(.*[ _]|event)date([ _(].*)?|date[ _(].*|time([ _(].*)?|day"
_NUMERIC = re.compile(r"(?<![\d:])(?<!\d[-/.])(\d\d?)[-/.](\d\d?)[-/.]\d\d")


def read_times(sheet: Sheet, style: Style) -> Times:
    """Each row's date and time, as written. A column headed time adds to one of plain dates, where it can be read."""
    if style.dates not in (None, "dmy", "mdy"):
        raise ModelError(f"dates is {style.dates!r}, but must be 'dmy' or 'mdy'.")
    key = sheet.heading(*DATE) or ""
    cells = list(map(text, sheet.columns[key]))
    day_first = style.dates == "dmy" if style.dates else _day_first(sheet, key, cells)
    known = {}
    for cell in dict.fromkeys(cells):
        known[cell] = moment = _parsed(cell, day_first)
        if moment is None:
            what = f"{cell!r} is not a date. Write it as 2024-03-31."
            index = cells.index(cell)
            if any(TOTAL.fullmatch(folded(label)) for label in (cell, next(iter(sheet.columns.values()))[index])):
                what = ADDS_UP
            elif folded(cell) in MISSING:
                what = "the value is missing."
            elif re.fullmatch(r"\d{5}([.,]\d+)?", cell):
                what = (
                    f"{cell} looks like a spreadsheet's number for a day. Format the column as dates, and save again."
                )
            raise sheet.fault(key, index, what)
    times = np.array([known[cell] for cell in cells], "datetime64[s]")
    if key != "time" and "time" in sheet.columns and (times == times.astype("datetime64[D]")).all():
        clocks = (re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text(cell)) for cell in sheet.columns["time"])
        seconds = [3600 * int(c[1]) + 60 * int(c[2]) + int(c[3] or 0) if c else 0 for c in clocks]
        times += np.array(seconds, "timedelta64[s]") % np.timedelta64(1, "D")
    return times


def _day_first(sheet: Sheet, key: str, cells: list[str]) -> bool:
    """Whether dates such as 03/04/2024 have the day first, as shown by those that can be read only one way."""
    pairs = {cell: (int(match[1]), int(match[2])) for cell in dict.fromkeys(cells) if (match := _NUMERIC.search(cell))}
    days, months = ([cell for cell, pair in pairs.items() if pair[side] > 12] for side in (0, 1))
    if days and months:
        what = f"{months[0]!r} has the month first, but {days[0]!r} has the day first. Write every date in one way."
        raise sheet.fault(key, cells.index(months[0]), what)
    if not days and not months and (doubtful := [cell for cell, pair in pairs.items() if pair[0] != pair[1]]):
        what = f"{doubtful[0]!r} could have the day or the month first. {SAY_DATES}"
        raise sheet.fault(key, cells.index(doubtful[0]), what)
    return bool(days)


def _parsed(cell: str, day_first: bool) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(cell).replace(tzinfo=None)
    parse, day_first = require("dateutil.parser", "patrol").parse, day_first and bool(_NUMERIC.search(cell))
    with suppress(ValueError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # dateutil fills in what is missing from a default, so a cell must give the same month under two of them.
        first, second = (
            parse(cell, dayfirst=day_first, ignoretz=True, default=datetime(2000 + i, 1 + i, 1)) for i in (0, 1)
        )
        return first if first == second and not cell.replace(".", "", 1).isdecimal() else None
    return None
