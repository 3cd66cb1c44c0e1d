"""Fast, exact k-means on the CPU.

>>> import kmeans_fast as kf
>>> kf.kmeans([1, 2, 10, 11], 2, init=[0, 5]).centers.ravel()
array([ 1.5, 10.5])
"""

from importlib.util import find_spec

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

__version__ = "0.1.0"
__all__ = ["Fit", "HardClustering", "KMeansModel", "KMeansWarning", "kmeans", "show_config", "stop"]

choose_instruction_set()
