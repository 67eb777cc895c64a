"""Machinery that knows no paper: data, the training loop, scores, tracking and Ray."""
