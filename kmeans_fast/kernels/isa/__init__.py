"""One compiled module for each instruction set, each holding all the kernels."""
