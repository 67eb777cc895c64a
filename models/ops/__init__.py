"""Faster convolutions and normalisations, which equal torch's but for rounding."""
