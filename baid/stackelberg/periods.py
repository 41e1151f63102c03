"""Periods are labels, and no date is parsed. But one date spelt in two ways must not pass for two periods."""

import re
from collections import defaultdict
from collections.abc import Sequence

from baid.stackelberg.sheets import Sheet, text

MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
MONTH = f"({'|'.join(MONTHS)})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PART = re.compile(r"(\d{1,20})(?:st|nd|rd|th)?|([^\W\d]+)")


def check_spellings(sheet: Sheet, periods: Sequence[str], targets: Sequence[str]) -> None:
    """Refuse two labels that have the same parts and no target in common, unless only their order differs."""
    rows: dict[str, list[int]] = defaultdict(list)
    for index, period in enumerate(periods):
        rows[period].append(index)
    alike: dict[tuple[str, ...], list[tuple[str, list[str], list[int]]]] = defaultdict(list)
    for period, here in rows.items():
        label = re.sub(r"[ t]0?0:00(:00)?$", "", period)
        layout = _PART.sub(lambda part: "0" if part[1] else "a", label)
        parts = [_plain(*part) for part in _PART.findall(label)]
        if not 0 < len(parts) <= 4:  # not a date
            continue
        others = alike[tuple(sorted(parts))]
        for other_layout, other_parts, there in others:
            swapped = layout == other_layout and parts != other_parts  # as 2024-01-02 and 2024-02-01
            if not swapped and {targets[i] for i in here}.isdisjoint(targets[i] for i in there):
                first, second = (text(sheet.columns["period"][where[0]]) for where in (there, here))
                what = f"{second!r} may be the same period as {first!r} in row {sheet.rows[there[0]]}."
                raise sheet.fault("period", here[0], f"{what} Write every period in the same way.")
        others.append((layout, parts, here))


def _plain(digits: str, word: str) -> str:
    """A month becomes its number, and a year of this century its last two digits."""
    if digits:
        return str(int(digits) % 100 if 2000 <= int(digits) < 2100 else int(digits))
    return str(MONTHS.index(word[:3]) + 1) if re.fullmatch(MONTH, word) else word
