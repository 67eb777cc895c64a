"""Scores and pictures of a finished model."""
