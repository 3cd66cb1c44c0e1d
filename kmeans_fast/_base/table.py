"""A small table of results, which prints well as text and in a notebook."""

from collections.abc import Iterator, Mapping
from math import floor, log10
from unicodedata import category, combining, east_asian_width
lazy from html import escape
lazy from shutil import get_terminal_size

import numpy as np
from numpy.typing import ArrayLike

from kmeans_fast._base.pickling import Picklable, State
from kmeans_fast._base.types import Array

# Where a table is larger than this, its middle is left out of the printout.
MAX_ROWS, MAX_COLUMNS = 120, 80
DIGITS = 4  # An ordinary number is shown with this many significant digits.
# These are Unicode's categories for control characters, lone surrogates, and line breaks.
UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")
GAP, ELLIPSIS = "  ", "..."


# It is a dict because pandas reads any other mapping as a list of its keys.
class Table(Picklable, dict[str, Array]):
    """A dict of equally long columns, which prints as a table in a terminal or a notebook.

    `Fit.summary` and `Choice.table` give one. `pandas.DataFrame(table)` makes a frame of it.

    Parameters
    ----------
    columns : mapping of str to array-like
        The columns by name. Each becomes a NumPy array.
    formats : mapping of str to str, optional
        A format specification, such as ".1%", for the columns that it names. The others are shown
        with enough digits to tell their values apart.
    caption : str, default=""
        A line to print above the table.

    Attributes
    ----------
    formats : dict of str to str
        The format specifications that were given.
    caption : str
        The line above the table.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> columns = {"k": [2, 3], "share": [0.25, 0.75]}
    >>> table = kf.Table(columns, formats={"share": ".0%"}, caption="Two rows")
    >>> table
    Two rows
    k  share
    2    25%
    3    75%
    >>> table["share"]
    array([0.25, 0.75])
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

    def _to_state(self) -> State:
        return super()._to_state() | {"items": dict(self)}

    def _from_state(self, state: State) -> None:
        self.update(state.pop("items"))
        super()._from_state(state)

    def _as_text(self) -> list[list[str]]:
        """Return each shown column as a list of strings, starting with its name."""
        names = list(self)
        columns: list[list[str]] = []
        for j in shown_positions(len(names), MAX_COLUMNS):
            if j is None:
                columns.append([ELLIPSIS] * len(columns[0]))
                continue
            values = self[names[j]]
            rows = shown_positions(len(values), MAX_ROWS)
            spec = self.formats.get(names[j]) or number_format(values)
            cells = (ELLIPSIS if i is None else format(values[i], spec) for i in rows)
            columns.append([printable(text) for text in (str(names[j]), *cells)])
        return columns

    def __repr__(self) -> str:
        columns = [right_aligned(column) for column in self._as_text()]
        parts = (
            "\n".join(GAP.join(row).rstrip() for row in zip(*part, strict=True))
            for part in wrapped(columns, get_terminal_size((100, 24)).columns)
        )
        return "\n".join(filter(None, [self.caption, "\n\n".join(parts)]))

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row)
            for i, row in enumerate(zip(*self._as_text(), strict=True))
            for tag in ["td" if i else "th"]
        ]
        caption = f"<caption>{escape(self.caption)}</caption>" if self.caption else ""
        head, body = ("".join(f"<tr>{row}</tr>" for row in part) for part in (rows[:1], rows[1:]))
        # The last two classes stop a notebook from reading "$" as the start of a formula.
        return (
            '<table class="dataframe tex2jax_ignore mathjax_ignore" style="text-align: right">'
            f"{caption}<thead>{head}</thead><tbody>{body}</tbody></table>"
        )


def shown_positions(count: int, limit: int) -> list[int | None]:
    """Return the positions to show, with None in place of those that are left out."""
    if count <= limit:
        return list(range(count))
    return [*range(limit // 2), None, *range(count - limit // 2, count)]


def number_format(values: Array) -> str:
    """Return one format for a whole column.

    Values that lie close together, far from zero, get the extra digits that tell them apart.
    """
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
    shared = magnitude - floor(log10(spread)) if spread else 0
    is_noise = shared >= np.finfo(values.dtype).precision
    digits = DIGITS if is_noise else max(DIGITS, shared + DIGITS - 1)
    if not -4 <= magnitude < 15:
        return f".{digits - 1}e"
    whole = (known == np.rint(known)).all()
    return f"z,.{0 if whole else max(0, digits - 1 - magnitude)}f"


def printable(text: str) -> str:
    """Return the text with its line breaks and other control characters spelled out."""
    return "".join(repr(c)[1:-1] if category(c) in UNPRINTABLE else c for c in text)


def width_of(text: str) -> int:
    """Return how many cells of a terminal the text takes."""
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


def right_aligned(cells: list[str]) -> list[str]:
    width = max(map(width_of, cells))
    return [" " * (width - width_of(cell)) + cell for cell in cells]


def wrapped(columns: list[list[str]], width: int) -> Iterator[list[list[str]]]:
    """Yield groups of columns that fit the width. Each repeats the first, which names the rows."""
    part = columns[:1]
    for column in columns[1:]:
        if len(part) > 1 and width_of(GAP.join(c[0] for c in [*part, column])) > width:
            yield part
            part = columns[:1]
        part.append(column)
    yield part
