"""Score the fits of a sweep, and pick the best k."""

from collections.abc import Sequence
from math import nan
from typing import Literal, get_args

import numpy as np

from kmeans_fast._base.errors import warn
from kmeans_fast._base.table import Table
from kmeans_fast._fit import Fit
from kmeans_fast._scores.indices import (
    count_copies,
    mean_overlap,
    variance_ratio,
    weight_of_one_row,
)
from kmeans_fast._scores.silhouette import sampled_silhouette, shuffled_rows
from kmeans_fast._selection.choice import Choice
from kmeans_fast._selection.curves import Column, elbows, first_close_to_best, gaps, with_neighbors
from kmeans_fast._selection.sweep import SavedFit, Sweep

IndexName = Literal["elbow", "silhouette", "calinski_harabasz", "davies_bouldin", "gap"]
INDICES = get_args(IndexName)
SHARP_ELBOW = 4  # A lower elbow gets a warning if the clusters still improve beyond the range.


class Comparison:
    """The scores of each k in a sweep. `choose` runs the sweep and picks the best k.

    The fits are scored one at a time and then dropped, so that their labels do not pile up.
    """

    def __init__(self, sweep: Sweep, ks: Sequence[int], index: str, sample_size: int) -> None:
        self.sweep, self.wanted, self.index, self.sample_size = sweep, ks, index, sample_size
        self.n_copies = count_copies(sweep.source, sweep.weights)
        self.saved: dict[int, SavedFit] = {}
        self.squares: Column = {}  # These are the sums of squared distances to the centers.
        self.overlaps: Column = {}
        self.silhouettes: Column = {}
        if index == "silhouette":
            # Every k draws on one shuffle, so that chance favors none of them.
            self.shuffle = shuffled_rows(sweep.source.n, sweep.weights, sweep.random)

    def choose(self) -> Choice:
        sweep, index = self.sweep, self.index
        curve = [k for k in with_neighbors(self.wanted, sweep.source.n) if sweep.allows(k)]
        for fit in sweep.fits(sorted({1, *curve})):
            self.score(fit)
        if sweep.plan.clock.expired:
            warn("time ran out before every k had settled, so the choice is a rough one")
        ks = self.fitted_ks()
        columns = self.columns([k for k in curve if k in self.saved])
        table = Table({"k": ks})
        for name, column in columns.items():
            # Where every row is a cluster, there is nothing to score.
            scored = ks if name == "inertia" else [k for k in ks if k < self.n_copies]
            table[name] = np.array([column.get(k, nan) if k in scored else nan for k in ks])
        # `columns` has undone a unit of weight over 1. A smaller one is undone only now, because
        # the inertia may underflow, which would have spoiled the indices.
        table["inertia"] = table["inertia"] * min(sweep.source.weight_unit, 1)
        best = self.best(table)
        warning = self.edge_warning(best, table, columns)
        table.caption = f"Best k by {index}: {best}" + (f". {warning}" if warning else "")
        if warning:
            warn(table.caption)
        models = {k: self.saved[k].model for k in ks}
        return Choice(sweep.restore(self.saved[best]), models, table, index, bool(warning))

    def score(self, fit: Fit) -> None:
        """Save a fit, and compute the scores that need its labels and distances."""
        source, k = self.sweep.source, fit.k
        groups, distances = self.sweep.groups(fit), np.asarray(fit.distances)
        self.saved[k] = SavedFit(
            fit.model, fit.inertia, fit.history, fit.stop_reason, fit.agreement
        )
        self.squares[k] = source.metric.sum_of_squares(fit.inertia, distances, groups)
        if k == 1 or k not in self.wanted:
            return
        self.overlaps[k] = mean_overlap(groups, distances, fit.model._centers, source)
        if self.index == "silhouette":
            self.silhouettes[k] = sampled_silhouette(source, groups, self.shuffle, self.sample_size)

    def fitted_ks(self) -> list[int]:
        """Return the wanted k that were fitted. Warn or raise if X had too few distinct rows."""
        ks = [k for k in self.wanted if k in self.saved]
        source, only_tests_one = self.sweep.source, self.index == "gap" and ks == [1]
        if self.saved[1].inertia <= source.fixed_cost() and not only_tests_one:
            rows = "rows of X" if self.sweep.weights is None else "rows of X that have weight"
            raise ValueError(
                f"all {rows} {source.metric.alike}, so there is one cluster and no k to choose"
            )
        if len(ks) < len(self.wanted):
            cause = f"X has fewer than {self.wanted[len(ks)]} distinct rows of positive weight"
            if not ks:
                raise ValueError(f"{cause}, which is too few for every k in ks")
            warn(f"{cause}, so the table ends at k={ks[-1]}")
        return ks

    def columns(self, curve: list[int]) -> dict[str, Column]:
        """Return the chosen index first, then the inertia and the indices that cost no more."""
        one_row = weight_of_one_row(self.sweep.source)
        inertias = {k: self.saved[k].inertia / one_row for k in curve}
        total, within, n = self.squares[1], self.squares, self.n_copies
        ratios = {k: variance_ratio(total - within[k], within[k], k, n) for k in curve if k > 1}
        columns = {
            "inertia": inertias,
            "elbow": elbows(inertias),
            "calinski_harabasz": ratios,
            "davies_bouldin": self.overlaps,
        }
        if self.index == "gap":
            gap, error = gaps(self.sweep, inertias)
            columns = {"gap": gap, "gap_error": error} | columns
        elif self.index == "silhouette":
            columns["silhouette"] = self.silhouettes
        return {self.index: columns[self.index]} | columns

    def best(self, table: Table) -> int:
        """Return the k that the chosen index prefers."""
        values = table[self.index]
        if np.isnan(values).all():
            raise ValueError(
                f"index={self.index!r} has no value for any k of {table['k'].tolist()}: "
                "try more k, or another index"
            )
        if self.index == "gap":
            return int(table["k"][first_close_to_best(values, table["gap_error"])])
        return int(table["k"][np.nanargmax(-values if self.index == "davies_bouldin" else values)])

    def edge_warning(self, best: int, table: Table, columns: dict[str, Column]) -> str:
        """Return why a k beyond the range might be better, or "" if nothing suggests that."""
        scored = table["k"][~np.isnan(table[self.index])]
        if best == 1 or self.saved[best].inertia == 0:
            return ""
        if best == scored[-1]:
            return "That is at the upper edge of the range: try larger k too"
        ratios = columns["calinski_harabasz"]
        is_faint = self.index == "elbow" and columns["elbow"][best] < SHARP_ELBOW
        if is_faint and max(ratios, key=ratios.__getitem__) > scored[-1]:
            return "But clusters still improve at the upper edge of the range: try larger k too"
        if best == scored[0]:
            remedy = "try smaller k too" if best > 2 else "index='gap' can test it against k=1"
            return f"That is at the lower edge of the range: {remedy}"
        return ""
