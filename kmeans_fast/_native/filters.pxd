"""The set-up of a centering and of the int8 arrays, which other compiled modules share."""

from kmeans_fast._core cimport DensePoints
from kmeans_fast.kernels.assign.jobs cimport ByteCenters, ByteRows, Centering


cdef make_centering(Centering* centering, DensePoints rows, list owner)
cdef bint scale_centering(Centering* centering, Py_ssize_t d, double extent) noexcept
cdef make_byte_rows(ByteRows* cache, DensePoints rows, bint cached, list owner)
cdef make_byte_centers(ByteCenters* packed, Py_ssize_t k, Py_ssize_t d, list owner)
