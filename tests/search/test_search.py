"""`init="auto"`: what it must find at every effort, and the contract on sampled inputs."""

import tracemalloc

import numpy as np
import pytest
from samples import bits, blobs, closest, noise, same_partition
from scipy.sparse import csr_array, random_array

import kmeans_fast as kf
from kmeans_fast._base.clock import Clock
from kmeans_fast._core import Coordinates, DensePoints
from kmeans_fast._metrics import make_metric
from kmeans_fast._native import runner
from kmeans_fast._native.groups import group_by_label
from kmeans_fast._native.principal_axes import PrincipalAxes
from kmeans_fast._rows.base import Resources
from kmeans_fast._search import pipeline, pool
from kmeans_fast._search.effort import EFFORTS as BUDGETS
from kmeans_fast._search.mini_batch import take_steps
from kmeans_fast._search.plan import make_plan
from kmeans_fast._search.problem import Problem
from kmeans_fast._sources import open_source

EFFORTS = ["fast", "normal", "best"]
any_effort = pytest.mark.parametrize("effort", EFFORTS)
quick_efforts = pytest.mark.parametrize("effort", EFFORTS[:2])


def in_chunks(X):
    return kf.Chunks(lambda: iter(np.array_split(X, 7)))


def with_rare_groups(n, d, k, places, seed=0, in_order=False):
    """Return k blobs of float32 rows with ten more about each place, and their true labels."""
    X, truth = blobs(n, d, k, seed)
    rare = np.random.default_rng(seed).choice(n, 10 * len(places), replace=False)
    groups = np.arange(len(rare)) % len(places)
    X[rare], truth[rare] = places[groups] + noise(len(rare), d), k + groups
    order = truth.argsort(kind="stable") if in_order else slice(None)
    return X[order].astype(np.float32), truth[order]


def finds(truth, X, **options):
    k = truth.max() + 1
    labels = np.asarray(kf.kmeans(X, k, **options).labels)
    return np.count_nonzero(np.bincount(truth * k + labels)) == len(np.unique(labels)) == k


@pytest.mark.parametrize("size", [20, 200])
def test_a_grid_of_blobs(size):
    truth = np.arange(49 * size) % 49
    X = 20 * np.column_stack(np.divmod(truth, 7)) + noise(len(truth), 2)
    assert [seed for seed in range(20) if not finds(truth, X, random_state=seed)] == []


@any_effort
@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("form", [np.asarray, in_chunks, csr_array])
def test_ten_far_rows_get_a_center(effort, in_order, form):
    X, truth = with_rare_groups(20_000, 3, 4, np.full((1, 3), 1e5), in_order=in_order)
    assert finds(truth, form(X), effort=effort, random_state=0)


@pytest.mark.parametrize(("n", "d", "k"), [(20_000, 200, 5), (10_000, 520, 100), (300_000, 4, 8)])
def test_ten_far_rows_among_wide_or_many(n, d, k):
    X, truth = with_rare_groups(n, d, k, np.full((1, d), 1e4), in_order=True)
    for effort in EFFORTS[:2]:
        assert [s for s in range(3) if not finds(truth, X, effort=effort, random_state=s)] == []


@any_effort
def test_ten_rows_in_the_middle_of_a_ring(effort):
    truth = np.append(np.arange(20_000) % 6, [6] * 10)
    places = np.append(500 * np.exp(1j * np.pi / 3 * np.arange(6)), 0)
    X = np.column_stack([places.real, places.imag])[truth] + noise(len(truth), 2)
    assert finds(truth, X, effort=effort, random_state=0)


@quick_efforts
def test_finding_one_rare_group_does_not_lose_another(effort):
    X, truth = with_rare_groups(100_000, 20, 6, 1e4 * noise(6, 20, seed=1))
    assert [s for s in range(4) if not finds(truth, X, effort=effort, random_state=s)] == []


@any_effort
def test_an_extreme_row_does_not_end_the_search_early(effort):
    X, truth = blobs(12_000, 2, 15)
    X[7], truth[7] = 1e17, 15
    assert finds(truth, X, effort=effort, random_state=0)


def test_one_column_gets_the_optimum():
    values = np.sort(noise(40, 1).ravel() ** 3)
    least = min(
        sum(part.var() * len(part) for part in np.split(values, [first, second]))
        for second in range(2, 40)
        for first in range(1, second)
    )
    assert kf.kmeans(values, 3).inertia == pytest.approx(least, rel=1e-12)


