"""scikit-learn's k-means interface. Nothing in scikit-learn itself is patched."""

from kmeans_fast._base.errors import import_extra

import_extra("sklearn", "sklearn")

from kmeans_fast.sklearn._functions import k_means, kmeans_plusplus  # noqa: E402
from kmeans_fast.sklearn._kmeans import KMeans  # noqa: E402
from kmeans_fast.sklearn._minibatch import MiniBatchKMeans  # noqa: E402

__all__ = ["KMeans", "MiniBatchKMeans", "k_means", "kmeans_plusplus"]
