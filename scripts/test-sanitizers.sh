#!/bin/bash
# The tests under AddressSanitizer and UBSan, with Cython's bounds checks. Needs gcc.
# Arguments go to pytest; without any, all tests run, shared among the cores.
. "$(dirname "$0")/common.sh"

say "Compiling"
enter_copy sanitizers
# These flags must follow those of setup.py, whose -O3 is slow to compile with sanitizers.
cat > cc <<'COMPILER'
#!/bin/sh
exec gcc "$@" -O1 -g1 -fsanitize=address,undefined
COMPILER
chmod +x cc
KMEANS_FAST_BOUNDSCHECK=1 CC=$PWD/cc LDSHARED="$PWD/cc -shared" build_in_place

say "Testing"
# Python does not free everything at exit. Idle threads must not spin on the cores of other tests.
pytest=(
    env LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=4
    UBSAN_OPTIONS=halt_on_error=1 PYTHONMALLOC=malloc OMP_WAIT_POLICY=passive PYTHONPATH="$PWD"
    python -m pytest -q --capture=sys -W error::pytest.PytestUnraisableExceptionWarning
)
if [ $# -gt 0 ]; then
    "${pytest[@]}" "$@"
else
    files=(tests/test_*.py tests/*/test_*.py)
    echo "${files[@]}" | xargs -P 0 -n $(((${#files[@]} - 1) / $(nproc) + 1)) "${pytest[@]}"
fi 2>&1 | tee test.log
# A Dask worker that dies is restarted, so a report need not fail a test.
if grep -q "ERROR: AddressSanitizer\|runtime error:" test.log; then
    say "Failed: see the reports above"
    exit 1
fi
say "Passed"
