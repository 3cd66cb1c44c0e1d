#!/bin/bash
# Build with clang, and with a compiler that has no OpenMP. Needs clang and libomp-dev.
. "$(dirname "$0")/common.sh"

say "clang"
enter_copy clang
CC=clang LDSHARED="clang -shared" build_in_place
python -c "from kmeans_fast._native import runner; assert runner.has_openmp()"
python -m pytest -q tests/kernels/test_{kernels,byte_filters}.py

say "Without OpenMP"
enter_copy no-openmp
cat > cc <<'COMPILER'
#!/bin/sh
case " $* " in *" -fopenmp "*) echo "unsupported option '-fopenmp'" >&2; exit 1 ;; esac
exec gcc "$@"
COMPILER
chmod +x cc
CC=$PWD/cc LDSHARED="$PWD/cc -shared" build_in_place
grep "has no OpenMP" build.log
python -c "import kmeans_fast as kf; kf.show_config()" | grep "built without OpenMP"
python scripts/smoke.py
say "Passed"
