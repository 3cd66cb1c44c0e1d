"""Pictures of how a run went, and of how well its clusters hold."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator

from kmeans_fast import scores
from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Floats
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
from kmeans_fast._rows.groups import Groups
from kmeans_fast.plot._canvas import axes_for, colors
from kmeans_fast.plot._rows import labels_of, model_of, open_rows, some_rows

MAX_MARKED = 40  # iterations; the markers of more would merge
BAND_INCHES, MAX_INCHES = 0.19, 10  # the height of a silhouette, for each cluster and in all
LEAST_SAMPLED = 5  # rows of a cluster, so that a small one still shows


def convergence(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The inertia by iteration, with what `stop.Shift` and `stop.InertiaChange` would see.

    Those two share a logarithmic axis on the right, which leaves out zeros.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"expected a fit from kmeans, with its history, not {type(fit).__name__}")
    iteration, inertia, shift, _ = np.array(fit.history, np.float64).T
    change = np.abs(np.diff(inertia)) / np.where(inertia[:-1] > 0, inertia[:-1], np.inf)
    marked = fit.n_iter <= MAX_MARKED

    ax = axes_for(ax)
    lines = ax.plot(iteration, inertia, "ko-" if marked else "k-", ms=4, label="inertia")
    ax.set(xlabel=f"iteration (stopped: {fit.stop_reason})", ylabel="inertia")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    right = ax.twinx()
    right.set(yscale="log", ylabel="shift and change")
    for values, name, color, style in [
        (shift[1:], "largest shift", "darkgoldenrod", "s--" if marked else "--"),
        (change, "relative change of inertia", "slategray", "^:" if marked else ":"),
    ]:
        shown = values > 0
        lines += right.plot(iteration[1:][shown], values[shown], style, c=color, ms=4, label=name)
    legend: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 1}
    # It sits above the axis's own note of an offset.
    legend |= {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 1.2}
    ax.legend(handles=lines, ncols=3 if ax.bbox.width > 3.5 * ax.figure.dpi else 1, **legend)
    return ax


def silhouette(
    fit: Fit | KMeansModel, X: Any, *, sample_size: int | None = 10_000, ax: Axes | None = None
) -> Axes:
    """Each row's silhouette under the fit's metric and scale, as one band for each cluster.

    The time grows as the square of the rows, so of more than `sample_size` about that many are
    drawn, from each cluster in proportion; None draws them all.
    """
    model = model_of(fit)
    source = open_rows(model, X)
    labels, n = labels_of(fit, source), source.n
    share = 1 if sample_size is None else whole_number("sample_size", sample_size, 2) / n
    members = Groups(labels, model.k).split(np.arange(n))
    drawn = [m[some_rows(len(m), max(LEAST_SAMPLED, round(share * len(m))))] for m in members]
    rows = np.sort(np.concatenate(drawn))
    values = scores.silhouette_samples(
        source.take(rows).data, labels[rows], metric=model.metric, scale=model.scale
    )
    bands = Groups(labels[rows], model.k).split(values)
    mean = sum(band.mean() * len(m) for band, m in zip(bands, members, strict=True) if len(m)) / n

    ax = axes_for(ax, (6.4, min(MAX_INCHES, max(4.8, 1 + BAND_INCHES * model.k))))
    average = len(rows) / model.k
    # A small cluster gets a taller slot than its band, for the sake of its number.
    slots = np.maximum([len(band) for band in bands], 0.8 * average) + 0.1 * average
    middles = slots.cumsum() - slots / 2
    for band, middle, color in zip(bands, middles, colors(model.k), strict=True):
        edges = middle + np.arange(len(band) + 1) - len(band) / 2
        widths = np.repeat(np.sort(band)[::-1], 2)
        ax.fill_betweenx(edges.repeat(2)[1:-1], widths, color=color, linewidth=0.6)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.axvline(mean, color="black", linestyle="--", linewidth=1)
    sampled = f", from {len(rows):,} of {n:,} rows" if len(rows) < n else ""
    ax.set(xlim=(min(values.min(), 0) - 0.05, 1), ylim=(slots.sum(), 0), ylabel="cluster")
    ax.set_xlabel(f"silhouette (mean {mean:.2f}{sampled})")
    ax.yaxis.set_major_locator(SpacedLocator(middles))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: str(np.abs(middles - y).argmin())))
    return ax


class SpacedLocator(Locator):
    """Ticks at those of some rising positions whose labels have room."""

    def __init__(self, positions: Floats) -> None:
        self.positions = positions

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        # The axis counts two lines of text for each tick, and one is enough.
        least = np.ptp(axis.get_view_interval()) / max(1, 2 * axis.get_tick_space())
        ticks = [self.positions[0]]
        for position in self.positions:
            if position - ticks[-1] >= least:
                ticks.append(position)
        return ticks
