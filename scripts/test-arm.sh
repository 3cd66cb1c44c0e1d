#!/bin/bash
# The kernel tests on an emulated 64-bit Arm, with and without the dot product instructions.
# Needs micromamba, and Debian's qemu-user and gcc-aarch64-linux-gnu.
. "$(dirname "$0")/common.sh"
ROOT=$WORK/arm-root
VERSION=$(cat "$REPO/.python-version")

# Debian's Python is too old, so conda-forge's build for Arm is unpacked in a folder.
fetch_python() {
    micromamba create --yes --quiet --platform linux-aarch64 --prefix "$ROOT" \
        --channel conda-forge "python=$VERSION" libgomp libstdcxx
    pip install --quiet --upgrade --target "$ROOT/packages" --only-binary :all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        --python-version "$VERSION" numpy pytest hypothesis
}

[ -d "$ROOT/packages" ] || { say "Fetching Python for Arm"; fetch_python; }

say "Cross-compiling"
enter_copy arm
_PYTHON_HOST_PLATFORM=linux-aarch64 CC=aarch64-linux-gnu-gcc \
    LDSHARED="aarch64-linux-gnu-gcc -shared" build_in_place
# The modules' names end in this machine's platform, which Python on Arm would not look for.
find kmeans_fast -name '*.abi3-*.so' | while read -r file; do mv "$file" "${file%.abi3-*}.abi3.so"; done

for case in neoverse-n1:neondot cortex-a72:baseline; do
    say "On a ${case%:*}"
    test_kernels "${case#*:}" \
        qemu-aarch64 -cpu "${case%:*}" -L /usr/aarch64-linux-gnu -E PYTHONPATH="$ROOT/packages" \
        "$ROOT/bin/python3"
done
say "Passed"
