"""What `kmeans` returns."""

from __future__ import annotations

from typing import Any

import numpy as np

from kmeans_fast._base.table import Table
from kmeans_fast._base.types import Centers, Floats
from kmeans_fast._lloyd.loop import Run
from kmeans_fast._model import KMeansModel
from kmeans_fast._results.clustering import HardClustering, Reading, read_off
from kmeans_fast._results.summary import summarize
from kmeans_fast.stop import Record


class Untested(float):
    """The agreement after one run. It equals 1, but its repr does not let that pass for stable."""

    __str__ = float.__repr__

    def __repr__(self) -> str:
        return "1.0 (of a single run, so stability is untested; set n_init to test it)"


class Fit(HardClustering):
    """The clustering of X, with the model that gives it and how the run went.

    Attributes:
        model: labels new rows, and can be saved.
        history: the iteration, inertia, shift and n_moved of each step, from step 0.
        stop_reason: "unchanged", "max_iter", "shift", "inertia_change", "time_limit",
            "function", "cycle" or "effort".
        agreement: the share of the runs that reached this partition. After a single run it is 1,
            which says nothing about stability.
    """

    def __init__(
        self,
        rows: Reading,
        model: KMeansModel,
        history: list[Record],
        stop_reason: str,
        grand_mean: Floats,
    ) -> None:
        super().__init__(rows, model.k)
        self.model, self.history, self.stop_reason = model, history, stop_reason
        self.agreement: float = Untested(1)
        self._grand_mean = grand_mean
        self._n_distinct: int | None = None  # where there are fewer distinct rows than k

    @property
    def centers(self) -> Centers:
        return self.model.centers

    @property
    def n_iter(self) -> int:
        """The number of centre updates."""
        return len(self.history) - 1

    def predict(self, x: Any, *, n_threads: int | None = None) -> Any:
        """As `KMeansModel.predict`."""
        return self.model.predict(x, n_threads=n_threads)

    def summary(self) -> Table:
        """Each cluster's size, share and centre, above a last row, "all", with the overall mean.

        It maps names to columns, and `pandas.DataFrame` accepts it. A weighted fit also has a
        "weight", of which the shares then are. If X has a column with one of these names, the
        table's own gets an underscore, as in "size_".

        >>> import kmeans_fast as kf
        >>> kf.kmeans([[1, 10], [2, 10], [3, 10], [9, 50]], 2, init=[[0, 0], [9, 40]]).summary()
        cluster  size   share     x0  x1
              0     3   75.0%  2.000  10
              1     1   25.0%  9.000  50
            all     4  100.0%  3.750  20
        """
        values = np.vstack([self.model._centers, self._grand_mean], dtype=self.model._centers.dtype)
        return summarize(self, values, self.model.columns)

    def __repr__(self) -> str:
        iterations = f"{self.n_iter} iteration{'' if self.n_iter == 1 else 's'}"
        ending = f"stopped after {iterations}: {self.stop_reason}"
        is_tested = not isinstance(self.agreement, Untested)
        runs = f", reached by {self.agreement:.0%} of the runs" if is_tested else ""
        return f"<Fit: {self._described()}, {ending}{runs}>"


def finish(run: Run) -> Fit:
    """Its inertia is still in the source's unit of weight, where it is safe to compare."""
    partition, source = run.partition, run.partition.source
    model = KMeansModel._of(partition.centers, source.metric, source.columns)
    mean = partition.sums.grand_mean()
    fit = Fit(read_off(source, partition.state), model, run.history, run.stop_reason, mean)
    fit._n_distinct = partition.n_distinct
    return fit


def in_given_weights(fit: Fit, weight_unit: float) -> Fit:
    """In place, and only once."""
    fit.inertia *= weight_unit
    if fit._weights is not None:
        fit._weights = fit._weights * weight_unit
    return fit
