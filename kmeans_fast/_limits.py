"""The `size_min` and `size_max` options."""

from typing import Any

from kmeans_fast._source import Source


def limit_sizes(source: Source, k: int, size_min: Any, size_max: Any) -> Source:
    """The same rows, with an assigner that keeps every cluster within its limits."""
    raise NotImplementedError
