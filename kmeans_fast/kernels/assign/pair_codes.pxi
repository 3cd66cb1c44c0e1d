"""Lower bounds that take one byte for each pair of a row and a center.

Each row has a base b and a step s, which is a power of two. A code q above zero means that the distance is at
least b + s q. A code of zero means nothing.

When a center moves, its codes must fall by the drift, counted in steps. Rounding that up in every pass would
soon wear them out. So for each center and each size of step, only whole steps are subtracted, and the
remainder is carried to the next pass. Over any number of passes, less than one step is then left unpaid. A
code is stored one lower than it could be, which pays for that step in advance.

A center is due if its code does not show it to be farther than the row's upper bound.
"""
# Needs: no other kernel file.

cdef extern from *:
    const float CODE_SLACK "0.01f"  # This many steps cover all float32 errors in computing a code.

cdef enum:
    MAX_CODE = 255

cdef struct DueSet:
    uint64_t centers  # Bit j says whether center start + j is due.
    Py_ssize_t start


cdef inline float per_step(const PairScale* scale) noexcept nogil:
    """Return 1 / s, by writing its exponent."""
    cdef int32_t pattern = (127 - scale.step_class) << 23
    cdef float reciprocal
    memcpy(&reciprocal, &pattern, 4)
    return reciprocal


cdef inline PairScale scale_for(float upper, float span) noexcept nogil:
    """Return a scale whose codes cover at least `span`, of which a quarter lies below `upper`.

    The part below leaves room for the row's distance to its own center to shrink.
    """
    cdef int32_t pattern
    memcpy(&pattern, &span, 4)
    # The span is below 2 ** (its stored exponent - 126), and the codes cover 2 ** 8 steps.
    cdef int32_t step_class = max(0, min((pattern >> 23) - 126 - 8, STEP_CLASSES - 1))
    return PairScale(upper - <float>(<int64_t>64 << step_class), step_class)


cdef inline vi codes_of(PairScale scale, vf lowers) noexcept nogil:
    """Return the codes for these lower bounds. Half a step is taken off, since i_round can round up."""
    cdef vf steps = f_fma(lowers - f_splat(scale.base), f_splat(per_step(&scale)), f_splat(-1.5 - CODE_SLACK))
    return i_round(f_min(f_max(steps, f_splat(0)), f_splat(MAX_CODE)))


cdef inline void raise_code(PairBounds* pairs, Py_ssize_t row, Py_ssize_t slot, float lower) noexcept nogil:
    """Store a new lower bound for one pair, unless the old one is better."""
    cdef int32_t[LANES] codes
    i_store(codes, codes_of(pairs.scales[row], f_splat(lower)))
    pairs.codes[row * pairs.width + slot] = max(pairs.codes[row * pairs.width + slot], <uint8_t>codes[0])


cdef inline uint8_t due_limit(const PairScale* scale, float upper) noexcept nogil:
    """Return the highest code that is due for a row with this upper bound."""
    cdef float steps = (upper - scale.base) * per_step(scale) + CODE_SLACK
    return <uint8_t>max(steps, <float>0) if steps < MAX_CODE else MAX_CODE


cdef inline void count_steps(PairBounds* pairs, Py_ssize_t slot, double drift) noexcept nogil:
    """Turn one center's drift into its decrements for every size of step, and carry the remainders."""
    cdef double* remainders = pairs.remainders + slot * STEP_CLASSES
    cdef double owed
    cdef uint8_t whole
    for step_class in range(STEP_CLASSES):
        owed = min(remainders[step_class] + drift, <double>MAX_CODE)  # MAX_CODE steps erase any code.
        whole = <uint8_t>owed
        pairs.decrements[step_class * pairs.width + slot], remainders[step_class] = whole, owed - whole
        drift *= 0.5


cdef inline bint loosen_codes(PairBounds* pairs, Py_ssize_t row, float upper) noexcept nogil:
    """Subtract this pass's decrements from a row's codes, and return whether several centers are due.

    The row's own center is always due, since its distance is at most `upper`.
    """
    cdef Py_ssize_t width = pairs.width, n_due = 0, j
    cdef uint8_t* codes = pairs.codes + row * width
    cdef const uint8_t* decrements = pairs.decrements + pairs.scales[row].step_class * width
    cdef uint8_t limit = due_limit(pairs.scales + row, upper)
    for j from 0 <= j < width by 4 * LANES:
        loosened = b_subtract(b_load(codes + j), b_load(decrements + j))
        b_store(codes + j, loosened)
        n_due += count_bits(b_at_most_bits(loosened, limit))
    return n_due > 1


cdef inline Py_ssize_t list_due(
    const PairBounds* pairs, Py_ssize_t row, float upper, DueSet* sets, int32_t* slots
) noexcept nogil:
    """Count the centers that are due for a row. Unless they are over `max_singles`, list them in `slots`.

    `sets`, (width / 64 + 1,), is scratch space, and `slots` is (width,). Padding has MAX_CODE, and is never
    listed. No branch in the loops depends on the codes, since the processor could not predict it.
    """
    cdef const uint8_t* codes = pairs.codes + row * pairs.width
    cdef uint8_t limit = due_limit(pairs.scales + row, upper)
    cdef Py_ssize_t width = pairs.width, count = 0, n_sets = 0, start, j
    cdef uint64_t due
    if limit == MAX_CODE:
        return pairs.max_singles + 1
    for start from 0 <= start < width by 64:
        due = 0
        for j from 0 <= j < 64 by 4 * LANES:
            due |= b_at_most_bits(b_load(codes + start + j), limit) << j
        sets[n_sets] = DueSet(due, start)
        count, n_sets = count + count_bits(due), n_sets + (due != 0)
    due, n_sets = sets.centers, 0
    for j in range(count if count <= pairs.max_singles else 0):
        slots[j] = sets[n_sets].start + lowest_bit(due)
        due &= due - 1
        due, n_sets = due | (sets[n_sets + 1].centers & -<uint64_t>(due == 0)), n_sets + (due == 0)
    return count
