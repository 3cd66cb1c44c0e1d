"""The table that describes the clusters of a fit."""

from __future__ import annotations

from collections.abc import Container

import numpy as np

from kmeans_fast._base.table import Table
from kmeans_fast._base.types import Array
from kmeans_fast._results.clustering import HardClustering


def column_names(columns: tuple[str, ...] | None, d: int) -> tuple[str, ...]:
    """Return the columns' own names, or else x0, x1 and so on."""
    return columns or tuple(f"x{j}" for j in range(d))


def unique_name(name: str, taken: Container[str]) -> str:
    """Return the name, with as many underscores added as make it new."""
    while name in taken:
        name += "_"
    return name


def summarize(clustering: HardClustering, values: Array, columns: tuple[str, ...] | None) -> Table:
    """Build the table. `values` has a row for each center, and a last one for the overall mean."""
    centers: dict[str, Array] = {}
    names = column_names(columns, values.shape[1])
    given = set(names)
    for name, column in zip(names, values.T, strict=True):
        centers[unique_name(name, given | centers.keys()) if name in centers else name] = column

    own = {
        "cluster": np.array([*map(str, range(clustering.k)), "all"]),
        "size": with_total(clustering.sizes),
    }
    if clustering._weights is not None:
        own["weight"] = with_total(clustering._weights)
    amounts = own.get("weight", own["size"])
    own["share"] = amounts / amounts[-1]
    # Where names clash, the user's columns keep theirs.
    own = {unique_name(name, centers): column for name, column in own.items()}
    return Table(own | centers, formats={unique_name("share", centers): ".1%"})


def with_total(amounts: Array) -> Array:
    return np.append(amounts, amounts.sum())
