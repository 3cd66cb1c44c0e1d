"""One round of greedy k-means++: find what each of a few trial rows would gain as the next seed.

A trial's gain is the weighted cost that would be saved by the rows that are closer to it than to their
seed. _native/seeding.pyx draws the trials, runs `prepare_trials` and `score_trials`, appends the best of
them to the seeds, and runs `add_seeds`.

Gains are sums of canonical distances, taken in the order of the rows. The triangle inequality and the byte
filter only skip terms that are zero, so they cannot change which rows are drawn.
"""
# Needs: assign/byte_dots.pxi, assign/byte_filter.pxi, assign/centering.pxi, distance/canonical.pxi,
#   rows/prefetch.pxi, rows/read.pxi.


cdef int64_t prepare_trials(SeedJob* job, Task* task) noexcept nogil:
    """Prepare for scoring a new set of trials. There is one task, and its result is unused.

    It reads `seeds` (seeds.k, width) and `trials` (trials.k, width). It writes `safe_costs` (seeds.k,), and
    copies the trials into `by_column` (width, MAX_TRIALS) or `packed`, if either is in use.

    By the triangle inequality, a row that is at most half as far from its seed as the nearest trial is
    cannot be closer to any trial. Half the distance is a quarter of a squared cost. The shares are set
    slightly low to allow for rounding.
    """
    cdef Py_ssize_t width = job.trials.width
    cdef float* centered = <float*>borrow(task, job.centering.width, 4)
    cdef double least, halfway = 0.2499 if is_squared(job.rows.norm) else 0.4999
    for seed in range(job.seeds.k):
        least = INFINITY
        # With few rows to each seed, the test costs more than it saves.
        for trial in range(job.trials.k if job.rows.n > 64 * job.seeds.k and seed >= job.has_costs else 0):
            least = min(least, to_center(job.seeds.values + seed * width, &job.trials, trial))
        job.safe_costs[seed] = max(least * halfway - 1e-300, 0.0) if least < INFINITY else 0
    for trial in range(job.trials.k if job.by_column != NULL else 0):
        for j in range(width):
            job.by_column[j * MAX_TRIALS + trial] = job.trials.values[trial * width + j]
    for trial in range(job.trials.k if job.cache.bytes != NULL else 0):
        center_doubles(&job.centering, <char*>(job.trials.values + trial * width), job.rows.d, centered)
        place_bytes(&job.centering, centered, job.rows.d, &job.packed, trial)


cdef Py_ssize_t filter_trials(
    SeedJob* job, Py_ssize_t first, int32_t* picks, Py_ssize_t count
) noexcept nogil:
    """Rule out trials by the byte filter's lower bounds, and return how many rows still have any.

    `picks` (count,) lists rows as offsets from `first`. For each, `closer_trials` receives the trials that
    may be closer than its seed. The rows that have any are moved to the front of `picks`.
    """
    cdef Py_ssize_t width = job.cache.width, lead = PANEL_ROWS + LEAD_BYTES // width
    cdef Py_ssize_t done, slot, kept = 0
    cdef const int8_t* bytes = job.cache.bytes + first * width
    cdef const int8_t* rows[PANEL_ROWS]
    cdef int32_t[PANEL_ROWS * MAX_TRIALS] dots
    cdef uint32_t beyond, all_trials = (<uint64_t>1 << job.trials.k) - 1
    for done from 0 <= done < count by PANEL_ROWS:
        size = min(PANEL_ROWS, count - done)
        for r in range(size):
            rows[r] = bytes + picks[done + r] * width
            if done + lead + r < count:
                prefetch_bytes(bytes + picks[done + lead + r] * width, width)
        dot_block(rows, size, job.rows.d, &job.packed, 0, job.trials.k, dots, MAX_TRIALS)
        for r in range(size):
            row = first + picks[done + r]
            header = job.cache.headers + row
            reach = f_splat(at_least(&job.centering, job.costs[row]))
            beyond = 0
            for slot from 0 <= slot < job.trials.k by LANES:
                centers = headers_at(&job.packed, slot)
                lower = lower_bounds(header, centers, dots + r * MAX_TRIALS + slot, job.centering.floor)
                beyond |= bits(f_less(reach, lower)) << slot
            job.closer_trials[row] = all_trials & ~beyond
            picks[kept] = picks[done + r]
            kept += job.closer_trials[row] != 0
    return kept


