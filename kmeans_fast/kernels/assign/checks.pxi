"""What a checked build asserts after each filtered or pruned pass. Other builds compile it away."""
# Needs: assign/centering.pxi, assign/pair_codes.pxi, distance/canonical.pxi, rows/read.pxi.

cdef const char* EXACT_LABELS = "every label is the one that brute force gives"


cdef inline void check_assignment(
    const Scan* scan, const int32_t* slot_of, Py_ssize_t group_slots, Py_ssize_t n_groups,
    const PairBounds* pairs, Task* task,
) noexcept nogil:
    """Compare the labels and bounds of the task's rows with their canonical distances to every center.

    Center c is in group slot_of[c] // group_slots. If `slot_of`, (k,), is NULL, all are in one group. If
    `pairs` has codes, they are the lower bounds.
    """
    if not CHECKED:
        return
    cdef RowsView rows = scan.rows[0]  # With a copy, the check cannot mark the rows as out of range.
    cdef bint holds
    cdef double* values = <double*>borrow(task, rows.width, 8)
    for row in range(task.start, task.end):
        stop_if_cancelled(task)
        read_exact(&rows, row, NULL, 1, values)
        check(task, scan.labels[row] == nearest_exactly(&rows, values, &scan.centers), EXACT_LABELS)
        for center in range(scan.centers.k if scan.upper != NULL else 0):
            distance = scaled_distance(&scan.centering, to_center(values, &scan.centers, center))
            group = slot_of[center] // group_slots if slot_of != NULL else 0
            if center == scan.labels[row]:
                check(task, not scan.upper[row] < distance, "an upper bound is at least the distance")
            if pairs != NULL and pairs.codes != NULL:
                code, scale = pairs.codes[row * pairs.width + center], pairs.scales + row
                holds = code == 0 or not scale.base + code / <double>per_step(scale) > distance
            else:
                holds = center == scan.labels[row] or not scan.lower[row * n_groups + group] > distance
            check(task, holds, "a lower bound is at most the distance")
