#!/bin/bash
# The kernel tests on an emulated x86-64 without AVX. Needs qemu-user.
. "$(dirname "$0")/common.sh"

say "Compiling"
enter_copy x86
build_in_place

say "On a Nehalem"
test_kernels baseline qemu-x86_64 -cpu Nehalem "$(python -c 'import sys; print(sys.executable)')"
say "Passed"
