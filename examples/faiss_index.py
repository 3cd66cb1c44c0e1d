"""Train a faiss IVF-PQ index with kmeans-fast: its coarse quantizer, and each PQ codebook."""

import faiss
import numpy as np

import kmeans_fast as kf

ROWS_PER_CENTER = 256  # faiss also trains on at most this many rows for each center.


def empty_index(d, n_lists, n_parts, bits=8):
    return faiss.IndexIVFPQ(faiss.IndexFlatL2(d), d, n_lists, n_parts, bits)


def train(index, X, seed=0, coarse_iterations=10, codebook_iterations=25):
    """Train the index on X. Call this in place of `index.train(X)`.

    It starts from random rows, as faiss does. That puts more centers where rows are dense than
    the default search would, which raises the inertia but can give better recall.
    """
    pq, random = index.pq, np.random.default_rng(seed)
    coarse = kf.kmeans(
        X, index.nlist, init="random", max_iter=coarse_iterations, random_state=random
    )
    index.quantizer.add(coarse.centers)

    # Each codebook encodes a few columns of the residuals: the rows minus their coarse centers.
    rows = random.permutation(len(X))[: ROWS_PER_CENTER * pq.ksub]
    rows.sort()
    centers, labels = coarse.centers, coarse.labels[rows]
    codebooks = []
    for first in range(0, index.d, pq.dsub):
        part = slice(first, first + pq.dsub)
        residuals = X[rows, part] - centers[labels, part]
        fit = kf.kmeans(
            residuals, pq.ksub, init="random", max_iter=codebook_iterations, random_state=random
        )
        codebooks.append(fit.centers)
    faiss.copy_array_to_vector(np.ravel(codebooks), pq.centroids)
    index.is_trained = True
    index.precompute_table()


def recall(index, X, queries, n_probes=8):
    """Return the share of the queries whose nearest row is among the index's first ten results."""
    index.nprobe = n_probes
    return (index.search(queries, 10)[1] == faiss.knn(queries, X, 1)[1]).any(axis=1).mean()


if __name__ == "__main__":
    vectors = np.random.default_rng(0).standard_normal((10_500, 16), np.float32)
    X, queries = vectors[500:], vectors[:500]
    index = empty_index(16, n_lists=32, n_parts=4)
    train(index, X)
    index.add(X)
    print(f"recall at 10: {recall(index, X, queries):.3f}")
