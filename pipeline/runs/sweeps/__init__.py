"""Ablations and searches: which trials there are, how one runs, and what came of them."""
