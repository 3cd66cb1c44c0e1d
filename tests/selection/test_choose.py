"""`choose_k`: the sweep, the indices and what it tells the user."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist

import kmeans_fast as kf
from kmeans_fast._base.clock import Clock
from kmeans_fast._options import Options
from kmeans_fast._search.merging import ward_merge
from kmeans_fast._selection.comparison import INDICES

any_edge = pytest.mark.filterwarnings("ignore:.*edge of the range")


def blobs(k=5, each=40):
    """All equally far apart, and in different directions."""
    return 20 * np.eye(k).repeat(each, axis=0) + np.random.default_rng(0).normal(size=(k * each, k))


def choose(X, ks=range(2, 9), *index, **options):
    return kf.choose_k(X, ks, *index, **{"random_state": 0} | options)


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_every_index_finds_clear_clusters(index, metric):
    X = blobs()
    choice = choose(X, range(1, 9), index, metric=metric)
    assert (choice.best_k, choice.index, choice.at_edge) == (5, index, False)
    assert list(choice.table)[:2] == ["k", index]
    assert choice.fit.sizes.tolist() == [40] * 5
    assert_array_equal(choice.fit.labels, choice.models[5].predict(X))


def test_the_default_finds_many_clusters_and_one_column():
    random = np.random.default_rng(1)
    grid = 10 * np.indices((7, 7)).reshape(2, -1).T.repeat(20, axis=0)
    assert choose(grid + random.normal(size=grid.shape), range(2, 60)).best_k == 49
    assert choose(10 * np.arange(4).repeat(50) + random.normal(size=200), range(2, 20)).best_k == 4


def test_the_table_holds_the_scores_of_the_models():
    X = pd.DataFrame(blobs() * [1, 10, 100, 1e3, 1e4] + 1e6, columns=list("abcde"))
    options = {"scale": "standard", "sample_weight": np.arange(200) % 3}
    choice = choose(X, range(2, 9), "silhouette", **options)
    assert choice.fit.model.columns == tuple("abcde")
    assert_allclose(choice.fit.summary()["weight"][-1], options["sample_weight"].sum())
    for row in pd.DataFrame(choice.table).itertuples():
        found = choice.models[row.k].assign(X, sample_weight=options["sample_weight"])
        assert row.inertia == pytest.approx(found.inertia)
        for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
            expected = getattr(kf.scores, name)(X, found.labels, **options)
            assert getattr(row, name) == pytest.approx(expected)


@any_edge
@pytest.mark.parametrize("seed", range(6))
def test_inertia_never_rises_even_from_poor_fits(seed):
    X = np.random.default_rng(seed).standard_cauchy(size=(80, 2))
    options = {"init": "random", "max_iter": seed % 2, "n_init": 3, "random_state": seed}
    choice = choose(X, range(1, 20), **options)
    assert (np.diff(choice.table["inertia"]) <= 0).all()
    assert_allclose(choice.table["inertia"], [m.assign(X).inertia for m in choice.models.values()])


@pytest.mark.parametrize("k", [1, 7, 29])
def test_merging_is_wards(k):
    points = np.random.default_rng(2).normal(size=(30, 3))
    source = Options().open(points)
    merged, _ = ward_merge(points, np.ones(30), k, source.metric, source.resources)
    labels = fcluster(ward(points), k, "maxclust")
    expected = [points[labels == label].mean(axis=0) for label in set(labels)]
    assert_allclose(np.sort(merged, axis=0), np.sort(expected, axis=0))


@pytest.mark.parametrize("shape", ["round", "slanting", "uniform"])
def test_the_gap_can_answer_one_cluster(shape):
    random = np.random.default_rng(3)
    X = random.random((300, 3)) if shape == "uniform" else random.normal(size=(300, 3))
    X = X + 5 * X[:, :1] if shape == "slanting" else X
    assert choose(X, range(1, 7), "gap").best_k == 1


@pytest.mark.parametrize(
    ("k", "ks", "index", "message"),
    [
        (5, range(2, 6), "elbow", "5. That is at the upper edge"),
        (5, range(2, 5), "silhouette", "4. That is at the upper edge"),
        (9, range(2, 6), "elbow", "upper edge"),
        (5, range(5, 9), "elbow", "lower edge of the range: try smaller"),
        (2, range(2, 6), "elbow", "lower edge of the range: index='gap'"),
    ],
)
def test_it_says_when_the_range_may_be_too_narrow(k, ks, index, message):
    with pytest.warns(kf.KMeansWarning, match=message) as caught:
        choice = choose(blobs(k), ks, index)
    assert [warning.filename for warning in caught] == [__file__]
    assert choice.at_edge
    assert "edge" in repr(choice)


def test_ks_in_any_order_and_with_steps():
    choice = choose(blobs(10, 20), np.array([20, 5, 10, 15, 5]))
    assert (choice.best_k, list(choice.models)) == (10, [5, 10, 15, 20])


def test_few_distinct_rows():
    X = np.repeat([0, 1, 5], 10)
    with pytest.warns(kf.KMeansWarning, match="fewer than 4 distinct rows") as caught:
        choice = choose(X)
    assert (len(caught), choice.best_k, list(choice.models)) == (1, 3, [2, 3])
    assert choose(X, [2, 3]).best_k == 3
    assert choose(np.ones(9), [1], "gap").best_k == 1
    with pytest.raises(ValueError, match="too few for every k"):
        choose(X, [4, 5])


@pytest.mark.parametrize("index", INDICES[:4])
def test_a_cluster_for_each_row_never_wins(index):
    assert choose([1, 2, 3, 21, 22, 23, 41, 42, 43], [2, 3, 4, 5, 9], index).best_k == 3


@pytest.mark.parametrize(
    "form",
    [
        sparse.csr_array,
        np.float32,
        lambda X: kf.Chunks(lambda: iter([X[:70], X[70:]])),
        da.from_array,
    ],
)
def test_other_forms_of_x(form):
    X, weights = blobs(), np.arange(200) % 4
    found, dense = (choose(x, [4, 5, 6], "silhouette", sample_weight=weights) for x in (form(X), X))
    assert found.best_k == 5
    assert found.table["silhouette"][1] == pytest.approx(dense.table["silhouette"][1])


def test_a_users_metric():
    assert choose(blobs(), metric=kf.Metric(lambda x, c: cdist(x, c, "chebyshev"))).best_k == 5


def test_size_limits_hold_and_impossible_ones_are_refused():
    X = blobs()[10:]
    choice = choose(X, range(4, 7), "silhouette", size_min=31, size_max=50)
    assert (choice.best_k, choice.fit.sizes.min()) == (5, 31)
    assert choice.fit.inertia == choice.table["inertia"][1]
    with pytest.raises(ValueError, match="size_min"):
        choose(X, range(4, 9), size_min=31)


def test_one_seed_one_table(n_threads):
    tables = [
        pd.DataFrame(choose(blobs(), range(2, 9), "silhouette", sample_size=80, n_threads=t).table)
        for t in (1, n_threads)
    ]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


@any_edge
def test_stop_rules_and_callback_reach_every_k():
    steps = []
    X = np.random.default_rng(4).random((500, 2))
    choice = choose(X, stop=lambda step: True, callback=steps.append, init="random")
    assert max(step.iteration for step in steps) == choice.fit.n_iter == 1
    assert choice.fit.stop_reason == "function"
    assert {len(step.centers) for step in steps} >= set(range(2, 9))
    with pytest.warns(kf.KMeansWarning, match="time ran out|edge") as caught:
        assert len(choose(X, stop=kf.stop.TimeLimit(0)).models) == 7
    assert "time ran out" in str(caught[0].message)


def test_one_bar_for_the_whole_sweep(monkeypatch):
    opened, open_bar = [], Clock.open_bar
    monkeypatch.setattr(Clock, "open_bar", lambda clock: opened.append(clock) or open_bar(clock))
    choose(blobs(), progress=True)
    assert len(opened) == 1
    assert "k=" in opened[0].bar.postfix


def test_it_prints_plots_and_pickles():
    choice = pickle.loads(pickle.dumps(choose(blobs(), range(1, 8), "gap")))
    assert repr(choice).startswith("Best k by gap: 5\nk ")
    assert "<td>7</td>" in choice._repr_html_()
    ax = Figure().add_subplot()
    assert choice.plot(ax) is ax
    assert_array_equal(ax.lines[0].get_xydata().T, [choice.table["k"], choice.table["gap"]])
    assert ax.get_title() == "best k = 5"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ks": 5}, TypeError, r"such as range\(2, 11\)"),
        ({"ks": [2.5]}, TypeError, "whole number"),
        ({"ks": []}, ValueError, "empty"),
        ({"ks": range(5)}, ValueError, "at least 1"),
        ({"ks": [2, 201]}, ValueError, "only 200 rows"),
        ({"ks": range(2, 10**12)}, ValueError, "only 200 rows"),
        ({"ks": [1]}, ValueError, "has no value"),
        ({"index": "bic"}, ValueError, "'elbow'"),
        ({"init": blobs()[:3]}, TypeError, "only one k"),
        ({"keep": "worst"}, ValueError, "keep"),
        ({"effort": "heroic"}, ValueError, "effort"),
        ({"X": sparse.csr_array(blobs()), "index": "gap"}, ValueError, "dense"),
        ({"X": [1, 2, np.inf, 4]}, ValueError, "infinity"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        kf.choose_k(**{"X": blobs(), "ks": [2, 3]} | options)


@any_edge
def test_one_column_is_solved_exactly_for_every_k():
    X = np.random.default_rng(5).lognormal(size=300)
    assert_allclose(choose(X).table["inertia"], [kf.kmeans(X, k).inertia for k in range(2, 9)])


@any_edge
def test_searching_improves_on_merging_alone():
    X = np.random.default_rng(6).random((300, 4))
    plain, best = (
        choose(X, **o).table["inertia"] for o in ({"init": "k-means++"}, {"effort": "best"})
    )
    assert (best <= plain * 1.001).all()
    assert best.sum() < plain.sum() * 0.995


@pytest.mark.parametrize("ks", [range(1, 5), range(2, 5)])
@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.full((20, 2), 0.1), {}, "rows of X are the same"),
        ([3] * 9 + [4], {"sample_weight": [0.3] * 9 + [0]}, "that have weight are the same"),
        (np.outer(range(9), [0, 1]), {"metric": "cosine"}, "have one direction"),
    ],
)
def test_constant_rows(ks, X, options, message):
    with pytest.raises(ValueError, match=f"{message}, so there is one cluster"):
        kf.choose_k(X, ks, **options)


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(
    ("metric", "unit", "copies"),
    [("euclidean", 2.0**488, 1e9), ("manhattan", 2.0**493, 1e9), ("euclidean", 2.0**482, 1e12)],
)
def test_heavy_weights_on_huge_rows(index, metric, unit, copies):
    X, weights = blobs(3), copies * (1 + np.arange(120) % 3)
    huge, plain = (
        pd.DataFrame(choose(x, [2, 3, 4], index, metric=metric, sample_weight=weights).table)
        for x in (X * unit, X)
    )
    plain["inertia"] *= unit ** (2 if metric == "euclidean" else 1)
    pd.testing.assert_frame_equal(huge, plain, rtol=1e-9)


@pytest.mark.parametrize("index", ["elbow", "silhouette"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_inertia_that_overflows_is_a_clear_error(index, form):
    with pytest.raises(ValueError, match="the inertia overflows"):
        choose(form(blobs() * 4e148), range(2, 9), index, sample_weight=np.full(200, 1e9))


def test_a_heavy_weight_is_that_many_copies():
    X, weights = blobs(), np.full(200, 1e12)
    table, plain = choose(X, sample_weight=weights).table, choose(X).table
    assert table["inertia"][3] == pytest.approx(1e12 * plain["inertia"][3])
    ratio = table["calinski_harabasz"][3] / plain["calinski_harabasz"][3]
    assert ratio == pytest.approx((200e12 - 5) / (200 - 5))