def test_more_effort_beats_restarts():
    X = noise(1500, 2)
    restarts = kf.kmeans(X, 40, init="k-means++", n_init=10, random_state=0)
    normal, best = (kf.kmeans(X, 40, effort=effort, random_state=0) for effort in EFFORTS[1:])
    assert best.inertia < normal.inertia < restarts.inertia
    assert normal.stop_reason == best.stop_reason == "unchanged"


@any_effort
def test_rows_without_weight_draw_no_center(effort):
    X, truth = blobs(12_000, 3, 8)
    kept = truth < 4
    X[~kept] *= 1e9
    fit = kf.kmeans(X, 4, sample_weight=kept, effort=effort, random_state=0)
    assert same_partition(fit.labels[kept], truth[kept])


@any_effort
def test_heavy_rows_get_their_own_centers(effort):
    X, weights, heavy = noise(12_000, 3), np.ones(12_000), [5, 4000, 4001, 11_999]
    weights[heavy] = 1e15
    fit = kf.kmeans(X, 4, sample_weight=weights, effort=effort, random_state=0)
    assert fit.distances[heavy].max() < 1e-9


@any_effort
@pytest.mark.parametrize("form", [np.asarray, in_chunks, csr_array])
def test_cosine_on_rows_that_are_nearly_all_zeros(effort, form):
    X, rows = np.zeros((12_000, 4)), np.arange(8) * 1499
    X[rows] = np.tile(np.eye(4), (2, 1)) * np.arange(1, 9)[:, None]
    fit = kf.kmeans(form(X), 4, metric="cosine", effort=effort, random_state=0)
    assert same_partition(fit.labels[rows], np.arange(8) % 4)
    assert fit.inertia == 12_000 - 8


@any_effort
@pytest.mark.parametrize("form", [np.asarray, in_chunks])
def test_rare_rows_among_copies(effort, form):
    X = np.zeros((30_000, 2))
    X[[3, 17_000, 29_999], 0] = [1e-3, 1, 1e3]
    assert kf.kmeans(form(X), 4, effort=effort, random_state=0).inertia == 0
    with pytest.warns(kf.KMeansWarning, match="only 4 distinct") as caught:
        fit = kf.kmeans(form(X), 6, effort=effort, random_state=0)
    assert (len(caught), fit.inertia, fit.labels.max()) == (1, 0, 3)


@any_effort
def test_k_at_its_ends(effort):
    X = noise(60, 3)
    gaps = ((X[:, None] - X) ** 2).sum(axis=2)
    one, nearly_all, each = (kf.kmeans(X, k, effort=effort, random_state=0) for k in (1, 59, 60))
    assert one.centers[0] == pytest.approx(X.mean(axis=0))
    assert nearly_all.inertia >= gaps[gaps > 0].min() / 2 * (1 - 1e-12)
    assert (nearly_all.sizes.min(), each.inertia) == (1, 0)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_cluster_that_cannot_be_split(form):
    X = np.repeat([[1.0, 0], [0, 1], [-1, 0], [-1, 0.01]], 30, axis=0)
    fit = kf.kmeans(form(X), 3, metric="cosine", scale=[1, 2], effort="best", random_state=0)
    assert sorted(fit.sizes) == [30, 30, 60]


@any_effort
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_bad_value_outside_the_sample(effort, value, name):
    X, _ = blobs(150_000, 8, 3)
    X[77_777, 5] = value
    with pytest.raises(ValueError, match=f"{name}.*first in row 77777: 1 in column 5"):
        kf.kmeans(X, 3, effort=effort, random_state=0)


@any_effort
def test_a_time_limit_still_gives_a_whole_fit(effort):
    X = noise(12_000, 4)
    fit = kf.kmeans(X, 20, effort=effort, stop=kf.stop.TimeLimit(1e-9), n_init=3, random_state=0)
    assert fit.stop_reason == "time_limit"
    assert np.array_equal(fit.labels, closest(X, fit.centers))
    assert fit.sizes.min() > 0


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(
    ("n", "d", "k", "options"),
    [
        (40_000, 3, 30, {}),
        (12_000, 100, 40, {"metric": "cosine"}),
        (6000, 520, 100, {"effort": "fast"}),
        (600, 5, 8, {"effort": "best", "sample_weight": np.arange(600) % 3}),
    ],
)
def test_one_seed_gives_one_result(n, d, k, options, fine_grain):
    X = noise(n, d, np.float32) ** 3
    here = kf.kmeans(np.asfortranarray(X), k, n_threads=3, max_memory=0, random_state=0, **options)
    runner.use_instruction_set(runner.instruction_sets()[0])
    assert bits(here) == bits(kf.kmeans(X, k, n_threads=1, random_state=0, **options))


