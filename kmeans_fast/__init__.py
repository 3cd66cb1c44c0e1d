"""Fast, exact k-means on the CPU.

Start with `kmeans`. It clusters the rows of an array, a frame, a sparse matrix or a Dask
collection. Each function and class below has its own help.

Functions
---------
kmeans
    Find k clusters, and return a `Fit`.
choose_k
    Fit a range of k, and return a `Choice` of the best.
show_config
    Print the version, the kernels in use and the default number of threads.

Classes
-------
KMeansModel
    The centers alone. It labels new rows, and can be saved.
Fit, HardClustering, Choice, Table
    The results.
Chunks
    Rows that do not fit in memory.
Metric
    A dissimilarity of your own.
KMeans, MiniBatchKMeans
    Replacements for scikit-learn's estimators. They need scikit-learn.
KMeansWarning
    The warning for a result that is valid, but probably not what was wanted.

Modules
-------
stop
    Rules that end the iterations.
scores
    Measures of how good a clustering is.
plot
    Pictures of clusters. They need Matplotlib.
sklearn
    The estimators, with scikit-learn's `k_means` and `kmeans_plusplus`.

Examples
--------
>>> import kmeans_fast as kf
>>> fit = kf.kmeans([1, 2, 10, 11], 2, init=[0, 5])
>>> fit.centers.ravel()
array([ 1.5, 10.5])
>>> fit.predict(9)
1
"""

from importlib.util import find_spec

if find_spec("kmeans_fast._core") is None:
    raise ImportError(
        f"kmeans_fast is not built in {__path__[0]}. In the folder above it, run "
        "'pip install -e .'; or, to use a copy that is installed, start Python somewhere else."
    )

from kmeans_fast import _migration, stop  # noqa: F401 (Importing it lets old pickles open.)
from kmeans_fast._base.errors import KMeansWarning
from kmeans_fast._base.pickling import unpickle
from kmeans_fast._base.table import Table
from kmeans_fast._fit import Fit
from kmeans_fast._inputs.chunks import Chunks
from kmeans_fast._kmeans import kmeans
from kmeans_fast._metrics.custom import Metric
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import choose_instruction_set, describe_machine
from kmeans_fast._results.clustering import HardClustering
lazy from kmeans_fast import plot as plot
lazy from kmeans_fast import scores
lazy from kmeans_fast import sklearn as sklearn
lazy from kmeans_fast._selection.choice import Choice
lazy from kmeans_fast._selection.choose import choose_k
lazy from kmeans_fast.sklearn import KMeans as KMeans
lazy from kmeans_fast.sklearn import MiniBatchKMeans as MiniBatchKMeans

__version__ = "0.1.0"
# The names that need an extra are left out, so that `import *` works with NumPy alone.
__all__ = [
    "Choice",
    "Chunks",
    "Fit",
    "HardClustering",
    "KMeansModel",
    "KMeansWarning",
    "Metric",
    "Table",
    "choose_k",
    "kmeans",
    "scores",
    "show_config",
    "stop",
    "unpickle",
]


def show_config() -> None:
    """Print the version, the kernels in use and the default number of threads.

    The kernels depend on the processor's instruction set. Include the output in a bug report.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.show_config()  # doctest: +ELLIPSIS
    kmeans-fast ...
    """
    print(f"kmeans-fast {__version__}\n{describe_machine()}")


def __dir__() -> list[str]:
    # `help` fetches every name, so one is listed only if the library that it needs is installed.
    extras = {"matplotlib": ["plot"], "sklearn": ["sklearn", "KMeans", "MiniBatchKMeans"]}
    usable = [name for library in extras if find_spec(library) for name in extras[library]]
    return [*__all__, *usable, "__version__"]


choose_instruction_set()