cdef inline void score_together(
    SeedJob* job, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, const double* values,
    double* gains, Norm norm,
) noexcept nogil:
    """Add some rows' gains to `gains` (MAX_TRIALS,), with one trial in each lane of a vector.

    `picks` (count,) lists the rows as offsets from `first`, and `values` (count, width) holds them. Their
    bits in `closer_trials` are set too.
    """
    cdef Py_ssize_t d = job.rows.d, width = job.trials.width, trial
    cdef vd zero = d_splat(0)
    for trial from 0 <= trial < job.trials.k by DOUBLE_LANES:
        total = d_load(gains + trial)
        for i in range(count):
            row = first + picks[i]
            gain = d_splat(job.costs[row]) - to_several(
                values + i * width, job.by_column + trial, MAX_TRIALS, d, norm
            )
            job.closer_trials[row] |= d_less_bits(zero, gain) << trial
            gain = d_max(gain, zero)
            total = total + (gain if job.weights == NULL else gain * d_splat(job.weights[row]))
        d_store(gains + trial, total)


cdef inline void score_in_turn(
    SeedJob* job, Py_ssize_t first, const int32_t* picks, Py_ssize_t count, const double* values,
    double* gains,
) noexcept nogil:
    """Do as `score_together`, one trial at a time, skipping the trials that the filter has ruled out."""
    cdef CentersView trials = job.trials
    cdef uint32_t possible, closer_trials, all_trials = (<uint64_t>1 << trials.k) - 1
    for i in range(count):
        row = first + picks[i]
        possible, closer_trials = job.closer_trials[row] if job.cache.bytes != NULL else all_trials, 0
        while possible:
            trial = lowest_bit(possible)
            possible &= possible - 1
            gain = job.costs[row] - to_center(values + i * trials.width, &trials, trial)
            gains[trial] += (1 if job.weights == NULL else job.weights[row]) * at_least_zero(gain)
            closer_trials |= <uint32_t>(gain > 0) << trial
        job.closer_trials[row] = closer_trials


cdef int64_t score_trials(SeedJob* job, Task* task) noexcept nogil:
    """Sum each trial's gain over one stripe of rows, and return how many rows had to be read.

    It reads the rows, `weights`, `costs` and `labels` (n,), `safe_costs` (k,) and the trials. It writes the
    stripe's part of `closer_trials` (n,), and its row of `gains` (n_stripes, MAX_TRIALS).
    """
    cdef Py_ssize_t first = task.start, length = task.length
    cdef Py_ssize_t batch = batch_rows(job.rows), count = 0, done
    cdef int32_t* picks = <int32_t*>borrow(task, length, 4)
    cdef double* values = <double*>borrow(task, batch * job.trials.width, 8)
    cdef const double* costs = job.costs + first
    cdef const double* safe_costs = job.safe_costs
    cdef const int32_t* labels = job.labels + first
    cdef double[MAX_TRIALS] gains
    for i in range(length):
        picks[count] = i
        count += costs[i] > safe_costs[labels[i]]
    memset(job.closer_trials + first, 0, 4 * length)
    if job.cache.bytes != NULL:
        count = filter_trials(job, first, picks, count)
    memset(gains, 0, sizeof(gains))
    for done from 0 <= done < count by batch:
        size = read_picked(job.rows, first, picks, done, count, values)
        if job.by_column == NULL:
            score_in_turn(job, first, picks + done, size, values, gains)
        elif job.rows.norm == L2:
            score_together(job, first, picks + done, size, values, gains, L2)
        else:
            score_together(job, first, picks + done, size, values, gains, job.rows.norm)
    memcpy(job.gains + task.index * MAX_TRIALS, gains, sizeof(gains))
    return count


