"""Where the rows live: in one array, in `Chunks` or in Dask. Higher layers see only blocks."""

from typing import Any

from kmeans_fast._inputs.arrays import read_table, unwrapped
from kmeans_fast._inputs.chunks import Chunks, is_streamed
from kmeans_fast._inputs.weights import read_weights
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import Resources
from kmeans_fast._sources.array import ArraySource, with_disk_budget
from kmeans_fast._sources.source import Source
lazy from kmeans_fast._sources.chunks import ChunkSource
lazy from kmeans_fast._sources.dask import DaskSource


def open_source(
    X: Any,
    weights: Any,
    metric: BaseMetric,
    resources: Resources,
    columns: tuple[str, ...] | None = None,
    once: bool = False,
) -> Source:
    """Open X. A frame's columns are matched to `columns` by name. `once` promises a single pass."""
    X, weights = unwrapped(X), unwrapped(weights)
    if not is_streamed(X):
        data, names = read_table(X, columns)
        rows = make_rows(
            data, read_weights(weights, data.shape[0]), with_disk_budget(data, resources)
        )
        return ArraySource(rows if names is None or once else rows.packed(), metric, names)
    if isinstance(X, Chunks):
        return ChunkSource(X, weights, metric, resources, columns)
    return DaskSource(X, weights, metric, resources, columns, once)
