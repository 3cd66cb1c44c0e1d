"""The one-column solver, against a dynamic programme in exact arithmetic."""

from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

from kmeans_fast._base.clock import Clock
from kmeans_fast._metrics import make_metric
from kmeans_fast._rows.base import Resources
from kmeans_fast._search import one_dimension
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources import open_source


def solve(values, k, weights=None, clock=None):
    source = open_source(values, weights, make_metric("euclidean"), Resources())
    return one_dimension.optimal_centers(Problem(source, k, clock or Clock()))


def exact_run_costs(values, weights):
    pairs = [(Fraction(x), Fraction(w)) for x, w in zip(values, weights, strict=True)]
    s0, s1, s2 = ([0, *accumulate(w * x**power for x, w in pairs)] for power in range(3))
    return lambda i, j: s2[j] - s2[i] - (s1[j] - s1[i]) ** 2 / (s0[j] - s0[i])


def least_costs(costs, most):
    """Yield the least cost of 1 to `most` runs, given the cost of every run."""
    best = costs[0]
    for _ in range(most):
        yield best[-1]
        best = (best[:, None] + costs).min(axis=0)


def cuts_of(values, centers):
    labels = abs(values[:, None] - centers[:, 0]).argmin(axis=1)
    return labels.searchsorted(np.arange(len(centers) + 1))


KINDS = {
    "normal": lambda random, n: random.normal(size=n),
    "offset": lambda random, n: 1.7e9 + random.normal(size=n),
    "evenly spaced": lambda random, n: np.arange(float(n)),
    "duplicates": lambda random, n: random.integers(0, 12, n).astype(float),
    "tight groups": lambda random, n: random.integers(-1, 2, n) * 1e12 + random.random(n),
    "outliers": lambda random, n: np.append(random.random(n) * 1e-30, [-1e150, 1e70, 1e149]),
    "every magnitude": lambda random, n: (
        random.normal(size=n) * 10.0 ** random.integers(-60, 60, n)
    ),
    "tiny": lambda random, n: random.normal(size=n) * 1e-149,
}


@pytest.mark.parametrize("weight_decades", [0, 1, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_the_optimum_for_every_k(kind, weight_decades):
    random = np.random.default_rng(weight_decades)
    values = np.sort(KINDS[kind](random, 36))
    n, distinct = len(values), len(set(values))
    weights = 10.0 ** random.uniform(-weight_decades, 0, n)
    cost = exact_run_costs(values, weights)
    unit = Fraction(1e-300) if kind == "tiny" else 1  # so that no cost underflows
    costs = np.array(
        [
            [float(cost(i, j) / unit) if i < j else np.inf for j in range(n + 1)]
            for i in range(n + 1)
        ]
    )
    order = random.permutation(n)
    for k, least in enumerate(least_costs(costs, distinct), 1):
        cuts = cuts_of(values, solve(values[order], k, weights[order] if weight_decades else None))
        assert costs[cuts[:-1], cuts[1:]].sum() == pytest.approx(least, rel=1e-12, abs=0)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "uniform"])
def test_many_values_are_solved_by_way_of_a_sketch(draw):
    values = np.sort(getattr(np.random.default_rng(0), draw)(size=2100))
    s0, s1, s2 = (np.append(0, (values**power).cumsum()) for power in range(3))
    count = s0 - s0[:, None]
    costs = s2 - s2[:, None] - (s1 - s1[:, None]) ** 2 / np.maximum(count, 1)
    costs[count <= 0] = np.inf
    for k, least in enumerate(least_costs(costs, 3), 1):
        inertia = ((values[:, None] - solve(values, k)[:, 0]) ** 2).min(axis=1).sum()
        assert inertia == pytest.approx(least, rel=1e-11)


@pytest.mark.parametrize("weight_decades", [0, 1, 40])
@pytest.mark.parametrize("kind", KINDS)
def test_a_sketch_loses_nothing(kind, weight_decades, monkeypatch):
    random = np.random.default_rng(weight_decades)
    values = np.sort(KINDS[kind](random, 9000))
    weights = 10.0 ** random.uniform(-weight_decades, 0, len(values))

    def inertia(k):
        gaps = values[:, None] - solve(values, k, weights)[:, 0]
        return weights @ (abs(gaps).min(axis=1) * (1e149 if kind == "tiny" else 1)) ** 2

    sketched = [inertia(k) for k in (2, 5, 8)]
    monkeypatch.setattr(one_dimension, "MIN_STRIDE", len(values))
    assert sketched == pytest.approx([inertia(k) for k in (2, 5, 8)], rel=1e-12, abs=0)


def test_more_values_than_one_stretch(monkeypatch):
    monkeypatch.setattr(one_dimension, "MIN_STRIDE", 600_000)
    assert solve(np.arange(600_000), 4)[:, 0] == pytest.approx(np.arange(4) * 150_000 + 74_999.5)


def test_spare_centers_repeat_the_last_and_weightless_rows_are_ignored():
    assert solve([5, 1, 5, 1e9], 4, [1, 1, 1, 0])[:, 0].tolist() == [1, 5, 5, 5]


@pytest.mark.parametrize(
    ("dtype", "expected"), [("f2", "f4"), (">f4", "f4"), ("u1", "f8"), ("longdouble", "f8")]
)
def test_centers_are_frozen_and_of_the_right_type(dtype, expected):
    centers = solve(np.array([200, 1, 2, 202], dtype), 2)
    assert centers.tolist() == [[1.5], [201]]
    assert centers.dtype == expected
    assert not centers.flags.writeable


@pytest.mark.parametrize("n", [500, 50_000])
def test_out_of_time_it_still_gives_k_centers(n):
    centers = solve(np.random.default_rng(0).lognormal(size=n), 40, clock=Clock(limit=0))
    assert centers.shape == (40, 1)
    assert (np.diff(centers[:, 0]) > 0).all()
