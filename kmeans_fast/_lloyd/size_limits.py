"""Reading and checking the `size_min` and `size_max` options. `min_cost_flow` enforces them."""

from typing import Any

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._lloyd.min_cost_flow import Limits
from kmeans_fast._sources.source import Source

MAX_CLUSTERS = 10_000  # The solver can take 24 bytes for each pair of clusters.
NO_LIMIT = 2**63  # This stands for infinity.


def read_limits(source: Source, k: int, size_min: Any, size_max: Any) -> Limits | None:
    """Return the limits of each of k clusters, or None if they can never bind."""
    if size_min is None and size_max is None:
        return None
    if source.restriction:
        raise ValueError(
            f"size_min or size_max does not work with {source.restriction}; "
            "it needs a dense array in memory"
        )
    if k > MAX_CLUSTERS:
        raise ValueError(f"size limits work for up to {MAX_CLUSTERS} clusters, not {k}")
    n = source.n
    least = read_limit("size_min", 0 if size_min is None else size_min, k)
    most = [n] * k if size_max is None else read_limit("size_max", size_max, k)
    if source.weights is not None and size_max is not None:
        refuse_limit_on_weight(most, n)
    if sum(least) > n:
        raise ValueError(f"size_min needs {written_sum(least)} rows, but X has only {n}")
    for cluster, (low, high) in enumerate(zip(least, most, strict=True)):
        if low > high:
            where = f" for cluster {cluster}" if np.ndim(size_min) or np.ndim(size_max) else ""
            raise ValueError(f"size_min is {low}{where}, which is more than size_max, {high}")
    if sum(most) < n:
        raise ValueError(f"size_max leaves room for only {written_sum(most)} rows, but X has {n}")
    if k == 1 or (not any(least) and min(most) >= n):
        return None
    source.validate()  # The flow solver would not notice bad values.
    return Limits(np.array(least, np.intp), np.array([min(high, n) for high in most], np.intp))


def refuse_limit_on_weight(most: list[int], n: int) -> None:
    """Raise if a `size_max` that n rows cannot exceed seems to be meant for their weights.

    A limit of exactly n is allowed beside smaller ones, as a natural way to leave one cluster free.
    """
    largest = max((limit for limit in most if limit < NO_LIMIT), default=0)
    if largest > n or largest == min(most) == n:
        raise ValueError(
            f"size_max is {largest}, but X has only {n} rows. Sizes count rows, whatever their "
            "sample_weight, so this cannot limit a cluster's weight. For no limit, give np.inf"
        )


def read_limit(name: str, value: Any, k: int) -> list[int]:
    """Return a limit for each of k clusters, given one number or one for each."""
    given = np.asarray(value, object)
    if given.ndim == 0:
        return [row_count(name, given.item())] * k
    if given.shape != (k,):
        raise ValueError(
            f"{name} must be one number, or one for each of the {k} clusters, "
            f"but has shape {given.shape}"
        )
    return [row_count(f"{name}[{cluster}]", count) for cluster, count in enumerate(given)]


def row_count(name: str, value: Any) -> int:
    """Return a limit as an int. Whole floats, as from np.ceil(n / k), and infinity are allowed."""
    if isinstance(value, float | np.floating) and (value == np.inf or float(value).is_integer()):
        value = int(min(float(value), NO_LIMIT))
    return whole_number(name, value, 0)


def written_sum(counts: list[int]) -> str:
    """Return the sum written out for a message, such as "3 x 10 = 30" or "1 + 2 = 3"."""
    if len(set(counts)) == 1:
        return f"{len(counts)} x {counts[0]} = {sum(counts)}"
    shown = counts if len(counts) <= 8 else [*counts[:3], "...", counts[-1]]
    return f"{' + '.join(map(str, shown))} = {sum(counts)}"
