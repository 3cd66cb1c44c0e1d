"""Centers that learn from one batch at a time. `MiniBatchKMeans` is their public face."""
