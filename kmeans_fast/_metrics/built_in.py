"""The list of the metrics that have a name."""

from typing import Literal

from kmeans_fast._base.errors import one_of
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.cosine import Cosine
from kmeans_fast._metrics.euclidean import Euclidean
from kmeans_fast._metrics.manhattan import Manhattan

MetricName = Literal["euclidean", "cosine", "manhattan"]
BUILT_IN: dict[str, type[BaseMetric]] = {
    "euclidean": Euclidean,
    "cosine": Cosine,
    "manhattan": Manhattan,
}


def built_in_metric(option: str, name: str) -> type[BaseMetric]:
    return BUILT_IN[one_of(option, name, tuple(BUILT_IN))]
