"""A short list of named tuples that prints as a table."""

from typing import Any, TypeVar

from baid.show.extras import require

Row = TypeVar("Row", bound=tuple[Any, ...])


class Table(tuple[Row, ...]):
    """A short tuple of named tuples, which prints as a table.

    Examples
    --------
    >>> from baid.stackelberg import History, learn
    >>> history = History([[[0.2], [0.9]]] * 3, None, [[0.5, 0.1]] * 3, [[0, 2], [1, 3], [0, 4]])
    >>> len(learn(history, "logit").drivers())
    1
    """

    def to_frame(self) -> Any:
        """Give the table as a DataFrame. It needs pandas.

        Returns
        -------
        pandas.DataFrame
            The same rows, with the first column as the index.

        Examples
        --------
        >>> from baid.stackelberg import History, learn
        >>> history = History([[[0.2], [0.9]]] * 3, None, [[0.5, 0.1]] * 3, [[0, 2], [1, 3], [0, 4]])
        >>> list(learn(history, "logit").drivers().to_frame().columns)
        ['strength', 'slope', 'he_prefers']
        """
        frame = require("pandas", "tables").DataFrame(list(self))
        return frame.set_index(frame.columns[0]) if self else frame

    def __repr__(self) -> str:
        if not self:
            return "An empty table."
        heading = [field.replace("_", " ") for field in getattr(self[0], "_fields", ())]
        lines = [heading, *([_shown(cell) for cell in row] for row in self)]
        widths = [max(map(len, column)) for column in zip(*lines)]
        sides = ["<" if isinstance(cell, str) else ">" for cell in self[0]]
        return "\n".join(
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths)).rstrip()
            for line in lines
        )


def rounded(number: float, digits: int = 3) -> str:
    """To some significant digits, with no exponent for a sum of money."""
    return f"{float(f'{number:.{digits}g}'):,.15g}"


def _shown(cell: object) -> str:
    return rounded(cell) if isinstance(cell, float) else "" if cell is None else str(cell)
