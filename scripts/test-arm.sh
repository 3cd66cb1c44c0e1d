#!/bin/bash
# The kernel tests on an emulated 64-bit Arm, with and without the dot product instructions.
# Needs Debian 12 or later, with qemu-user and gcc-aarch64-linux-gnu.
. "$(dirname "$0")/common.sh"
ROOT=$WORK/arm-root

# Debian's own Python for Arm, unpacked in a folder. The system's packages are not touched.
fetch_python() {
    mkdir -p "$ROOT"/apt/{lists,archives}/partial
    : > "$ROOT/apt/status"
    local apt=(
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o Dir::State="$ROOT/apt" -o Dir::State::status="$ROOT/apt/status" -o Dir::Cache="$ROOT/apt"
    )
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3 libgomp1 libstdc++6
    for package in "$ROOT"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$ROOT"; done
    pip install --quiet --upgrade --target "$ROOT/packages" --only-binary :all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        --python-version "$(readlink "$ROOT/usr/bin/python3" | tr -d a-z)" numpy pytest hypothesis
}

[ -d "$ROOT/packages" ] || { say "Fetching Python for Arm"; fetch_python; }

say "Cross-compiling"
enter_copy arm
_PYTHON_HOST_PLATFORM=linux-aarch64 CC=aarch64-linux-gnu-gcc \
    LDSHARED="aarch64-linux-gnu-gcc -shared" build_in_place

for case in neoverse-n1:neondot cortex-a72:baseline; do
    say "On a ${case%:*}"
    test_kernels "${case#*:}" \
        qemu-aarch64 -cpu "${case%:*}" -L "$ROOT" -E PYTHONPATH="$ROOT/packages" "$ROOT/usr/bin/python3"
done
say "Passed"
