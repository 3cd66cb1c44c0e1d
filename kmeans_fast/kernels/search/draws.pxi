"""Random draws of rows. Each random number is a hash of its place, so threads cannot change a draw."""

# Needs: no other kernel file.


cdef inline double uniform_at(uint64_t seed, uint64_t place) noexcept nogil:
    """Return a number in [0, 1), by SplitMix64 (Steele, Lea and Flood, 2014)."""
    cdef uint64_t state = seed + place * 0x9E3779B97F4A7C15ULL
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ state >> 27) * 0x94D049BB133111EBULL
    return <int64_t>(state >> 11) * 2.0**-53


cdef int64_t draw_strata(StrataJob* job, Task* task) noexcept nogil:
    """Write a row of each of the task's strata to `numbers` (count,). The result is unused."""
    cdef double stride = job.n / <double>job.count
    cdef Py_ssize_t first = <Py_ssize_t>(task.start * stride), end, length, offset
    cdef Py_ssize_t shortest = job.n // job.count
    cdef Py_ssize_t[2] turns = [job.turn % shortest, job.turn % (shortest + 1)]
    for i in range(task.start, task.end):
        end = <Py_ssize_t>((i + 1) * stride) if i + 1 < job.count else job.n
        length = end - first
        offset = <Py_ssize_t>(uniform_at(job.seed, i) * length) + turns[length > shortest]
        job.numbers[i] = first + offset - length * (offset >= length)
        first = end


cdef int64_t draw_by_chance(ChanceJob* job, Task* task) noexcept nogil:
    """Draw each row of a stripe with its own chance, and return how many were drawn.

    It reads `weights` and `costs` (n,). The first run only counts, into `places` (n_stripes,). The second
    fills in `numbers` and `new_weights` (m,), from each stripe's place on.
    """
    cdef Py_ssize_t count = 0
    cdef double weight = 1, chance
    for row in range(task.start, task.end):
        if job.weights != NULL:
            weight = job.weights[row]
        chance = weight * job.per_weight
        if job.costs != NULL:
            chance = max(chance, weight * job.costs[row] * job.per_cost)
        if uniform_at(job.seed, row) < chance:
            if job.numbers != NULL:
                job.numbers[job.places[task.index] + count] = row
                job.new_weights[job.places[task.index] + count] = weight / min(chance, 1.0)
            count += 1
    if job.numbers == NULL:
        job.places[task.index] = count
    return count
