# Sourced by the other scripts. Each works in a folder of its own under $WORK, and leaves the
# checkout's own build alone. Run them in an environment that has the `test` extra, Cython and
# setuptools.
set -euo pipefail
unset PYTHONPATH OPENBLAS_CORETYPE  # An emulated processor must not be told to run AVX2.

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=${WORK:-$REPO/build/platforms}

say() { printf '\n== %s (%d s)\n' "$*" "$SECONDS"; }

# Go to a copy of the sources. Dates are kept, so that only what has changed is compiled again.
enter_copy() {
    mkdir -p "$WORK/$1"
    # Sources that have since been renamed or removed must not be built or tested.
    find "$WORK/$1" -path "$WORK/$1/build" -prune -o -regex '.*\.\(py\|pyx\|pxd\|pxi\|md\)' -exec rm {} +
    git -C "$REPO" ls-files -z --cached --others --exclude-standard |
        tar -C "$REPO" --null --files-from - --ignore-failed-read --create |
        tar -C "$WORK/$1" --extract
    cd "$WORK/$1"
}

build_in_place() {
    python setup.py build_ext --inplace > build.log 2>&1 || { tail -40 build.log; return 1; }
}

# These repeat other tests on large inputs, which takes too long under emulation.
SLOW_EMULATED=${SLOW_EMULATED:-"over_several or over_many or sorts_by or several_chunks or 60000 or spare_work or too_small"}

# Usage: test_kernels SET PYTHON... Checks that SET is what gets chosen, and tests only that one.
test_kernels() {
    "${@:2}" -c "import kmeans_fast as kf; kf.show_config()" | grep "kernels: $1"
    "${@:2}" -m pytest -q tests/kernels/test_{kernels,byte_filters}.py \
        -k "$1 and not ($SLOW_EMULATED)"
}
