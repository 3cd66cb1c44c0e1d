"""What `choose_k` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kmeans_fast._base.table import Table
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """The best k, and the evidence for it. It prints as its table.

    Attributes:
        fit: the clustering at the best k.
        models: the model for each k.
        table: the indices for each k, with NaN where one has no value.
        index: the name of the index that chose.
        at_edge: whether a k beyond the range might be better.
    """

    fit: Fit
    models: dict[int, KMeansModel]
    table: Table
    index: str
    at_edge: bool

    @property
    def best_k(self) -> int:
        return self.fit.k

    def plot(self, ax: Axes | None = None) -> Axes:
        """The index by k, with the inertia on a second axis and the best k marked."""
        from kmeans_fast.plot._choice import draw_choice

        return draw_choice(self.table, self.index, self.best_k, self.at_edge, ax)

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()
