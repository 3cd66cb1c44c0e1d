"""Reading the labels that the scores are given, which may be of any type."""

from typing import Any

import numpy as np

from kmeans_fast._base.types import Array, Labels


def read_labels(given: Any, n: int) -> tuple[Labels, int]:
    """Return labels of any type as numbers from 0, and how many different ones there are."""
    # NumPy would turn a list of 1 and "1" into the same text.
    is_text_list = isinstance(given, list | tuple) and any(isinstance(x, str) for x in given)
    labels = np.asarray(given, object if is_text_list else None)
    if labels.shape not in ((n,), (n, 1)):
        raise ValueError(
            f"labels must have one entry for each of the {n} rows of X, but has shape "
            f"{labels.shape}" + (". Pass its .labels" if hasattr(given, "sizes") else "")
        )
    labels = labels.ravel()
    missing = np.ma.getmaskarray(given).ravel() if np.ma.isMA(given) else find_missing(labels)
    if missing.any():
        raise ValueError(
            f"labels has {missing.sum()} missing values, the first in row {missing.argmax()}"
        )
    if labels.dtype.kind == "O":
        seen: dict[Any, int] = {}
        labels = np.array([seen.setdefault(label, len(seen)) for label in labels])
    if labels.dtype.kind in "iu" and 0 <= labels.min() <= labels.max() < n:
        used = np.bincount(labels.astype(np.intp)) > 0
        return (used.cumsum(dtype=np.int32) - 1)[labels], int(used.sum())
    distinct, numbers = np.unique(labels, return_inverse=True)
    return numbers.astype(np.int32), len(distinct)


def find_missing(labels: Array) -> Array:
    """Return, for each label, whether it is None, NaN, NaT or pandas.NA."""
    if labels.dtype.kind != "O":
        return np.asarray(labels != labels)
    # Comparing pandas.NA with itself gives NA, which is neither true nor false.
    return np.array([x is None or (x == x) not in {True} for x in labels])
