from libc.stdint cimport int64_t


cdef double grain

cdef int64_t run(str kernel, void* job, Py_ssize_t n_tasks, int n_threads) except -1
cdef void* address_of(array) except? NULL
cdef void* allocate(list owner, Py_ssize_t count, Py_ssize_t size) except NULL
cdef void* allocate_zeros(list owner, Py_ssize_t count, Py_ssize_t size) except NULL
