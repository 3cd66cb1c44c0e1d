"""The kernels that choose starting centers and search for better clusterings."""
