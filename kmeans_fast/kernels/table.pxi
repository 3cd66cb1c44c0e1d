# All kernels, compiled once for each instruction set. `runner.run` finds them here by name.

from libc.stdint cimport int32_t, int64_t, uint32_t, uintptr_t

from kmeans_fast.kernels.task cimport *
from kmeans_fast.kernels.vector cimport *

KERNELS = {}
VECTOR_LANES = LANES
HAS_BYTE_DOT = CENTER_LEVELS > 0

cdef double LARGEST_VALUE = 1e150


cdef publish(str name, Kernel kernel):
    KERNELS[name] = <uintptr_t>kernel


include "fetch.pxi"
include "numbers.pxi"
include "read.pxi"
include "pack.pxi"
include "survey.pxi"
include "canonical.pxi"
include "measure.pxi"
include "ranking.pxi"
include "tally.pxi"
include "frame.pxi"
include "float_screen.pxi"
include "neighbours.pxi"
include "float_bounds.pxi"
include "float_scan.pxi"
include "shortlist.pxi"
include "byte_screen.pxi"
include "byte_scan.pxi"
include "seeding.pxi"
include "axes.pxi"
include "hartigan.pxi"
include "swaps.pxi"
include "manhattan.pxi"
include "medians.pxi"
include "sparse.pxi"
include "sparse_columns.pxi"
include "sparse_screen.pxi"
include "sparse_tally.pxi"
include "silhouette.pxi"
include "transport.pxi"
