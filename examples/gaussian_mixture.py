"""Initialize the means, weights and precisions of a Gaussian mixture from a k-means fit."""

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture

import kmeans_fast as kf

RIDGE = 1e-6  # Like reg_covar, this keeps the covariance of a flat cluster invertible.


def mixture_from(fit, X):
    precisions = []
    for cluster, center in enumerate(fit.centers):
        offsets = X[fit.members(cluster)] - center
        covariance = offsets.T @ offsets / len(offsets)
        precisions.append(np.linalg.inv(covariance + RIDGE * np.eye(len(center))))
    return GaussianMixture(
        fit.k,
        means_init=fit.centers,
        weights_init=fit.sizes / len(X),
        precisions_init=np.array(precisions),
    )


if __name__ == "__main__":
    X, _ = make_blobs(5000, 4, centers=12, cluster_std=np.linspace(0.3, 1.2, 12), random_state=0)
    mixture = mixture_from(kf.kmeans(X, 12, random_state=0), X).fit(X)
    print(f"{mixture.n_iter_} EM steps, to a log-likelihood of {mixture.score(X):.3f} a row")
