"""The public `HardClustering`: the last pass over the rows, which fills it, and its summary."""

from collections.abc import Callable, Container
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.pickling import Picklable, State
from kmeans_fast._base.table import Table
from kmeans_fast._base.types import Array, Floats, Indices, Labels, frozen
from kmeans_fast._rows.groups import Groups
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast._sources.source import Source

MAX_SIZES_SHOWN = 12  # With more clusters than this, a repr gives only the range of their sizes.


class Measurements(NamedTuple):
    """What the last pass over the rows finds."""

    labels: Labels
    distances: Floats
    inertia: float
    weights: Floats | None  # This is each cluster's total weight, if the rows have weights.


class HardClustering(Picklable):
    """The cluster of each row, with its distance to the center.

    `KMeansModel.assign` returns one, and a `Fit` is one. You do not construct it yourself.

    Attributes
    ----------
    k : int
        The number of clusters.
    labels : ndarray of int32, shape (n,)
        Each row's cluster, from 0 to k - 1. For a Dask array, it is a Dask array.
    distances : ndarray of float64, shape (n,)
        Each row's distance to its center, never squared. For a Dask array, it is a Dask array.
    inertia : float
        The weighted sum of the squared distances. Under any metric but the Euclidean, the distances
        are not squared.
    sizes : ndarray of int, shape (k,)
        The number of rows in each cluster.
    representatives : ndarray of int, shape (k,)
        The row that is closest to each center.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> clustering = kf.KMeansModel([0, 10]).assign([2, 9, 1, 3])
    >>> clustering
    <HardClustering: 4 rows in 2 clusters, sizes [3, 1], inertia 15>
    >>> clustering.labels, clustering.distances
    (array([0, 1, 0, 0], dtype=int32), array([2., 1., 1., 3.]))
    """

    def __init__(self, measured: Measurements, k: int) -> None:
        self.labels, self.distances, self.inertia, self._weights = measured
        self.k = k

    @cached_property
    def sizes(self) -> Indices:
        """The number of rows in each cluster, whatever their weights.

        Returns
        -------
        ndarray of int, shape (k,)
            The counts, which add up to the number of rows.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> clustering = kf.KMeansModel([0, 10]).assign([2, 9, 1, 3])
        >>> clustering.sizes
        array([3, 1])
        """
        return np.asarray(np.bincount(self.labels, minlength=self.k))

    @cached_property
    def _grouping(self) -> tuple[Indices, Indices]:
        """The row numbers sorted by cluster, and the place where each cluster's rows start."""
        return Groups(np.asarray(self.labels), self.k).sorted

    def members(self, j: int) -> Indices:
        """Return the numbers of the rows in one cluster.

        Parameters
        ----------
        j : int
            The cluster, from 0 to k - 1.

        Returns
        -------
        ndarray of int
            The row numbers, in rising order. The array is a read-only copy.

        Raises
        ------
        TypeError
            If j is not a whole number.
        ValueError
            If there is no cluster j.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> clustering = kf.KMeansModel([0, 10]).assign([2, 9, 1, 3])
        >>> clustering.members(0)
        array([0, 2, 3])
        """
        j = cluster_number("j", j, self.k)
        order, starts = self._grouping
        # A view would not do, since some libraries write through the read-only flag.
        return frozen(order[starts[j] : starts[j + 1]].copy())

    @cached_property
    def representatives(self) -> Indices:
        """The row of each cluster that is closest to its center.

        Returns
        -------
        ndarray of int, shape (k,)
            A row number for each cluster, or -1 if it has no rows. Ties go to the first row.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> clustering = kf.KMeansModel([0, 10]).assign([2, 9, 1, 3])
        >>> clustering.representatives
        array([2, 1])
        """
        labels, distances = np.asarray(self.labels), np.asarray(self.distances)
        least = np.full(self.k, np.inf)
        np.minimum.at(least, labels, distances)
        closest = np.flatnonzero(distances == least[labels])
        clusters, first = np.unique(labels[closest], return_index=True)
        rows = np.full(self.k, -1, np.intp)
        rows[clusters] = closest[first]
        return rows

    def _to_state(self) -> State:
        state = super()._to_state()
        state.pop("_grouping", None)  # It is as large as the labels, and quick to compute again.
        return state

    def _described(self) -> str:
        sizes = self.sizes.tolist()
        shown = f"{min(sizes)} to {max(sizes)}" if self.k > MAX_SIZES_SHOWN else sizes
        return f"{sum(sizes)} rows in {self.k} clusters, sizes {shown}, inertia {self.inertia:.6g}"

    def __repr__(self) -> str:
        return f"<HardClustering: {self._described()}>"


def measure_rows(
    source: Source, state: Any, label: Callable[[Assignment], object] | None = None
) -> Measurements:
    """Measure the rows in one pass, as `state` has them assigned, or as `label` assigns them."""

    def measure(assignment: Assignment) -> tuple[float, Array | None]:
        if label is not None:
            label(assignment)
        if (weights := assignment.rows.weights) is None:
            return assignment.measure(), None
        with np.errstate(over="ignore"):
            totals = np.bincount(assignment.labels, weights, len(assignment.centers))
            return assignment.measure(), totals

    def merge(a: Any, b: Any) -> tuple[float, Array | None]:
        return a[0] + b[0], None if a[1] is None else a[1] + b[1]

    (inertia, weights), state = source.sweep(measure, merge, state)
    check_inertia(inertia * max(source.weight_unit, 1))
    labels, distances = source.collect(state, "labels"), source.collect(state, "distances")
    return Measurements(labels, distances, inertia, weights)


def check_inertia(inertia: float) -> float:
    """Return the inertia, or raise if it has overflowed."""
    if not isfinite(inertia):
        raise ValueError(
            "the inertia overflows float64. Divide X or sample_weight by a large number"
        )
    return inertia


def cluster_number(name: str, j: Any, k: int) -> int:
    """Return the option called `name` as an int, or raise unless it is one of k clusters."""
    if whole_number(name, j, 0) >= k:
        raise ValueError(f"there is no cluster {j}: they run from 0 to {k - 1}")
    return int(j)


def summarize(clustering: HardClustering, values: Array, columns: tuple[str, ...] | None) -> Table:
    """Build a fit's summary. `values` has a row for each center, then one for the overall mean."""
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


def column_names(columns: tuple[str, ...] | None, d: int) -> tuple[str, ...]:
    """Return the columns' own names, or else x0, x1 and so on."""
    return columns or tuple(f"x{j}" for j in range(d))


def unique_name(name: str, taken: Container[str]) -> str:
    """Return the name, with as many underscores added as make it new."""
    while name in taken:
        name += "_"
    return name


def with_total(amounts: Array) -> Array:
    return np.append(amounts, amounts.sum())
