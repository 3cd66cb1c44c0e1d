"""The indices that score a clustering. `kf.scores` and `choose_k` both use them."""
