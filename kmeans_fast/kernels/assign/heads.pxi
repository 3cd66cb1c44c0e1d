"""A filter on leading components: lower bounds on distances from a few coordinates of each point.

Let x and c be a quantized row and center, and B a matrix that lengthens no vector, from components.pxi. Call
Bx the head of x. Then I - B^T B has a real square root T, and Tx is the tail, with |Tx|^2 = |x|^2 - |Bx|^2.
Since x.c = Bx.Bc + Tx.Tc, Cauchy-Schwarz gives

    x.c <= Bx.Bc + |Tx| |Tc|.

The heads are quantized in their turn, to g for the row and h for the center. Let e and f be their errors, and
let G and H be at least the lengths of the heads, both before and after rounding. Then

    Bx.Bc - g.h = (Bx - g).Bc + g.(Bc - h) <= e H + G f.

So x.c - g.h is at most |Tx| |Tc| + e H + G f. For any s > 0, that is the dot product of (|Tx|, e / s, s G)
and (|Tc|, s H, f / s), and thus at most the product of their lengths. Each point stores this length, called
its reach. An upper bound on x.c gives a lower bound on the distance, by bound 1 of byte_filter.pxi.

A head has at most 256 coordinates, so float32 gets its squared length wrong by under 2^-15 of the point's.
The few other roundings in a reach are smaller still, and HEAD_SLACK covers them all.

A head's header has the step of the head, the squared norm and error of the whole point, and the reach in
place of the length.
"""
# Needs: assign/byte_dots.pxi, assign/byte_filter.pxi.

cdef extern from *:
    const float HEAD_BALANCE "0x1p-6f"  # This is s^2. The bound is tightest if it is near e / G.
    const float HEAD_SLACK "0x1p-12f"  # This share of a squared length covers all float32 errors in a reach.

cdef struct HeadBlock:
    const int8_t* rows[QUERY_ROWS]  # These point to the quantized heads.
    Quantized[QUERY_ROWS] headers
    int8_t* bytes  # (QUERY_ROWS, components.count).
    int32_t* dots  # Scratch space, (QUERY_ROWS, components.count).
    float* head  # Scratch space, (components.count,).


cdef void make_room_for_heads(HeadBlock* block, const Components* components, Task* task) noexcept nogil:
    block.bytes = <int8_t*>borrow(task, QUERY_ROWS, components.count)
    block.dots = <int32_t*>borrow(task, QUERY_ROWS * components.count, 4)
    block.head = <float*>borrow(task, components.count, 4)


cdef inline const float* head_of(
    const Components* components, HeadBlock* block, Py_ssize_t i, float step
) noexcept nogil:
    """Return the head of the block's point i, which has this step, from its dot products with the basis."""
    cdef const int32_t* dots = block.dots + i * components.count
    cdef Py_ssize_t j
    for j from 0 <= j < components.count by LANES:
        steps = headers_at(&components.basis, j).step * f_splat(step)
        f_store(block.head + j, f_from_ints(i_load(dots + j)) * steps)
    return block.head


cdef inline Quantized with_reach(
    const Components* components, Quantized whole, Quantized head
) noexcept nogil:
    """Return a head's header, given what `quantize` said of the whole point and of the head."""
    cdef float tail = whole.squared_norm * (1 + HEAD_SLACK) - head.length * head.length
    cdef float length = longest(components.centering, head.length) + head.error
    cdef float rounding = head.error * head.error / HEAD_BALANCE + HEAD_BALANCE * length * length
    # A head that is out of range has an infinite error and a step of 0. Points in range are shorter than
    # 2**59, so a reach of 1e19 still bounds its products, and twice the product of two reaches stays finite.
    cdef float reach = root(min(tail + rounding, <float>1e38) * (1 + HEAD_SLACK)) * components.reach_factor
    return Quantized(step=head.step, squared_norm=whole.squared_norm, error=whole.error, length=reach)


cdef int64_t pack_heads(Components* job, Task* task) noexcept nogil:
    """Write the heads of the task's range of job.centers to job.heads. The result is unused."""
    cdef const ByteCenters* centers = job.centers
    cdef int8_t* bytes = <int8_t*>borrow(task, QUERY_ROWS, centers.width)
    cdef Py_ssize_t first
    cdef HeadBlock block
    make_room_for_heads(&block, job, task)
    for first from task.start <= first < task.end by QUERY_ROWS:
        count = min(QUERY_ROWS, task.end - first)
        for i in range(count):
            block.rows[i] = as_row(centers, first + i, bytes + i * centers.width)
        dot_block(block.rows, count, job.d, &job.basis, 0, job.count, block.dots, job.count)
        for slot in range(first, first + count):
            head = head_of(job, &block, slot - first, centers.headers[slot].step)
            place_bytes(job.centering, head, job.count, &job.heads, slot)
            store_header(&job.heads, slot, with_reach(job, centers.headers[slot], job.heads.headers[slot]))


cdef void project_rows(
    const Components* components, const int8_t** rows, const Quantized* headers, Py_ssize_t count,
    HeadBlock* block,
) noexcept nogil:
    """Fill the block with the heads of `count` quantized rows. `rows` is as in `dot_block`."""
    cdef Py_ssize_t width = components.count
    dot_block(rows, count, components.d, &components.basis, 0, width, block.dots, width)
    for i in range(count):
        head, block.rows[i] = head_of(components, block, i, headers[i].step), block.bytes + i * width
        header = quantize(components.centering, head, width, ROW_LEVELS, ROW_BIAS, block.bytes + i * width)
        block.headers[i] = with_reach(components, headers[i], header)


cdef inline float bound_by_heads(
    const Components* components, Quantized head, Py_ssize_t start, Py_ssize_t count, const int32_t* dots,
    float* lowers,
) noexcept nogil:
    """Do as `bound_all`, given the header of a row's head and its dot products with the centers' heads."""
    cdef ByteCenters heads = components.heads  # The compiler knows that no store can change a local copy.
    cdef vf least = f_splat(INFINITY), reach = f_splat(-2 * head.length)
    cdef Py_ssize_t j
    for j from 0 <= j < count by LANES:
        centers = headers_at(&heads, start + j)
        products = f_fma(centers.length, reach, products_of(&head, centers, dots + j))
        lower = by_triangle(&head, centers, products)
        f_store(lowers + j, lower)
        least = f_min(least, lower)
    return f_least(least)
