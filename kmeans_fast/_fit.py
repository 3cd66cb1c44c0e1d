"""What `kmeans` returns."""

from __future__ import annotations

from typing import Any

from kmeans_fast._clustering import HardClustering
from kmeans_fast._model import KMeansModel
from kmeans_fast._types import Centers, Floats, Labels
from kmeans_fast.stop import Record


class Fit(HardClustering):
    """The clustering of X, with the model that gives it and how the run went.

    Attributes:
        model: labels new rows, and can be saved.
        history: the iteration, inertia, shift and n_moved of each step, from step 0.
        stop_reason: "unchanged", "max_iter", "shift", "inertia_change", "time_limit",
            "function" or "cycle".
        agreement: the share of the runs that reached this partition.
    """

    def __init__(
        self,
        rows: tuple[Labels, Floats, float],
        model: KMeansModel,
        history: list[Record],
        stop_reason: str,
        grand_mean: Floats,
    ) -> None:
        super().__init__(*rows, model.k)
        self.model, self.history, self.stop_reason = model, history, stop_reason
        self.agreement = 1.0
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

    def __repr__(self) -> str:
        iterations = f"{self.n_iter} iteration{'' if self.n_iter == 1 else 's'}"
        return f"<Fit: {self._described()}, stopped after {iterations}: {self.stop_reason}>"
