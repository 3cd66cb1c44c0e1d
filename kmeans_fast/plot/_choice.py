"""The picture of a choice of k."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kmeans_fast._base.table import Table
from kmeans_fast.plot._canvas import axes_for

MAX_MARKED = 60  # With more values of k than this, their markers would run together.
TITLES = {
    "elbow": "elbow (higher is sharper)",
    "silhouette": "silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "gap": "gap (higher is better)",
}


def draw_choice(table: Table, index: str, best_k: int, at_edge: bool, ax: Axes | None) -> Axes:
    """Draw the index by k, with the inertia on a second axis and the best k marked."""
    ax = axes_for(ax)
    ks, values, inertias = table["k"], table[index], table["inertia"]
    marker = "o" if len(ks) <= MAX_MARKED else ""
    ax.plot(ks, values, color="black", marker=marker, markersize=4)
    if "gap_error" in table:
        errors = table["gap_error"]
        ax.fill_between(ks, values - errors, values + errors, color="black", alpha=0.15, lw=0)
    ax.axvline(best_k, color="crimson", linestyle=":", zorder=1)
    ax.set(xlabel="k", ylabel=TITLES[index], title=title(table, best_k, at_edge))
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )

    right = ax.twinx()
    right.plot(ks, inertias, color="steelblue", linestyle="--", marker=marker, markersize=3)
    right.set_ylabel("inertia (dashed)", color="steelblue")
    right.tick_params(axis="y", which="both", colors="steelblue")
    # The first few k would otherwise flatten all that follows.
    if 0 < 10 * np.min(inertias) < np.max(inertias):
        right.set_yscale("log")
    return ax


def title(table: Table, best_k: int, at_edge: bool) -> str:
    best, ks = f"best k = {best_k}", table["k"]
    if at_edge:
        return f"{best} ({'edge of range' if best_k in (2, ks[0], ks[-1]) else 'or larger'})"
    # At an inertia of 0 the index may be infinite and draw no point, so the title explains it.
    return f"{best} (inertia 0)" if table["inertia"][ks == best_k][0] == 0 else best
