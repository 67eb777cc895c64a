"""Faster convolutions and normalisations, which equal torch's up to rounding."""
