"""The kernels that assign rows to centers quickly, with filters and bounds."""
