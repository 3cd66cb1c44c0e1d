"""`MiniBatchKMeans` on streams. What it shares with `KMeans` is in test_sklearn.py."""

import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import kmeans_fast as kf


def sorted_blobs(k, size, seed=0, d=2):
    """On a shuffled grid, 20 spreads apart."""
    random = np.random.default_rng(seed)
    places = random.permutation(k)
    centers = np.zeros((k, d))
    centers[:, :2] = 20 * np.column_stack([1 + places % 5, 1 + places // 5])
    return centers.repeat(size, axis=0) + random.normal(size=(k * size, d)), centers


def feed(model, X, size):
    for first in range(0, X.shape[0], size):
        model.partial_fit(X[first : first + size])
    return model


def assert_finds(model, centers):
    assert sorted(model.predict(centers)) == list(range(len(centers)))
    assert model.transform(centers).min(axis=1).max() < 2


@pytest.mark.parametrize(
    ("k", "size", "batch"),
    [(2, 300, 1), (6, 100, 1), (10, 200, 7), (25, 400, 100), (25, 100, 330), (20, 100, 1500)],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_sorted_stream_finds_every_cluster(k, size, batch, seed):
    X, centers = sorted_blobs(k, size, seed)
    assert_finds(feed(kf.MiniBatchKMeans(k, random_state=seed), X, batch), centers)


@pytest.mark.parametrize("batch", [1, 3, 50])
def test_a_shuffled_stream_finds_every_cluster(batch):
    X, centers = sorted_blobs(10, 60)
    X = np.random.default_rng(0).permutation(X)
    assert_finds(feed(kf.MiniBatchKMeans(10, random_state=0), X, batch), centers)


def test_a_sorted_stream_of_sparse_rows_or_of_directions():
    X, centers = sorted_blobs(8, 100, d=5)
    assert_finds(feed(kf.MiniBatchKMeans(8, random_state=0), sparse.csr_array(X), 30), centers)
    X = 30 * np.eye(6).repeat(100, axis=0) + np.random.default_rng(0).normal(size=(600, 6))
    model = feed(kf.MiniBatchKMeans(6, metric="cosine", random_state=0), X, 30)
    assert sorted(model.predict(np.eye(6))) == list(range(6))


@pytest.mark.parametrize("init", ["k-means++", "random", "uniform", "auto"])
def test_a_first_batch_may_have_fewer_rows_than_clusters(init):
    X = sorted_blobs(5, 1)[0]
    model = kf.MiniBatchKMeans(5, init=init, random_state=0).partial_fit(X[:2])
    assert model.cluster_centers_.shape == (5, 2)
    assert model.inertia_ == pytest.approx(0)
    assert_allclose(model.partial_fit(X[2:]).transform(X).min(axis=1), 0, atol=1e-12)


def test_it_resumes_exactly_after_pickling_and_does_not_grow():
    X = sorted_blobs(8, 200)[0].astype(np.float32)
    whole = feed(kf.MiniBatchKMeans(8, random_state=0), X, 50)
    resumed, sizes = kf.MiniBatchKMeans(8, random_state=0), []
    for batch in np.split(X, 32):
        sizes.append(len(saved := pickle.dumps(resumed.partial_fit(batch))))
        resumed = pickle.loads(saved)
    assert_array_equal(resumed.cluster_centers_, whole.cluster_centers_)
    assert resumed.inertia_ == whole.inertia_
    assert max(sizes) < 1.05 * sizes[0]


def test_labels_are_those_of_the_batch_as_it_was_passed():
    X = sorted_blobs(4, 30)[0]
    buffer, weights = X.copy(), np.full(len(X), 2.0)
    model = kf.MiniBatchKMeans(4, random_state=0).partial_fit(buffer, sample_weight=weights)
    buffer[:], weights[:] = 0, 0
    assert_array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(-2 * model.score(X))
    assert not hasattr(kf.MiniBatchKMeans(4, compute_labels=False).partial_fit(X), "labels_")


def test_a_bad_or_weightless_batch_leaves_no_trace():
    X = sorted_blobs(3, 50)[0]
    model, clean = (kf.MiniBatchKMeans(3, random_state=0).partial_fit(X) for _ in range(2))
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.vstack([X, [np.nan, 0]]))
    model.partial_fit(X + 1000, sample_weight=0)
    assert_array_equal(model.partial_fit(X).cluster_centers_, clean.partial_fit(X).cluster_centers_)


def test_it_carries_on_from_edited_centers_and_across_kinds_of_batch():
    X, centers = sorted_blobs(3, 50)
    model = kf.MiniBatchKMeans(3, init=centers).partial_fit(X)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    for batch in X, sparse.csr_array(X), X.astype(np.float32), X.round().astype(int):
        assert_allclose(model.partial_fit(batch).cluster_centers_, centers[::-1], atol=0.5)


def test_whole_weights_act_as_repeated_rows():
    X, centers = sorted_blobs(3, 20)
    counts = np.arange(len(X)) % 4
    weighted, repeated = (kf.MiniBatchKMeans(3, init=centers) for _ in range(2))
    for shift in range(3):
        weighted.partial_fit(X + shift / 2, sample_weight=counts)
        repeated.partial_fit(X.repeat(counts, axis=0) + shift / 2)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


def test_a_ratio_of_zero_moves_no_center_to_a_new_cluster():
    X, centers = sorted_blobs(3, 50)
    start = np.vstack([centers[0], [-500, 0], [-600, 0]])
    model = feed(kf.MiniBatchKMeans(3, init=start, reassignment_ratio=0), X, 25)
    assert_array_equal(model.cluster_centers_[1:], start[1:])


def test_the_ratio_may_be_changed_between_batches():
    X, centers = sorted_blobs(3, 50)
    model = kf.MiniBatchKMeans(3, reassignment_ratio=0, random_state=0).partial_fit(X[:25])
    assert_finds(feed(model.set_params(reassignment_ratio=0.01), X[25:], 25), centers)


def test_threads_do_not_change_the_result(fine_grain):
    X = np.random.default_rng(0).normal(size=(3000, 5))
    one, three = (kf.MiniBatchKMeans(20, random_state=0, n_threads=n, max_iter=2) for n in (1, 3))
    assert_array_equal(one.fit(X).cluster_centers_, three.fit(X).cluster_centers_)


@pytest.mark.parametrize(("distance", "moves"), [(3, True), (300, False)])
def test_a_starved_center_moves_unless_it_is_well_apart(distance, moves):
    X = np.random.default_rng(0).uniform(-1, 1, size=(6000, 2))
    X[:3] = outlier = [distance, 0]
    model = feed(kf.MiniBatchKMeans(2, init=[[0, 0], outlier], random_state=0), X, 200)
    assert (np.abs(model.cluster_centers_).max() < 1) == moves


CORNERS = np.array([[10.0, 10], [20, 10], [10, 20], [20, 20]])
any_storage = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])


