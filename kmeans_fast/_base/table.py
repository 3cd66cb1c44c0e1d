"""A small table of results, which prints well as text and in a notebook."""

from collections.abc import Iterator, Mapping
from html import escape
from math import floor, log10
from shutil import get_terminal_size
from typing import Any
from unicodedata import category, combining, east_asian_width

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_ROWS, MAX_COLUMNS = 120, 80  # shown; the middle of a larger table is left out
DIGITS = 4  # significant digits of an ordinary number
UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")  # controls, lone surrogates, and breaks
GAP, ELLIPSIS = "  ", "..."


# A dict, because pandas reads any other mapping as a list of its keys.
class Table(dict[str, NDArray[Any]]):
    """Columns by name, all of one length. `pandas.DataFrame(table)` makes a frame of it.

    >>> Table({"k": [2, 3], "share": [0.25, 0.75]}, formats={"share": ".0%"}, caption="Two rows")
    Two rows
    k  share
    2    25%
    3    75%
    """

    def __init__(
        self,
        columns: Mapping[str, ArrayLike],
        *,
        formats: Mapping[str, str] | None = None,
        caption: str = "",
    ) -> None:
        super().__init__({name: np.asarray(values) for name, values in columns.items()})
        self.formats, self.caption = dict(formats or {}), caption

    def _shown(self) -> list[list[str]]:
        """Each column as text, under its name."""
        names = list(self)
        columns: list[list[str]] = []
        for j in ends(len(names), MAX_COLUMNS):
            if j is None:
                columns.append([ELLIPSIS] * len(columns[0]))
                continue
            values = self[names[j]]
            rows = ends(len(values), MAX_ROWS)
            spec = self.formats.get(names[j]) or number_format(values)
            cells = (ELLIPSIS if i is None else format(values[i], spec) for i in rows)
            columns.append([printable(text) for text in (str(names[j]), *cells)])
        return columns

    def __repr__(self) -> str:
        columns = [right_aligned(column) for column in self._shown()]
        parts = (
            "\n".join(GAP.join(row).rstrip() for row in zip(*part, strict=True))
            for part in wrapped(columns, get_terminal_size((100, 24)).columns)
        )
        return "\n".join(filter(None, [self.caption, "\n\n".join(parts)]))

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row)
            for i, row in enumerate(zip(*self._shown(), strict=True))
            for tag in ["td" if i else "th"]
        ]
        caption = f"<caption>{escape(self.caption)}</caption>" if self.caption else ""
        head, body = ("".join(f"<tr>{row}</tr>" for row in part) for part in (rows[:1], rows[1:]))
        # The last two classes stop a notebook from reading "$" as the start of a formula.
        return (
            '<table class="dataframe tex2jax_ignore mathjax_ignore" style="text-align: right">'
            f"{caption}<thead>{head}</thead><tbody>{body}</tbody></table>"
        )


def ends(count: int, most: int) -> list[int | None]:
    """The positions to show, with None where some are left out."""
    if count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def number_format(values: NDArray[Any]) -> str:
    """One format for a column, with the digits that tell its values apart at any offset."""
    if values.dtype.kind in "iu":
        return ",d"
    if values.dtype.kind != "f":
        return ""
    known = values[np.isfinite(values)].astype(np.float64)
    if not known.any():
        return ".0f"
    magnitude = floor(log10(np.abs(known).max()))
    spread = known.max() - known.min()
    # A spread within the type's rounding errors is not worth showing.
    hidden = magnitude - floor(log10(spread)) if spread else 0
    digits = (
        max(DIGITS, hidden + DIGITS - 1) if hidden < np.finfo(values.dtype).precision else DIGITS
    )
    if not -4 <= magnitude < 15:
        return f".{digits - 1}e"
    whole = (known == np.rint(known)).all()
    return f"z,.{0 if whole else max(0, digits - 1 - magnitude)}f"


def printable(text: str) -> str:
    """The text, with line breaks and other control characters spelled out."""
    return "".join(repr(c)[1:-1] if category(c) in UNPRINTABLE else c for c in text)


def width_of(text: str) -> int:
    """How many cells of a terminal the text takes."""
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


def right_aligned(cells: list[str]) -> list[str]:
    width = max(map(width_of, cells))
    return [" " * (width - width_of(cell)) + cell for cell in cells]


def wrapped(columns: list[list[str]], width: int) -> Iterator[list[list[str]]]:
    """Runs of columns that fit the width, each led by the first, which names the rows."""
    part = columns[:1]
    for column in columns[1:]:
        if len(part) > 1 and width_of(GAP.join(c[0] for c in [*part, column])) > width:
            yield part
            part = columns[:1]
        part.append(column)
    yield part
