"""The kernels that label and sum the rows of sparse matrices."""
