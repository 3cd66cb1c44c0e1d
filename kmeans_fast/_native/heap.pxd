"""A growing list of rows with keys, which can be kept as a binary heap with the least key on top."""

from libc.stdlib cimport realloc


cdef struct Entry:
    double key
    Py_ssize_t row

cdef struct Heap:
    Entry* entries  # (room,), of which the first `size` are in use.
    Py_ssize_t size, room


cdef inline int reserve(Heap* heap, Py_ssize_t room) except -1 nogil:
    """Resize the list's memory to hold `room` entries."""
    cdef Entry* entries = <Entry*>realloc(heap.entries, max(room, 1) * sizeof(Entry))
    if entries == NULL:
        with gil:
            raise MemoryError("no memory left for the rows that size limits may move")
    heap.entries, heap.room = entries, room


cdef inline int append(Heap* heap, Entry entry) except -1 nogil:
    """Add an entry at the end, without regard to the heap's order."""
    if heap.size == heap.room:
        reserve(heap, 2 * heap.room + 2)
    heap.entries[heap.size] = entry
    heap.size += 1


cdef inline int push(Heap* heap, Entry entry) except -1 nogil:
    """Add an entry, and keep the heap's order."""
    cdef Py_ssize_t place = heap.size
    append(heap, entry)
    while place and entry.key < heap.entries[(place - 1) >> 1].key:
        heap.entries[place] = heap.entries[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap.entries[place] = entry


cdef inline void sink(Heap* heap, Py_ssize_t place, Entry entry) noexcept nogil:
    """Put `entry` into the vacant `place`, or as far below it as the heap's order requires."""
    cdef Entry* entries = heap.entries
    cdef Py_ssize_t child = 2 * place + 1, size = heap.size
    while child < size:
        child += entries[min(child + 1, size - 1)].key < entries[child].key
        if not entries[child].key < entry.key:
            break
        entries[place] = entries[child]
        place, child = child, 2 * child + 1
    entries[place] = entry


cdef inline Entry pop(Heap* heap) noexcept nogil:
    """Remove and return the entry with the least key. A copy of it is left just past the end."""
    cdef Entry top = heap.entries[0]
    heap.size -= 1
    sink(heap, 0, heap.entries[heap.size])
    heap.entries[heap.size] = top
    return top


cdef inline double keep_least(Heap* heap, Py_ssize_t count) noexcept nogil:
    """Keep only the `count` least entries, and return the least key that was dropped.

    `count` must be at most half the size, so that the popped entries can be copied to the front without
    overlap. They arrive there sorted, which is a valid heap.
    """
    cdef Py_ssize_t last = heap.size - 1
    for _ in range(count):
        pop(heap)
    cdef double dropped = heap.entries[0].key
    for place in range(count):
        heap.entries[place] = heap.entries[last - place]
    heap.size = count
    return dropped