def corners(n, seed=0):
    random = np.random.default_rng(seed)
    return CORNERS[random.integers(4, size=n)] + random.normal(size=(n, 2))


def stream(k, seed=0, **options):
    return kf.MiniBatchKMeans(k, random_state=seed, **options)


def excess(model, X, centers):
    return -model.score(X) / kf.KMeansModel(centers).assign(X).inertia


@any_storage
@pytest.mark.parametrize("batch", [1, 10, 100])
@pytest.mark.parametrize("strays", [[40], [120, 121], [1e3], [1e6, -1e6], [60] * 5])
def test_strays_leave_settled_clusters_alone(strays, batch, store):
    X = corners(2200)
    spoilt = X.copy()
    spoilt[2000 : 2000 + len(strays), 0] = strays
    model = feed(feed(stream(4), store(X[:2000]), 500), store(spoilt[2000:]), batch)
    assert excess(model, X, CORNERS) < 1.02


@pytest.mark.parametrize(("place", "count"), [(0, 1), (3, 1), (15, 1), (200, 5)])
@pytest.mark.parametrize("seed", range(3))
def test_a_center_that_early_strays_took_returns(place, count, seed):
    X = corners(12_000, seed)
    spoilt = X.copy()
    spoilt[place : place + count, 0] = 100
    assert excess(feed(stream(4, seed), spoilt, 10), X, CORNERS) < 1.05


SCATTERED = [[9999, 9999], [-9999, 5000], [0, -20_000], [30_000, -9999], [-7000, -7000]]


