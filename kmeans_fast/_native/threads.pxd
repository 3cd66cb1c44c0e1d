"""What OpenMP's threads need in order to survive limits and forks.

OpenMP ends the process if it cannot start a thread, as under a limit on address space or on
processes. So each new thread is tried first.

GNU OpenMP keeps a team of threads for each thread that has run a parallel loop. A forked child has
the record of that team but not its threads, and waits for them for ever: in our loops, and in
those of PyTorch or any other user of OpenMP. So the team is released before every fork.
"""

cdef extern from "<pthread.h>" nogil:
    """
    static _Thread_local int last_wanted = 1, last_size = 1;

    #if defined(__linux__) && defined(_OPENMP) && !defined(__clang__)
    #include <dlfcn.h>
    #include <link.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    #define USES_GNU_OPENMP 1
    #define is_main_thread() (syscall(SYS_gettid) == getpid())
    #define find_symbol(name) dlsym(RTLD_DEFAULT, name)
    #define at_fork(before, in_child) pthread_atfork(before, NULL, in_child)
    /* Libraries are listed in the order in which they were loaded. */
    static int openmp_or_us(struct dl_phdr_info* library, size_t size, void* us) {
        return strstr(library->dlpi_name, "libgomp") ? 1 : strcmp(library->dlpi_name, us) ? 0 : -1;
    }
    static int openmp_came_first(void) {
        Dl_info us;
        return !dladdr(openmp_or_us, &us) || dl_iterate_phdr(openmp_or_us, (void*)us.dli_fname) >= 0;
    }
    #else
    #define openmp_came_first() 0
    #define USES_GNU_OPENMP 0
    #define is_main_thread() 0
    #define find_symbol(name) NULL
    #define at_fork(before, in_child)
    #endif
    static int (*release_team)(int), main_team_is_lost;
    static _Thread_local int team_was_released;
    """
    int last_wanted, last_size  # of the calling thread's team
    const bint USES_GNU_OPENMP
    bint is_main_thread()
    bint openmp_came_first()  # whether another library had loaded it before this one
    void* find_symbol(const char*)
    void at_fork(void (*)() noexcept nogil, void (*)() noexcept nogil)
    int (*release_team)(int) noexcept nogil
    bint main_team_is_lost, team_was_released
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
    MAX_THREADS = 1024
    SOFT_PAUSE = 1  # omp_pause_soft
    FORKED_WITHOUT_EXEC = 0x40  # among the flags in /proc/self/stat


cdef inline void* pass_gate(void* gate) noexcept nogil:
    pthread_mutex_lock(<pthread_mutex_t*>gate)
    pthread_mutex_unlock(<pthread_mutex_t*>gate)
    return NULL


cdef inline int try_threads(int count) noexcept nogil:
    """How many of so many more threads can be alive at once."""
    cdef pthread_t[MAX_THREADS] threads
    cdef pthread_mutex_t gate
    cdef int started = 0
    pthread_mutex_init(&gate, NULL)
    pthread_mutex_lock(&gate)
    count = min(count, MAX_THREADS)
    while started < count and pthread_create(&threads[started], NULL, pass_gate, &gate) == 0:
        started += 1
    pthread_mutex_unlock(&gate)
    for i in range(started):
        pthread_join(threads[i], NULL)
    pthread_mutex_destroy(&gate)
    return started


cdef inline bint has_lost_its_team() noexcept nogil:
    """Whether OpenMP may hold, for the calling thread, a team that stayed behind in the parent."""
    return main_team_is_lost and is_main_thread()


cdef inline int team_size(int wanted) noexcept nogil:
    """Near a limit it takes half of what is left, so that there is room for the work itself."""
    global last_wanted, last_size
    if has_lost_its_team():  # Each of its loops starts new threads.
        last_wanted = last_size = 1
    cdef int more = wanted - last_size
    if wanted != last_wanted:
        started = try_threads(more) if more > 0 else more
        last_wanted, last_size = wanted, last_size + (more if started == more else started // 2)
    return last_size


cdef inline void before_fork() noexcept nogil:
    global last_wanted, last_size, team_was_released
    # Releasing a lost team would wait for its threads.
    team_was_released = release_team != NULL and not has_lost_its_team() and release_team(SOFT_PAUSE) == 0
    last_wanted = last_size = 1


cdef inline void after_fork_in_child() noexcept nogil:
    global main_team_is_lost
    main_team_is_lost = not team_was_released


cdef inline bint was_forked() except -1:
    try:
        with open("/proc/self/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[6]) & FORKED_WITHOUT_EXEC != 0
    except OSError:
        return False


cdef inline watch_for_forks():
    """Call this once. A fork that came earlier had nobody to release the team."""
    global release_team, main_team_is_lost
    if USES_GNU_OPENMP:
        # It is looked up by name, since another library may have loaded an OpenMP that lacks it.
        release_team = <int (*)(int) noexcept nogil>find_symbol("omp_pause_resource_all")
        main_team_is_lost = openmp_came_first() and was_forked()
        at_fork(before_fork, after_fork_in_child)