def test_a_search_that_uses_up_its_work_exactly_ends():
    random = np.random.default_rng(0)
    X = random.normal(size=(4, 3))[random.integers(4, size=6000)] * 30
    X = (X + random.normal(size=X.shape))[:300, 0]
    fit = kf.kmeans(X, 4, effort="fast", stop=kf.stop.TimeLimit(60), random_state=0)
    assert fit.stop_reason == "unchanged"


def test_cosine_with_a_scale_on_booleans():
    X = noise(300, 5) > 0
    fits = [
        kf.kmeans(X, 4, metric="cosine", scale="standard", random_state=0) for X in (X, 1.0 * X)
    ]
    assert bits(fits[0]) == bits(fits[1])


def test_a_center_for_each_of_many_rows():
    assert kf.kmeans(noise(5000, 3), 5000, effort="fast", random_state=0).inertia == 0


@any_effort
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("n", "form"), [(400, np.asarray), (7000, in_chunks), (30_000, np.asarray)]
)
def test_rows_that_outweigh_the_rest_by_any_factor_keep_their_centers(effort, metric, n, form):
    if effort == "best":
        n = min(n, 2000)
    for seed in range(3):
        random = np.random.default_rng(seed)
        X, weights, heavy = noise(n, 8, seed=seed), np.ones(n), random.choice(n, 20, replace=False)
        weights[heavy] = 10 ** random.uniform(12, 70, 20)
        fit = kf.kmeans(
            form(X), 40, metric=metric, sample_weight=weights, effort=effort, random_state=seed
        )
        assert len(set(fit.labels[heavy])) == 20
        assert fit.distances[heavy].max() < 1e-6


def test_rows_of_vast_weight_do_not_blind_the_swaps():
    for seed in range(12):
        random, weights = np.random.default_rng(seed), np.ones(300)
        X = random.standard_cauchy((300, 2))
        weights[:12] = 10 ** random.uniform(40, 70, 12)
        auto, plain = (
            kf.kmeans(X, 25, init=init, sample_weight=weights, random_state=seed).inertia
            for init in ("auto", "k-means++")
        )
        assert auto < 1.05 * plain


@quick_efforts
@pytest.mark.parametrize("kind", ["heavy tails", "few rows with weight"])
def test_uneven_weights_do_not_undo_the_search(effort, kind):
    random = np.random.default_rng(0)
    if kind == "heavy tails":
        X, weights = random.standard_cauchy((30_000, 8)), 10 ** random.uniform(-3, 3, 30_000)
    else:
        X, weights = noise(130, 40)[random.integers(130, size=16_000)], random.random(16_000) < 0.1
    auto = kf.kmeans(X, 70, sample_weight=weights, effort=effort, random_state=0)
    plain = kf.kmeans(X, 70, sample_weight=weights, init="k-means++", random_state=0)
    assert auto.inertia < 1.05 * plain.inertia


def test_the_pool_of_a_sparse_stream_is_sized_by_its_stored_values(monkeypatch):
    monkeypatch.setattr(pool, "MAX_POOL_BYTES", 1 << 20)
    pools, place = [], pipeline.place_centers
    monkeypatch.setattr(
        pipeline, "place_centers", lambda *given: pools.append(given[1].sample.n) or place(*given)
    )
    X = random_array((3000, 5000), density=0.002, format="csr", rng=0)
    kf.kmeans(kf.Chunks(lambda: iter([X[:1000], X[1000:]])), 4, random_state=0)
    assert pools == [3000]


