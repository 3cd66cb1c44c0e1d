"""The portable vector operations that the kernels are written in."""
