"""A pytest plugin that runs scikit-learn's own k-means tests, where they are installed, on our
classes:

    pytest -p tests.sklearn_swap --pyargs sklearn.cluster.tests.test_k_means
"""

import pytest

import kmeans_fast as kf

# These use scikit-learn's private functions or attributes, and so say nothing of our classes.
PRIVATE = {
    "test_euclidean_distance",
    "test_inertia",
    "test_is_same_clustering",
    "test_kmeans_blas_limited_in_openmp_loop",
    "test_kmeans_tol_scaled_by_mean_feature_variance",
    "test_minibatch_reassign",
    "test_minibatch_update_consistency",
    "test_relocate_empty_clusters",
    "test_sample_weight_init",
    "test_sample_weight_zero",
}
# Each stands in docs/from-scikit-learn.md.
DELIBERATE = {
    "test_kmeans_plusplus_sparse_int64_indices": "64-bit indices work, so they are not refused",
    "test_warning_elkan_1_cluster": "algorithm changes nothing, so there is nothing to warn of",
}


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    import sklearn.cluster

    with pytest.MonkeyPatch.context() as patch:
        for name in kf.sklearn.__all__:
            patch.setattr(sklearn.cluster, name, getattr(kf.sklearn, name))
        return (yield)


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.originalname not in PRIVATE]
    for item in items:
        assert item.module.KMeans is kf.KMeans
        if reason := DELIBERATE.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
