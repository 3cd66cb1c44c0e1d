"""The table that describes the clusters of a fit."""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING

import numpy as np

from kmeans_fast._table import Table
from kmeans_fast._types import Array

if TYPE_CHECKING:
    from kmeans_fast._fit import Fit
    from kmeans_fast._model import KMeansModel


def column_names(model: KMeansModel) -> tuple[str, ...]:
    return model.columns or tuple(f"x{j}" for j in range(model.d))


def unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def summarize(fit: Fit) -> Table:
    values = np.vstack([fit.model._centers, fit._grand_mean], dtype=fit.model._centers.dtype)
    centers: dict[str, Array] = {}
    names = column_names(fit.model)
    given = set(names)
    for name, column in zip(names, values.T, strict=True):
        centers[unused(name, given | centers.keys()) if name in centers else name] = column

    own = {"cluster": np.array([*map(str, range(fit.k)), "all"]), "size": with_total(fit.sizes)}
    if fit._weights is not None:
        own["weight"] = with_total(fit._weights)
    amounts = own.get("weight", own["size"])
    own["share"] = amounts / amounts[-1]
    # Where names clash, the user's columns keep theirs.
    own = {unused(name, centers): column for name, column in own.items()}
    return Table(own | centers, formats={unused("share", centers): ".1%"})


def with_total(amounts: Array) -> Array:
    return np.append(amounts, amounts.sum())
