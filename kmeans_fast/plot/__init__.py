"""Pictures of clusters, drawn with Matplotlib. They need the `plot` extra.

Each function that draws takes `ax=`, returns its axes and never calls `show`. A cluster has the
same color in every picture, which `colors` gives. Every row counts once, whatever its weight.
"""

from kmeans_fast._base.errors import import_extra

import_extra("matplotlib", "plot")

from kmeans_fast.plot._canvas import colors  # noqa: E402
from kmeans_fast.plot._diagnostics import convergence, silhouette  # noqa: E402
from kmeans_fast.plot._maps import boundaries, scatter, steps  # noqa: E402
from kmeans_fast.plot._radar import radar  # noqa: E402

__all__ = ["boundaries", "colors", "convergence", "radar", "scatter", "silhouette", "steps"]
