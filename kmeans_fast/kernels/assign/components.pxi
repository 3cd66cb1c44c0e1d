"""Finding the centers' leading principal components, as a quantized basis for heads.pxi.

The basis changes no label, so it need only be near the true one. One step of subspace iteration, from a few
of the centers, is enough: further steps rule out under a tenth more centers on images and on embeddings.
The centering's origin stands in for the centers' mean.

What the bounds do need is that the basis lengthens no vector. Rounding to bytes spoils its orthogonality a
little, so it is then shrunk by a proven bound on its spectral norm.
"""
# Needs: assign/byte_dots.pxi, assign/centering.pxi, distance/canonical.pxi, search/power_iteration.pxi.

cdef enum:
    SKETCH_SPAN = 64  # The basis is fitted to this many consecutive centers at a time.
    SKETCH_RATIO = 8  # About this many centers are used for each component. More would improve it little.

cdef double MIN_NEW_SHARE = 1e-20  # With less of its squared length left, a vector adds no direction.


cdef int64_t sketch_components(Components* job, Task* task) noexcept nogil:
    """Multiply some evenly spaced centers by the centers' scatter matrix. The result is unused.

    It reads job.centers, and writes the task's rows of job.vectors, (count, centering.width).
    """
    cdef const ByteCenters* centers = job.centers
    cdef Py_ssize_t width = job.centering.width, count = task.length, first, j
    cdef Py_ssize_t step = SKETCH_SPAN * max(1, job.k // (SKETCH_RATIO * job.count))
    cdef int8_t* bytes = <int8_t*>borrow(task, count, centers.width)
    cdef const int8_t** starts = <const int8_t**>borrow(task, count + PANEL_ROWS, sizeof(void*))
    cdef int32_t* dots = <int32_t*>borrow(task, (count + PANEL_ROWS) * SKETCH_SPAN, 4)
    cdef float* center = <float*>borrow(task, width, 4)
    cdef float* totals = <float*>memset(borrow(task, count * width, 4), 0, count * width * 4)
    for i in range(count):
        starts[i] = as_row(centers, (task.start + i) * job.k // job.count, bytes + i * centers.width)
    for first from 0 <= first < job.k by step:
        end = min(first + SKETCH_SPAN, job.k)
        dot_block(starts, count, job.d, centers, first, end, dots, SKETCH_SPAN)
        for slot in range(first, end):
            # The centering scales coordinates to about 2**40. That is undone, or the sums would overflow.
            squared_step = ldexp(centers.headers[slot].step, -40) ** 2
            for j in range(width):
                center[j] = centers.by_row[slot * centers.width + j]
            for i in range(count):
                total = totals + i * width
                factor = f_splat(dots[i * SKETCH_SPAN + slot - first] * squared_step)
                for j from 0 <= j < width by LANES:
                    f_store(total + j, f_fma(f_load(center + j), factor, f_load(total + j)))
    for j in range(count * width):
        job.vectors[task.start * width + j] = totals[j]


cdef void orthonormalize(double* vectors, Py_ssize_t count, Py_ssize_t width, Task* task) noexcept nogil:
    """Make `vectors`, (count, width), orthonormal by Gram-Schmidt. One that adds no direction is zeroed."""
    cdef double* rest = <double*>borrow(task, width, 8)
    for i in range(count):
        vector = vectors + i * width
        memcpy(rest, vector, width * 8)
        for j in range(i):
            add_multiple(rest, vectors + j * width, -canonical_dot(rest, vectors + j * width, width), width)
        if not squared_length(rest, width) > MIN_NEW_SHARE * squared_length(vector, width):
            memset(rest, 0, width * 8)
        set_direction(vector, rest, width)
        stop_if_cancelled(task)


cdef double spectral_bound(const Components* job, Task* task) noexcept nogil:
    """Return an upper bound on the spectral norm of the quantized basis, B.

    Its square is the norm of B B^T, which is a diagonal plus a small symmetric rest, E. The fourth power of
    E's norm is its largest eigenvalue to the fourth, and the sum of all those powers is the sum of the
    squares of the entries of E E. The integer dot products are exact, and the last factor covers the rest.
    """
    cdef const ByteCenters* basis = &job.basis
    cdef Py_ssize_t count = job.count
    cdef int8_t* bytes = <int8_t*>borrow(task, count, basis.width)
    cdef const int8_t** rows = <const int8_t**>borrow(task, count + PANEL_ROWS, sizeof(void*))
    cdef int32_t* dots = <int32_t*>borrow(task, (count + PANEL_ROWS) * count, 4)
    cdef double* rest = <double*>borrow(task, count * count, 8)
    cdef double diagonal = 0, fourth_powers = 0
    for i in range(count):
        rows[i] = as_row(basis, i, bytes + i * basis.width)
    dot_block(rows, count, job.d, basis, 0, count, dots, count)
    for i in range(count):
        for j in range(count):
            rest[i * count + j] = <double>dots[i * count + j] * basis.headers[i].step * basis.headers[j].step
        diagonal, rest[i * count + i] = max(diagonal, rest[i * count + i]), 0
        for j in range(i + 1):
            fourth_powers += (1 + (j < i)) * canonical_dot(rest + i * count, rest + j * count, count) ** 2
    return sqrt(diagonal + sqrt(sqrt(fourth_powers))) * (1 + 8 * ROUNDOFF)


cdef int64_t pack_components(Components* job, Task* task) noexcept nogil:
    """Turn job.vectors, (count, centering.width), into job.basis. It is one task, with an unused result."""
    cdef Py_ssize_t width = job.centering.width
    cdef float* vector = <float*>borrow(task, width, 4)
    cdef Quantized header
    orthonormalize(job.vectors, job.count, width, task)
    for i in range(job.count):
        for j in range(width):
            vector[j] = <float>job.vectors[i * width + j]
        place_bytes(job.centering, vector, job.d, &job.basis, i)
    cdef double norm = max(spectral_bound(job, task), 1.0)
    for i in range(job.count):
        header = job.basis.headers[i]
        header.step = <float>(header.step / norm)
        store_header(&job.basis, i, header)
