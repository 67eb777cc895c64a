"""Ablations and searches: which trials there are, how one runs, and their results."""
