"""`choose_k`: fits for a range of k, and the choice among them."""
