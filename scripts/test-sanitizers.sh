#!/bin/bash
# The tests under AddressSanitizer and UBSan, with Cython's bounds checks. Needs gcc.
# Arguments go to pytest; without any, it runs the kernel tests.
. "$(dirname "$0")/common.sh"
SANITIZE="-fsanitize=address,undefined -fno-sanitize-recover=all"

say "Compiling"
enter_copy sanitizers
KMEANS_FAST_BOUNDSCHECK=1 CC=gcc CFLAGS="$SANITIZE" LDFLAGS="$SANITIZE" build_in_place

say "Testing"
# Python does not free everything at exit. A report must not be lost in pytest's capture.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
    PYTHONMALLOC=malloc python -m pytest -q --capture=sys "${@:-tests/test_kernels.py}"
say "Passed"
