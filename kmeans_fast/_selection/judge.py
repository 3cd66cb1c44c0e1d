"""Score the fits of a sweep, and pick the best k."""

from __future__ import annotations

from collections.abc import Sequence
from math import nan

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
from kmeans_fast._selection.curves import elbows, first_close_to_best, gaps, with_neighbours
from kmeans_fast._selection.sweep import Outline, Sweep

INDICES = ("elbow", "silhouette", "calinski_harabasz", "davies_bouldin", "gap")
SHARP_ELBOW = 4  # a blunter one is doubted if clusters beyond the range are tighter still

Column = dict[int, float]  # by k


class Judge:
    def __init__(self, sweep: Sweep, ks: Sequence[int], index: str, sample_size: int) -> None:
        self.sweep, self.wanted, self.index, self.sample_size = sweep, ks, index, sample_size
        self.n_copies = count_copies(sweep.source, sweep.weights)
        self.outlines: dict[int, Outline] = {}
        self.squares: Column = {}
        self.overlaps: Column = {}
        self.silhouettes: Column = {}
        if index == "silhouette":
            # Every k draws on one shuffle, so that chance favours none of them.
            self.shuffled = shuffled_rows(sweep.source.n, sweep.weights, sweep.random)

    def choose(self) -> Choice:
        sweep, index = self.sweep, self.index
        curve = [k for k in with_neighbours(self.wanted, sweep.source.n) if sweep.allows(k)]
        for fit in sweep.fits(sorted({1, *curve})):
            self.score(fit)
        if sweep.plan.clock.expired:
            warn("time ran out before every k had settled, so the choice is a rough one")
        ks = self.fitted_ks()
        columns = self.columns([k for k in curve if k in self.outlines])
        table = Table({"k": ks})
        for name, column in columns.items():
            # Where every row is a cluster, there is nothing to judge.
            judged = ks if name == "inertia" else [k for k in ks if k < self.n_copies]
            table[name] = np.array([column.get(k, nan) if k in judged else nan for k in ks])
        table["inertia"] = table["inertia"] * min(sweep.source.weight_unit, 1)
        best = self.best(table)
        doubt = self.doubt(best, table, columns)
        table.caption = f"Best k by {index}: {best}" + (f". {doubt}" if doubt else "")
        if doubt:
            warn(table.caption)
        models = {k: self.outlines[k].model for k in ks}
        return Choice(sweep.restore(self.outlines[best]), models, table, index, bool(doubt))

    def score(self, fit: Fit) -> None:
        """While it still has its rows."""
        source, k = self.sweep.source, fit.k
        groups, distances = self.sweep.groups(fit), np.asarray(fit.distances)
        self.outlines[k] = Outline.of(fit)
        self.squares[k] = source.metric.sum_of_squares(fit.inertia, distances, groups)
        if k == 1 or k not in self.wanted:
            return
        self.overlaps[k] = mean_overlap(groups, distances, fit.model._centers, source)
        if self.index == "silhouette":
            self.silhouettes[k] = sampled_silhouette(
                source, groups, self.shuffled, self.sample_size
            )

    def fitted_ks(self) -> list[int]:
        ks = [k for k in self.wanted if k in self.outlines]
        source, gap_judges_one = self.sweep.source, self.index == "gap" and ks == [1]
        if self.outlines[1].inertia <= source.fixed_cost() and not gap_judges_one:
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
        """The chosen index, and then the cheap ones."""
        one_row = weight_of_one_row(self.sweep.source)
        inertias = {k: self.outlines[k].inertia / one_row for k in curve}
        total, squares = self.squares[1], self.squares
        columns = {
            "silhouette": self.silhouettes,
            "inertia": inertias,
            "elbow": elbows(inertias),
            "calinski_harabasz": {
                k: variance_ratio(total - squares[k], squares[k], k, self.n_copies)
                for k in curve
                if k > 1
            },
            "davies_bouldin": self.overlaps,
        }
        if self.index == "gap":
            columns = gaps(self.sweep, inertias) | columns
        if self.index != "silhouette":
            del columns["silhouette"]
        return {self.index: columns[self.index]} | columns

    def best(self, table: Table) -> int:
        values = table[self.index]
        if np.isnan(values).all():
            raise ValueError(
                f"index={self.index!r} has no value for any k of {table['k'].tolist()}: "
                "try more k, or another index"
            )
        if self.index == "gap":
            return int(table["k"][first_close_to_best(values, table["gap_error"])])
        return int(table["k"][np.nanargmax(-values if self.index == "davies_bouldin" else values)])

    def doubt(self, best: int, table: Table, columns: dict[str, Column]) -> str:
        """Why a k beyond the range might be better, if it might."""
        judged = table["k"][~np.isnan(table[self.index])]
        if best == 1 or self.outlines[best].inertia == 0:
            return ""
        if best == judged[-1]:
            return "That is at the upper edge of the range: try larger k too"
        ratios = columns["calinski_harabasz"]
        is_blunt = self.index == "elbow" and columns["elbow"][best] < SHARP_ELBOW
        if is_blunt and max(ratios, key=ratios.__getitem__) > judged[-1]:
            return "But clusters still improve at the upper edge of the range: try larger k too"
        if best == judged[0]:
            remedy = "try smaller k too" if best > 2 else "index='gap' can test it against k=1"
            return f"That is at the lower edge of the range: {remedy}"
        return ""
