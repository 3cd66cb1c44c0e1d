"""The kernels that move each center to the mean or the median of its rows."""
