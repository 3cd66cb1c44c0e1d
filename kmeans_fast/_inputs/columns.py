"""The names of columns, and how those of a model are found in a frame."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import Any


def listed(names: Sequence[Any], most: int = 10) -> str:
    """Return the first few names, quoted, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def element_names(column: str, width: int) -> list[str]:
    """Return the names of the columns that a column of vectors stands for."""
    return [f"{column}[{j}]" for j in range(width)]


def holder_of(name: str, present: Container[str]) -> str:
    """Return the column that holds the named one. A column of vectors "v" holds "v[0]"."""
    if name in present or not name.endswith("]"):
        return name
    column, bracket, _ = name.rpartition("[")
    return column if bracket and column in present else name


def holders_of(wanted: tuple[str, ...], present: tuple[str, ...]) -> tuple[str, ...]:
    """Return the columns that hold the wanted ones, with each column of vectors only once."""
    if wanted == present:
        return wanted
    known, vectors, holders = set(present), set(), []
    for name in wanted:
        holder = holder_of(name, known)
        if holder not in vectors:
            holders.append(holder)
        if holder != name:
            vectors.add(holder)
    return tuple(holders)


def positions_of(wanted: tuple[str, ...], present: tuple[str, ...], what: str) -> list[int] | None:
    """Return where the wanted columns are among those present, or None to use them as they are."""
    if wanted == present:
        return None
    position = {name: i for i, name in enumerate(present)}
    if missing := [name for name in wanted if name not in position]:
        if any(names == tuple(map(str, range(len(names)))) for names in (wanted, present)):
            return None  # One side has only numbered its columns.
        raise ValueError(f"{what} lacks the model's columns {listed(missing)}")
    if len(position) < len(present) or len(set(wanted)) < len(wanted):
        counts = Counter(present) | Counter(wanted)  # This takes the larger count of each name.
        if repeated := sorted({name for name in wanted if counts[name] > 1}):
            raise ValueError(f"columns cannot be matched by name: {listed(repeated)} repeat")
    return [position[name] for name in wanted]
