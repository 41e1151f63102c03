"""Tables as CSV files that a spreadsheet opens unchanged."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from baid.stackelberg.periods import MONTH

# Formulas, and what a spreadsheet would turn into a number, a date, a time or a truth value. Plain counts survive.
_NOT_TEXT = re.compile(
    rf"[\s=+\-@'#].*|true|false|(?![1-9]\d{{0,10}}$|0$)(?=.*\d)([\d\s.,:/%$€£()+\-]|(?<=\d)e(?=[-+\d])|{MONTH}|[ap]m$)+",
    re.IGNORECASE | re.DOTALL,
)


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV file that spreadsheets open as UTF-8. Text that they would change gets an apostrophe in front."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [f"'{cell}" if isinstance(cell, str) and _NOT_TEXT.fullmatch(cell) else cell for cell in row] for row in rows
    )
    return buffer.getvalue().encode("utf-8-sig")