@any_storage
@pytest.mark.parametrize("init", ["k-means++", "random", CORNERS])
@pytest.mark.parametrize("place", [7, 3007])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_strays_end_alike_in_the_first_batch_and_in_a_later_one(count, place, init, store):
    X = corners(20_000)
    spoilt = X.copy()
    spoilt[place : place + count] = SCATTERED[:count]
    assert excess(feed(stream(4, init=init), store(spoilt), 1000), X, CORNERS) < 1.02


def test_a_held_stray_is_not_released_while_it_would_drag_a_center():
    X, model = corners(100_000), stream(4)
    spoilt = X.copy()
    spoilt[1007] = 9999
    for batch in np.split(spoilt, 100):
        assert excess(model.partial_fit(batch), X[:2000], CORNERS) < 1.05


def test_a_demoted_row_still_counts_as_evidence():
    X = corners(4000)
    X[[7, 3500, 3501]] = 9999
    assert feed(stream(5), X, 1000).transform([[9999, 9999]]).min() < 1


@pytest.mark.parametrize(("k", "batch"), [(15, 100), (30, 20), (30, 256)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_a_stream_sorted_by_a_column_finds_every_cluster(k, batch, weighted, seed):
    random = np.random.default_rng(3)
    centers = 4 * random.normal(size=(k, 16))
    X = centers.repeat(200, axis=0) + random.normal(size=(200 * k, 16))
    X, model = X[X[:, 0].argsort()], stream(k, seed)
    for rows in np.array_split(X, len(X) // batch):
        model.partial_fit(rows, sample_weight=random.random(len(rows)) if weighted else None)
    assert excess(model, X, centers) < 1.1


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("tail", ["student", "lognormal"])
def test_heavy_tails(tail, seed, d):
    random = np.random.default_rng(seed)
    centers, size = (CORNERS if d == 2 else 14 * np.eye(4, d)), (3000, d)
    noise = random.standard_t(2.5, size) if tail == "student" else random.lognormal(size=size)
    X = centers[random.integers(4, size=3000)] + noise - noise.mean()
    assert excess(feed(stream(4, seed).partial_fit(X[:200]), X[200:], 10), X, centers) < 1.05


@pytest.mark.parametrize("batch", [1, 10, 64])
def test_strays_do_not_hide_later_clusters(batch):
    X, centers = sorted_blobs(6, 150)
    X[[320, 500], 0] = 1e6, -1e6
    assert_finds(feed(stream(6), X, batch), centers)


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("seed", range(3))
def test_a_sorted_stream_of_close_and_unequal_clusters(d, seed):
    random = np.random.default_rng(seed)
    centers = 0.45 * sorted_blobs(8, 1, seed, d)[1]
    X = centers.repeat(random.choice([60, 150, 400], 8), axis=0)
    assert_finds(feed(stream(8, seed), X + random.normal(size=X.shape), 10), centers)


def test_a_heavy_row_is_as_much_evidence_as_its_copies():
    model = stream(4).partial_fit(corners(2000))
    model.partial_fit([[90, 90]], sample_weight=500)
    assert model.transform([[90, 90]]).min() == 0


def test_a_cluster_that_gets_no_center_counts_in_its_neighbor():
    random = np.random.default_rng(0)
    X = np.repeat([0.0, 1000, 1030], 300)[:, None] + random.normal(size=(900, 1))
    model = stream(2, init=[[0], [1000]]).partial_fit(X[:600]).partial_fit(X[600:])
    assert_allclose(model.cluster_centers_, [[0], [1015]], atol=4)


def test_threads_do_not_change_a_sorted_stream(fine_grain):
    X = sorted_blobs(12, 200)[0]
    one, three = (feed(stream(12, n_threads=n), X, 330).cluster_centers_ for n in (1, 3))
    assert_array_equal(one, three)


@any_storage
@pytest.mark.parametrize("mode", ["r", "r+", "buffers"])
@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": "standard"}])
def test_it_resumes_from_borrowed_arrays_and_leaves_them_alone(options, mode, store, tmp_path):
    X, path = store(sorted_blobs(5, 60)[0]), tmp_path / "model.pkl"
    model = feed(stream(5, **options), X[:122], 20)
    joblib.dump(model, path)
    saved, buffers = path.read_bytes(), []
    if mode == "buffers":
        head = pickle.dumps(model, 5, buffer_callback=buffers.append)
        resumed = pickle.loads(head, buffers=[bytes(buffer.raw()) for buffer in buffers])
    else:
        resumed = joblib.load(path, mmap_mode=mode)
    for rest in X[100:120], X[122:]:
        assert_array_equal(*(feed(each, rest, 20).cluster_centers_ for each in (resumed, model)))
    assert path.read_bytes() == saved


@any_storage
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [1e3, 1e9, 1e150])
def test_huge_rows_and_weights(weight, store):
    X, centers = sorted_blobs(4, 100)
    model, weights = stream(4), np.where(np.arange(50) % 2, weight, 1)
    for batch in np.split(X * 1e148, 8):
        model = pickle.loads(pickle.dumps(model.partial_fit(store(batch), sample_weight=weights)))
    assert_allclose(
        kf.KMeansModel(model.cluster_centers_ / 1e148).assign(centers).inertia, 0, atol=1
    )
    if weight < 1e150:
        costs = model.transform(batch).min(axis=1) ** 2
        assert model.inertia_ == pytest.approx(costs @ weights)
    else:
        with pytest.raises(ValueError, match="inertia overflows"):
            _ = model.inertia_
    assert np.isfinite(model.partial_fit(store(batch)).inertia_)


@any_storage
@pytest.mark.parametrize(("first", "constant"), [(1, 0), (2, 0), (300, 300)])
def test_a_poor_first_batch_does_not_fix_the_scale(first, constant, store):
    X = corners(3000)
    X[:constant, 1] = 10
    units = np.array([1e-3, 1e4])
    model = stream(4, scale="standard").partial_fit(store(X[:first] * units))
    feed(model, store(X[first:] * units), 10)
    assert_allclose(model.model_.scale / units, 5, rtol=0.25)
    assert_allclose(model.cluster_centers_[model.predict(CORNERS * units)] / units, CORNERS, atol=1)


def test_a_large_first_batch_fixes_the_scale():
    X = corners(1000)
    model = stream(4, scale="standard").partial_fit(X[:500]).partial_fit(2 * X[500:])
    assert_allclose(model.model_.scale, X[:500].std(axis=0))


def test_float32_centers_widen_for_float64_rows():
    model = stream(2).partial_fit(np.float32([[0], [0]]))
    assert model.cluster_centers_.dtype == np.float32
    assert model.partial_fit([[1e100]]).cluster_centers_.tolist() == [[0], [1e100]]


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1e8), (np.float64, 1e6)])
def test_a_running_scale_does_not_blow_up_rounding(dtype, size):
    X = corners(600)
    shares = np.random.default_rng(0).dirichlet(np.ones(5), 600).astype(np.float32)
    rows = np.column_stack([X, (shares * np.float32(size)).sum(axis=1)]).astype(dtype)
    model = feed(stream(4, scale="standard").partial_fit(rows[:1]), rows[1:], 20)
    assert kf.KMeansModel(model.cluster_centers_[:, :2]).assign(CORNERS).distances.max() < 1


def test_a_new_cluster_takes_over_a_strays_center():
    X = np.random.default_rng(0).normal(size=(601, 2))
    X[0], X[201:401, 0], X[401:, 1] = [0, 40], X[201:401, 0] + 12, X[401:, 1] + 12
    model = stream(3, init=[[0, 40], [0, 0], [12, 0]]).partial_fit(X[:401])
    assert_finds(feed(model, X[401:], 10), np.array([[0, 12], [0, 0], [12, 0]]))


def test_a_sorted_stream_under_a_standard_scale():
    X, centers = sorted_blobs(10, 100)
    model = feed(stream(10, scale="standard"), X, 20)
    assert sorted(model.predict(centers)) == list(range(10))


@any_storage
@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"scale": "standard"}])
def test_a_refused_batch_changes_neither_the_scale_nor_the_type(options, store):
    model = stream(2, **options).partial_fit(store(corners(5).astype(np.float32)))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(store(np.array([[1, 2], [np.inf, 0]])))
    assert pickle.dumps(model) == before
