"""Scores and sample images of a model, during training and after it."""
