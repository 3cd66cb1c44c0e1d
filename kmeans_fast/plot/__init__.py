"""Pictures of clusters, drawn with Matplotlib.

Each function takes `ax=`, returns its axes and never calls `show`. A cluster has the same colour
in all of them, which `colors` gives.
"""

from kmeans_fast._base.errors import import_extra

import_extra("matplotlib", "plot")

from kmeans_fast.plot._canvas import colors  # noqa: E402
from kmeans_fast.plot._diagnostics import convergence, silhouette  # noqa: E402
from kmeans_fast.plot._maps import boundaries, scatter, steps  # noqa: E402
from kmeans_fast.plot._radar import radar  # noqa: E402

__all__ = ["boundaries", "colors", "convergence", "radar", "scatter", "silhouette", "steps"]
