"""What users pass, turned into arrays that the kernels can read, or refused with the cause."""
