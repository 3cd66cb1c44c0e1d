"""Lloyd's algorithm: the one loop, its stop rules, empty clusters and size limits."""
