"""`KMeans` and the two functions, held to scikit-learn's own."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import kmeans_fast as kf

X = make_blobs(400, 4, centers=7, cluster_std=3, random_state=0)[0] + 50
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))
FRAME = pd.DataFrame(X, columns=list("abcd"))
both = pytest.mark.parametrize("Estimator", [kf.KMeans, kf.MiniBatchKMeans])


def near_the_mean(X, k, random_state):
    return random_state.normal(size=(k, X.shape[1]))


def assert_same_as_theirs(X, weights=None, **parameters):
    ours = kf.KMeans(**parameters).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(**parameters).fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    return ours, theirs


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("init", ["k-means++", "random", near_the_mean])
def test_a_seed_gives_their_result(init, weights):
    for seed, tol in enumerate([0, 1e-4, 1e-3, 1e-2, 0.1, 1, 100]):
        assert_same_as_theirs(
            X, weights, n_clusters=4, init=init, n_init=1 + seed % 3, tol=tol, random_state=seed
        )


@pytest.mark.parametrize("tol", [0, 0.01, 10])
@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_iterations_are_counted_as_theirs_when_the_first_settles(max_iter, tol):
    apart = make_blobs(60, centers=3, cluster_std=0.1, random_state=1)[0]
    assert_same_as_theirs(apart, n_clusters=3, max_iter=max_iter, tol=tol, random_state=0)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_tolerance_is_relative_to_the_unweighted_variance(form, weights):
    def centers_after(n):
        return kf.kmeans(X, 5, init=X[:5], sample_weight=weights, max_iter=n).centers

    edge = np.square(centers_after(2) - centers_after(1)).sum() / X.var(axis=0).mean()
    for factor, stops in (1.000001, True), (0.999999, False):
        fitted = kf.KMeans(5, init=X[:5], tol=edge * factor).fit(form(X), sample_weight=weights)
        assert (fitted.n_iter_ == 2) == stops


def test_sparse_rows_and_the_methods_give_their_result():
    rows = sparse.csr_array(np.where(X > 50, X - 50, 0))
    ours, theirs = assert_same_as_theirs(rows, 2.5, n_clusters=5, random_state=3)
    assert_allclose(ours.transform(rows), theirs.transform(rows), atol=1e-6)
    assert ours.score(rows, sample_weight=2) == pytest.approx(theirs.score(rows, sample_weight=2))


def test_a_shared_random_state_is_left_where_they_leave_it():
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    for init in "k-means++", "random":
        kf.KMeans(init=init, random_state=ours).fit(X)
        sklearn.cluster.KMeans(init=init, random_state=theirs).fit(X)
    assert ours.random() == theirs.random()


@pytest.mark.parametrize("trials", [None, 1, 32])
def test_the_functions_give_their_result(trials):
    options = {"sample_weight": WEIGHTS, "random_state": 1}
    for name, more in (
        ("kmeans_plusplus", {"n_local_trials": trials}),
        ("k_means", {"return_n_iter": True}),
    ):
        ours = getattr(kf.sklearn, name)(X, 9, **options, **more)
        theirs = getattr(sklearn.cluster, name)(X, 9, **options, **more)
        for our, their in zip(ours, theirs, strict=True):
            assert_allclose(our, their)


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans", "kmeans_plusplus"])
def test_parameters_have_their_defaults(name):
    ours = inspect.signature(getattr(kf.sklearn, name)).parameters
    for theirs in inspect.signature(getattr(sklearn.cluster, name)).parameters.values():
        assert (ours[theirs.name].default, ours[theirs.name].kind) == (theirs.default, theirs.kind)


def test_every_option_of_kmeans_is_a_parameter():
    options = set(inspect.signature(kf.kmeans).parameters) - {"X", "k", "sample_weight"}
    assert options <= set(kf.KMeans().get_params())


@both
def test_check_estimator(Estimator):
    as_for_theirs = {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeating rows changes the draws"
        for kind in ("dense", "sparse")
    }
    estimator = Estimator(n_clusters=2, n_init=2, max_iter=5)
    check_estimator(estimator, expected_failed_checks=as_for_theirs, on_skip=None)


def test_their_own_tests_pass_on_our_classes():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.sklearn_swap", "--pyargs"]
    done = subprocess.run(
        [*command, "sklearn.cluster.tests.test_k_means", "-p", "no:cacheprovider", "--tb=short"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@both
def test_the_methods_follow_changed_centers(Estimator):
    fitted = Estimator(3, random_state=0).fit(X)
    fitted.cluster_centers_[[0, 2]] = fitted.cluster_centers_[[2, 0]]
    assert_array_equal(fitted.predict(X), 2 - fitted.labels_)
    fitted.cluster_centers_ = X[:5]
    assert_array_equal(fitted.predict(X[:5]), range(5))
    assert fitted.score(X[:5]) == 0
    assert len(fitted.get_feature_names_out()) == fitted.transform(X).shape[1] == 5

    unfitted = Estimator(5)
    with pytest.raises(NotFittedError):
        unfitted.predict(X)
    unfitted.cluster_centers_ = X[:5]
    assert_array_equal(unfitted.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"init": "auto", "effort": "fast"},
        {"init": "uniform", "n_init": 3, "keep": "most_common"},
        {"metric": "cosine"},
        {"metric": "manhattan"},
        {"scale": "standard"},
        {"size_min": 100, "size_max": 100},
        {"stop": lambda step: step.iteration == 2},
    ],
    ids=lambda options: "-".join(options),
)
def test_our_options_mean_what_they_mean_to_kmeans(options):
    options = {"init": "k-means++", **options}
    fitted = kf.KMeans(4, tol=0, random_state=0, **options).fit(X)
    fit = kf.kmeans(X, 4, random_state=np.random.RandomState(0), **options)
    assert_array_equal(fitted.cluster_centers_, fit.centers)
    assert_array_equal(fitted.labels_, fit.labels)
    assert_array_equal(fitted.predict(X), fit.predict(X))
    assert_array_equal(fitted.transform(X), fit.model.transform(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_the_tolerance_is_measured_after_scaling(metric):
    scale = np.array([1, 1024, 2**-10, 4])
    options = {"metric": metric, "tol": 0.02, "init": "random", "n_init": 1, "random_state": 0}
    scaled = kf.KMeans(scale=scale, **options).fit((X - 50) * scale)
    plain = kf.KMeans(**options).fit(X - 50)
    assert scaled.n_iter_ == plain.n_iter_ < plain.set_params(tol=0).fit(X - 50).n_iter_


@both
def test_a_model_as_the_start_brings_its_metric(Estimator):
    model = kf.kmeans(FRAME, 3, metric="cosine", scale="standard", random_state=0).model
    kept = pickle.loads(pickle.dumps(Estimator(3, init=model).fit(FRAME))).model_
    assert (kept.metric, kept.columns) == ("cosine", tuple("abcd"))
    assert_array_equal(kept.scale, model.scale)
    with pytest.raises(ValueError, match="the model in init has"):
        Estimator(3, init=model).fit(FRAME[list("dcba")])


@both
def test_bad_values_are_refused_with_their_place(Estimator):
    holed = FRAME.copy()
    holed.loc[7, "c"] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 7: 1 in column 'c'"):
        Estimator().fit(holed)
    with pytest.raises(ValueError, match="masked"):
        Estimator().fit(np.ma.masked_invalid(holed.to_numpy()))
    with pytest.raises(ValueError, match="negative"):
        Estimator().fit(X, sample_weight=-WEIGHTS)


@both
def test_too_few_distinct_rows_give_one_warning_at_the_callers_line(Estimator):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)") as caught:
        Estimator(3).fit([[0.0], [1.0]] * 5)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "options",
    [{"metric": "manhattan"}, {"size_min": [1, 1]}, {"init": kf.KMeansModel(X[:2], "manhattan")}],
)
def test_the_tags_say_when_sparse_rows_are_refused(options):
    assert not get_tags(kf.KMeans(2, **options)).input_tags.sparse
    with pytest.raises(ValueError, match="sparse input"):
        kf.KMeans(2, **options).fit(sparse.csr_array(X))


@both
def test_counts_may_be_narrow_integers(Estimator):
    counts = {"n_clusters": 100, "max_iter": 100}
    counts |= {"batch_size": 100} if Estimator is kf.MiniBatchKMeans else {}
    narrow = Estimator(random_state=0, **{name: np.int8(n) for name, n in counts.items()}).fit(X)
    assert narrow.inertia_ == Estimator(random_state=0, **counts).fit(X).inertia_


def test_a_pipeline_routes_weights_and_names_its_output():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            kf.KMeans(2, random_state=0).set_fit_request(sample_weight=True),
        ).set_output(transform="pandas")
        distances = pipeline.fit_transform(FRAME, sample_weight=WEIGHTS)
    alone = kf.KMeans(2, random_state=0)
    expected = alone.fit_transform(StandardScaler().fit_transform(X), sample_weight=WEIGHTS)
    assert list(distances.columns) == ["kmeans0", "kmeans1"]
    assert_allclose(distances, expected)


def test_a_grid_search_shares_out_the_cores():
    from joblib import cpu_count

    def threads(estimator, X):
        from kmeans_fast._native.machine import thread_count

        return thread_count(estimator.n_threads)

    search = GridSearchCV(kf.KMeans(), {"n_clusters": [2, 3]}, scoring=threads, cv=2, n_jobs=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("OMP_NUM_THREADS", raising=False)  # joblib would pass it on
        counts = search.fit(X).cv_results_["mean_test_score"]
    assert (counts <= max(1, cpu_count() // 2)).all()


def test_transform_in_float32_refuses_nan():
    X = np.random.default_rng(0).random((50, 3), np.float32)
    estimator = kf.KMeans(3, random_state=0).fit(X)
    X[20, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        estimator.transform(X)
