"""Read the user's rows for a picture, label them, and work out where each one is drawn."""

from functools import partial
from typing import Any

import numpy as np

from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import thread_count
from kmeans_fast._results.clustering import column_names
from kmeans_fast._rows import make_rows
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._sources import open_source
from kmeans_fast._sources.source import Source

MAX_SAMPLED_ROWS = 10_000  # These fix percentiles and components more finely than the eye can see.
MAX_SAMPLED_ELEMENTS = 4_000_000  # Fewer wide rows are sampled, to limit the time and memory.
CHECKED_ROWS = 64  # So many rows tell how wide the rows are, and whether they are the fitted ones.
# Subspace iteration follows this many directions, so it is exact for up to this many columns.
# With more columns, each round brings it closer.
TRIAL_DIRECTIONS, POWER_ROUNDS = 24, 4


def model_of(fit: Any) -> KMeansModel:
    model = fit.model if isinstance(fit, Fit) else fit
    if not isinstance(model, KMeansModel):
        raise TypeError(f"expected a fit from kmeans or a KMeansModel, not {type(fit).__name__}")
    return model


def open_rows(model: KMeansModel, X: Any) -> Source:
    """Return X as a validated source, under the model's metric and with its columns."""
    source = open_source(X, None, model._metric, Resources(thread_count(None)), model.columns)
    if source.d != model.d:
        raise ValueError(f"X has {source.d} columns, but the model's centres have {model.d}")
    if source.n == 0:
        raise ValueError("X has no rows")
    source.validate()
    return source


def sample_indices(n: int, most: int) -> Indices:
    """Return up to `most` random row numbers in rising order, the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(n, min(n, most), replace=False))


def sample_of(source: Source) -> Rows:
    row_size = source.take(sample_indices(source.n, CHECKED_ROWS)).row_size
    size = min(MAX_SAMPLED_ROWS, MAX_SAMPLED_ELEMENTS // row_size + 2)
    return source.take(sample_indices(source.n, size))


def labels_of(fit: Fit | KMeansModel, source: Source) -> Labels:
    """Return the fit's own labels if these are its rows, and otherwise the closest centers.

    The two can differ under size limits.
    """
    model = model_of(fit)
    if isinstance(fit, Fit) and len(fit.labels) == source.n:
        labels, rows = np.asarray(fit.labels), sample_indices(source.n, CHECKED_ROWS)
        distances, _ = model._metric.measure(source.take(rows), model._centers, labels[rows])
        if np.allclose(distances, np.asarray(fit.distances[rows]), atol=0):
            return labels
    return nearest(model._centers, source)


def nearest(centers: Centers, source: Source) -> Labels:
    return np.asarray(source.per_row(partial(source.metric.label, centers=centers)))


def columns_of(rows: Rows, model: KMeansModel, columns: Indices) -> Floats:
    """Return some columns of the rows, as the model's metric sees them."""
    points = rows.projected(model._metric.coordinates)[:, columns]
    return make_rows(points, None, rows.resources).dense()


class Placement:
    """The positions of rows and centers in a picture whose axes are the columns themselves."""

    def __init__(self, model: KMeansModel, source: Source) -> None:
        self.names, self.metric = list(column_names(model.columns, model.d)), model._metric
        # A cosine center is only a direction, so it is drawn at the rows' typical length.
        self.length = self.metric.typical_length(lambda: sample_of(source))

    def place(self, rows: Rows) -> Floats:
        return np.asarray(rows.dense(), np.float64)

    def place_centers(self, centers: Centers) -> Floats:
        return self.metric.centers_at(centers, np.dtype(np.float64)) * self.length

    def place_all(self, source: Source) -> Floats:
        def place_block(rows: Rows) -> Floats:
            parts = [self.place(piece) for _, piece in rows.pieces(rows.row_size)]
            return np.concatenate([np.empty((0, len(self.names))), *parts])

        return np.asarray(source.per_row(place_block))


class Components(Placement):
    """The positions along the first principal components of the rows, as the metric sees them."""

    def __init__(self, model: KMeansModel, source: Source, count: int) -> None:
        self.metric, sample = model._metric, sample_of(source)
        self.mean = np.asarray(sample.projected(self.metric.coordinates).mean(axis=0))
        points, offset = sample.relative_to(self.mean, self.metric.coordinates)
        self.directions, shares = principal_components(points, offset, count)
        self.names = [
            f"principal component {j + 1} ({share:.0%}\xa0of\xa0variance)"
            for j, share in enumerate(shares)
        ]

    def place(self, rows: Rows) -> Floats:
        points, offset = rows.relative_to(self.mean, self.metric.coordinates)
        return centered_product(points, offset, self.directions)

    def place_centers(self, centers: Centers) -> Floats:
        return self.place(make_rows(centers, None, Resources()))


def placement_of(model: KMeansModel, source: Source, dimensions: int) -> Placement:
    if model.d <= dimensions:
        return Placement(model, source)
    return Components(model, source, dimensions)


def centered_product(points: Any, mean: Floats, directions: Floats) -> Floats:
    """Return (points - mean) @ directions, without making sparse points dense."""
    return np.asarray(points @ directions - mean @ directions)


def principal_components(points: Any, mean: Floats, count: int) -> tuple[Floats, Array]:
    """Return the first components as columns, and each one's share of the variance.

    Subspace iteration needs only products with the points, so sparse points stay sparse.
    """
    n, d = points.shape
    total = (points * points).sum() - n * mean @ mean
    basis = np.random.default_rng(0).standard_normal((d, min(d, TRIAL_DIRECTIONS)))
    for _ in range(POWER_ROUNDS):
        images = centered_product(points, mean, basis)
        basis = np.linalg.qr(points.T @ images - np.outer(mean, images.sum(axis=0)))[0]
    images = centered_product(points, mean, basis)
    variances, rotation = np.linalg.eigh(images.T @ images)
    directions = basis @ rotation[:, ::-1][:, :count]
    # The sign is free; fixing it keeps the pictures of similar data alike.
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), range(count)])
    return directions, variances[::-1][:count].clip(0) / (total or 1)
