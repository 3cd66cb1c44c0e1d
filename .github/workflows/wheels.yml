name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
          - os: ubuntu-24.04-arm
          - os: macos-15-intel
          - os: macos-15
          - os: windows-2025
            mingw: x86_64
          - os: windows-11-arm
            mingw: aarch64
    env:
      MACOSX_DEPLOYMENT_TARGET: "15.0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Install llvm-mingw
        if: matrix.mingw
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          ARCH: ${{ matrix.mingw }}
        run: |
          cd "$RUNNER_TEMP"
          gh release download 20250613 --repo mstorsjo/llvm-mingw --pattern "*-ucrt-$ARCH.zip"
          7z x llvm-mingw-*.zip
          cygpath --windows "$PWD"/llvm-mingw-*/bin >> "$GITHUB_PATH"
      - run: pip install "cibuildwheel==4.*"
      - run: cibuildwheel --config-file cibuildwheel.toml
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