cdef inline double at_least_zero(double value) noexcept nogil:
    """Return max(value, 0) without a branch, which would often be mispredicted."""
    return (value + fabs(value)) * 0.5


cdef inline Py_ssize_t start_stripe(SeedJob* job, Task* task, int32_t* picks) noexcept nogil:
    """Give every row of a stripe to seed 0, and fill its part of the byte `cache`.

    Rows of zero weight get a cost of zero. The rows that still need a cost are listed in `picks`
    (task.length,), and their number is returned.
    """
    cdef Py_ssize_t first = task.start, count = 0
    if job.cache.bytes != NULL:
        quantize_rows(
            job.rows, &job.centering, first, picks, count_up(picks, task.length),
            job.cache.bytes + first * job.cache.width, job.cache.width, job.cache.headers + first, task,
        )
    for row in range(first, task.end):
        picks[count], job.labels[row], job.closer_trials[row] = row - first, 0, 1
        if job.weights != NULL and not job.weights[row] > 0:
            job.costs[row] = 0
        elif not job.has_costs:
            job.costs[row], count = INFINITY, count + 1
    return count


cdef int64_t add_seeds(SeedJob* job, Task* task) noexcept nogil:
    """Give the newest seeds the rows of one stripe that are closer to them, and return how many there are.

    It reads the rows, `weights` and `closer_trials` (n,), and `gains` (n_stripes, MAX_TRIALS). It updates
    `costs` and `labels` (n,), and the stripe's entry of `potentials` (n_stripes,). The first seed counts as
    trial 0, and takes every row.
    """
    cdef Py_ssize_t first = task.start, length = task.length
    cdef Py_ssize_t width = job.seeds.width, batch = batch_rows(job.rows), count = 0, done, i
    cdef int32_t* picks = <int32_t*>borrow(task, length + LANES, 4)
    cdef double* values = <double*>borrow(task, batch * width, 8)
    cdef int32_t[MAX_TRIALS] seed_of
    cdef int32_t oldest = job.seeds.k, seed
    cdef uint32_t closer
    cdef double gain = 0
    for trial in range(MAX_TRIALS - 1, -1, -1):
        if job.winners >> trial & 1:
            oldest -= 1
            seed_of[trial] = oldest
            gain += job.gains[task.index * MAX_TRIALS + trial] if oldest else 0
    if oldest == 0:
        count = start_stripe(job, task, picks)
    elif gain == 0 and job.weights == NULL:
        return 0
    else:
        for i from 0 <= i < length by LANES:
            count += i_append(
                picks + count, i_count_from(i),
                ~bits(i_equal(i_load(job.closer_trials + first + i) & i_splat(job.winners), i_splat(0)))
                & ((1 << min(LANES, length - i)) - 1),
            )
    for done from 0 <= done < count by batch:
        size = read_picked(job.rows, first, picks, done, count, values)
        for i in range(size):
            row = first + picks[done + i]
            closer = job.closer_trials[row] & job.winners
            while closer:
                seed = seed_of[lowest_bit(closer)]
                closer &= closer - 1
                cost = to_center(values + i * width, &job.seeds, seed)
                if cost < job.costs[row]:
                    job.costs[row], job.labels[row] = cost, seed
    for row in range(first, task.end if CHECKED else 0):
        read_exact(job.rows, row, NULL, 1, values)
        for seed in range(oldest or <int32_t>job.has_costs, job.seeds.k):
            check(
                task, not to_center(values, &job.seeds, seed) < job.costs[row],
                "a new seed takes every closer row",
            )
    job.potentials[task.index] = weighted_sum(job.costs + first, job.weights, first, length)
    return count
