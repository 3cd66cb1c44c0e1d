"""How large a team to ask OpenMP for. It ends the process if it cannot start a thread, as under a
limit on address space or on processes, so each new thread is tried first."""

cdef extern from "<pthread.h>" nogil:
    """
    static _Thread_local int last_wanted = 1, last_size = 1;
    """
    int last_wanted, last_size  # OpenMP keeps one team for each calling thread.
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_mutex_destroy(pthread_mutex_t*)

cdef enum:
    MOST_THREADS = 1024


cdef inline void* pass_gate(void* gate) noexcept nogil:
    pthread_mutex_lock(<pthread_mutex_t*>gate)
    pthread_mutex_unlock(<pthread_mutex_t*>gate)
    return NULL


cdef inline int try_threads(int count) noexcept nogil:
    """How many of so many more threads can be alive at once."""
    cdef pthread_t[MOST_THREADS] threads
    cdef pthread_mutex_t gate
    cdef int started = 0, i
    pthread_mutex_init(&gate, NULL)
    pthread_mutex_lock(&gate)
    count = min(count, MOST_THREADS)
    while started < count and pthread_create(&threads[started], NULL, pass_gate, &gate) == 0:
        started += 1
    pthread_mutex_unlock(&gate)
    for i in range(started):
        pthread_join(threads[i], NULL)
    pthread_mutex_destroy(&gate)
    return started


cdef inline int team_size(int wanted) noexcept nogil:
    """Near a limit it takes half of what is left, so that there is room for the work itself."""
    global last_wanted, last_size
    cdef int more = wanted - last_size, started
    if wanted != last_wanted:
        started = try_threads(more) if more > 0 else more
        last_wanted, last_size = wanted, last_size + (more if started == more else started // 2)
    return last_size
