"""The OpenMP runner, and the compiled classes that start kernels."""
