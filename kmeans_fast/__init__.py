"""Fast, exact k-means on the CPU.

>>> import kmeans_fast as kf
>>> kf.kmeans([1, 2, 10, 11], 2, init=[0, 5]).centers.ravel()
array([ 1.5, 10.5])
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if find_spec("kmeans_fast._core") is None:
    raise ImportError(
        f"kmeans_fast is not built in {__path__[0]}. In the folder above it, run "
        "'pip install -e .'; or, to use a copy that is installed, start Python somewhere else."
    )

from kmeans_fast import stop
from kmeans_fast._base.errors import KMeansWarning
from kmeans_fast._base.pickling import unpickle
from kmeans_fast._fit import Fit
from kmeans_fast._inputs.chunks import Chunks
from kmeans_fast._kmeans import kmeans
from kmeans_fast._metrics.custom import Metric
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import choose_instruction_set, describe_machine
from kmeans_fast._results.clustering import HardClustering

if TYPE_CHECKING:
    from kmeans_fast import plot as plot
    from kmeans_fast import scores
    from kmeans_fast import sklearn as sklearn
    from kmeans_fast._selection.choose import choose_k
    from kmeans_fast.sklearn import KMeans as KMeans
    from kmeans_fast.sklearn import MiniBatchKMeans as MiniBatchKMeans

__version__ = "0.1.0"
# Without the names that need an extra, so that `import *` works with NumPy alone.
__all__ = [
    "Chunks",
    "Fit",
    "HardClustering",
    "KMeansModel",
    "KMeansWarning",
    "Metric",
    "choose_k",
    "kmeans",
    "scores",
    "show_config",
    "stop",
    "unpickle",
]
# These are imported on first use, from the module named.
_LAZY = {
    "KMeans": "sklearn",
    "MiniBatchKMeans": "sklearn",
    "choose_k": "_selection.choose",
    "plot": "plot",
    "scores": "scores",
    "sklearn": "sklearn",
}


def show_config() -> None:
    """Print the version, the kernels in use and the default number of threads."""
    print(f"kmeans-fast {__version__}\n{describe_machine()}")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'kmeans_fast' has no attribute {name!r}")
    module = import_module(f"kmeans_fast.{_LAZY[name]}")
    return module if name == _LAZY[name] else getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY, "__version__"})


choose_instruction_set()
