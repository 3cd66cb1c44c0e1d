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
from kmeans_fast._clustering import HardClustering
from kmeans_fast._errors import KMeansWarning
from kmeans_fast._fit import Fit
from kmeans_fast._kmeans import kmeans
from kmeans_fast._machine import choose_instruction_set, show_config
from kmeans_fast._model import KMeansModel

if TYPE_CHECKING:
    from kmeans_fast import plot as plot
    from kmeans_fast import scores
    from kmeans_fast import sklearn as sklearn
    from kmeans_fast._choose import choose_k
    from kmeans_fast._chunks import Chunks
    from kmeans_fast._custom import Metric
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
]
# These are imported on first use, from the module named.
_LAZY = {
    "Chunks": "_chunks",
    "KMeans": "sklearn",
    "Metric": "_custom",
    "MiniBatchKMeans": "sklearn",
    "choose_k": "_choose",
    "plot": "plot",
    "scores": "scores",
    "sklearn": "sklearn",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'kmeans_fast' has no attribute {name!r}")
    module = import_module(f"kmeans_fast.{_LAZY[name]}")
    return module if name == _LAZY[name] else getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY, "__version__"})


choose_instruction_set()
