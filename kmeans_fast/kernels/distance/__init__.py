"""The kernels that measure distances in float64, with the same bits on every processor."""
