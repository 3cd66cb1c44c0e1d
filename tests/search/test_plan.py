"""The plan of the default search, and the draws and tools that its stages share."""

from itertools import pairwise, product

import numpy as np
import pytest
from samples import closest, noise

import kmeans_fast as kf
from kmeans_fast._metrics import make_metric
from kmeans_fast._native.draws import stratified
from kmeans_fast._rows.base import Resources
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.effort import EFFORTS
from kmeans_fast._search.merging import cheapest_merges
from kmeans_fast._search.plan import Survey, batched_rows, make_plan, pool_size
from kmeans_fast._sources.sampling import Sample

EUCLIDEAN = make_metric("euclidean")
SHAPES = list(product([300, 6000, 10**5, 10**7], [2, 20, 700], [2, 10, 64, 250]))


def plan_for(n, d, k, effort):
    pool = min(n, pool_size(n, d, k, EFFORTS[effort]))
    return make_plan(Survey(n, d, k, pool, pool, d), EFFORTS[effort])


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("size", [pool_size, batched_rows])
@pytest.mark.parametrize("axis", range(3))
def test_sizes_have_no_jumps(effort, size, axis):
    steps = np.unique(np.geomspace(50, [1e8, 5000, 5000][axis], 800).astype(int)).tolist()
    for shape in SHAPES:
        sizes = [size(*shape[:axis], step, *shape[axis + 1 :], EFFORTS[effort]) for step in steps]
        assert all(0.93 < after / before < 1.07 for before, after in pairwise(sizes))


@pytest.mark.parametrize("shape", SHAPES)
def test_fast_plans_no_more_of_anything_than_normal(shape):
    fast, normal = plan_for(*shape, "fast"), plan_for(*shape, "normal")
    assert fast.sample_rows <= normal.sample_rows
    assert fast.seed_rows <= normal.seed_rows
    assert batched_rows(*shape, EFFORTS["fast"]) <= batched_rows(*shape, EFFORTS["normal"])
    if fast.swapping:
        assert fast.swapping.work <= normal.swapping.work * normal.swapping.starts


def test_a_small_input_is_searched_whole_from_several_starts():
    plan = plan_for(2000, 4, 3, "normal")
    assert (plan.sample_rows, plan.swapping.starts, plan.batching) == (2000, 4, None)
    assert "Swapping(starts=4" in repr(plan)


@pytest.mark.parametrize(("n", "count"), [(1, 1), (12, 4), (100_003, 9001), (50_000, 50_000)])
def test_successive_turns_take_every_row_on_any_threads(n, count):
    turns = [stratified(n, count, 7, turn, 3) for turn in range(-(-n // count))]
    assert all((np.diff(numbers) > 0).all() for numbers in turns)
    assert np.array_equal(np.unique(turns), np.arange(n))
    assert np.array_equal(turns[0], stratified(n, count, 7, 0, 1))


@pytest.mark.parametrize("period", [2, 7, 50])
def test_strata_do_not_fall_in_step_with_the_rows(period):
    counts = np.bincount(stratified(350_000, 5000, 1, 0, 1) % period, minlength=period)
    assert counts.min() > 0.6 * counts.mean()


def test_a_sample_by_cost_is_unbiased_and_has_the_far_rows():
    random = np.random.default_rng(0)
    X, weights = random.standard_cauchy((50_000, 2)), random.exponential(size=50_000)
    sample = Sample.of(DenseRows(X, weights, Resources(2)), EUCLIDEAN, 0, random).thinned(
        4000, random
    )
    assert 3000 < sample.n < 6000
    assert sample.weights.sum() == pytest.approx(weights.sum(), rel=0.05)
    assert np.isin(np.square(X).sum(axis=1).argsort()[-20:], sample.numbers).all()


def test_merges_can_all_be_made_at_once():
    centers, weights = np.array([[0.0], [1], [-2], [50], [53]]), np.array([9.0, 1, 1, 2, 1])
    like = DenseRows(centers, None, Resources())
    merges = cheapest_merges(centers, weights, np.arange(5), EUCLIDEAN, like)
    assert (merges.freed.tolist(), merges.partners.tolist()) == ([1, 2, 4], [0, 0, 3])
    assert merges.losses == pytest.approx([0.9, 3.6, 6])


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_one_column_is_labelled_exactly_among_many_centers(metric):
    # Whole numbers tie between two centers, and huge ones tie with all of them after rounding.
    centers = np.random.default_rng(0).integers(-400, 400, (500, 1)) * 2.0
    X = np.vstack([np.arange(-900.0, 900)[:, None], 1e19 * noise(50, 1), 1e30 * noise(5, 1)])
    expected = closest(X, centers) if metric == "euclidean" else abs(X - centers.T).argmin(axis=1)
    assert np.array_equal(kf.KMeansModel(centers, metric).predict(X), expected)


def test_merged_cosine_centers_have_length_one():
    cosine, centers = make_metric("cosine"), np.array([[1.0, 0], [0.6, 0.8], [-1, 0]])
    like, weights = DenseRows(centers, None, Resources()), np.ones(3)
    merged = cheapest_merges(centers, weights, np.arange(3), cosine, like).apply(
        centers, weights, cosine
    )
    assert np.linalg.norm(merged, axis=1) == pytest.approx(1)
