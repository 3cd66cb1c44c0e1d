"""The kernels that read dense rows of any numeric type and memory layout."""
