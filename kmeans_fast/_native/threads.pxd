"""The safeguards that let OpenMP's threads survive resource limits and forks.

OpenMP ends the process if it cannot start a thread, as under a limit on address space or on
processes. So before a team grows, we test whether the new threads can be started.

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
    int last_wanted, last_size  # The calling thread last asked for, and got, a team of these sizes.
    const bint USES_GNU_OPENMP
    bint is_main_thread()
    bint openmp_came_first()  # It is true if another library loaded OpenMP before this one was loaded.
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
    MAX_THREADS = 1024  # machine.py has the same limit.
    SOFT_PAUSE = 1  # This is OpenMP's omp_pause_soft.
    FORKED_WITHOUT_EXEC = 0x40  # This is a bit of the flags in /proc/self/stat.


cdef inline void* pass_gate(void* gate) noexcept nogil:
    """Wait until the mutex `gate` is unlocked, and then end. This is all that a trial thread does."""
    pthread_mutex_lock(<pthread_mutex_t*>gate)
    pthread_mutex_unlock(<pthread_mutex_t*>gate)
    return NULL


cdef inline int try_threads(int count) noexcept nogil:
    """Try to have `count` more threads alive at once, end them again, and return how many started."""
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
    """Return whether OpenMP may think that this thread has a team, which a fork left in the parent."""
    return main_team_is_lost and is_main_thread()


cdef inline int team_size(int wanted) noexcept nogil:
    """Return how many of the `wanted` threads the calling thread's team can safely have.

    Near a limit, the team grows by only half of the threads that could be started, to leave room for the work
    itself. The answer is remembered until another size is wanted.
    """
    global last_wanted, last_size
    if has_lost_its_team():  # Such a thread starts new threads for each loop, so they are tested each time.
        last_wanted = last_size = 1
    cdef int more = wanted - last_size
    if wanted != last_wanted:
        started = try_threads(more) if more > 0 else more
        last_wanted, last_size = wanted, last_size + (more if started == more else started // 2)
    return last_size


cdef inline void before_fork() noexcept nogil:
    """Release the forking thread's team, if that is possible, and note whether it worked."""
    global last_wanted, last_size, team_was_released
    # Releasing a lost team would wait for its threads.
    team_was_released = release_team != NULL and not has_lost_its_team() and release_team(SOFT_PAUSE) == 0
    last_wanted = last_size = 1


cdef inline void after_fork_in_child() noexcept nogil:
    global main_team_is_lost
    main_team_is_lost = not team_was_released


cdef inline bint was_forked() except -1:
    """Return whether Linux says that this process was forked and has not called exec since."""
    try:
        with open("/proc/self/stat", "rb") as stat:
            return int(stat.read().rpartition(b")")[2].split()[6]) & FORKED_WITHOUT_EXEC != 0
    except OSError:
        return False


cdef inline watch_for_forks():
    """Install the fork handlers. Call this once, on import.

    If the process was forked before that, with OpenMP already loaded, nothing released the parent's team. It
    is then taken to be lost.
    """
    global release_team, main_team_is_lost
    if USES_GNU_OPENMP:
        # It is looked up by name, since another library may have loaded an OpenMP that lacks it.
        release_team = <int (*)(int) noexcept nogil>find_symbol("omp_pause_resource_all")
        main_team_is_lost = openmp_came_first() and was_forked()
        at_fork(before_fork, after_fork_in_child)
