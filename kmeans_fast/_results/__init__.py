"""This folder holds the parts of a result: the clustering, its summary, and the model file."""
