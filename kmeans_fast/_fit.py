"""The public `Fit`, which `kmeans` returns, and how one or several runs become one."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import add
from typing import Any, overload

import numpy as np

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.pickling import State, unpickle
from kmeans_fast._base.table import Table
from kmeans_fast._base.types import Array, Centers, Data, Floats, Labels
from kmeans_fast._lloyd.loop import Run
from kmeans_fast._model import KMeansModel, ManyRows
from kmeans_fast._results.clustering import HardClustering, Measurements, measure_rows, summarize
from kmeans_fast._sources.assignment import Assignment
from kmeans_fast.stop import Record

MIXER = np.uint64(0x9E3779B97F4A7C15)  # This is 2**64 over the golden ratio, as in SplitMix64.


class Untested(float):
    """The agreement after a single run. It equals 1, but its repr says that this proves nothing."""

    __str__ = float.__repr__

    def __repr__(self) -> str:
        return "1.0 (of a single run, so stability is untested; set n_init to test it)"

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, ("Fit.agreement",)


class Fit(HardClustering):
    """The clustering of X, with the model that gives it and a record of the run.

    `kmeans` returns one. You do not construct it yourself. It is a `HardClustering`, so it also has
    `k`, `sizes`, `representatives` and `members`.

    Attributes
    ----------
    labels : ndarray of int32, shape (n,)
        Each row's cluster, from 0 to k - 1.
    distances : ndarray of float64, shape (n,)
        Each row's distance to its center, never squared.
    inertia : float
        The weighted sum of the squared distances. Under any metric but the Euclidean, the distances
        are not squared.
    centers : ndarray of shape (k, d)
        The centers, in the units of the data.
    model : KMeansModel
        The centers with their metric and scale. It labels new rows, and can be saved.
    n_iter : int
        The number of center updates.
    history : list of stop.Record
        The `iteration`, `inertia`, `shift` and `n_moved` of each step, from step 0.
    stop_reason : str
        Why the iterations ended: "unchanged", "max_iter", "shift", "inertia_change", "time_limit",
        "function", "cycle" or "effort". See `kmeans_fast.stop`.
    agreement : float
        The share of the `n_init` runs that reached this partition. After a single run it is 1,
        which says nothing about stability.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> fit = kf.kmeans([1, 2, 10, 11], 2, init=[0, 5])
    >>> fit
    <Fit: 4 rows in 2 clusters, sizes [2, 2], inertia 1, stopped after 1 iteration: unchanged>
    >>> fit.labels
    array([0, 0, 1, 1], dtype=int32)
    """

    agreement: float = Untested(1)  # A fit of several runs has its own.

    def __init__(
        self,
        measured: Measurements,
        model: KMeansModel,
        history: list[Record],
        stop_reason: str,
        grand_mean: Floats,
    ) -> None:
        super().__init__(measured, model.k)
        self.model, self.history, self.stop_reason = model, history, stop_reason
        self._grand_mean = grand_mean
        self._n_distinct: int | None = None  # It is set only if X has fewer distinct rows than k.

    @property
    def centers(self) -> Centers:
        """The centers, in the units of the data.

        Returns
        -------
        ndarray of shape (k, d)
            A read-only copy, made anew on each access. It is float32 if X was float32 or float16,
            and float64 otherwise.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fit = kf.kmeans([1, 2, 10, 11], 2, init=[0, 5])
        >>> fit.centers.ravel()
        array([ 1.5, 10.5])
        """
        return self.model.centers

    @property
    def n_iter(self) -> int:
        """The number of center updates.

        Returns
        -------
        int
            The number of steps in `history`, not counting step 0, which is the start.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fit = kf.kmeans([1, 2, 10, 11], 2, init=[0, 5])
        >>> fit.n_iter
        1
        """
        return len(self.history) - 1

    @overload
    def predict(self, x: float, *, n_threads: int | None = None) -> int: ...
    @overload
    def predict(self, x: ManyRows, *, n_threads: int | None = None) -> Labels: ...
    @overload
    def predict(self, x: Sequence[float], *, n_threads: int | None = None) -> int | Labels: ...
    @overload
    def predict(self, x: Data, *, n_threads: int | None = None) -> Any: ...
    def predict(self, x: Data, *, n_threads: int | None = None) -> Any:
        """Return the number of the closest center to each row.

        This is `fit.model.predict`. Ties go to the lowest number, and size limits do not apply.

        Parameters
        ----------
        x : array-like, frame, sparse matrix, Dask collection or Chunks
            The rows, each with d values, or a single query. A query is a flat vector, a row of a
            pandas frame, or a number if d is 1. If the model has column names, a frame's columns
            are found by name.
        n_threads : int, optional
            The most threads to use. It changes no result. `show_config` prints the default.

        Returns
        -------
        int or ndarray of int32, shape (n,)
            An int for a single query, or else a label for each row. If d is 1, a flat sequence
            counts as many rows. A Dask array gives a Dask array.

        Raises
        ------
        TypeError
            If the rows are not numbers.
        ValueError
            If the rows have the wrong columns, or a value that is NaN, infinite or too large.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> fit = kf.kmeans([1, 2, 10, 11], 2, init=[0, 5])
        >>> fit.predict(9)
        1
        >>> fit.predict([[0], [9]])
        array([0, 1], dtype=int32)
        """
        return self.model.predict(x, n_threads=n_threads)

    def summary(self) -> Table:
        """Return a table of each cluster's size, share and center.

        Returns
        -------
        Table
            A row for each cluster, and a last row, "all", with the totals and the overall mean. The
            columns are "cluster", "size", "share", and those of X. A weighted fit also has
            "weight", and its shares are shares of the weight. If X has a column with one of these
            names, the table's own gets an underscore, as in "size_". `pandas.DataFrame` accepts the
            table.

        Examples
        --------
        >>> import kmeans_fast as kf
        >>> kf.kmeans([[1, 10], [2, 10], [3, 10], [9, 50]], 2, init=[[0, 0], [9, 40]]).summary()
        cluster  size   share     x0  x1
              0     3   75.0%  2.000  10
              1     1   25.0%  9.000  50
            all     4  100.0%  3.750  20
        """
        values = np.vstack([self.model._centers, self._grand_mean], dtype=self.model._centers.dtype)
        return summarize(self, values, self.model.columns)

    def _to_state(self) -> State:
        history = {
            field: np.array([getattr(record, field) for record in self.history])
            for field in Record._fields
        }
        return super()._to_state() | {"history": history}

    def _from_state(self, state: State) -> None:
        columns = (state["history"][field].tolist() for field in Record._fields)
        super()._from_state(state | {"history": list(map(Record, *columns, strict=True))})

    def __repr__(self) -> str:
        iterations = f"{self.n_iter} iteration{'' if self.n_iter == 1 else 's'}"
        ending = f"stopped after {iterations}: {self.stop_reason}"
        is_tested = not isinstance(self.agreement, Untested)
        runs = f", reached by {self.agreement:.0%} of the runs" if is_tested else ""
        return f"<Fit: {self._described()}, {ending}{runs}>"


def finish(run: Run) -> Fit:
    """Measure the rows of a finished run, and return its fit.

    The inertia is still in the source's unit of weight, where runs can be compared without
    underflow. `in_given_weights` converts it.
    """
    partition, source = run.partition, run.partition.source
    model = KMeansModel._of(partition.centers, source.metric, source.columns)
    mean = partition.sums.grand_mean()
    fit = Fit(measure_rows(source, partition.state), model, run.history, run.stop_reason, mean)
    fit._n_distinct = partition.n_distinct
    return fit


def hashes_by_cluster(block: Assignment) -> Array:
    """Return, for each cluster, the sum of the hashes of its row numbers."""
    first = block.rows.start + 1
    hashes = np.arange(first, first + block.rows.n, dtype=np.uint64)
    for _ in range(2):
        hashes *= MIXER
        hashes ^= hashes >> np.uint64(29)
    sums = np.zeros(len(block.centers), np.uint64)
    np.add.at(sums, block.labels, hashes)
    return sums


def keep_one(run: Callable[[int], Run], n_init: int, keep: str, clock: Clock) -> Fit:
    """Make the runs, by their numbers. Ties go to the lower inertia, then to the earlier run."""
    if n_init == 1:
        return finish(run(0))
    votes: Counter[bytes] = Counter()
    kept: dict[bytes, Fit] = {}
    for number in range(n_init):
        if number and clock.expired:
            break
        fit = finish(ended := run(number))
        # Sorted, the sums are the same for runs that differ only in how they number the clusters.
        grouping = np.sort(ended.partition.sweep(hashes_by_cluster, add)[0]).tobytes()
        del ended  # Its sums may be huge.
        votes[grouping] += 1
        if grouping not in kept or fit.inertia < kept[grouping].inertia:
            kept[grouping] = fit
        if keep == "best":
            best = min(kept, key=lambda grouping: kept[grouping].inertia)
            kept = {best: kept[best]}
    winner = max(kept, key=lambda grouping: (votes[grouping], -kept[grouping].inertia))
    if votes.total() > 1:
        kept[winner].agreement = votes[winner] / votes.total()
    return kept[winner]


def in_given_weights(fit: Fit, weight_unit: float) -> Fit:
    """Convert a fit's inertia and weights to the user's unit. It works in place: call it once."""
    fit.inertia *= weight_unit
    if fit._weights is not None:
        fit._weights = fit._weights * weight_unit
    return fit
