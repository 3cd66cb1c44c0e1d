"""The user's rows, and their places in a picture."""

from __future__ import annotations

from typing import Any

import numpy as np

from kmeans_fast._block import PIECE_ELEMENTS, Block, Setting
from kmeans_fast._fit import Fit
from kmeans_fast._frames import expanded_names, is_frame
from kmeans_fast._groups import Groups
from kmeans_fast._identifiers import without_identifiers
from kmeans_fast._input import is_sparse
from kmeans_fast._kmeans import check_count
from kmeans_fast._machine import thread_count
from kmeans_fast._metrics import Space
from kmeans_fast._model import KMeansModel
from kmeans_fast._source import Source, open_source
from kmeans_fast._summary import column_names
from kmeans_fast._survey import check_values
from kmeans_fast._types import Array, Centers, Floats, Indices, Labels

SAMPLED_ROWS = 10_000  # fix percentiles and components more finely than the eye can see
SAMPLED_ELEMENTS = 4_000_000  # but fewer rows must do when they are wide
CHECKED_ROWS = 64  # to tell whether X holds the rows that were fitted
# Subspace iteration is exact up to this many columns; the rounds refine it beyond.
TRIAL_DIRECTIONS, POWER_ROUNDS = 24, 4


def model_of(fit: Any) -> KMeansModel:
    model = fit.model if isinstance(fit, Fit) else fit
    if not isinstance(model, KMeansModel):
        raise TypeError(f"expected a fit from kmeans or a KMeansModel, not {type(fit).__name__}")
    return model


def open_rows(model: KMeansModel, X: Any) -> Source:
    source = open_source(X, None, Setting(model._space, thread_count(None)), model.columns)
    if source.d != model.d:
        raise ValueError(f"X has {source.d} columns, but the model's centres have {model.d}")
    check_count(1, source.n)
    check_values(source)
    return source


def model_at(centers: Centers, X: Any) -> tuple[KMeansModel, Any]:
    """Return a model of bare centres, and the columns of X that a fit of that width has used."""
    if is_frame(X) and len(expanded_names(X)) != centers.shape[1]:
        X = without_identifiers(X, quiet=True).X
    names = expanded_names(X) if is_frame(X) else ()
    return KMeansModel(centers, columns=names if len(names) == centers.shape[1] else None), X


def some_rows(n: int, most: int) -> Indices:
    """A fair sample in rising order, the same every time."""
    return np.sort(np.random.default_rng(0).choice(n, min(n, most), replace=False))


def sample_of(source: Source) -> Block:
    sparse = is_sparse(source.take(np.arange(1)).data)
    most = SAMPLED_ROWS if sparse else min(SAMPLED_ROWS, SAMPLED_ELEMENTS // source.d + 2)
    return source.take(some_rows(source.n, most))


def labels_of(fit: Fit | KMeansModel, source: Source) -> Labels:
    """The fit's own labels, which size limits may have set, if these are its rows."""
    model = model_of(fit)
    if isinstance(fit, Fit) and len(fit.labels) == source.n:
        labels, rows = np.asarray(fit.labels), some_rows(source.n, CHECKED_ROWS)
        distances, _ = source.take(rows).measure(model._centers, labels[rows])
        if np.allclose(distances, np.asarray(fit.distances[rows]), atol=0):
            return labels
    return nearest(model._centers, source)


def nearest(centers: Centers, source: Source) -> Labels:
    source.forget()
    return np.asarray(source.per_row(lambda block: block.labelled(centers)))


def by_cluster(values: Array, labels: Labels, k: int) -> list[Array]:
    groups = Groups(labels, k, None)
    return np.split(values.take(groups.order, axis=0), groups.starts[1:-1])


def measured(rows: Any, space: Space) -> Any:
    """Rows as the metric sees them: scaled, and of length one for cosine. Sparse stays sparse."""
    if not is_sparse(rows):
        return space.points(rows)
    from scipy.sparse import csr_array

    points = csr_array(rows, dtype=np.float64)
    if space.scale is not None:
        points = points * (1 / space.scale)
    if space.unit:
        lengths = np.sqrt((points * points).sum(axis=1))
        points = points * (1 / np.where(lengths > 0, lengths, 1))[:, None]
    return points.tocsr()


def dense(rows: Any) -> Floats:
    return np.asarray(rows.toarray() if is_sparse(rows) else rows, np.float64)


class View:
    """The columns as they are."""

    def __init__(self, model: KMeansModel, source: Source) -> None:
        self.names = list(column_names(model))
        # A cosine centre is only a direction, so it is drawn as far out as a typical row.
        self.reach = 1.0
        if model._space.unit:
            rows = dense(sample_of(source).data) / (1 if model.scale is None else model.scale)
            self.reach = float(np.median(np.linalg.norm(rows, axis=1))) or 1.0
        self.space = model._space

    def place(self, rows: Any) -> Floats:
        return dense(rows)

    def place_centers(self, centers: Centers) -> Floats:
        if self.space.unit:
            return self.space.unscaled(self.space.points(centers)) * self.reach
        return self.place(centers)

    def place_all(self, source: Source) -> Floats:
        def place_block(block: Block) -> Floats:
            step = max(1, block.n if is_sparse(block.data) else PIECE_ELEMENTS // block.d)
            parts = [self.place(block.data[i : i + step]) for i in range(0, block.n, step)]
            return np.concatenate([np.empty((0, len(self.names))), *parts])

        return np.asarray(source.per_row(place_block))


class Components(View):
    """The first principal components of the rows, as the metric sees them."""

    def __init__(self, model: KMeansModel, source: Source, count: int) -> None:
        self.space = model._space
        points = measured(sample_of(source).data, self.space)
        self.mean = np.asarray(points.mean(axis=0))
        self.directions, shares = principal_components(points, self.mean, count)
        self.names = [
            f"principal component {j + 1} ({share:.0%}\xa0of\xa0variance)"
            for j, share in enumerate(shares)
        ]

    def place(self, rows: Any) -> Floats:
        return centered_product(measured(rows, self.space), self.mean, self.directions)

    def place_centers(self, centers: Centers) -> Floats:
        return self.place(centers)


def view_of(model: KMeansModel, source: Source, dimensions: int) -> View:
    return View(model, source) if model.d <= dimensions else Components(model, source, dimensions)


def centered_product(points: Any, mean: Floats, directions: Floats) -> Floats:
    if is_sparse(points):
        return np.asarray(points @ directions - mean @ directions)
    return np.asarray((points - mean) @ directions)


def principal_components(points: Any, mean: Floats, count: int) -> tuple[Floats, Array]:
    """Directions as columns, and each one's share of the variance, by subspace iteration."""
    n, d = points.shape
    if is_sparse(points):
        total = (points * points).sum() - n * mean @ mean
    else:
        points, mean = points - mean, np.zeros(d)
        total = np.square(points).sum()
    basis = np.random.default_rng(0).standard_normal((d, min(d, TRIAL_DIRECTIONS)))
    for _ in range(POWER_ROUNDS):
        images = centered_product(points, mean, basis)
        basis = np.linalg.qr(points.T @ images - np.outer(mean, images.sum(axis=0)))[0]
    images = centered_product(points, mean, basis)
    variances, turns = np.linalg.eigh(images.T @ images)
    directions = basis @ turns[:, ::-1][:, :count]
    # The sign is free; fixing it keeps the pictures of similar data alike.
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), range(count)])
    return directions, variances[::-1][:count].clip(0) / (total or 1)