def test_a_uniform_start_on_sparse_rows_takes_three_copies_of_the_centers():
    X = random_array((500, 1 << 16), density=3e-4, format="csr", dtype=np.float32, rng=0)
    tracemalloc.start()
    try:
        fit = kf.kmeans(X, 64, init="uniform", max_iter=2, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= 3 * fit.centers.nbytes


@pytest.mark.usefixtures("instruction_set")
def test_axes_turn_to_each_clusters_longest():
    random = np.random.default_rng(0)
    labels, centers = random.integers(2, size=4000), np.array([[0.0] * 11, [50.0] * 11])
    rows = centers[labels] + random.normal(size=(4000, 11))
    rows[np.arange(4000), labels + 3] += 4 * random.normal(size=4000)
    axes, groups = PrincipalAxes(2, 11), group_by_label(labels.astype(np.int32), 2)
    for _ in range(12):
        axes.follow(DensePoints(rows, Coordinates(None, False), 2), None, centers, *groups, 0)
    for j in range(2):
        offsets = rows[labels == j] - centers[j]
        spreads, directions = np.linalg.eigh(offsets.T @ offsets)
        assert axes.spreads[j] == pytest.approx(spreads[-1])
        assert abs(axes.directions[j, :11] @ directions[:, -1]) == pytest.approx(1)


def after_steps(rows, metric, start, clock, reassigns):
    source, random = (
        open_source(rows, None, make_metric(metric), Resources(2)),
        np.random.default_rng(1),
    )
    problem = Problem(source, len(start), clock)
    drawn = pool.draw_pool(problem, BUDGETS["normal"], random)
    plan = make_plan(drawn.survey, BUDGETS["normal"]).batching
    return take_steps(problem, drawn, start, plan._replace(reassigns=reassigns), random)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("factor", [1, 1e-100, 1e100])
def test_passes_move_stuck_centers_into_the_clusters_that_hold_two_groups(metric, factor):
    random = np.random.default_rng(0)
    groups, middles = random.integers(24, size=12_000), random.normal(size=(24, 200))
    rows = factor * (middles[groups] + random.normal(size=(12_000, 200)))
    # Six centers sit on single rows, and six groups have none.
    start = np.concatenate([factor * middles[:18], rows[groups < 18][:6]])
    found = {moves: after_steps(rows, metric, start, Clock(), moves) for moves in (False, True)}
    served = {
        reassigns: len(set(kf.KMeansModel(centers, metric).predict(factor * middles)))
        for reassigns, centers in found.items()
    }
    assert served[True] == 24
    assert served[False] < 24 or metric == "cosine"  # Unit centers do not get stuck on a row.


def low_rank_groups(n, d, groups, random):
    places = 2 * random.normal(size=(groups, 12))[random.integers(groups, size=n)]
    rows = (places + random.normal(size=(n, 12))) @ random.normal(size=(12, d)) / 4
    return (rows + 0.3 * random.normal(size=(n, d))).astype(np.float32)


def test_far_rows_that_the_seeds_missed_get_centers_where_the_sample_is_all_rows():
    random = np.random.default_rng(0)
    X = low_rank_groups(1500, 5100, 3, random)
    X[:4] += 25 * random.normal(size=(4, 5100))
    fit = kf.kmeans(X, 10, random_state=1)
    assert fit.sizes[fit.labels[:4]].tolist() == [1] * 4


def test_centers_are_not_reassigned_on_a_handful_of_weighted_rows_each():
    random = np.random.default_rng(0)
    X, weights = low_rank_groups(3000, 260, 400, random), random.random(3000) < 0.15
    found, plain = (
        kf.kmeans(X, 200, sample_weight=weights, init=init, random_state=0).inertia
        for init in ("auto", "k-means++")
    )
    assert found < 1.02 * plain


def test_passes_that_run_out_of_time_leave_cosine_centers_at_length_one():
    rows, metric = noise(4000, 40), make_metric("cosine")
    start = metric.centers_at(rows[:90], rows.dtype)
    centers = after_steps(rows, "cosine", start, Clock(limit=0), True)
    assert np.linalg.norm(centers, axis=1) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_merges_whose_cost_overflows_are_passed_over_in_silence():
    random = np.random.default_rng(0)
    groups = random.integers(80, size=1500)
    X = np.sign(random.normal(size=(80, 520)))[groups] * 9e149 + 1e146 * noise(1500, 520)
    fit = kf.kmeans(X, 100, sample_weight=np.full(1500, 1e6), random_state=0)
    assert len(set(zip(fit.labels, groups, strict=True))) == 100  # No cluster mixes two groups.
