"""The metrics. Each says what a row costs at a center, and where a cluster's center goes."""

from kmeans_fast._base.types import Floats
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.built_in import BUILT_IN, MetricName, built_in_metric
from kmeans_fast._metrics.custom import FunctionMetric, Metric, NamedMetric


def make_metric(given: MetricName | Metric, scale: Floats | None = None) -> BaseMetric:
    """Return the metric that the `metric` option stands for, on columns divided by `scale`."""
    if isinstance(given, str):
        return built_in_metric("metric", given)(str(given), scale)
    if not isinstance(given, Metric):
        names = ", ".join(map(repr, BUILT_IN))
        hint = ". For a function, pass kf.Metric(function)" if callable(given) else ""
        raise TypeError(f"metric must be one of {names} or a kf.Metric, not {given!r}{hint}")
    return (NamedMetric if isinstance(given.distances, str) else FunctionMetric)(given, scale)
