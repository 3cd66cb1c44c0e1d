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
rm -f report.*
# Reports go to files, or those of a Dask worker, which is restarted, would be lost. Python does not
# free everything at exit. Idle threads must not spin on the cores of the other tests.
sanitized=(
    env LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    ASAN_OPTIONS="log_path=$PWD/report:detect_leaks=0:allocator_may_return_null=1:malloc_context_size=4"
    UBSAN_OPTIONS="log_path=$PWD/report" PYTHONMALLOC=malloc OMP_WAIT_POLICY=passive
    PYTHONPATH="$PWD"
    python -m pytest -q -W error::pytest.PytestUnraisableExceptionWarning
)
failed=0
if [ $# -gt 0 ]; then
    "${sanitized[@]}" "$@" || failed=1
else
    files=(tests/test_*.py)
    echo "${files[@]}" | xargs -P 0 -n $(((${#files[@]} - 1) / $(nproc) + 1)) "${sanitized[@]}" || failed=1
fi
# A refused allocation leaves a warning only.
grep --no-messages --max-count 5 -A 8 "ERROR\|runtime error" report.* && failed=1
[ $failed = 0 ] || { say "Failed"; exit 1; }
say "Passed"
