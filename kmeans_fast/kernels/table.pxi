# All kernels, compiled once for each instruction set. The files below are pasted into one module, so
# each may call any other, and starts by naming those that it needs. All may use what is cimported here.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, copysign, fabs, fma, frexp, ldexp, rint, sqrt, sqrtf
from libc.stdint cimport *
from libc.string cimport memcpy, memset

from kmeans_fast.kernels.distance.norms cimport *
from kmeans_fast.kernels.simd.vector cimport *
from kmeans_fast.kernels.table cimport *
from kmeans_fast.kernels.task cimport *


cdef double LARGEST_VALUE = 1e150
cdef Kernels kernels  # Each file ends by filling in its own.

KERNELS = PyCapsule_New(&kernels, NULL, NULL)
VECTOR_LANES = LANES
HAS_BYTE_DOT = CENTER_LEVELS > 0

include "rows/prefetch.pxi"
include "rows/numbers.pxi"
include "rows/read.pxi"
include "rows/pack.pxi"
include "rows/extremes.pxi"
include "distance/norms.pxi"
include "distance/canonical.pxi"
include "distance/costs.pxi"
include "distance/ranking.pxi"
include "distance/silhouette.pxi"
include "assign/centering.pxi"
include "assign/checks.pxi"
include "assign/float_filter.pxi"
include "assign/difference_filter.pxi"
include "assign/phillips.pxi"
include "assign/hamerly.pxi"
include "assign/float_scan.pxi"
include "assign/shortlist.pxi"
include "assign/byte_filter.pxi"
include "assign/yinyang.pxi"
include "assign/prices.pxi"
include "assign/dijkstra.pxi"
include "update/sums.pxi"
include "update/means.pxi"
include "update/medians.pxi"
include "search/plus_plus.pxi"
include "search/power_iteration.pxi"
include "search/hartigan.pxi"
include "search/random_swap.pxi"
include "sparse/canonical.pxi"
include "sparse/by_columns.pxi"
include "sparse/int16_filter.pxi"
include "sparse/sums.pxi"
