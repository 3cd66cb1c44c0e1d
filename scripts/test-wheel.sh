#!/bin/bash
# Build the Linux wheel from the source distribution, repair it, audit it and test it; then install
# from a git URL. The wheel is left in wheelhouse/.
. "$(dirname "$0")/common.sh"
PYTHON=$(command -v python)
OLDEST_NUMPY=$(sed -n 's/^dependencies = \["numpy>=\(.*\)"\]/\1.0/p' "$REPO/pyproject.toml")

# Usage: enter_environment NAME PACKAGE...
enter_environment() {
    "$PYTHON" -m venv --clear "$WORK/venv-$1"
    . "$WORK/venv-$1/bin/activate"
    pip install --quiet --disable-pip-version-check --no-compile "${@:2}"
}

say "Building the source distribution, and the wheel from it"
rm -rf "$WORK/wheel"
enter_copy wheel
enter_environment tools abi3audit auditwheel build patchelf
python -m build > build.log 2>&1 || { tail -40 build.log; exit 1; }

say "Repairing and auditing"
auditwheel repair --wheel-dir repaired dist/*.whl 2> repair.log || { cat repair.log; exit 1; }
wheel=$(echo "$PWD"/repaired/*.whl)
abi3audit --strict --summary "$wheel"
mkdir -p "$REPO/wheelhouse" && cp --verbose "$wheel" "$REPO/wheelhouse"
rm -r kmeans_fast  # so that only an installed copy can be imported

say "The oldest NumPy"
enter_environment oldest "$wheel" "numpy==$OLDEST_NUMPY" pytest hypothesis
python scripts/smoke.py
pytest -q tests/kernels/test_kernels.py tests/results/test_storage.py

say "The newest, and beside scikit-learn and faiss"
enter_environment newest "$wheel" pytest hypothesis scikit-learn faiss-cpu
python scripts/smoke.py kmeans_fast sklearn faiss
python scripts/smoke.py faiss sklearn kmeans_fast
pytest -q tests/kernels/test_kernels.py tests/estimators/test_minibatch.py

say "From a git URL (the last commit)"
enter_environment git "git+file://$REPO"
python scripts/smoke.py
say "Passed"
