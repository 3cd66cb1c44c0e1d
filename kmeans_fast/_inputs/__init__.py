"""Reading what users pass: it becomes arrays that the kernels can read, or a clear error.

`arrays` is the way in for data in memory, and it calls on `frames` and `csr`. `chunk_reader` reads
`Chunks`, and `dask_arrays` reads Dask collections. This layer checks the types and shapes of X. Its
values are validated later, by the sources.
"""
