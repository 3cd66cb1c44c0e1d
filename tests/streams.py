"""What the tests of memory maps, chunks and Dask arrays share."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

OPTIONS = {
    "plain": {},
    "weights": {"sample_weight": np.random.default_rng(1).integers(0, 4, 3000)},
    "cosine": {"metric": "cosine", "sample_weight": np.linspace(0, 2, 3000)},
    "scaled": {"scale": "standard"},
}


def make_rows(n=3000, d=6):
    """Blobs that overlap, so that rows keep moving, and one row of zeros."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(8, d))[random.integers(8, size=n)] * 2 + random.normal(size=(n, d))
    rows[n // 2] = 0
    return rows


def assert_same_fit(fit, expected):
    assert_array_equal(fit.labels, expected.labels)
    assert_allclose(fit.centers, expected.centers, rtol=1e-13, atol=1e-14)
    assert_allclose(fit.distances, expected.distances, atol=1e-12)
    assert_allclose(fit.inertia, expected.inertia, rtol=1e-12)
    assert_allclose(fit.history, expected.history, rtol=1e-9, atol=1e-12)
    assert_array_equal(fit.sizes, expected.sizes)
    assert_array_equal(fit.representatives, expected.representatives)


def assert_same_answers(model, streamed, rows):
    for method in (model.predict, model.transform, model.quantize):
        answer, expected = method(streamed), method(rows)
        assert answer.dtype == expected.dtype
        assert_array_equal(np.asarray(answer), expected)
    for pair in zip(
        model.nearest_centers(streamed, 2), model.nearest_centers(rows, 2), strict=True
    ):
        assert_array_equal(*map(np.asarray, pair))
    weights = np.arange(len(rows))
    found, expected = (model.assign(X, sample_weight=weights) for X in (streamed, rows))
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(found.distances, expected.distances)
    assert_array_equal(found.members(1), expected.members(1))
    assert_allclose(found.inertia, expected.inertia, rtol=1e-12)


def assert_empty_answers(model, streamed, rows):
    def answers(X):
        found = model.assign(X)
        assert found.inertia == 0
        yield from (found.labels, found.distances, found.sizes, found.representatives)
        yield from (model.predict(X), model.transform(X), model.quantize(X))
        yield from model.nearest_centers(X, 2)

    for answer, expected in zip(answers(streamed), answers(rows), strict=True):
        assert_array_equal(np.asarray(answer), expected, strict=True)
